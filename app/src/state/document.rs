//! The open notebook, and the steps back and forward from it.

use std::mem::discriminant;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use flopcast_notebook::{Cell, Notebook};

const MOST_UNDO_STEPS: usize = 200;
/// Keystrokes in one field, at most this far apart, are one step.
const SAME_EDIT_MS: f64 = 1500.0;

/// Names a cell for as long as the page is open, wherever the cell moves.
pub type Key = u32;

#[derive(Clone, Default, PartialEq)]
pub struct Document {
    pub title: String,
    pub cells: Vec<(Key, Arc<Cell>)>,
}

impl Document {
    /// A cell takes the key of `shown`'s cell of the same place and kind, so that its view stays.
    pub fn new(notebook: Notebook, shown: &Self) -> Self {
        let keyed = notebook.cells.into_iter().enumerate().map(|(place, cell)| {
            let same_kind = |old: &&(Key, Arc<Cell>)| discriminant(&*old.1) == discriminant(&cell);
            let key = shown.cells.get(place).filter(same_kind).map_or_else(new_key, |old| old.0);
            (key, Arc::new(cell))
        });
        Self { title: notebook.title, cells: keyed.collect() }
    }

    pub fn notebook(&self) -> Notebook {
        let cells = self.cells.iter().map(|(_, cell)| Cell::clone(cell)).collect();
        Notebook { title: self.title.clone(), cells }
    }

    pub fn place_of(&self, key: Key) -> Option<usize> {
        self.cells.iter().position(|cell| cell.0 == key)
    }

    pub fn cell(&self, key: Key) -> Option<&Arc<Cell>> {
        Some(&self.cells[self.place_of(key)?].1)
    }
}

pub fn new_key() -> Key {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

#[derive(Default)]
pub struct History {
    pub past: Vec<Document>,
    pub future: Vec<Document>,
    /// The field that was last typed in, and when.
    typing: (String, f64),
}

impl History {
    /// Notes the state before an edit. Returns whether the edit starts a new step.
    pub fn record(&mut self, before: Document, field: &str) -> bool {
        let now = js_sys::Date::now();
        let (last_field, then) = std::mem::replace(&mut self.typing, (field.into(), now));
        let is_new = field.is_empty() || field != last_field || now - then > SAME_EDIT_MS;
        if is_new {
            self.past.push(before);
            if self.past.len() > MOST_UNDO_STEPS {
                self.past.remove(0);
            }
        }
        self.future.clear();
        is_new
    }

    pub fn typed_field(&self) -> String {
        self.typing.0.clone()
    }

    /// The state one step back or forward from `current`.
    pub fn step(&mut self, back: bool, current: Document) -> Option<Document> {
        let Self { past, future, typing } = self;
        let (from, to) = if back { (past, future) } else { (future, past) };
        // Keystrokes that were taken back leave a step that changes nothing.
        let next = std::iter::from_fn(|| from.pop()).find(|next| *next != current)?;
        to.push(current);
        typing.0.clear();
        Some(next)
    }
}
