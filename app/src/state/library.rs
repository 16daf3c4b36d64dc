//! What this browser keeps: notebooks, the theme and the profile.

use flopcast_model::Order;
use flopcast_notebook::Notebook;
use web_sys::Storage;

const NOTEBOOK: &str = "flopcast.notebook.";
pub const THEME: &str = "flopcast.theme";
pub const PROFILE: &str = "flopcast.profile";

fn storage() -> Option<Storage> {
    gloo::utils::window().local_storage().ok()?
}

pub fn read(key: &str) -> Option<String> {
    storage()?.get_item(key).ok()?
}

/// Whether the text was stored. Storage can be full or blocked.
pub fn write(key: &str, text: &str) -> bool {
    storage().is_some_and(|storage| storage.set_item(key, text).is_ok())
}

pub fn remove(key: &str) {
    let _ = storage().map(|storage| storage.remove_item(key));
}

#[derive(Clone)]
pub struct Saved {
    pub key: String,
    /// Milliseconds since 1970.
    pub when: f64,
    json: String,
}

impl Saved {
    /// `None` for one that is damaged or from a newer release, which is left as it is.
    pub fn notebook(&self) -> Option<Notebook> {
        Notebook::from_json(&self.json).ok()
    }
}

/// Every saved notebook, the latest first. Each is stored as its time, a space and its file.
pub fn saved() -> Vec<Saved> {
    let Some(storage) = storage() else { return Vec::new() };
    let entry = |index| {
        let key = storage.key(index).ok()?.filter(|key| key.starts_with(NOTEBOOK))?;
        let text = read(&key)?;
        let (when, json) = text.split_once(' ')?;
        Some(Saved { key, when: when.parse().ok()?, json: json.into() })
    };
    let mut all: Vec<_> = (0..storage.length().unwrap_or(0)).filter_map(entry).collect();
    all.order_by(|a, b| b.when.total_cmp(&a.when));
    all
}

/// Where the open notebook is saved.
#[derive(Clone, Default)]
pub struct Slot {
    pub key: String,
    /// What this tab last saw there. Anything else is another tab's work.
    seen: Option<String>,
}

impl Slot {
    /// The slot that holds exactly this notebook, or else one that nothing uses.
    pub fn of(notebook: &Notebook) -> Self {
        let json = notebook.to_json();
        match saved().into_iter().find(|saved| saved.json == json) {
            Some(Saved { key, .. }) => Self { seen: read(&key), key },
            None => Self::unused(),
        }
    }

    fn unused() -> Self {
        let name = (js_sys::Math::random() * 1e15) as u64;
        Self { key: format!("{NOTEBOOK}{name}"), seen: None }
    }

    /// Whether it was stored. Where another tab has changed the slot, both versions are kept.
    pub fn save(&mut self, notebook: &Notebook) -> bool {
        if read(&self.key) != self.seen {
            *self = Self::unused();
        }
        let text = format!("{} {}", js_sys::Date::now() as u64, notebook.to_json());
        let stored = write(&self.key, &text);
        if stored {
            self.seen = Some(text);
        }
        stored
    }
}
