//! Notebooks and links: the document, its stored forms and its results. It does no I/O.

mod bounded;
mod document;
mod edits;
mod error;
mod examples;
mod file;
mod link;
mod logged;
mod markdown;
mod output;
mod quote;
mod run;
mod share;
mod values;

pub use document::*;
pub use edits::{as_typed, values_cleared, values_set};
pub use error::OpenError;
pub use examples::{EXAMPLES, Example};
pub use file::{LARGEST_FILE_BYTES, MOST_CELLS, VERSION};
pub use link::Link;
pub use logged::LoggedSetup;
pub use markdown::markdown;
pub use output::{Block, Output};
pub use quote::tie_price_to_gpu;
pub use run::{Context, MOST_PLANS_IN_A_CELL, run};
pub use values::split_values;
