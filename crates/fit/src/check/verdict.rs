//! What a check finds, and what a gate makes of it.

use flopcast_model::observed::{Observed, Timing};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Normal,
    Slow,
    Faster,
    #[serde(rename = "oom")]
    OutOfMemory,
    Crashed,
    /// Its loss is not a number, so it trains nothing.
    Diverged,
    /// The run, or its baseline, is too short to tell its speed.
    TooFewSteps,
    /// A log's step time, for a batch that nothing gives.
    UnknownBatch,
    /// Faster than the GPUs' peak, so the setup is not the one that ran.
    Impossible,
}

impl Verdict {
    /// How the run ended, if it ended badly.
    pub fn of_failure(observed: &Observed) -> Option<Self> {
        let clues = &observed.clues;
        let failures = [
            (clues.out_of_memory, Self::OutOfMemory),
            (clues.crashed, Self::Crashed),
            (clues.diverged, Self::Diverged),
        ];
        failures.into_iter().find_map(|(applies, verdict)| applies.then_some(verdict))
    }

    /// The verdict that a run gets at any speed, if there is one.
    pub(super) fn at_any_speed(observed: &Observed) -> Option<Self> {
        let is_short = observed.timing.as_ref().is_some_and(Timing::has_too_few_steps);
        Self::of_failure(observed).or(is_short.then_some(Self::TooFewSteps))
    }

    /// Whether the input was enough to tell a good run from a bad one.
    pub fn is_judged(self) -> bool {
        !matches!(self, Self::TooFewSteps | Self::UnknownBatch | Self::Impossible)
    }

    /// Whether a gate lets a run through: by its throughput `ratio` if a least one is set.
    pub fn passes(self, ratio: f64, least_ratio: Option<f64>) -> bool {
        matches!(self, Self::Normal | Self::Slow | Self::Faster)
            && least_ratio.map_or(self != Self::Slow, |least| ratio >= least)
    }
}
