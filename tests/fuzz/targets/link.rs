//! Links, and so the text of every field: what opens can be shared, and opens again the same.
#![no_main]

use flopcast_data::{catalog, constants};
use flopcast_notebook::Link;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(Some(Link::Plan(plan))) = Link::parse(text) {
        flopcast_fuzz::check_forecast(&plan.request, catalog(), constants());
        assert_eq!(Link::parse(&plan.to_link()), Ok(Some(Link::Plan(plan))));
    }
});
