//! Prices a block of experts in two halves, so that search can share each among many layouts.

use super::parts::{OperatorSums, kept_under_imbalance};
use super::prices::{Recomputation, Times};
use super::{Cost, Pricer};
use crate::operators::{CommunicationKind, MemoryBoundKind, Operator, Part, Work};
use crate::{Block, Layout};

pub(crate) const EXPERTS: Part = Part::Block(Block::Experts);

/// Whether ep, etp or the dispatcher can change it.
fn is_routed(operator: &Operator) -> bool {
    match operator.work {
        Work::Communication(it) => {
            matches!(it.kind, CommunicationKind::Expert | CommunicationKind::ExpertTensor)
        }
        Work::MemoryBound(it) if it.kind == MemoryBoundKind::Routing => true,
        _ => operator.weights.routed,
    }
}

impl Pricer<'_> {
    /// The sum of a block's routed operators.
    pub fn routed_cost(&self, layout: &Layout) -> Cost {
        self.sum_operators(EXPERTS, layout, is_routed).cost
    }

    /// That of the others, for a layout that does not yet split its experts.
    pub fn unrouted_sums(&self, layout: &Layout) -> OperatorSums {
        self.sum_operators(EXPERTS, layout, |operator| !is_routed(operator))
    }

    /// What [`Self::part_cost`] gives for the block, from its halves.
    pub fn experts_cost(&self, unrouted: &OperatorSums, routed: &Cost, layout: &Layout) -> Cost {
        let mut sums = *unrouted;
        let kept = kept_under_imbalance(self.imbalance(EXPERTS, layout));
        sums.cost.blocks.saved *= kept;
        sums.cost.recompute.selective_frees *= kept;
        sums.cost.add(routed);
        let cost = self.finish(sums, EXPERTS, layout);
        debug_assert!(are_alike(&cost, &self.part_cost(EXPERTS, layout)), "{layout:?}");
        cost
    }

    /// The block with the weights and activations of `unsplit` experts, but not their time. It also
    /// lacks its tensor traffic, which their matmuls may hide.
    pub fn least_experts_cost(
        &self,
        unrouted: &OperatorSums,
        unsplit: &Cost,
        layout: &Layout,
    ) -> Cost {
        let Recomputation { selective_frees, per_op_keeps, .. } = unsplit.recompute;
        let recompute = Recomputation { selective_frees, per_op_keeps, ..Default::default() };
        let mut sums = OperatorSums { cost: unrouted.cost, ..Default::default() };
        sums.cost.add(&Cost { time: Times::default(), recompute, ..*unsplit });
        self.finish(sums, EXPERTS, layout)
    }
}

/// Whether their main totals differ only by rounding.
fn are_alike(one: &Cost, other: &Cost) -> bool {
    let totals = |Cost { time, recompute, blocks, parameters, .. }: &Cost| {
        let busy = time.compute() + time.tensor + time.expert;
        [busy.0, time.host.0, recompute.full.0, blocks.saved.0, parameters.all()]
    };
    totals(one).into_iter().zip(totals(other)).all(|(a, b)| (a - b).abs() <= 1e-9 * b)
}
