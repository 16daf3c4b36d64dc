//! The calibration profile in use, and those that were set aside.

use std::rc::Rc;

use leptos::prelude::*;

use super::App;
use super::library::{self, PROFILE, PROFILES, Saved};
use super::notice::Undo;
use crate::browser::download;
use crate::engine::Basis;

const UNKEPT: &str = "This browser's storage is full or blocked, so the profile lasts only until \
    you leave the page. Use Save profile to keep it.";
const SET_ASIDE: &str = "The profile that was in use is kept under More, in Saved in this browser.";
const DOWNLOADED: &str = "This browser's storage is full or blocked, so the profile that was in \
    use is now a file in your downloads.";

pub fn save_as_file(profile: &str) {
    download("flopcast-profile.json", profile.as_bytes());
}

/// Keeps a profile that goes out of use: in storage, or else as a file. Says where it is.
fn set_aside(profile: &str) -> &'static str {
    let is_kept = library::saved(PROFILES).iter().any(|saved| saved.text == profile)
        || Saved::write(library::unused_key(PROFILES), profile.into()).is_some();
    if is_kept {
        return SET_ASIDE;
    }
    save_as_file(profile);
    DOWNLOADED
}

impl App {
    /// What forecasts rest on, which the profile decides.
    pub fn basis(&self) -> Rc<Basis> {
        Basis::of(&self.profile.read())
    }

    /// Empty text goes back to the published constants.
    pub fn set_profile(&self, text: String) {
        let before = self.profile.get_untracked();
        let goes = |profile: &String| !profile.is_empty() && *profile != text;
        // Another tab may have put a profile of its own in use.
        let stored = library::read(PROFILE);
        library::remove(PROFILE);
        if let Some(stored) = stored.filter(|stored| goes(stored) && *stored != before) {
            self.tell(set_aside(&stored));
        }
        if goes(&before) {
            self.tell_with_undo(set_aside(&before), Undo::Profile(before));
        }
        if !text.is_empty() && !library::write(PROFILE, &text) {
            self.alert.set(Some(UNKEPT.into()));
        }
        self.profile.set(text);
    }
}
