//! Fits every constant, and cross-validates the fit. The same input gives the same output.

pub mod freed;
pub mod observations;
mod priors;
mod range;
pub mod support;
mod trial;

use std::collections::BTreeMap;
use std::thread;

use flopcast_model::statistics::{grouped, rounded};
use flopcast_model::{Constants, Evidence, HeldOut, KernelTiming, Prediction};

use crate::corpus::Entry;
use freed::Freed;
use observations::Measured;
pub use priors::Priors;
pub use trial::trial;

const SERIES_FOLDS: usize = 8;
/// How far a whole job may move a constant from what single kernels show, in log units.
const FROM_KERNELS_SPREAD: f64 = 0.6;

pub struct Refit {
    pub constants: Constants,
    /// For each entry.
    pub held_out: Vec<HeldOut>,
    pub suspects: Vec<support::Suspect>,
}

/// Fits to all of `entries`, then again without each fold of series and without each publisher.
pub fn refit(entries: &[Entry], timings: &[KernelTiming]) -> Refit {
    let from_kernels = fit_kernels(timings);
    cross_validated(entries, &from_kernels, |keeps| {
        let kept: Vec<_> =
            (0..entries.len()).filter(|&at| keeps(at)).map(|at| entries[at]).collect();
        fit_runs(&kept, &from_kernels)
    })
}

/// `fit` is told which of `entries` to keep.
fn cross_validated(
    entries: &[Entry],
    from_kernels: &Constants,
    fit: impl Fn(&dyn Fn(usize) -> bool) -> Constants + Sync,
) -> Refit {
    let series_folds = folds(entries, Entry::series, SERIES_FOLDS, 1);
    let publisher_folds = folds(entries, |entry| entry.publisher, usize::MAX, 1 + SERIES_FOLDS);
    let fits = 1 + publisher_folds.iter().copied().max().unwrap_or(SERIES_FOLDS);
    let without = |fold| {
        let keeps = |at: usize| series_folds[at] != fold && publisher_folds[at] != fold;
        let kept = entries.iter().enumerate().filter(|&(at, _)| keeps(at));
        let coverage = Some(support::coverage(kept.map(|(_, entry)| entry)).into());
        Constants { coverage, ..fit(&keeps) }
    };
    // No entry is in fold 0, so the first fit is to all of them.
    let unranged: Vec<Constants> = thread::scope(|scope| {
        let without = &without;
        let fitting: Vec<_> = (0..fits).map(|fold| scope.spawn(move || without(fold))).collect();
        fitting.into_iter().map(|fold| fold.join().expect("a fit does not panic")).collect()
    });
    let left_out = entries.iter().zip(&publisher_folds).map(|(entry, &at)| (entry, &unranged[at]));
    let misses = range::misses(left_out);
    let publishers: BTreeMap<usize, &str> =
        publisher_folds.iter().zip(entries).map(|(&fold, entry)| (fold, entry.publisher)).collect();
    let with_range = |(fold, constants)| {
        // A publisher's range is set on the errors of the others.
        let left_out = publishers.get(&fold);
        let others = misses.iter().filter(|miss| Some(&miss.entry.publisher) != left_out);
        let mut ranged = range::fit(&others.collect::<Vec<_>>(), constants);
        round(&mut ranged);
        ranged
    };
    let fitted: Vec<Constants> = unranged.iter().enumerate().map(with_range).collect();
    let each_out: Vec<_> = publishers.iter().map(|(&fold, &who)| (who, &fitted[fold])).collect();
    let suspects = support::suspects(&fitted[0], from_kernels, &each_out);
    let held_out = entries.iter().enumerate().map(|(at, entry)| HeldOut {
        fitted: Prediction::of(entry.run, &fitted[0]),
        series_out: Prediction::of(entry.run, &fitted[series_folds[at]]),
        publisher_out: Prediction::of(entry.run, &fitted[publisher_folds[at]]),
    });
    let mut from_kernels = from_kernels.clone();
    round(&mut from_kernels);
    let constants = Constants { from_kernels: Some(from_kernels.into()), ..fitted[0].clone() };
    Refit { held_out: held_out.collect(), constants, suspects }
}

/// The priors, with what single kernels and collectives can tell.
pub fn fit_kernels(timings: &[KernelTiming]) -> Constants {
    let freed = Freed::new(&Constants::PRIOR, |evidence| {
        matches!(evidence, Evidence::Kernels | Evidence::KernelsThenRuns).then_some(1.0)
    });
    freed.fit(&observations::kernels(timings), &Constants::PRIOR)
}

/// `from_kernels`, with what the runs of `entries` can tell of time and memory.
pub fn fit_runs(entries: &[Entry], from_kernels: &Constants) -> Constants {
    let times = observations::step_times(entries);
    let fit = |priors, start| for_step_times(from_kernels, priors, &times).fit(&times, start);
    let usual = fit(Priors::USUAL, from_kernels);
    let timed = fit(Priors::choose(entries, &times, from_kernels, &usual), &usual);
    Freed::of(&timed, Evidence::Memory).fit(&observations::memories(entries), &timed)
}

pub fn for_step_times(from_kernels: &Constants, priors: Priors, times: &[Measured]) -> Freed {
    let freed = Freed::new(from_kernels, |evidence| match evidence {
        Evidence::KernelsThenRuns => Some(priors.spread_scale * FROM_KERNELS_SPREAD),
        Evidence::StepTimes => Some(priors.spread_scale),
        _ => None,
    });
    let last_team = times.iter().filter_map(|time| time.team).max();
    freed.with_teams(last_team.map_or(0, |last| last + 1), priors.team_spread)
}

/// The fold of each entry, from `first`. Groups are dealt to the folds in the order of their keys.
fn folds<'a, K: Ord>(
    entries: &[Entry<'a>],
    key: impl Fn(&Entry<'a>) -> K,
    count: usize,
    first: usize,
) -> Vec<usize> {
    let mut folds = vec![0; entries.len()];
    for (group, members) in
        grouped(0..entries.len(), |&at| key(&entries[at])).into_values().enumerate()
    {
        members.into_iter().for_each(|at| folds[at] = first + group % count);
    }
    folds
}

fn round(constants: &mut Constants) {
    for value in constants.values_mut() {
        *value = rounded(*value);
    }
}
