//! What the page holds, and every way to change it.

pub mod address;
pub mod answer;
mod autosave;
pub mod document;
pub mod library;
mod navigation;
pub mod notice;
pub mod profile;
pub mod workers;

use std::sync::Arc;

use flopcast_model::Request;
use flopcast_notebook::{Cell, Notebook, PlanCell};
use leptos::prelude::*;

use self::address::Page;
use self::answer::Live;
use self::autosave::Autosave;
use self::document::{Document, History, Key, new_key};
use self::notice::Notice;
use crate::browser;

const FIRST_PLAN: [(&str, &str); 4] =
    [("model", "llama3-70b"), ("gpu", "h100-sxm"), ("nodes", "8"), ("tokens", "100B")];

pub fn first_request() -> Request {
    Request::from_pairs(FIRST_PLAN).unwrap_or_default()
}

pub fn first_notebook() -> Notebook {
    PlanCell::new(first_request()).into()
}

#[derive(Clone, PartialEq)]
pub enum Dialog {
    Files,
    /// The same, for a log that goes into this check cell.
    Log(Key),
    Library,
    /// A link to copy.
    Share(String),
}

pub struct App {
    pub document: RwSignal<Document>,
    pub history: RwSignal<History>,
    pub page: RwSignal<Page>,
    pub dialog: RwSignal<Option<Dialog>>,
    pub notice: RwSignal<Option<Notice>>,
    /// A failure, which stays until it is dismissed.
    pub alert: RwSignal<Option<String>>,
    /// Whether storage has no room for the open notebook.
    pub unsaved: RwSignal<bool>,
    /// The text of the calibration profile in use, or nothing.
    pub profile: RwSignal<String>,
    /// What the files in the dialog hold.
    pub reading: Live,
    pub resized: Trigger,
    /// The cell that the user last touched.
    pub active: StoredValue<Option<Key>>,
    autosave: StoredValue<Autosave>,
    /// The ids of the work that this tab began, whose saved copies it alone may replace.
    own_work: StoredValue<Vec<String>>,
}

thread_local! {
    static APP: &'static App = Box::leak(Box::new(App {
        document: RwSignal::default(),
        history: RwSignal::default(),
        page: RwSignal::new(Page::Notebook),
        dialog: RwSignal::default(),
        notice: RwSignal::default(),
        alert: RwSignal::default(),
        unsaved: RwSignal::default(),
        profile: RwSignal::new(library::read(library::PROFILE).unwrap_or_default()),
        reading: Live::default(),
        resized: Trigger::new(),
        active: StoredValue::default(),
        autosave: StoredValue::default(),
        own_work: StoredValue::default(),
    }));
}

/// It is first called outside any view, so the state lives as long as the page.
pub fn app() -> &'static App {
    APP.with(|app| *app)
}

impl App {
    pub fn notebook(&self) -> Notebook {
        self.document.read_untracked().notebook()
    }

    /// Makes a change that can be undone. Quick changes to the same `field` are one step.
    pub fn edit(&self, field: &str, change: &dyn Fn(&mut Document)) {
        let before = self.document.get_untracked();
        let mut after = before.clone();
        change(&mut after);
        if after != before {
            let is_new_step = self.history.write().record(before, field);
            self.commit(after, is_new_step);
        }
    }

    /// Undo, or redo.
    pub fn step(&self, back: bool) {
        let next = self.history.write().step(back, self.document.get_untracked());
        if let Some(next) = next {
            self.notice.set(None);
            self.commit(next, true);
        }
    }

    /// Takes back the keystrokes that were typed since `earlier`.
    pub fn drop_typing(&self, earlier: &Document) {
        let field = self.history.read_untracked().typed_field();
        self.edit(&field, &|document| document.clone_from(earlier));
        self.withdraw_notice_since(earlier);
    }

    fn commit(&self, document: Document, is_new_step: bool) {
        self.begin_work();
        self.document.set(document);
        self.save();
        self.show_address(is_new_step);
    }

    fn save(&self) {
        let stored = self.autosave.write_value().edited(self.notebook().to_json());
        self.unsaved.set(!stored);
    }

    /// Whether closing the tab would lose edits.
    pub fn has_unsaved_work(&self) -> bool {
        self.unsaved.get_untracked() && self.autosave.read_value().id.is_some()
    }

    /// Deletes something that was saved, and gives its room to the open notebook if that had none.
    pub fn delete_saved(&self, key: &str) {
        library::remove(key);
        if self.has_unsaved_work() {
            self.save();
        } else {
            self.unsaved.update(|unsaved| {
                *unsaved = *unsaved && !library::has_room_for(&self.notebook().to_json());
            });
        }
    }

    pub fn edit_cell(&self, key: Key, field: &str, change: &dyn Fn(&mut Cell)) {
        let field = if field.is_empty() { String::new() } else { format!("{key} {field}") };
        self.edit(&field, &|document| {
            if let Some(place) = document.place_of(key) {
                change(Arc::make_mut(&mut document.cells[place].1));
            }
        });
    }

    pub fn insert(&self, below: Option<Key>, cell: Cell) {
        self.insert_all(below, vec![cell]);
    }

    /// Adds cells below another, or at the end, and takes the user to the first.
    pub fn insert_all(&self, below: Option<Key>, cells: Vec<Cell>) {
        let mut after = self.document.get_untracked();
        let above = below.and_then(|key| after.place_of(key));
        let place = above.map_or(after.cells.len(), |place| place + 1);
        for (place, cell) in (place..).zip(cells) {
            after.cells.insert(place, (new_key(), Arc::new(cell)));
        }
        let first = after.cells.get(place).map(|cell| cell.0);
        if let (true, Some(key)) = (self.grow_to(after), first) {
            browser::focus_soon(format!("#cell-{key}"));
        }
    }

    /// An edit that may add cells. Returns whether there was room for it.
    fn grow_to(&self, after: Document) -> bool {
        // A notebook past the limits would be saved, and then never open again.
        if Notebook::from_json(&after.notebook().to_json()).is_err() {
            self.tell("The notebook has no room for this. Start another, under More.");
            return false;
        }
        self.page.set(Page::Notebook);
        self.edit("", &|document| document.clone_from(&after));
        true
    }

    pub fn copy(&'static self, text: String) {
        leptos::task::spawn_local(async move {
            self.tell(match browser::copy(&text).await {
                true => "Copied.",
                false => "The browser refused. Select the text and copy it yourself.",
            });
        });
    }
}
