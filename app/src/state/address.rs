//! The address bar, which always holds what is on screen.

use gloo::utils::{history, window};
use wasm_bindgen::JsValue;

#[derive(Clone, Copy, PartialEq)]
pub enum Page {
    Notebook,
    Examples,
    Runs,
    Accuracy,
}

impl Page {
    pub const ALL: [(Self, &'static str); 4] = [
        (Self::Notebook, "Notebook"),
        (Self::Examples, "Examples"),
        (Self::Runs, "Published runs"),
        (Self::Accuracy, "Accuracy"),
    ];

    /// The notebook has none of its own: its fragment is its content.
    pub fn fragment(self) -> Option<&'static str> {
        match self {
            Self::Notebook => None,
            Self::Examples => Some("#examples"),
            Self::Runs => Some("#runs"),
            Self::Accuracy => Some("#accuracy"),
        }
    }

    pub fn at(fragment: &str) -> Self {
        let mut pages = Self::ALL.into_iter().map(|(page, _)| page);
        pages.find(|page| page.fragment() == Some(fragment)).unwrap_or(Self::Notebook)
    }
}

pub fn fragment() -> String {
    window().location().hash().unwrap_or_default()
}

/// The whole address that opens `fragment`.
pub fn with_fragment(fragment: &str) -> String {
    let address = window().location().href().unwrap_or_default();
    format!("{}{fragment}", address.split('#').next().unwrap_or_default())
}

/// Shows `fragment`, as a new entry of the browser's history or in place of the current one.
/// `work` is the id of the notebook's autosave, which it has from its first edit.
pub fn show(fragment: &str, work: Option<&str>, as_new_entry: bool) {
    let work = work.map_or(JsValue::NULL, JsValue::from_str);
    // Browsers refuse a flood of these. The next edit catches up.
    let _ = if as_new_entry {
        history().push_state_with_url(&work, "", Some(fragment))
    } else {
        history().replace_state_with_url(&work, "", Some(fragment))
    };
}

/// The work that this entry of the history belongs to. A link has none.
pub fn work() -> Option<String> {
    history().state().ok()?.as_string()
}

/// A duplicated tab has the history of the first too, so only this shows that the tab is the same.
pub fn was_reloaded() -> bool {
    let reload = web_sys::PerformanceNavigation::TYPE_RELOAD;
    window().performance().is_some_and(|performance| performance.navigation().type_() == reload)
}
