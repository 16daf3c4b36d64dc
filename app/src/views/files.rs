//! Files that are dropped, pasted or chosen, and the profile that they can make.

use std::cell::RefCell;
use std::rc::Rc;

use flopcast_model::Request;
use flopcast_notebook::{Cell, CheckCell, PlanCell};
use flopcast_report::calibration::profile_summary;
use js_sys::Array;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Blob, ClipboardEvent, DragEvent, FileList, HtmlInputElement};

use super::cells::{current_plan, current_request};
use super::controls::{Button, button, callout};
use super::output::{Opener, live_region, sections};
use crate::browser::{download, is_in_text, listen};
use crate::engine::{Answer, Question, Reading};
use crate::state::address::Page;
use crate::state::answer::{Live, refusal_text};
use crate::state::document::Key;
use crate::state::workers::{self, Ticket};
use crate::state::{Dialog, app, profile};
use crate::views::html::{all, dynamic, el};

/// A worker holds all of the text at once. The command line streams larger logs.
const LARGEST_MIB: f64 = 256.0;
const KINDS: &str = "Drop a model's config.json, a training log, a launch script, nccl-tests \
    output, a CSV of runs, a profile or a notebook anywhere on the page.";

/// Each by its name.
type Files = Vec<(String, Blob)>;

thread_local! {
    /// The files of the dialog, and the question about them.
    static OPEN: RefCell<(Files, Option<Ticket>)> = RefCell::default();
}

pub fn accept_drops_and_pastes() {
    let transfer = |event: &web_sys::Event| {
        let transfer = event.unchecked_ref::<DragEvent>().data_transfer();
        transfer.filter(|transfer| transfer.types().includes(&"Files".into(), 0))
    };
    listen("dragover", move |event| transfer(event).iter().for_each(|_| event.prevent_default()));
    listen("drop", move |event| {
        if let Some(transfer) = transfer(event) {
            event.prevent_default();
            read(named(transfer.files()));
        }
    });
    listen("paste", |event| {
        let Some(pasted) = event.unchecked_ref::<ClipboardEvent>().clipboard_data() else { return };
        if !is_in_text(event) {
            match named(pasted.files()) {
                files if files.is_empty() => {
                    read_text(&pasted.get_data("text").unwrap_or_default())
                }
                files => read(files),
            }
        }
    });
}

fn named(list: Option<FileList>) -> Files {
    let files = list.iter().flat_map(|list| (0..list.length()).filter_map(|at| list.get(at)));
    files.map(|file| (file.name(), file.into())).collect()
}

fn read_text(text: &str) {
    if !text.trim().is_empty() {
        read(vec![("Pasted text".into(), gloo::file::Blob::new(text).into())]);
    }
}

fn read(files: Files) {
    if files.is_empty() {
        return;
    }
    let (request, for_check) = (lender(), asking_cell().is_some());
    ask(files, &|names| Question::Read { names, request: request.clone(), for_check });
}

/// The check cell that opened the dialog.
fn asking_cell() -> Option<Key> {
    match app().dialog.get_untracked() {
        Some(Dialog::Log(key)) => Some(key),
        _ => None,
    }
}

/// The request that fills in what files do not say.
fn lender() -> Request {
    let document = app().document.read_untracked();
    match asking_cell().and_then(|key| document.cell(key)).map(|cell| &**cell) {
        Some(Cell::Check(check)) => check.request.clone(),
        _ => current_request(&document),
    }
}

fn calibrate(files: Files, checks: Vec<CheckCell>) {
    let request = lender();
    ask(files, &|names| Question::Calibrate {
        names,
        request: request.clone(),
        checks: checks.clone(),
    });
}

pub fn calibrate_to(cell: &Cell) {
    if let Cell::Check(check) = cell {
        calibrate(Vec::new(), vec![check.clone()]);
    }
}

/// Opens the dialog, which shows the answer.
fn ask(files: Files, question: &dyn Fn(Vec<String>) -> Question) {
    let (app, live) = (app(), app().reading);
    OPEN.take().1.into_iter().for_each(Ticket::cancel);
    if !matches!(app.dialog.get_untracked(), Some(Dialog::Files | Dialog::Log(_))) {
        app.dialog.set(Some(Dialog::Files));
    }
    if files.iter().map(|file| file.1.size()).sum::<f64>() > LARGEST_MIB * f64::from(1 << 20) {
        return live.receive(Answer::failure(&format!(
            "The page reads {LARGEST_MIB} MiB at most. Give the start of a log, or use the command line."
        )));
    }
    live.answer.set(None);
    live.progress.set(Some(0.0));
    let reply = move |answer| match answer {
        Answer::Notebook(notebook) => {
            live.progress.set(None);
            app.dialog.set(None);
            app.open(notebook);
        }
        answer => live.receive(answer),
    };
    let names = files.iter().map(|file| file.0.clone()).collect();
    let blobs: Array = files.iter().map(|file| &file.1).collect();
    OPEN.set((files, Some(workers::ask(&question(names), blobs, Rc::new(reply)))));
}

pub fn opener() -> AnyView {
    let live: Live = app().reading;
    on_cleanup(move || {
        OPEN.take().1.into_iter().for_each(Ticket::cancel);
        live.answer.set(None);
        live.progress.set(None);
    });
    let pasted = RwSignal::new(String::new());
    let chosen = |event| {
        let input = event_target::<HtmlInputElement>(&event);
        read(named(input.files()));
        input.set_value("");
    };
    let answer = move || match live.answer.get().as_deref() {
        Some(Answer::Read(reading)) => untrack(|| reading_view(reading)),
        Some(Answer::Refused(error)) => callout("bad", refusal_text(error), Vec::new()),
        _ => ().into_any(),
    };
    let is_read = move || matches!(live.answer.get().as_deref(), Some(Answer::Read(_)));
    let has_text = Signal::derive(move || !pasted.read().trim().is_empty());
    let dropzone = el("div.dropzone")
        .child(el("p").text(KINDS))
        .child(
            el("input")
                .attr("type", "file")
                .attr("multiple", "")
                .attr("aria-label", "Files")
                .on("change", chosen),
        )
        .child(
            el("small").text("It is read in this browser. Only its setup and timings are kept."),
        );
    let paste = el("textarea")
        .attr("aria-label", "Text of a file")
        .attr("placeholder", "Or paste its text here")
        .attr("spellcheck", "false")
        .on("input", move |event| pasted.set(event_target_value(&event)));
    let read =
        button("Read the text", move || read_text(&pasted.get_untracked())).enabled(has_text);
    all([
        el("div.stack")
            .flag("hidden", is_read)
            .children([dropzone, paste, el("div").child(read.view())])
            .view(),
        live_region(live, "stack", dynamic(move || [answer()])),
    ])
}

/// A button that closes the dialog once it has acted.
fn closing(label: &str, act: impl Fn() + 'static) -> Button {
    let click = move || {
        app().dialog.set(None);
        act();
    };
    button(label, click).class("primary")
}

fn reading_view(reading: &Reading) -> AnyView {
    let app = app();
    let mut actions = Vec::new();
    if let Some(key) = asking_cell().filter(|_| !reading.for_cell.is_empty()) {
        let ways = [("Check this run", "primary"), ("Check it with the log's values", "")];
        for ((label, class), check) in ways.into_iter().zip(reading.for_cell.clone()) {
            let fill = move |cell: &mut Cell| {
                *cell = Cell::Check(CheckCell { title: cell.title().into(), ..check.clone() });
            };
            actions.push(closing(label, move || app.edit_cell(key, "", &fill)).class(class));
        }
    } else if let Some(first) = reading.cells.first() {
        let cells = reading.cells.clone();
        let label =
            if matches!(first, Cell::Check(_)) { "Check this run" } else { "Plan this setup" };
        actions.push(closing(label, move || app.insert_all(None, cells.clone())));
    } else if let Some(request) = reading.with_model.clone() {
        actions.push(closing("Plan this model", move || {
            let planned = PlanCell::new(request.clone());
            let current = current_plan(&app.document.read_untracked()).map(|(key, _)| key);
            let Some(key) = current else { return app.insert(None, Cell::Plan(planned)) };
            app.page.set(Page::Notebook);
            app.edit_cell(key, "", &|cell| {
                *cell = Cell::Plan(PlanCell { title: cell.title().into(), ..planned.clone() })
            });
        }));
    }
    if let Some(profile) = reading.profile.clone() {
        actions.push(closing("Use this profile", move || app.set_profile(profile.clone())));
    }
    if reading.calibrates {
        actions.push(button("Calibrate", || {
            calibrate(OPEN.with_borrow(|open| open.0.clone()), Vec::new())
        }));
    }
    if reading.has_baseline {
        actions.push(button("Swap the baseline", || {
            read(OPEN.with_borrow(|open| open.0.iter().rev().cloned().collect()))
        }));
    }
    if let Some(summary) = reading.summary.clone() {
        actions
            .push(button("Save the summary", move || download("summary.md", summary.as_bytes())));
    }
    actions.push(button("Open another", move || app.reading.answer.set(None)));
    let footer = el("div.row.footer").children(actions.into_iter().map(Button::view));
    all([sections(reading.sections.clone(), Opener::at_end()), footer.view()])
}

/// Says that a profile is in use, for as long as one is.
pub fn profile_banner() -> AnyView {
    let app = app();
    let banner = move || {
        let text = match &app.basis().profile {
            Some(profile) => format!("{} is in use.", profile_summary(profile)),
            None if app.profile.read().is_empty() => return None,
            None => {
                "This release cannot read the saved profile, so no forecast is calibrated.".into()
            }
        };
        let save =
            button("Save profile", move || profile::save_as_file(&app.profile.read_untracked()));
        let stop = button("Stop using it", move || app.set_profile(String::new()));
        Some(callout("info", text, vec![save.class("small"), stop.class("small")]))
    };
    dynamic(banner)
}
