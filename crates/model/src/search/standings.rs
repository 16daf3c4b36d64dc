//! What a walk looks for, the best that it has found, and the bar that those set for the rest.

use super::SearchOptions;
use super::ranking::{Leaders, handicap, most_use, ranked_s};
use crate::forecast::FitLimits;
use crate::{Fit, Layout, Memory, Scenario};

/// A bound sums its terms in another order than a forecast does, and must not cut off a tie.
const ROUNDING: f64 = 1.0 + 1e-9;

/// `most_use` is the largest share of a GPU that a layout may need.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// The layouts that run and rank best.
    Fastest { places: usize, most_use: f64, most_ranked_s: f64 },
    /// Any layout within the GPU's capacity with a step this short, on a host of any size.
    InTime { most_s: f64 },
    /// Any layout that runs.
    Runs { most_use: f64 },
    /// The layout that needs least memory, for when none runs.
    Smallest,
}

impl Goal {
    /// Whether a layout's speed counts. The other goals look only at layouts that save memory.
    pub fn is_about_time(self) -> bool {
        matches!(self, Self::Fastest { .. } | Self::InTime { .. })
    }

    /// Whether what a layout offloads must fit in its host.
    pub fn minds_host(self) -> bool {
        matches!(self, Self::Fastest { .. } | Self::Runs { .. })
    }

    fn most_use(self) -> f64 {
        match self {
            Self::Fastest { most_use, .. } | Self::Runs { most_use } => most_use,
            Self::InTime { .. } => 1.0,
            Self::Smallest => f64::INFINITY,
        }
    }
}

/// What a layout must meet to be of use.
#[derive(Clone, Copy)]
pub(super) struct Bar {
    most_s: f64,
    most_gib: f64,
    /// Where a fuller GPU ranks lower: the handicap of the layout's features, the GPU's size, and
    /// the share of that which is not yet tight.
    ranked: Option<(f64, f64, f64)>,
}

impl Bar {
    const NONE: Self = Self { most_s: f64::INFINITY, most_gib: f64::INFINITY, ranked: None };

    /// The most memory that a layout may need if its step takes `step_s`. Negative if none will do.
    #[inline]
    pub fn most_gib(&self, step_s: f64) -> f64 {
        match self.ranked {
            Some((handicap, gpu_gib, fits_up_to)) => {
                self.most_gib.min(gpu_gib * most_use(self.most_s / step_s - handicap, fits_up_to))
            }
            None if step_s <= self.most_s => self.most_gib,
            None => -1.0,
        }
    }

    #[inline]
    pub fn admits(&self, step_s: f64, needed_gib: f64) -> bool {
        needed_gib <= self.most_gib(step_s)
    }
}

/// How an evaluated layout fared.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Verdict {
    TooLarge,
    Runs,
    /// It was not refused, and saving more memory would gain nothing.
    Suffices,
}

pub(super) struct Standings<'a> {
    scenario: &'a Scenario,
    options: &'a SearchOptions<'a>,
    goal: Goal,
    limits: FitLimits,
    leaders: Leaders,
}

impl<'a> Standings<'a> {
    pub fn new(scenario: &'a Scenario, options: &'a SearchOptions<'a>, goal: Goal) -> Self {
        let leaders = match goal {
            Goal::Fastest { places, most_ranked_s, .. } => Leaders::new(places, most_ranked_s),
            Goal::InTime { most_s } => Leaders::new(1, most_s),
            Goal::Runs { .. } | Goal::Smallest => Leaders::new(1, f64::INFINITY),
        };
        Self { scenario, options, goal, limits: scenario.fit_limits(), leaders }
    }

    /// For `layout`, and for any that fills in its open fields.
    #[inline]
    pub fn bar(&self, layout: &Layout) -> Bar {
        self.bar_at(self.leaders.cutoff(), layout)
    }

    /// The same once its family is settled, so that it must also beat the best of that.
    #[inline]
    pub fn family_bar(&self, layout: &Layout) -> Bar {
        self.bar_at(self.leaders.family_cutoff(layout), layout)
    }

    #[inline(always)]
    fn bar_at(&self, cutoff: f64, layout: &Layout) -> Bar {
        let gpu_gib = self.scenario.cluster.gpu.cuda_total_gib;
        let (cutoff, most_gib) = (cutoff * ROUNDING, gpu_gib * self.goal.most_use() * ROUNDING);
        match self.goal {
            Goal::InTime { .. } | Goal::Runs { .. } if !self.leaders.is_empty() => {
                Bar { most_gib: -1.0, ..Bar::NONE }
            }
            _ if !self.options.prune => Bar::NONE,
            Goal::Fastest { .. } => Bar {
                most_s: cutoff,
                most_gib,
                ranked: Some((handicap(layout), gpu_gib, self.limits.fits_up_to)),
            },
            Goal::InTime { .. } => Bar { most_s: cutoff, most_gib, ranked: None },
            Goal::Runs { .. } => Bar { most_gib, ..Bar::NONE },
            Goal::Smallest => Bar { most_gib: cutoff, ..Bar::NONE },
        }
    }

    /// The less the better. It never falls with time or memory, so bounds on those bound it.
    #[inline]
    pub fn score(&self, layout: &Layout, step_s: f64, needed_gib: f64) -> f64 {
        match self.goal {
            Goal::Fastest { .. } => {
                let used = needed_gib / self.scenario.cluster.gpu.cuda_total_gib;
                ranked_s(layout, step_s, used, self.limits.fits_up_to)
            }
            Goal::InTime { .. } => step_s,
            Goal::Runs { .. } | Goal::Smallest => needed_gib,
        }
    }

    pub fn enter(&mut self, layout: &Layout, step_s: f64, memory: &Memory) -> Verdict {
        let cluster = &self.scenario.cluster;
        let (fit, needed_gib) = (Fit::of(memory, cluster, self.limits), memory.needed_gib());
        if needed_gib > self.goal.most_use() * cluster.gpu.cuda_total_gib
            || (self.goal.minds_host() && !fit.runs())
        {
            return Verdict::TooLarge;
        }
        let score = self.score(layout, step_s, needed_gib);
        let suffices = match self.goal {
            Goal::Fastest { .. } => fit == Fit::Fits,
            Goal::InTime { .. } | Goal::Runs { .. } => true,
            Goal::Smallest => false,
        };
        if score <= self.leaders.cutoff() {
            if self.options.accept.is_some_and(|accept| !accept(layout)) {
                return Verdict::Runs;
            }
            self.leaders.offer(score, *layout);
        }
        if suffices && self.options.prune { Verdict::Suffices } else { Verdict::Runs }
    }

    pub fn into_layouts(self) -> Vec<Layout> {
        self.leaders.into_layouts()
    }
}
