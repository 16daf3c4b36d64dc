//! ZB-1p: 1F1B whose later stages put off their weight gradients, in 1F1B's memory.
//! Qi et al. 2023 search for its order. This is their handcrafted form of it, ZB-H1 (section 2.1).

use super::order::{B0, F0, Order, W0};
use super::{Action, Pipeline, Placement, Schedule};
use crate::units::{PassTimes, Seconds};

pub(super) struct ZeroBubble1p;

impl Schedule for ZeroBubble1p {
    const PLACEMENT: Placement = Placement::Loop;
    const REQUIRED_CHUNKS: Option<u32> = Some(1);
    const WORK_WHILE_WAITING: f64 = 1.0 / 3.0;

    /// (p − 1)(F + B − W), where W is the shortest pass. With fewer than p micro-batches there are
    /// fewer weight gradients to fill the wait.
    fn bubble(pipeline: &Pipeline, passes: PassTimes) -> Seconds {
        pipeline.round_trip(passes) - f64::from(pipeline.round() - 1) * passes.weight_gradient
    }

    fn in_flight(pipeline: &Pipeline, _: u32) -> f64 {
        f64::from(pipeline.stages)
    }

    fn order(pipeline: &Pipeline) -> Vec<Vec<Action>> {
        Order::of_each_stage(pipeline, |order, stage| {
            order.repeat(pipeline.stages_after(stage), &[F0]);
            order.repeat(stage, &[F0, B0]);
            order.repeat(pipeline.micro_batches, &[F0, B0, W0]);
        })
    }
}
