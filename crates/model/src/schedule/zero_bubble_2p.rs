//! ZB-2p: twice the warm-up and the memory of ZB-1p, for no bubble where the passes are equal.
//! Qi et al. 2023 search for its order. This is their handcrafted form of it, ZB-H2 (section 2.2).

use super::order::{B0, F0, Order, W0};
use super::{Action, Pipeline, Placement, Schedule};
use crate::units::{PassTimes, Seconds};

pub(super) struct ZeroBubble2p;

impl Schedule for ZeroBubble2p {
    const PLACEMENT: Placement = Placement::Loop;
    const REQUIRED_CHUNKS: Option<u32> = Some(1);
    const WORK_WHILE_WAITING: f64 = 1.0 / 3.0;

    /// (p − 1)(F + B − 2W), where the last stage puts off 2p − 1 weight gradients. A stage starts its
    /// next step without waiting for the others, as the optimizer checks gradients afterwards.
    fn bubble(pipeline: &Pipeline, passes: PassTimes) -> Seconds {
        let Pipeline { stages, micro_batches, keeps_scores, .. } = *pipeline;
        // With the scores freed, the authors' search finds room to put off all of them (section 5.4).
        let put_off = if keeps_scores { micro_batches } else { micro_batches.min(2 * stages - 1) };
        let wait_beyond = |passes_more: u32, each: Seconds| {
            pipeline.round_trip(passes).beyond(f64::from(passes_more) * each)
        };
        let warm_up = micro_batches.min(2 * stages);
        wait_beyond(put_off - 1, passes.weight_gradient)
            .max(wait_beyond(warm_up - 1, passes.forward))
    }

    fn in_flight(pipeline: &Pipeline, _: u32) -> f64 {
        f64::from(2 * pipeline.stages - 1)
    }

    fn order(pipeline: &Pipeline) -> Vec<Vec<Action>> {
        Order::of_each_stage(pipeline, |order, stage| {
            order.repeat(2 * pipeline.stages_after(stage), &[F0]);
            order.repeat(2 * stage, &[F0, B0]);
            order.repeat(pipeline.micro_batches, &[F0, B0, W0]);
        })
    }
}
