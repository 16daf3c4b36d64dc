//! The kinds of cell: how each starts, what it is called, and its body.

mod check;
mod clusters;
mod comparison;
mod sweep;

use std::sync::Arc;

use flopcast_data::catalog;
use flopcast_model::Request;
use flopcast_notebook::{Cell, NoteCell, PlanCell};
use flopcast_report::format::whole;
use leptos::prelude::*;

use super::form::{Editor, label};
use super::output::{Opener, Panel};
use super::plan;
use crate::engine::Question;
use crate::state::document::{Document, Key};
use crate::state::{app, first_request};
use crate::views::html::el;

/// A new cell, which starts from the plans that the notebook already has.
pub type Maker = fn(&Document) -> Cell;

pub const KINDS: [(&str, Maker); 6] = [
    ("Plan", |document| Cell::Plan(PlanCell::new(current_request(document)))),
    ("Comparison", comparison::start),
    ("Sweep", sweep::start),
    ("Cluster search", clusters::start),
    ("Check a run", check::start),
    ("Note", |_| Cell::Note(NoteCell::default())),
];

/// The plan that the user last touched, or else the notebook's last.
pub fn current_plan(document: &Document) -> Option<(Key, &PlanCell)> {
    let plans = document.cells.iter().filter_map(|(key, cell)| match &**cell {
        Cell::Plan(plan) => Some((*key, plan)),
        _ => None,
    });
    plans.max_by_key(|&(key, _)| app().active.get_value() == Some(key))
}

pub fn current_request(document: &Document) -> Request {
    current_plan(document).map_or_else(first_request, |(_, plan)| plan.request.clone())
}

/// The user's title, or else what the cell is about.
pub fn title(cell: &Cell) -> String {
    match cell {
        _ if !cell.title().is_empty() => cell.title().into(),
        Cell::Plan(plan) => subject(&plan.request),
        Cell::Comparison(_) => "Plans side by side".into(),
        Cell::Sweep(sweep) => format!("{}, one value at a time", label(&sweep.field)),
        Cell::Clusters(search) => format!("Where to train {}", subject(&search.request)),
        Cell::Check(check) => subject(&check.request),
        Cell::Note(_) => "Untitled".into(),
    }
}

fn subject(request: &Request) -> String {
    match (request.scenario(catalog()), request.architecture(catalog())) {
        (Ok(scenario), _) => {
            let cluster = &scenario.cluster;
            format!("{} on {} × {}", scenario.model.title(), whole(cluster.gpus), cluster.gpu.name)
        }
        (_, Ok(model)) => model.title().into(),
        _ => "Untitled".into(),
    }
}

/// A cell, as its body sees it.
#[derive(Clone, Copy)]
pub struct Handle {
    pub key: Key,
    pub cell: Memo<Arc<Cell>>,
}

impl Handle {
    pub fn edit(self, field: &str, change: &dyn Fn(&mut Cell)) {
        app().edit_cell(self.key, field, change);
    }

    /// The cell's answer. A click on one of its rows or points opens that plan in a new cell.
    fn panel(self) -> Panel {
        let question = move |width| {
            let mut cell = Cell::clone(&self.cell.read());
            cell.title_mut().clear();
            Some(Question::Cell { cell, width })
        };
        Panel::new(Box::new(question), Opener::below(self.key))
    }

    /// The form of a cell that holds one request and searches for no single layout.
    fn editor(self, panel: Panel) -> Editor {
        let request = Memo::new(move |_| match &**self.cell.read() {
            Cell::Sweep(cell) => cell.request.clone(),
            Cell::Clusters(cell) => cell.request.clone(),
            Cell::Check(cell) => cell.request.clone(),
            _ => Request::default(),
        });
        let change = Callback::new(move |(field, request): (String, Request)| {
            self.edit(&field, &|cell| match cell {
                Cell::Sweep(cell) => cell.request = request.clone(),
                Cell::Clusters(cell) => cell.request = request.clone(),
                Cell::Check(cell) => cell.request = request.clone(),
                _ => {}
            });
        });
        Editor::new(request, change, Signal::stored(None), panel.refusal())
    }
}

pub fn body(handle: Handle) -> AnyView {
    match &*handle.cell.get() {
        Cell::Plan(_) => plan::body(handle),
        Cell::Comparison(_) => comparison::body(handle),
        Cell::Sweep(_) => sweep::body(handle),
        Cell::Clusters(_) => clusters::body(handle),
        Cell::Check(_) => check::body(handle),
        Cell::Note(_) => note(handle),
    }
}

fn note(handle: Handle) -> AnyView {
    let text = move || match &**handle.cell.read() {
        Cell::Note(note) => note.text.clone(),
        _ => String::new(),
    };
    let write = move |event| {
        handle.edit("text", &|cell| {
            if let Cell::Note(note) = cell {
                note.text = event_target_value(&event);
            }
        });
    };
    el("textarea.note")
        .attr("aria-label", "Note")
        .attr("rows", "4")
        .attr("maxlength", "100000")
        .attr("placeholder", "Write a note.")
        .value(text)
        .on("input", write)
        .view()
}
