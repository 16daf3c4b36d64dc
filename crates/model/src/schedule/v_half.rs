//! V-Half: two chunks a stage in a V, with about half of 1F1B's memory and half of its bubble.
//! From Qi et al. 2024. The offsets are those of `stable_pattern_v_half` in the authors' code.

use std::collections::VecDeque;

use super::order::{B0, B1, F0, F1, Order};
use super::simulator::Progress;
use super::zero_bubble_v::ZeroBubbleV;
use super::{Action, ActionKind, Pipeline, Placement, Schedule};
use crate::units::{PassTimes, Seconds};

/// A micro-batch takes three passes in each of two chunks, so the pattern repeats after six slots.
const PERIOD: u32 = 6;

pub(super) struct VHalf;

impl Schedule for VHalf {
    const PLACEMENT: Placement = Placement::V;
    const REQUIRED_CHUNKS: Option<u32> = Some(2);
    const WORK_WHILE_WAITING: f64 = 0.5;

    /// (p − 1)(F + 3B − W) / 2 is read from the simulator, and is the authors' half of 1F1B's where
    /// the passes are equal. Their pattern needs 2B ≤ 2F + W, and otherwise stalls each time round.
    fn bubble(pipeline: &Pipeline, passes: PassTimes) -> Seconds {
        let PassTimes { forward: f, input_gradient: b, weight_gradient: w } = passes;
        let rounds = pipeline.micro_batches.saturating_sub(pipeline.stages / 2);
        let stalls = f64::from(rounds) * b.beyond(f + w / 2.0);
        let full = pipeline.other_stages() * (f + 3.0 * b).beyond(w) / 2.0 + stalls;
        full.max(ZeroBubbleV::bubble(pipeline, passes))
    }

    /// ⌈(p + 1) / 2⌉
    fn in_flight(pipeline: &Pipeline, _: u32) -> f64 {
        f64::from((pipeline.stages + 1).div_ceil(2))
    }

    /// The repeated pattern, with its warm-up and cool-down closed up: in each slot, a stage takes
    /// the first of its actions that can run.
    fn order(pipeline: &Pipeline) -> Vec<Vec<Action>> {
        let mut waiting = repeated_pattern(pipeline);
        let mut orders: Vec<Vec<Action>> = vec![Vec::new(); waiting.len()];
        let mut progress = Progress::new(pipeline);
        let most_held = 2 * Self::in_flight(pipeline, 0) as i32;
        loop {
            let mut slot = Vec::new();
            for ((stage, waiting), order) in (0..).zip(&mut waiting).zip(&orders) {
                let room = most_held - order.iter().map(|action| action.held_change()).sum::<i32>();
                let has_input = |action| progress.arrival(stage, action).is_some();
                slot.extend(next(waiting, room, has_input).map(|at| (stage, waiting.remove(at))));
            }
            if slot.is_empty() {
                return orders;
            }
            for (stage, action) in slot {
                progress.finish(stage, action, Seconds::ZERO);
                orders[stage as usize].push(action);
            }
        }
    }
}

/// Each micro-batch's passes at fixed offsets, with weight gradients in the slots between them.
fn repeated_pattern(pipeline: &Pipeline) -> Vec<Vec<Action>> {
    let p = pipeline.stages;
    // With an even number of stages, backward passes would fall in the forward ones' slots.
    let shift = if p.is_multiple_of(2) { PERIOD / 2 } else { 0 };
    Order::of_each_stage(pipeline, |order, stage| {
        let offsets = [
            (F0, 2 * stage),
            (F1, 3 * p - stage - 2),
            (B1, 3 * p + shift + 2 * stage - 1),
            (B0, 6 * p + shift - stage - 2),
        ];
        let length = PERIOD * pipeline.micro_batches;
        let mut owed = VecDeque::new();
        for slot in 0..length + PERIOD * (p + 1) {
            let is_due = |since: u32| since < length && since.is_multiple_of(PERIOD);
            let due =
                offsets.iter().find(|(_, first)| slot.checked_sub(*first).is_some_and(is_due));
            match due.map(|&(pass, _)| pass).or_else(|| owed.pop_front()) {
                Some(pass @ (ActionKind::InputGradient, chunk)) => {
                    order.push(pass);
                    owed.push_back((ActionKind::WeightGradient, chunk));
                }
                Some(pass) => order.push(pass),
                None => {}
            }
        }
    })
}

/// The index of the action to run now, on a stage with `room` for that many more chunks' activations.
fn next(waiting: &[Action], room: i32, has_input: impl Fn(Action) -> bool) -> Option<usize> {
    // A forward pass may overtake only actions that leave room for it.
    let (mut held, mut most_held) = (0, 0);
    let ready = waiting.iter().enumerate().filter(|&(_, &action)| {
        let fits = action.kind != ActionKind::Forward || most_held < room;
        held += action.held_change();
        most_held = most_held.max(held);
        fits && has_input(action)
    });
    // Once no forward pass needs their memory, weight gradients go last.
    let cools_down = waiting.iter().all(|action| action.kind != ActionKind::Forward);
    let can_wait = |action: &Action| cools_down && action.kind == ActionKind::WeightGradient;
    ready.min_by_key(|&(_, action)| can_wait(action)).map(|(at, _)| at)
}
