//! Launch files: their options, their text and their download.

use std::cell::RefCell;
use std::collections::BTreeMap;

use flopcast_export::{ExportOptions, File, Target};
use flopcast_model::Request;
use flopcast_model::fields::{self, FieldValue, Record};
use leptos::prelude::*;

use crate::browser::download;
use crate::engine::{Answer, Files, Question, zip};
use crate::state::answer::{Live, refusal_text};
use crate::state::document::Key;
use crate::state::{app, workers};
use crate::views::controls::{Icon, button, callout, fold};
use crate::views::form::{Field, label};
use crate::views::html::{all, dynamic, el, text};
use crate::views::output::live_region;

/// The options on show at first. The rest are folded.
const MAIN_OPTIONS: [&str; 2] = ["launcher", "top"];

#[derive(Clone, Copy)]
pub struct Launch {
    request: Memo<Request>,
    /// `None` takes the one that suits the plan's framework.
    target: RwSignal<Option<Target>>,
    /// Each option that was typed, by name.
    options: RwSignal<Vec<(String, String)>>,
}

type Chosen = (ArcRwSignal<Option<Target>>, ArcRwSignal<Vec<(String, String)>>);

thread_local! {
    /// What was chosen in each cell. It outlasts the cell's view, which another page takes down.
    static CHOSEN: RefCell<BTreeMap<Key, Chosen>> = RefCell::default();
}

impl Launch {
    pub fn new(request: Memo<Request>, cell: Key) -> Self {
        let (target, options) = CHOSEN.with_borrow_mut(|all| all.entry(cell).or_default().clone());
        Self { request, target: target.into(), options: options.into() }
    }

    fn target(self) -> Target {
        let usual = || Target::for_request(&self.request.read(), &app().basis().catalog);
        self.target.get().or_else(usual).unwrap_or(Target::Megatron)
    }

    fn typed(self, option: &str) -> String {
        let options = self.options.read();
        options.iter().find(|(name, _)| name == option).map_or(String::new(), |one| one.1.clone())
    }

    /// One that was typed stays on show, since a target that has no use for it refuses it.
    fn shows(self, option: &str) -> bool {
        !self.typed(option).is_empty()
            || self.target().uses(option, self.typed("launcher").parse().ok())
    }

    fn question(self) -> Question {
        let options = self.options.get();
        Question::Export { request: self.request.get(), target: self.target(), options }
    }

    /// `show` opens the tab, which says what was written or why nothing can be.
    pub fn download(self, show: impl Fn() + 'static) {
        let reply = move |answer| {
            show();
            match answer {
                Answer::Files(files) => save(&files),
                Answer::Refused(error) => app().tell(refusal_text(&error)),
                _ => {}
            }
        };
        workers::ask(&untrack(|| self.question()), js_sys::Array::new(), std::rc::Rc::new(reply));
    }

    pub fn view(self) -> AnyView {
        let live = Live::new(Memo::new(move |_| Some(self.question())));
        let options = move |main: bool| {
            let fields = ExportOptions::FIELDS.iter();
            let fields = fields.filter(|field| MAIN_OPTIONS.contains(&field.name) == main);
            all(fields.map(|field| self.option(field, live)))
        };
        let more = move || el("div.fields").child(options(false)).view();
        let unfolded = RwSignal::new(false);
        Effect::new(move || {
            let is_folded =
                |name: &str| ExportOptions::has_field(name) && !MAIN_OPTIONS.contains(&name);
            if live.refusal().is_some_and(|error| is_folded(&error.field)) {
                unfolded.set(true);
            }
        });
        let answer = move || match live.answer.get().as_deref() {
            Some(Answer::Files(files)) => files_view(files),
            Some(Answer::Refused(error)) => callout("bad", refusal_text(error), Vec::new()),
            _ => ().into_any(),
        };
        all([
            el("div.fields").child(self.target_field()).child(options(true)).view(),
            fold("options", text("Name, data and other options"), unfolded, Box::new(more)),
            live_region(live, "stack", dynamic(move || [answer()])),
        ])
    }

    fn target_field(self) -> AnyView {
        let value = Signal::derive(move || {
            self.target.get().map(|target| target.to_string()).unwrap_or_default()
        });
        let commit = Callback::new(move |text: String| {
            self.target.set(Option::parse(&text)?);
            Ok(())
        });
        let field = Field {
            kind: Target::KIND,
            help: Signal::derive(move || self.target().description().into()),
            automatic: Signal::derive(move || match self.target.get() {
                None => format!("auto: {}", self.target()),
                Some(_) => "auto".into(),
            }),
            ..Field::new("target", "Target", "", value, commit)
        };
        field.view()
    }

    fn option(self, declared: &'static fields::Field, live: Live) -> AnyView {
        let name = declared.name;
        let value = Signal::derive(move || self.typed(name));
        let commit = Callback::new(move |text: String| {
            ExportOptions::default().set(name, &text).map_err(|error| error.message)?;
            self.options.update(|options| {
                options.retain(|option| option.0 != name);
                options.push((name.into(), text));
            });
            Ok(())
        });
        let automatic = Signal::derive(move || match (name, self.target().launchers().first()) {
            ("launcher", Some(first)) => format!("auto: {first}"),
            _ => String::new(),
        });
        let problem = Signal::derive(move || {
            live.refusal().filter(|error| error.field == name).map(|error| error.message)
        });
        let title = if name == "top" { "Layouts to write".into() } else { label(name) };
        let field = Field {
            kind: declared.kind,
            automatic,
            problem,
            ..Field::new(name, &title, declared.help(), value, commit)
        };
        el("div").flag("hidden", move || !self.shows(name)).child(field.view()).view()
    }
}

/// One file as it is, and several as a zip.
fn save(files: &Files) {
    match files.files.as_slice() {
        [file] => save_one(file),
        _ => save_zip(files),
    }
}

fn save_one(file: &File) {
    download(file.path.rsplit('/').next().unwrap_or_default(), file.text.as_bytes());
}

fn save_zip(files: &Files) {
    match zip(&files.files) {
        Some(bytes) => download(&format!("flopcast-{}.zip", files.target), &bytes),
        None => app().tell("The zip could not be made. Download the files one by one."),
    }
}

fn files_view(files: &Files) -> AnyView {
    let file = |file: &File| {
        let (copied, saved) = (file.text.clone(), file.clone());
        let top = el("div.row")
            .child(el("h3").text(&file.path))
            .child(
                button("Copy", move || app().copy(copied.clone()))
                    .icon(Icon::Copy)
                    .class("small push")
                    .view(),
            )
            .child(
                button("Download", move || save_one(&saved))
                    .icon(Icon::Download)
                    .class("small")
                    .view(),
            );
        el("div.file").child(top).child(el("pre").attr("tabindex", "0").text(&file.text))
    };
    let zipped = files.clone();
    let zip = button("Download all as a zip", move || save_zip(&zipped))
        .icon(Icon::Download)
        .class("small");
    let actions = Vec::from_iter((files.files.len() > 1).then_some(zip));
    all([callout("info", files.summary.clone(), actions), all(files.files.iter().map(file))])
}
