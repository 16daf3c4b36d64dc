//! Fits a profile of one cluster to its probe results, nccl-tests output and training runs.
//!
//! [`calibrate`] turns [`Evidence`] into a [`Profile`], and [`Profile::apply`] puts that to use.

mod evidence;
mod factors;
mod fitting;
mod gpu;
mod measurements;
mod operation;
mod probe_results;
mod profile;
mod repeats;
mod report;
mod stored;

pub use evidence::{Evidence, MOST_RUNS, RunEvidence};
pub use factors::{FACTORS, Factor};
pub use operation::{AttentionShape, Effort, MatmulShape, Operation, Product};
pub use probe_results::{Laggard, OperationTiming, ProbeResults, ProbedGpu, Skipped};
pub use profile::{Profile, Range};
pub use report::{Calibration, Comparison, Errors, LeftOut, calibrate};
pub use stored::LARGEST_FILE_BYTES;

/// At most `most` of `items`, evenly spread, with the first and the last among them.
fn thinned<T: Clone>(items: &[T], most: usize) -> Vec<T> {
    if items.len() <= most {
        return items.to_vec();
    }
    (0..most).map(|index| items[index * (items.len() - 1) / (most - 1)].clone()).collect()
}
