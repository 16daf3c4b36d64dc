//! The words that a schedule's order of work is written in.

use std::collections::BTreeMap;

use super::Pipeline;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ActionKind {
    Forward,
    /// Both gradients, in one piece.
    Backward,
    InputGradient,
    WeightGradient,
}

/// One pass of one micro-batch through one chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Action {
    pub kind: ActionKind,
    /// Of the stage's own chunks.
    pub chunk: u32,
    pub micro_batch: u32,
    /// Whether it is one of two in a row that run side by side.
    pub paired: bool,
}

impl Action {
    /// The change in the chunks' worth of activations that its stage holds.
    pub(super) fn held_change(self) -> i32 {
        match self.kind {
            ActionKind::Forward => 1,
            ActionKind::InputGradient => 0,
            ActionKind::Backward | ActionKind::WeightGradient => -1,
        }
    }
}

/// A kind of pass through one of a stage's chunks.
pub(super) type Pass = (ActionKind, u32);

// The papers' letters, each with the number of its chunk.
pub(super) const F0: Pass = (ActionKind::Forward, 0);
pub(super) const F1: Pass = (ActionKind::Forward, 1);
pub(super) const B0: Pass = (ActionKind::InputGradient, 0);
pub(super) const B1: Pass = (ActionKind::InputGradient, 1);
pub(super) const W0: Pass = (ActionKind::WeightGradient, 0);
pub(super) const W1: Pass = (ActionKind::WeightGradient, 1);

/// Writes down one stage's order. Each pass takes the micro-batches in turn.
pub(super) struct Order {
    micro_batches: u32,
    taken: BTreeMap<Pass, u32>,
    actions: Vec<Action>,
}

impl Order {
    /// The order that `write` gives to each stage.
    pub fn of_each_stage(pipeline: &Pipeline, write: impl Fn(&mut Self, u32)) -> Vec<Vec<Action>> {
        let micro_batches = pipeline.micro_batches;
        let of_stage = |stage| {
            let mut order = Self { micro_batches, taken: BTreeMap::new(), actions: Vec::new() };
            write(&mut order, stage);
            order.actions
        };
        (0..pipeline.stages).map(of_stage).collect()
    }

    /// Adds `pass` for its next micro-batch, unless it has had them all.
    pub fn push(&mut self, pass: Pass) {
        self.add(pass, false);
    }

    /// Adds two passes that run side by side. Each must have a micro-batch left.
    pub fn pair(&mut self, forward: Pass, backward: Pass) {
        self.add(forward, true);
        self.add(backward, true);
    }

    fn add(&mut self, (kind, chunk): Pass, paired: bool) {
        let counted: &[_] = match kind {
            ActionKind::Backward => &[ActionKind::InputGradient, ActionKind::WeightGradient],
            _ => &[kind],
        };
        let micro_batch = self.taken.get(&(counted[0], chunk)).copied().unwrap_or(0);
        if micro_batch < self.micro_batches {
            self.actions.push(Action { kind, chunk, micro_batch, paired });
            counted.iter().for_each(|&kind| *self.taken.entry((kind, chunk)).or_default() += 1);
        }
    }

    pub fn repeat(&mut self, times: u32, passes: &[Pass]) {
        (0..times).flat_map(|_| passes).for_each(|&pass| self.push(pass));
    }
}
