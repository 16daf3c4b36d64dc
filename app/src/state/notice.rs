//! Passing messages, and the Undo that one may offer.

use std::sync::Arc;

use flopcast_model::Request;
use leptos::prelude::*;

use super::App;
use super::document::Document;

#[derive(Clone)]
pub struct Notice {
    pub text: String,
    pub undo: Option<Undo>,
}

/// What a message tells of. Its Undo takes back that alone, whatever was edited since.
#[derive(Clone)]
pub enum Undo {
    /// A cell was deleted, or a cell's fields were changed.
    Edit { before: Document, after: Document },
    /// This profile went out of use.
    Profile(String),
}

impl App {
    pub fn tell(&self, text: impl Into<String>) {
        self.notice.set(Some(Notice { text: text.into(), undo: None }));
    }

    pub(super) fn tell_with_undo(&self, text: &str, undo: Undo) {
        self.notice.set(Some(Notice { text: text.into(), undo: Some(undo) }));
    }

    /// Runs `edit`, and where that changes the notebook says so, with an Undo.
    pub fn announced(&self, text: &str, edit: &dyn Fn()) {
        let before = self.document.get_untracked();
        edit();
        let after = self.document.get_untracked();
        if after != before {
            self.tell_with_undo(text, Undo::Edit { before, after });
        }
    }

    /// For an edit that was made to `earlier`, and has been dropped.
    pub(super) fn withdraw_notice_since(&self, earlier: &Document) {
        let undo = self.notice.get_untracked().and_then(|notice| notice.undo);
        if matches!(undo, Some(Undo::Edit { before, .. }) if before == *earlier) {
            self.notice.set(None);
        }
    }

    pub fn take_back(&self, undo: Undo) {
        self.notice.set(None);
        let now = self.document.get_untracked();
        match undo {
            Undo::Profile(text) => self.set_profile(text),
            Undo::Edit { before, after } => {
                self.grow_to(if now == after {
                    before
                } else {
                    without_edit(now, &before, &after)
                });
            }
        }
    }
}

fn without_edit(mut now: Document, before: &Document, after: &Document) -> Document {
    for (place, (key, old)) in before.cells.iter().enumerate() {
        match (&**old, after.cell(*key).map(|new| &**new), now.place_of(*key)) {
            (_, None, None) => {
                let above =
                    before.cells[..place].iter().rev().find_map(|cell| now.place_of(cell.0));
                now.cells.insert(above.map_or(0, |above| above + 1), (*key, old.clone()));
            }
            (old, Some(new), Some(at)) if old != new => {
                let requests = Arc::make_mut(&mut now.cells[at].1).requests_mut();
                let edits = old.requests().into_iter().zip(new.requests());
                // A comparison that gained or lost a plan no longer lines up.
                if requests.len() == edits.len() {
                    for (request, (old, new)) in requests.into_iter().zip(edits) {
                        *request = with_later_edits(old, new, request);
                    }
                }
            }
            _ => {}
        }
    }
    now
}

/// `before`, with the edits that led from `after` to `now`.
fn with_later_edits(before: &Request, after: &Request, now: &Request) -> Request {
    let mut request = before.clone();
    for (name, value) in after.edits_to(now) {
        // Each value comes from a request, so it is valid.
        let _ = request.replace(&name, &value.map(|value| value.to_string()).unwrap_or_default());
    }
    request
}
