//! 1F1B: after a warm-up, a stage runs one forward and one backward pass in turn.
//! From Narayanan et al. 2021, section 2.2.1, and Megatron Core's `get_pp_rank_microbatches`.

use super::order::{F0, Order};
use super::{Action, ActionKind, Pipeline, Placement, Schedule, Sends};
use crate::units::{PassTimes, Seconds};

pub(super) struct OneFOneB;

impl Schedule for OneFOneB {
    const PLACEMENT: Placement = Placement::Loop;
    const REQUIRED_CHUNKS: Option<u32> = Some(1);

    /// (p − 1)(F + B + W)
    fn bubble(pipeline: &Pipeline, passes: PassTimes) -> Seconds {
        pipeline.other_stages() * passes.total()
    }

    fn least_bubble(pipeline: &Pipeline) -> f64 {
        pipeline.other_stages()
    }

    fn in_flight(pipeline: &Pipeline, stage: u32) -> f64 {
        f64::from(warm_up(pipeline, stage) + 1)
    }

    /// Its next pass always needs what it is about to receive.
    fn sends(_: &Pipeline) -> Sends {
        Sends { count: 2.0, can_overlap: false }
    }

    fn order(pipeline: &Pipeline) -> Vec<Vec<Action>> {
        Order::of_each_stage(pipeline, |order, stage| {
            order.repeat(warm_up(pipeline, stage), &[F0]);
            order.repeat(pipeline.micro_batches, &[F0, (ActionKind::Backward, 0)]);
        })
    }
}

/// Forward passes before the alternation. Overlapping expert traffic takes one more.
fn warm_up(pipeline: &Pipeline, stage: u32) -> u32 {
    pipeline.stages_after(stage) + u32::from(pipeline.overlaps_experts)
}
