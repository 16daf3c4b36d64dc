//! Plays a schedule's order of work on stages that are all alike, with sends that take no time.

use std::collections::BTreeMap;

use super::{Action, ActionKind, Pipeline};
use crate::units::{PassTimes, Seconds};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimedAction {
    pub action: Action,
    pub start: Seconds,
    pub end: Seconds,
}

/// One step.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeline {
    /// What each stage does, in order.
    pub stages: Vec<Vec<TimedAction>>,
}

impl Timeline {
    pub fn end(&self) -> Seconds {
        self.stages.iter().flatten().map(|timed| timed.end).fold(Seconds::ZERO, Seconds::max)
    }
}

/// When each micro-batch came out of each chunk, on its way forward and then back.
pub(super) struct Progress<'a> {
    pipeline: &'a Pipeline,
    /// By micro-batch, and the chunks that it had been through before.
    ends: BTreeMap<(u32, u32), Seconds>,
}

impl<'a> Progress<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Self {
        Self { pipeline, ends: BTreeMap::new() }
    }

    /// When the input of `action` arrived, or `None` if it has not.
    pub fn arrival(&self, stage: u32, action: Action) -> Option<Seconds> {
        let Some(before) = self.chunks_before(stage, action).checked_sub(1) else {
            return Some(Seconds::ZERO);
        };
        self.ends.get(&(action.micro_batch, before)).copied()
    }

    pub fn finish(&mut self, stage: u32, action: Action, end: Seconds) {
        if action.kind != ActionKind::WeightGradient {
            self.ends.insert((action.micro_batch, self.chunks_before(stage, action)), end);
        }
    }

    /// The chunks, counted in both directions, that the micro-batch must have been through.
    fn chunks_before(&self, stage: u32, action: Action) -> u32 {
        let Pipeline { stages, chunks, .. } = *self.pipeline;
        let position = self.pipeline.placement().position(stage, action.chunk, stages);
        match action.kind {
            ActionKind::Forward => position,
            ActionKind::Backward | ActionKind::InputGradient => 2 * stages * chunks - 1 - position,
            ActionKind::WeightGradient => 2 * stages * chunks - position,
        }
    }
}

impl Pipeline {
    /// One step, where a micro-batch takes `passes` in each chunk. An action starts when its stage is
    /// free and its input has arrived. A pair starts and ends together, and takes as long as both.
    /// `None` where the schedule cannot run at these sizes.
    pub fn simulate(&self, passes: PassTimes) -> Option<Timeline> {
        if self.required_chunks().is_some_and(|chunks| chunks != self.chunks)
            || self.micro_batches < self.fewest_micro_batches()
        {
            return None;
        }
        let length = |action: Action| match action.kind {
            ActionKind::Forward => passes.forward,
            ActionKind::Backward => passes.backward(),
            ActionKind::InputGradient => passes.input_gradient,
            ActionKind::WeightGradient => passes.weight_gradient,
        };
        let (orders, mut progress) = (self.order(), Progress::new(self));
        let mut stages: Vec<Vec<TimedAction>> = vec![Vec::new(); orders.len()];
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for ((stage, order), done) in (0..).zip(&orders).zip(&mut stages) {
                while let Some(next) = order.get(done.len()) {
                    let together = &order[done.len()..][..1 + usize::from(next.paired)];
                    let free = done.last().map_or(Seconds::ZERO, |last| last.end);
                    let later =
                        |at: Seconds, &action| Some(at.max(progress.arrival(stage, action)?));
                    let Some(start) = together.iter().try_fold(free, later) else { break };
                    let end = start + together.iter().copied().map(length).sum::<Seconds>();
                    for &action in together {
                        progress.finish(stage, action, end);
                        done.push(TimedAction { action, start, end });
                    }
                    moved = true;
                }
            }
        }
        let finished = orders.iter().zip(&stages).all(|(order, done)| order.len() == done.len());
        finished.then_some(Timeline { stages })
    }
}
