//! ZB-V: two chunks a stage in a V, for no bubble in 1F1B's memory where the passes are equal.
//! From Qi et al. 2023, section 6, in the order that PyTorch's `ScheduleZBVZeroBubble` runs.

use super::order::{B0, B1, F0, F1, Order, W0, W1};
use super::{Action, Pipeline, Placement, Schedule};
use crate::units::{PassTimes, Seconds};

pub(super) struct ZeroBubbleV;

impl Schedule for ZeroBubbleV {
    const PLACEMENT: Placement = Placement::V;
    const REQUIRED_CHUNKS: Option<u32> = Some(2);
    const WORK_WHILE_WAITING: f64 = 0.5;

    /// (p − 1)(B − W), with at least 2p − 1 micro-batches and W ≤ F ≤ B. The forward passes of the
    /// first p fill the warm-up, and the weight gradients of the rest fill the cool-down.
    fn bubble(pipeline: &Pipeline, passes: PassTimes) -> Seconds {
        let round = pipeline.round();
        let rest = (pipeline.micro_batches - round).min(round - 1);
        let filling =
            f64::from(round - 1) * passes.forward + f64::from(rest) * passes.weight_gradient;
        pipeline.round_trip(passes).beyond(filling)
    }

    fn in_flight(pipeline: &Pipeline, _: u32) -> f64 {
        f64::from(pipeline.stages)
    }

    fn order(pipeline: &Pipeline) -> Vec<Vec<Action>> {
        let Pipeline { stages, micro_batches, .. } = *pipeline;
        let steady_rounds = micro_batches.max(2 * stages - 1) - stages;
        Order::of_each_stage(pipeline, |order, stage| {
            let to_the_turn = stages - stage;
            order.repeat(2 * to_the_turn - 1, &[F0]);
            order.repeat(stage, &[F1, F0]);
            order.repeat(to_the_turn, &[F1, B1, W1]);
            order.repeat(steady_rounds, &[F0, B0, W0, F1, B1, W1]);
            order.repeat(stage, &[B0, B1]);
            order.repeat(to_the_turn, &[B0, W0]);
            order.repeat(stage, &[W1, W0]);
        })
    }
}
