//! What the page holds, and every way to change it.

pub mod address;
pub mod answer;
pub mod document;
pub mod library;
pub mod workers;

use std::rc::Rc;
use std::sync::Arc;

use flopcast_model::Request;
use flopcast_notebook::{Cell, Link, Notebook, PlanCell};
use leptos::prelude::*;

use self::address::Page;
use self::answer::Live;
use self::document::{Document, History, Key, new_key};
use self::library::Slot;
use crate::browser;
use crate::engine::Basis;

const FIRST_PLAN: [(&str, &str); 4] =
    [("model", "llama3-70b"), ("gpu", "h100-sxm"), ("nodes", "8"), ("tokens", "100B")];

const UNKEPT_PROFILE: &str = "This browser's storage is full or blocked, so the profile lasts \
    only until you leave the page. Use Save profile to keep it.";

pub fn first_request() -> Request {
    Request::from_pairs(FIRST_PLAN).unwrap_or_default()
}

pub fn first_notebook() -> Notebook {
    PlanCell::new(first_request()).into()
}

#[derive(Clone, PartialEq)]
pub enum Dialog {
    Files,
    Library,
    /// A link to copy.
    Share(String),
}

/// A passing message.
#[derive(Clone, PartialEq)]
pub struct Notice {
    pub text: String,
    pub offers_undo: bool,
}

pub struct App {
    pub document: RwSignal<Document>,
    pub history: RwSignal<History>,
    pub page: RwSignal<Page>,
    pub dialog: RwSignal<Option<Dialog>>,
    pub notice: RwSignal<Option<Notice>>,
    /// A failure, which stays until it is dismissed.
    pub alert: RwSignal<Option<String>>,
    /// Whether the last autosave failed.
    pub unsaved: RwSignal<bool>,
    /// The text of the calibration profile in use, or nothing.
    pub profile: RwSignal<String>,
    /// What the files in the dialog hold.
    pub reading: Live,
    pub resized: Trigger,
    /// The cell that the user last touched.
    pub active: StoredValue<Option<Key>>,
    slot: StoredValue<Slot>,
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
        slot: StoredValue::default(),
    }));
}

/// It is first called outside any view, so the state lives as long as the page.
pub fn app() -> &'static App {
    APP.with(|app| *app)
}

impl App {
    /// Shows what the address holds: at the start, and after Back or Forward.
    pub fn follow_address(&self) {
        let fragment = address::fragment();
        let page = Page::at(&fragment);
        self.page.set(page);
        let link = if page == Page::Notebook { Link::parse(&fragment) } else { Ok(None) };
        self.alert.set(link.as_ref().err().map(|error| format!("The link did not open: {error}")));
        let open_slot = self.slot.read_value().key.clone();
        match link.ok().flatten().map(Notebook::from) {
            Some(earlier) if address::slot().as_ref() == Some(&open_slot) => {
                // An edit from here ends the browser's way forward, so Undo must lead back.
                let shown = self.document.get_untracked();
                let earlier = Document::new(earlier, &shown);
                if earlier != shown {
                    self.history.write().record(shown, "");
                    self.document.set(earlier);
                }
            }
            Some(linked) => self.load(linked),
            None if open_slot.is_empty() => {
                let latest = library::saved().iter().find_map(library::Saved::notebook);
                self.load(latest.unwrap_or_else(first_notebook));
            }
            None => {}
        }
        self.show_address(false);
    }

    fn load(&self, notebook: Notebook) {
        self.slot.set_value(Slot::of(&notebook));
        self.history.set(History::default());
        self.document.set(Document::new(notebook, &Document::default()));
    }

    /// Opens another notebook. The one that was open stays saved, and Back returns to it.
    pub fn open(&self, notebook: Notebook) {
        self.load(notebook);
        self.go_to(Page::Notebook);
    }

    pub fn go_to(&self, page: Page) {
        self.page.set(page);
        self.alert.set(None);
        self.show_address(true);
        window().scroll_to_with_x_and_y(0.0, 0.0);
    }

    pub fn notebook(&self) -> Notebook {
        self.document.read_untracked().notebook()
    }

    fn show_address(&self, as_new_entry: bool) {
        let of_page = self.page.get_untracked().fragment();
        let fragment = of_page.map_or_else(|| self.notebook().to_plainest_link(), String::from);
        let as_new_entry = as_new_entry && fragment != address::fragment();
        address::show(&fragment, &self.slot.read_value().key, as_new_entry);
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

    fn commit(&self, document: Document, is_new_step: bool) {
        let stored = self.slot.write_value().save(&document.notebook());
        self.unsaved.set(!stored);
        self.document.set(document);
        self.show_address(is_new_step);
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
        // A notebook past the limits would be saved, and then never open again.
        if Notebook::from_json(&after.notebook().to_json()).is_err() {
            return self.tell("The notebook has no room for this. Start another, under More.");
        }
        self.page.set(Page::Notebook);
        self.edit("", &|document| document.clone_from(&after));
        if let Some((key, _)) = after.cells.get(place) {
            browser::focus_soon(format!("#cell-{key}"));
        }
    }

    pub fn tell(&self, text: impl Into<String>) {
        self.notice.set(Some(Notice { text: text.into(), offers_undo: false }));
    }

    pub fn tell_with_undo(&self, text: impl Into<String>) {
        self.notice.set(Some(Notice { text: text.into(), offers_undo: true }));
    }

    pub fn copy(&'static self, text: String) {
        leptos::task::spawn_local(async move {
            self.tell(match browser::copy(&text).await {
                true => "Copied.",
                false => "The browser refused. Select the text and copy it yourself.",
            });
        });
    }

    /// What forecasts rest on, which the profile decides.
    pub fn basis(&self) -> Rc<Basis> {
        Basis::of(&self.profile.read())
    }

    /// Empty text goes back to the published constants.
    pub fn set_profile(&self, text: String) {
        if text.is_empty() {
            library::remove(library::PROFILE);
        } else if !library::write(library::PROFILE, &text) {
            self.alert.set(Some(UNKEPT_PROFILE.into()));
        }
        self.profile.set(text);
    }
}
