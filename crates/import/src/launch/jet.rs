//! The matrix of runs in a JET file, whose `script_args` fill the variables of its script.
//!
//! Each item of `products` is laid over the other arguments, and a list gives a run for each value.

use super::keyed::{Entry, unquoted};
use super::shell::Variables;

const ARGUMENTS: &str = "script_args.";
const PRODUCTS: &str = "script_args.products";

pub fn is_argument(entry: &Entry) -> bool {
    entry.path.starts_with(ARGUMENTS)
}

/// Sets the first run's variables, and returns the number of runs. `None` for any other file.
pub fn set_first_run(entries: &[Entry], variables: &mut Variables) -> Option<u64> {
    let mut arguments = entries.iter().filter(|entry| is_argument(entry)).peekable();
    arguments.peek()?;
    let (products, shared): (Vec<&Entry>, Vec<&Entry>) = arguments
        .filter(|entry| entry.path != PRODUCTS)
        .partition(|entry| entry.path.starts_with(PRODUCTS));
    let products = || products.chunk_by(|_, next| !next.opens_item);
    for entry in shared.iter().chain(products().next().unwrap_or_default()) {
        let name = entry.path.trim_end_matches(".value").rsplit('.').next().unwrap_or("");
        let first = values(entry).first().map_or("", |value| unquoted(value.trim()));
        variables.values.insert(name.into(), first.into());
    }
    let runs = |entries: &[&Entry]| {
        entries.iter().map(|entry| values(entry).len().max(1) as u64).fold(1, u64::saturating_mul)
    };
    Some(runs(&shared).saturating_mul(products().map(runs).fold(0, u64::saturating_add).max(1)))
}

/// One value, those of `[a, b]`, or the items on the lines below, which a space precedes.
fn values(entry: &Entry) -> Vec<&str> {
    match entry.text.strip_prefix('[') {
        Some(list) => list.trim_end_matches([']', ',', ' ']).split(',').collect(),
        None if entry.text.starts_with(' ') => entry.text.split_whitespace().collect(),
        None => vec![&entry.text],
    }
}
