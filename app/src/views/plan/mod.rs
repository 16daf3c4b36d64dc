//! A plan cell: its form, its headline and its details.

mod headline;
mod launch;
mod tabs;

use std::sync::Arc;

use flopcast_model::fields::Record;
use flopcast_model::{InputError, LayoutRequest, Plan, Request};
use flopcast_notebook::{Cell, PlanCell};
use leptos::prelude::*;

use self::launch::Launch;
use super::cells::Handle;
use super::controls::{Icon, button, callout};
use super::form::{Editor, split};
use super::output::{Opener, Panel, Rows, live_region};
use crate::browser::{download_image, file_stem};
use crate::engine::{Answer, Question, Topic};
use crate::state::answer::{self, Live, refusal_text};
use crate::state::app;
use crate::views::html::{all, dynamic, el};

pub fn body(handle: Handle) -> AnyView {
    let cell = Memo::new(move |_| match &**handle.cell.read() {
        Cell::Plan(plan) => plan.clone(),
        _ => PlanCell::default(),
    });
    let request = Memo::new(move |_| cell.read().request.clone());
    let planned =
        Memo::new(move |_| cell.read().planned_request().unwrap_or_else(|_| request.get()));
    let search = Live::new(Memo::new(move |_| Some(Question::Search(planned.get()))));
    let plan = current_plan(planned, search);
    let refusal = Memo::new(move |_| search.refusal());

    let change = Callback::new(move |(field, request): (String, Request)| {
        handle.edit(&field, &|cell| {
            if let Cell::Plan(plan) = cell {
                (plan.request, plan.shared) = (request.clone(), None);
            }
        });
    });
    let layout = Memo::new(move |_| plan.read().as_ref().map(|plan| plan.setup.layout));
    let editor = Editor::new(request, change, layout.into(), refusal.into());

    let opener = Opener::into_form(editor, handle.key);
    let (tab, launch) = (RwSignal::new(0), Launch::new(planned, handle.key));
    let is_answered = Memo::new(move |_| plan.read().is_some());
    let headline = all([
        dynamic(move || refusal.get().map(|error| refused(&error, editor))),
        once_answered(is_answered, move || {
            vec![
                headline::headline(plan, planned, editor),
                actions(cell, plan, launch, tab),
                dynamic(move || then_and_now(cell, plan, editor)),
            ]
        }),
    ]);
    let advice = move |width| {
        Some(Question::Details { request: planned.get(), topic: Topic::Advice, width })
    };
    let details = move || {
        vec![
            Panel::new(Box::new(advice), opener).quiet_view(),
            tabs::tabs(tab, planned, editor, opener, launch),
        ]
    };
    let answer = all([live_region(search, "stack", headline), once_answered(is_answered, details)]);
    let mut choices = editor.main_choices();
    choices.extend(editor.job_choices());
    split(choices, editor, answer)
}

/// Views that are drawn once there is a plan, and then follow it by themselves.
fn once_answered(
    is_answered: Memo<bool>,
    draw: impl Fn() -> Vec<AnyView> + Send + 'static,
) -> AnyView {
    dynamic(move || if is_answered.get() { untrack(&draw) } else { Vec::new() })
}

/// A refusal, with a way out where a pinned layout is its cause.
fn refused(error: &InputError, editor: Editor) -> AnyView {
    let is_pinned = editor.request.read_untracked().layout != LayoutRequest::default();
    let unpin = (is_pinned && LayoutRequest::has_field(&error.field)).then(|| {
        button("Let the search choose the layout", move || editor.unpin_layout()).class("small")
    });
    callout("bad", refusal_text(error), unpin.into_iter().collect())
}

type Shown = Memo<Option<Arc<Plan>>>;

/// The plan on screen. Until a search ends, it is the last layout under the new request, so that an
/// edit shows at once; where that layout cannot run, it is the last plan.
fn current_plan(planned: Memo<Request>, search: Live) -> Shown {
    Memo::new(move |last: Option<&Option<Arc<Plan>>>| {
        let answer = search.answer.get()?;
        let Answer::Layout(searched, layout) = &*answer else { return None };
        let (request, basis) = (planned.read(), app().basis());
        let plan = match **searched == *request {
            true => basis.plan(&request, *layout).ok(),
            false => basis.carried_over(&request, layout),
        };
        plan.map(Arc::new).or_else(|| last?.clone())
    })
}

fn actions(cell: Memo<PlanCell>, plan: Shown, launch: Launch, tab: RwSignal<usize>) -> AnyView {
    let runs = Signal::derive(move || plan.read().as_ref().is_some_and(|plan| plan.runs()));
    let download = move || launch.download(move || tab.set(tabs::LAUNCH_TAB));
    let share = move || super::toolbar::share(cell.get_untracked().into());
    let image = move || {
        let name = file_stem(&super::cells::title(&Cell::Plan(cell.get_untracked())));
        answer::request(Question::Image(cell.get_untracked()), move |answer| {
            let (Answer::Text(svg), name) = (answer, format!("{name}.png")) else { return };
            leptos::task::spawn_local(async move {
                if download_image(name, &svg).await.is_err() {
                    app().tell("This browser could not make the image.");
                }
            });
        });
    };
    el("div.row.actions")
        .child(
            button("Download launch files", download)
                .icon(Icon::Download)
                .class("primary")
                .enabled(runs)
                .view(),
        )
        .child(button("Share plan", share).icon(Icon::Link).view())
        .child(button("Summary image", image).view())
        .view()
}

/// For a plan that came in a link: what its sender saw, beside what this release forecasts.
fn then_and_now(cell: Memo<PlanCell>, plan: Shown, editor: Editor) -> Option<AnyView> {
    let (cell, plan) = (cell.get(), plan.get()?);
    cell.shared.as_ref()?;
    let search_again =
        button("Search again", move || editor.replace(editor.request.get_untracked()));
    let kept = "This plan keeps the layout and the price that it was shared with.";
    let table = cell.then_and_now(&plan, &plan.calendar(&cell.request.job).ok()?);
    let profiles = table.as_ref().and(cell.profiles_then_and_now(&plan));
    let text = profiles.map_or(kept.into(), |profiles| format!("{kept} {profiles}"));
    let notice = callout("info", text, vec![search_again.class("small")]);
    let table = table.map(|table| Rows::new(table, Vec::new()).view(Opener::at_end()));
    Some(all([notice].into_iter().chain(table)))
}
