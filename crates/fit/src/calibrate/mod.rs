//! Fits a profile of one cluster to its probe results, nccl-tests output and training runs.
//!
//! [`calibrate`] turns [`Evidence`] into a [`Profile`], and [`Profile::apply`] puts that to use.
//! [`short_runs`] says which runs to measure for a planned job.

mod design;
mod evidence;
mod factors;
mod fitting;
mod measurements;
mod profile;
mod repeats;
mod report;
mod short_runs;

pub use design::{Choice, Design, Reason};
pub use evidence::{Evidence, MOST_RUNS, RunEvidence};
pub use factors::{FACTORS, Factor};
pub use profile::{Profile, Range};
pub use report::{Calibration, Comparison, Errors, LeftOut, calibrate};
pub use short_runs::{START_UP_S, Search, ShortRun, short_runs};

/// At most `most` of `items`, evenly spread, with the first and the last among them.
fn thinned<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    if items.len() <= most {
        return items.to_vec();
    }
    (0..most).map(|index| items[index * (items.len() - 1) / (most - 1)].clone()).collect()
}
