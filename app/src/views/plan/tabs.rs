//! The details of a plan, a tab at a time.

use flopcast_model::Request;

use leptos::prelude::*;

use super::launch::Launch;
use crate::browser::{focus_soon, unique_id};
use crate::engine::{Question, Topic};
use crate::views::controls::key_of;
use crate::views::form::Editor;
use crate::views::html::{all, dynamic, el};
use crate::views::output::{Opener, Panel};

/// The launch files are no topic, since they have a form of their own.
const TABS: [(&str, Option<Topic>); 8] = [
    ("Overview", Some(Topic::Overview)),
    ("Launch files", None),
    ("Layouts", Some(Topic::Layouts)),
    ("Time and cost", Some(Topic::Calendar)),
    ("Scaling", Some(Topic::Scaling)),
    ("Afford", Some(Topic::Afford)),
    ("Pipeline and GPUs", Some(Topic::Placement)),
    ("Assumptions", Some(Topic::Assumptions)),
];
pub const LAUNCH_TAB: usize = 1;

pub fn tabs(
    open: RwSignal<usize>,
    planned: Memo<Request>,
    editor: Editor,
    opener: Opener,
    launch: Launch,
) -> AnyView {
    let id = StoredValue::new(unique_id());
    let tab_id = move |place: usize| format!("{}-{place}", id.get_value());
    let on_key = move |event: web_sys::Event| {
        let next = match key_of(&event).as_str() {
            "ArrowRight" => open.get_untracked() + 1,
            "ArrowLeft" => open.get_untracked() + TABS.len() - 1,
            "Home" => 0,
            "End" => TABS.len() - 1,
            _ => return,
        } % TABS.len();
        event.prevent_default();
        open.set(next);
        focus_soon(format!("#{}", tab_id(next)));
    };
    let tab = move |(place, (label, _)): (usize, (&'static str, _))| {
        el("button")
            .attr("role", "tab")
            .attr("id", &tab_id(place))
            .attr("aria-controls", &id.get_value())
            .state("aria-selected", move || open.get() == place)
            .bind("tabindex", move || (open.get() != place).then(|| "-1".into()))
            .on("click", move |_| open.set(place))
            .text(label)
    };
    let topic = Memo::new(move |_| TABS[open.get()].1);
    let content = move || {
        let topic = topic.get();
        untrack(|| {
            topic.map_or_else(|| launch.view(), |topic| details(topic, planned, editor, opener))
        })
    };
    let list =
        el("div.tabs").attr("role", "tablist").attr("aria-label", "Details").on("keydown", on_key);
    let panel = el("div.stack")
        .attr("role", "tabpanel")
        .attr("id", &id.get_value())
        .bind("aria-labelledby", move || Some(tab_id(open.get())));
    all([
        list.children(TABS.into_iter().enumerate().map(tab)),
        panel.child(dynamic(move || [content()])),
    ])
}

fn details(topic: Topic, planned: Memo<Request>, editor: Editor, opener: Opener) -> AnyView {
    let question = move |width| Some(Question::Details { request: planned.get(), topic, width });
    let panel = Panel::new(Box::new(question), opener).view();
    let fields: &[&str] = match topic {
        Topic::Afford => &["deadline_days", "budget_usd"],
        Topic::Calendar => &["usd_per_gpu_hour", "storage", "deadline_days"],
        _ => return panel,
    };
    let fields = fields.iter().map(|name| editor.field(name).view());
    all([el("div.fields").children(fields).view(), panel])
}
