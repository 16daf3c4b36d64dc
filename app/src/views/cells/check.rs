//! A measured run against its forecast.

use flopcast_model::Measurement;
use flopcast_model::fields::Record;
use flopcast_notebook::{Cell, CheckCell};
use flopcast_report::format;
use leptos::prelude::*;

use super::{Handle, current_request};
use crate::state::document::Document;
use crate::state::{Dialog, app};
use crate::views::controls::{button, callout};
use crate::views::files;
use crate::views::form::{Field, split};
use crate::views::html::{dynamic, el};

const PROMPT: &str =
    "Type the step time that you measured, or read the run's log, to see whether it is normal.";

pub fn start(document: &Document) -> Cell {
    Cell::Check(CheckCell { request: current_request(document), ..CheckCell::default() })
}

pub fn body(handle: Handle) -> AnyView {
    let shown = Memo::new(move |_| {
        let Cell::Check(check) = &**handle.cell.read() else { return None };
        let logged = || check.log.as_ref()?.step_time_s().map(format::plain);
        check.step_time_s.map(|typed| typed.to_string()).or_else(logged)
    });
    let commit = Callback::new(move |text: String| {
        let mut measured = Measurement::default();
        measured.set("step_time_s", &text).map_err(|error| error.message)?;
        handle.edit("step_time_s", &|cell| {
            if let Cell::Check(check) = cell {
                check.step_time_s = measured.step_time_s;
                check.log = None;
            }
        });
        Ok(())
    });
    let typed = Signal::derive(move || shown.get().unwrap_or_default());
    let help = "Seconds for one optimizer step, once the run is steady";
    let step_time = Field::new("step_time_s", "Measured step time", help, typed, commit);
    let is_measured = Signal::derive(move || shown.get().is_some());
    let read = button("Read a log", move || app().dialog.set(Some(Dialog::Log(handle.key))));
    let calibrate = button("Calibrate", move || files::calibrate_to(&handle.cell.get_untracked()));
    let measurement = el("div.wide.stack.tight")
        .child(step_time.view())
        .child(el("div.row").children([read.view(), calibrate.enabled(is_measured).view()]));

    let panel = handle.panel();
    let editor = handle.editor(panel);
    let mut choices = vec![measurement.view()];
    choices.extend(editor.main_choices());
    let is_blank = Memo::new(move |_| {
        matches!(**handle.cell.read(), Cell::Check(CheckCell { step_time_s: None, log: None, .. }))
    });
    let answer = move || match is_blank.get() {
        true => [callout("info", PROMPT.into(), Vec::new())],
        false => [untrack(|| panel.view())],
    };
    split(choices, editor, dynamic(answer))
}
