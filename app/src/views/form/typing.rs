//! An edit of one field, over all its keystrokes.
//!
//! Each keystroke is answered at once, so on the way to a refused `1,5` the plan takes `1`. A
//! refusal goes back to before the first of them.

use leptos::prelude::*;

use super::field::Commit;
use crate::state::app;
use crate::state::document::Document;

#[derive(Clone)]
pub(super) struct Typing {
    /// The field's value before the first keystroke.
    value: String,
    /// The notebook then. A keystroke may also drop another field, as samples do tokens.
    before: Document,
    /// The notebook after the last keystroke.
    after: Document,
}

impl Typing {
    /// Goes on with `last`, unless something else has changed the notebook since.
    pub fn continued(last: Option<Self>, value: String) -> Self {
        let now = app().document.get_untracked();
        let last = last.filter(|last| last.after == now);
        last.unwrap_or(Self { value, before: now.clone(), after: now })
    }

    /// Returns why the text was refused.
    pub fn enter(&mut self, text: String, value: Memo<String>, commit: Commit) -> Option<String> {
        let mistake = commit.run(text).err();
        if mistake.is_some() {
            app().drop_typing(&self.before);
            // Some fields are no part of the notebook.
            if value.get_untracked() != self.value {
                let _ = commit.run(self.value.clone());
            }
        }
        self.after = app().document.get_untracked();
        mistake
    }
}
