//! Chooses how firmly the priors hold, by the error on publishers that are left out. Each fold of
//! the outer cross-validation chooses for itself, so the choice does not flatter its errors.

use flopcast_model::Constants;

use super::freed::Freed;
use super::observations::Measured;
use super::{folds, for_step_times};
use crate::corpus::Entry;
use crate::solve::{Tangent, solve_tangents};

const INNER_FOLDS: usize = 8;
const SPREAD_SCALES: [f64; 2] = [1.0, 0.6];
/// The last is as good as no factor at all.
const TEAM_SPREADS: [f64; 3] = [0.05, 0.1, 0.001];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Priors {
    /// Factor on the spread of each constant of time.
    pub spread_scale: f64,
    /// The deviation of the logarithm of a publisher's own factor on time.
    pub team_spread: f64,
}

impl Priors {
    pub const USUAL: Self = Self { spread_scale: SPREAD_SCALES[0], team_spread: TEAM_SPREADS[0] };

    /// `timed` is the fit to `times` under [`Self::USUAL`].
    pub fn choose(
        entries: &[Entry],
        times: &[Measured],
        from_kernels: &Constants,
        timed: &Constants,
    ) -> Self {
        let freed = |priors| for_step_times(from_kernels, priors, times);
        let tangents = freed(Self::USUAL).tangents(times, timed);
        let fold_of_entry = folds(entries, |entry| entry.publisher, INNER_FOLDS, 0);
        let folds: Vec<usize> = times.iter().map(|time| fold_of_entry[time.entry]).collect();
        let candidates = SPREAD_SCALES.into_iter().flat_map(|spread_scale| {
            TEAM_SPREADS.map(|team_spread| Self { spread_scale, team_spread })
        });
        let scored = candidates
            .map(|priors| (left_out_cost(&freed(priors), timed, &tangents, &folds), priors));
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(Self::USUAL, |(_, priors)| priors)
    }
}

fn left_out_cost(freed: &Freed, at: &Constants, tangents: &[Tangent], folds: &[usize]) -> f64 {
    let from = freed.logs_in(at);
    let cost_of = |fold: usize| {
        let those = |left_out: bool| {
            let all = tangents.iter().zip(folds);
            all.filter(move |(_, other)| (**other == fold) == left_out).map(|(tangent, _)| tangent)
        };
        // A team that is left out keeps its prior factor of 1.
        let logs = solve_tangents(&those(false).collect::<Vec<_>>(), &freed.unknowns, &from);
        those(true).map(|tangent| tangent.cost_at(&from, &logs)).sum::<f64>()
    };
    (0..INNER_FOLDS).map(cost_of).sum()
}
