//! What a click on an offer, a row or a point does with its plan.

use flopcast_model::Request;
use flopcast_notebook::{Cell, PlanCell};
use leptos::prelude::*;

use crate::state::answer::Live;
use crate::state::app;
use crate::state::document::Key;
use crate::views::controls::button;
use crate::views::form::Editor;

#[derive(Clone, Copy)]
pub struct Opener {
    /// The form whose plan it replaces. Without one it adds a cell.
    form: Option<Editor>,
    /// The cell that a new one goes below.
    below: Option<Key>,
    /// The answer that the plans come from.
    source: Option<Live>,
}

impl Opener {
    pub fn into_form(editor: Editor, key: Key) -> Self {
        Self { form: Some(editor), ..Self::below(key) }
    }

    pub fn below(key: Key) -> Self {
        Self { below: Some(key), ..Self::at_end() }
    }

    pub fn at_end() -> Self {
        Self { form: None, below: None, source: None }
    }

    /// For someone else's run, which never replaces the user's plan.
    pub(super) fn for_others(self) -> Self {
        Self { form: None, ..self }
    }

    pub(super) fn of_answer(self, live: Live) -> Self {
        Self { source: Some(live), ..self }
    }

    /// While a new answer is worked out, the plans on screen are from before the last edit.
    pub(super) fn is_current(self) -> bool {
        !self.source.is_some_and(Live::is_busy)
    }

    pub(super) fn open(self, request: Request) {
        match self.form {
            _ if !untrack(|| self.is_current()) => {}
            Some(editor) => editor.adopt(request),
            None => app().insert(self.below, Cell::Plan(PlanCell::new(request))),
        }
    }

    pub(super) fn label(self) -> &'static str {
        if self.form.is_some() { "Use" } else { "Open" }
    }

    pub(super) fn button(self, label: &str, request: Request) -> AnyView {
        let is_current = Signal::derive(move || self.is_current());
        button(label, move || self.open(request.clone())).class("small").enabled(is_current).view()
    }
}
