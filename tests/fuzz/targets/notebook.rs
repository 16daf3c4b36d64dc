//! Notebooks: what opens can be saved or shared, and opens again the same.
#![no_main]

use flopcast_notebook::{Link, Notebook};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(notebook) = Notebook::from_json(text) {
        assert_eq!(Notebook::from_json(&notebook.to_json()).as_ref(), Ok(&notebook));
        assert_eq!(Link::parse(&notebook.to_link()), Ok(Some(Link::Notebook(notebook))));
    }
});
