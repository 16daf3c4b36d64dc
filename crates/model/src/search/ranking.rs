//! The order of layouts, and the best so far.

use crate::Layout;
use crate::options::*;

/// Among near ties the simpler layout wins: each feature counts as this share of the step.
const FEATURE_COST: f64 = 0.002;
/// So does the one with memory to spare: a full GPU counts as this share.
const MEMORY_COST: f64 = 0.004;
/// Offload ties up the host too, and few measured runs have it, so it must gain clearly.
const OFFLOAD_COST: f64 = 0.05;
/// A tight layout must be this much faster than one that fits, and more the tighter it is.
const TIGHT_COST: f64 = 0.05;
const TIGHT_COST_BY_USE: f64 = 1.5;

/// Never less than `step_time_s`, so a bound on time is also a bound on this.
pub(super) fn ranked_s(layout: &Layout, step_time_s: f64, used: f64, fits_up_to: f64) -> f64 {
    let risk =
        if used > fits_up_to { TIGHT_COST + TIGHT_COST_BY_USE * (used - fits_up_to) } else { 0.0 };
    step_time_s * (handicap(layout) + MEMORY_COST * used + risk)
}

/// The factor on a layout's step for its features. Filling an open field never lowers it.
#[inline]
pub(super) fn handicap(layout: &Layout) -> f64 {
    let features = [
        layout.tp > 1,
        layout.pp > 1,
        layout.cp > 1,
        layout.vp > 1,
        layout.etp > 1,
        layout.stages != Stages::Even,
        layout.sharding >= Sharding::Zero2,
        layout.shard_group.is_some(),
        layout.recompute != Recompute::None,
        layout.moe_dispatcher != Dispatcher::AllToAll,
        layout.moe_overlap,
    ];
    let complexity = f64::from(features.into_iter().map(u8::from).sum::<u8>());
    let offload = if layout.offload == Offload::NONE { 0.0 } else { OFFLOAD_COST };
    1.0 + FEATURE_COST * complexity + offload
}

/// The largest share of a GPU whose use adds at most the share `spare` to a step's rank.
#[inline]
pub(super) fn most_use(spare: f64, fits_up_to: f64) -> f64 {
    let when_tight = fits_up_to + (spare - TIGHT_COST) * (1.0 / TIGHT_COST_BY_USE);
    if spare > TIGHT_COST { when_tight } else { fits_up_to.min(spare * (1.0 / MEMORY_COST)) }
}

/// Of the layouts that share this, only the best is listed.
fn family(layout: &Layout) -> impl PartialEq + use<> {
    let Layout { tp, pp, cp, ep, micro_batch, sharding, .. } = *layout;
    (tp, pp, cp, ep, micro_batch, sharding == Sharding::Zero3)
}

/// The best layout of each family so far, in order.
pub(super) struct Leaders {
    entries: Vec<(f64, Layout)>,
    most: usize,
    /// A score above this is of no use, even in an empty place.
    ceiling: f64,
}

impl Leaders {
    pub fn new(most: usize, ceiling: f64) -> Self {
        Self { entries: Vec::new(), most: most.max(1), ceiling }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// A score above this cannot enter.
    pub fn cutoff(&self) -> f64 {
        self.entries.get(self.most - 1).map_or(self.ceiling, |&(score, _)| score)
    }

    /// The same for a layout of this family.
    pub fn family_cutoff(&self, layout: &Layout) -> f64 {
        let own = self.entries.iter().find(|(_, other)| family(other) == family(layout));
        own.map_or_else(|| self.cutoff(), |&(score, _)| score)
    }

    pub fn offer(&mut self, score: f64, layout: Layout) {
        // Ties fall to the layouts' own order, so that every platform picks the same one.
        let precedes = |(other_score, other): &(f64, Layout)| {
            other_score.total_cmp(&score).then(other.cmp(&layout)).is_le()
        };
        if let Some(at) =
            self.entries.iter().position(|(_, other)| family(other) == family(&layout))
        {
            if precedes(&self.entries[at]) {
                return;
            }
            self.entries.remove(at);
        }
        self.entries.insert(self.entries.partition_point(precedes), (score, layout));
        self.entries.truncate(self.most);
    }

    pub fn into_layouts(self) -> Vec<Layout> {
        self.entries.into_iter().map(|(_, layout)| layout).collect()
    }
}
