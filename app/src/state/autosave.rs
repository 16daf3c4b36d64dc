//! Where the open notebook is saved.
//!
//! A saved copy is replaced only by an edit of that same copy, in the tab that wrote it. A link,
//! another tab, and Back or Forward each start a copy of their own.

use super::library::{self, NOTEBOOKS, Saved};

/// One opening of a notebook in one tab, with all the edits that follow.
#[derive(Clone, Default)]
pub struct Autosave {
    /// Its copies' keys start with this. It has none until there is work to save.
    pub id: Option<String>,
    /// The copy of what is on screen.
    copy: Option<Saved>,
    /// Whether that copy holds only a stop on the way back or forward, and no edit.
    is_passing: bool,
}

impl Autosave {
    /// Goes on with work that this tab began.
    pub fn resumed(id: String) -> Self {
        Self { id: Some(id), ..Self::default() }
    }

    /// Marks the notebook as the user's work, and returns its id.
    pub fn begin(&mut self) -> &str {
        self.id.get_or_insert_with(|| library::unused_key(NOTEBOOKS))
    }

    /// Saves an edit. Returns whether it was stored.
    pub fn edited(&mut self, file: String) -> bool {
        let stored = self.write(file);
        self.is_passing &= !stored;
        stored
    }

    /// Saves what the browser's history brought back, beside the work that it took off the screen.
    pub fn revisited(&mut self, file: String) -> bool {
        let is_other = |saved: &Saved| !self.is_passing || Some(saved) != self.copy.as_ref();
        let mut own = self.id.iter().flat_map(|id| library::saved(id));
        let same = own.find(|saved| saved.text == file && is_other(saved));
        let passing = self.copy.take().filter(|_| self.is_passing);
        self.is_passing = same.is_none();
        if same.is_some() {
            passing.iter().for_each(|passing| library::remove(&passing.key));
        }
        self.copy = same.or(passing);
        // Written even where it is the same, since the next visit opens the latest.
        self.write(file) || !self.is_passing
    }

    fn write(&mut self, file: String) -> bool {
        // A tab that still runs an older release may have written over the copy.
        let key = match self.copy.clone() {
            Some(copy) if Saved::read(copy.key.clone()).as_ref() == Some(&copy) => copy.key,
            _ => library::unused_key(&format!("{}.", self.begin())),
        };
        Saved::write(key, file).map(|copy| self.copy = Some(copy)).is_some()
    }
}
