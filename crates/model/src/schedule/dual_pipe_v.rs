//! DualPipeV: two chunks a stage in a V, where one chunk's forward pass runs beside the other's
//! backward pass. From deepseek-ai/DualPipe, whose order PyTorch's `ScheduleDualPipeV` follows.
//!
//! Its README counts chunks as stages, so its PP is 2p, and its B includes W.

use std::collections::VecDeque;

use super::order::{B1, F0, F1, Order, W1};
use super::{Action, ActionKind, Pipeline, Placement, Schedule};
use crate::units::{PassTimes, Seconds};

pub(super) struct DualPipeV;

impl Schedule for DualPipeV {
    const PLACEMENT: Placement = Placement::V;
    const REQUIRED_CHUNKS: Option<u32> = Some(2);
    const WORK_WHILE_WAITING: f64 = 0.5;

    fn fewest_micro_batches(pipeline: &Pipeline) -> u32 {
        2 * pipeline.stages
    }

    /// The README's (PP / 2 − 1)(F&B + B − 3W), in the times of one chunk.
    fn bubble(pipeline: &Pipeline, passes: PassTimes) -> Seconds {
        let chunk = passes * 0.5;
        let each = (chunk.total() + chunk.backward()).beyond(3.0 * chunk.weight_gradient);
        pipeline.other_stages() * each
    }

    /// The README's PP + 1 chunks.
    fn in_flight(pipeline: &Pipeline, _: u32) -> f64 {
        f64::from(pipeline.stages) + 0.5
    }

    fn order(pipeline: &Pipeline) -> Vec<Vec<Action>> {
        let whole = |chunk| (ActionKind::Backward, chunk);
        Order::of_each_stage(pipeline, |order, stage| {
            let after = pipeline.stages_after(stage);
            order.repeat(2 * after, &[F0]);
            order.repeat(stage + 1, &[F0, F1]);
            order.repeat(after, &[B1, W1, F1]);
            for round in 0..=pipeline.micro_batches + stage - Self::fewest_micro_batches(pipeline) {
                match (round, after) {
                    // At the turn of the V, the first backward pass is not there yet.
                    (0, 0) => order.repeat(1, &[F0, whole(1)]),
                    _ => order.pair(F0, whole(1)),
                }
                order.pair(F1, whole(0));
            }
            for _ in 0..after {
                order.push(whole(1));
                order.pair(F1, whole(0));
            }
            cool_down(order, stage, after);
        })
    }
}

/// The backward passes that are left. The later half put off their weight gradients.
fn cool_down(order: &mut Order, stage: u32, stages_after: u32) {
    let mut chunks = [1, 0].into_iter().cycle().take(2 * (stage as usize + 1));
    for chunk in chunks.by_ref().take(stage as usize + 1) {
        order.push((ActionKind::Backward, chunk));
    }
    let mut owed: VecDeque<u32> = chunks.collect();
    owed.iter().for_each(|&chunk| order.push((ActionKind::InputGradient, chunk)));
    for _ in 0..stages_after {
        owed.pop_front()
            .into_iter()
            .for_each(|chunk| order.push((ActionKind::WeightGradient, chunk)));
        order.push((ActionKind::InputGradient, 0));
        owed.push_back(0);
    }
    owed.into_iter().for_each(|chunk| order.push((ActionKind::WeightGradient, chunk)));
}
