//! A measurement counts once, however often it is given.

use std::collections::BTreeMap;

use super::fitting::{TimedOperation, TimedRun};

/// JSON may change the last digit of a time.
fn time_key(seconds: f64) -> String {
    format!("{seconds:.8e}")
}

/// Drops each run whose setup and time come again, and returns their number.
pub(super) fn drop_repeated_runs(runs: &mut Vec<TimedRun>) -> usize {
    let key = |run: &TimedRun| run.setup_key.clone() + &time_key(run.step_time_s);
    keep_last(runs, key, |earlier, later| later.vouched_for |= earlier.vouched_for)
}

pub(super) fn drop_repeated_operations(operations: &mut Vec<TimedOperation>) -> usize {
    let key = |TimedOperation { operation, cluster, seconds }: &TimedOperation| {
        let operation = serde_json::to_string(operation).unwrap_or_default();
        format!("{operation} {} {}", cluster.nodes(), time_key(*seconds))
    };
    keep_last(operations, key, |_, _| {})
}

/// A profile's own measurements come first. Keeping the last puts them in their file's order
/// again, so the same files give the same profile.
fn keep_last<T>(
    items: &mut Vec<T>,
    key: impl Fn(&T) -> String,
    inherit: impl Fn(&T, &mut T),
) -> usize {
    let (given, mut places) = (items.len(), BTreeMap::new());
    for item in std::mem::take(items).into_iter().rev() {
        let place = *places.entry(key(&item)).or_insert(items.len());
        match items.get_mut(place) {
            Some(later) => inherit(&item, later),
            None => items.push(item),
        }
    }
    items.reverse();
    given - items.len()
}
