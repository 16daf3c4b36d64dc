//! What the workers do: each question in, its answer out. Nothing here touches the page.
//!
//! Each kind of answer is `#[inline(never)]`. A browser compiles a function when it is first
//! called, so one that held them all would delay the first plan.

mod accuracy;
mod answer;
mod basis;
mod calibration;
mod cells;
mod details;
mod files;
mod hooks;
mod launch;
mod launch_files;
mod measured;
mod message;
mod runs;

use flopcast_export::Target;
use flopcast_model::{InputError, Request};
use flopcast_notebook::{Cell, CheckCell, Notebook, PlanCell};
use serde::{Deserialize, Serialize};
use wasm_bindgen::prelude::*;

use message::{as_json, decode, encode};

pub use answer::{Advice, Answer, Section};
pub use basis::Basis;
pub use details::Topic;
pub use files::Reading;
pub use launch::{Files, zip};
pub use runs::RunsQuery;

/// Finer progress than this would not show on the bar.
const PROGRESS_STEP: f64 = 0.02;

/// A `width` is the pixels that the answer will be drawn in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Question {
    Search(Request),
    Details {
        request: Request,
        topic: Topic,
        width: u32,
    },
    Export {
        request: Request,
        target: Target,
        options: Vec<(String, String)>,
    },
    Image(#[serde(with = "as_json")] PlanCell),
    Cell {
        #[serde(with = "as_json")]
        cell: Cell,
        width: u32,
    },
    Share(#[serde(with = "as_json")] Notebook),
    Report(#[serde(with = "as_json")] Notebook),
    Runs {
        query: RunsQuery,
        first: usize,
        count: usize,
    },
    RunsCsv(RunsQuery),
    Accuracy {
        width: u32,
    },
    /// The files' texts come beside the question. `request` fills in what they do not say.
    Read {
        names: Vec<String>,
        request: Request,
        /// Whether `request` is that of a check cell, which a log is to go into.
        for_check: bool,
    },
    Calibrate {
        names: Vec<String>,
        request: Request,
        #[serde(with = "as_json")]
        checks: Vec<CheckCell>,
    },
}

impl Question {
    /// Whether it takes one layout search or less.
    pub fn is_quick(&self) -> bool {
        match self {
            Self::Details { topic, .. } => topic.is_quick(),
            Self::Search(_) | Self::Export { .. } | Self::Image(_) => true,
            Self::Runs { .. } | Self::RunsCsv(_) => true,
            _ => false,
        }
    }

    /// Whether it goes ahead of details that are still to be drawn.
    pub fn is_urgent(&self) -> bool {
        !matches!(self, Self::Details { .. } | Self::Cell { .. })
    }

    pub fn to_message(&self, profile: &str) -> Vec<u8> {
        encode(&(profile, self))
    }
}

/// Takes a message from [`Question::to_message`], and the texts of its files.
/// `report` is called with each report of progress.
#[wasm_bindgen]
pub fn answer(message: &[u8], files: Vec<String>, report: &js_sys::Function) -> Option<Vec<u8>> {
    let mut reported = 0.0;
    let mut progress = |share: f64| {
        if share >= reported + PROGRESS_STEP {
            reported = share;
            let message = js_sys::Uint8Array::from(&encode(&Answer::Progress(share))[..]);
            let _ = report.call1(&JsValue::NULL, &message);
        }
    };
    let (profile, question): (String, Question) = decode(message)?;
    let answer = work_out(question, &Basis::of(&profile), &files, &mut progress);
    Some(encode(&answer.unwrap_or_else(Answer::Refused)))
}

fn work_out(
    question: Question,
    basis: &Basis,
    texts: &[String],
    progress: &mut dyn FnMut(f64),
) -> Result<Answer, InputError> {
    Ok(match question {
        Question::Search(request) => {
            let layout = basis.planner().best(&request)?.setup.layout;
            basis.plan(&request, layout)?.calendar(&request.job)?;
            Answer::Layout(Box::new(request), layout)
        }
        Question::Details { request, topic, width } => {
            Answer::Sections(topic.sections(&request, basis, width)?)
        }
        Question::Export { request, target, options } => {
            Answer::Files(launch::files(&request, target, &options, basis)?)
        }
        Question::Image(cell) => Answer::Text(cells::image(&cell, basis)?),
        Question::Cell { cell, width } => {
            Answer::Sections(cells::sections(&cell, basis, width, progress))
        }
        Question::Share(notebook) => Answer::Notebook(cells::shared(notebook, basis)),
        Question::Report(notebook) => Answer::Text(cells::report(&notebook, basis)),
        Question::Runs { query, first, count } => query.page(first, count),
        Question::RunsCsv(query) => Answer::Text(query.csv()),
        Question::Accuracy { width } => Answer::Sections(accuracy::sections(width)),
        Question::Read { names, request, for_check } => {
            files::read(&Vec::from_iter(names.iter().zip(texts)), &request, for_check, basis)?
        }
        Question::Calibrate { names, request, checks } => {
            let files = Vec::from_iter(names.iter().zip(texts));
            Answer::Read(Box::new(calibration::profile(&files, &request, &checks, basis)?))
        }
    })
}
