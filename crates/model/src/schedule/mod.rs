//! Pipeline schedules. Each is one file that implements [`Schedule`], and is named once below.
//!
//! Forecasts and search use a schedule's closed forms. Its order of work feeds the simulator, which
//! draws the chart and which the tests hold those forms against.

mod dual_pipe_v;
mod interleaved;
mod one_f_one_b;
mod order;
mod placement;
mod simulator;
#[cfg(test)]
mod tests;
mod v_half;
mod zero_bubble_1p;
mod zero_bubble_2p;
mod zero_bubble_v;

pub use order::{Action, ActionKind};
pub use placement::Placement;
pub use simulator::{TimedAction, Timeline};

use crate::fields::choice;
use crate::units::{PassTimes, Seconds};
use crate::{AttentionKernel, Layout, Recompute, Scenario};

choice! {
    /// The order of a pipeline's passes. The zero-bubble ones delay weight gradients into the gaps.
    pub enum PipelineSchedule {
        /// Interleaved where a stage has several chunks.
        OneForwardOneBackward = "1f1b",
        ZeroBubble1p = "zb-1p",
        ZeroBubble2p = "zb-2p",
        ZeroBubbleV = "zb-v",
        VHalf = "v-half",
        DualPipeV = "dualpipev",
    }
}

/// Takes an item of the pipeline's [`Schedule`]. It is a `match`, so that search can inline it.
macro_rules! scheduled {
    ($pipeline:ident.$($item:tt)*) => {{
        use PipelineSchedule::*;
        match $pipeline.schedule {
            OneForwardOneBackward if $pipeline.chunks == 1 => one_f_one_b::OneFOneB::$($item)*,
            OneForwardOneBackward => interleaved::Interleaved::$($item)*,
            ZeroBubble1p => zero_bubble_1p::ZeroBubble1p::$($item)*,
            ZeroBubble2p => zero_bubble_2p::ZeroBubble2p::$($item)*,
            ZeroBubbleV => zero_bubble_v::ZeroBubbleV::$($item)*,
            VHalf => v_half::VHalf::$($item)*,
            DualPipeV => dual_pipe_v::DualPipeV::$($item)*,
        }
    }};
}

/// What a schedule states. [`Pipeline`]'s methods of the same names say what each item means.
trait Schedule {
    const PLACEMENT: Placement;
    const REQUIRED_CHUNKS: Option<u32>;
    /// While it waits for each other stage, the slowest one does this share of a micro-batch.
    const WORK_WHILE_WAITING: f64 = 0.0;

    fn fewest_micro_batches(_: &Pipeline) -> u32 {
        1
    }

    /// On level stages, with sends that take no time.
    fn bubble(pipeline: &Pipeline, passes: PassTimes) -> Seconds;

    fn least_bubble(_: &Pipeline) -> f64 {
        0.0
    }

    fn in_flight(pipeline: &Pipeline, stage: u32) -> f64;

    /// Each chunk passes activations on and gradients back, while other work goes on.
    fn sends(pipeline: &Pipeline) -> Sends {
        Sends { count: 2.0 * f64::from(pipeline.chunks), can_overlap: true }
    }

    /// One chunk's weights travel while a round of micro-batches goes through the other chunks.
    /// With one chunk, each layer's travel while a micro-batch is in the other layers.
    fn overlap_window(pipeline: &Pipeline) -> f64 {
        let (round, chunks) = (f64::from(pipeline.round()), f64::from(pipeline.chunks));
        (round * (chunks - 1.0) / chunks).max(1.0)
    }

    /// What each stage does, in order.
    fn order(pipeline: &Pipeline) -> Vec<Vec<Action>>;
}

/// A schedule with the sizes that it runs at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pipeline {
    pub schedule: PipelineSchedule,
    pub stages: u32,
    /// Chunks of layers on each stage.
    pub chunks: u32,
    pub micro_batches: u32,
    /// Whether one micro-batch's expert traffic runs beside the compute of another.
    pub overlaps_experts: bool,
    /// Whether unfused attention keeps its scores, which outweigh all that a weight's gradient needs.
    pub keeps_scores: bool,
}

/// What a stage in the middle sends for each micro-batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sends {
    /// Messages, each the size of a layer's input.
    pub count: f64,
    /// Whether the stage has other work to do meanwhile.
    pub can_overlap: bool,
}

impl Pipeline {
    /// Which stage holds each chunk.
    pub fn placement(&self) -> Placement {
        scheduled!(self.PLACEMENT)
    }

    /// Whether the output layer is on another stage than the embedding.
    pub(crate) fn has_ends_apart(&self) -> bool {
        self.placement().stage(self.stages * self.chunks - 1, self.stages) != 0
    }

    /// Whether it is interleaved 1F1B, which takes micro-batches in rounds.
    pub(crate) fn interleaves(&self) -> bool {
        self.chunks > 1 && self.placement() == Placement::Loop
    }

    /// Whether it runs a forward pass beside a backward one, to hide the traffic of experts.
    pub(crate) fn pairs_passes(&self) -> bool {
        self.stages > 1 && self.schedule == PipelineSchedule::DualPipeV
    }

    /// The number of chunks on each stage, where the schedule runs with only one number.
    pub fn required_chunks(&self) -> Option<u32> {
        scheduled!(self.REQUIRED_CHUNKS)
    }

    /// The micro-batches of a step that the schedule cannot run without.
    pub fn fewest_micro_batches(&self) -> u32 {
        scheduled!(self.fewest_micro_batches(self))
    }

    /// How long the slowest stage is idle in a step. A micro-batch takes `passes` on each of the
    /// others, `surplus` more on that one, and `sends` to leave a stage, forward and back.
    #[inline]
    pub fn bubble(&self, passes: PassTimes, surplus: Seconds, sends: Seconds) -> Seconds {
        // A loop fills and drains through one chunk of each stage, and a V through both.
        let crossed = match self.placement() {
            Placement::Loop => self.other_stages() / f64::from(self.chunks),
            Placement::V => self.other_stages(),
        };
        let filled = scheduled!(self.WORK_WHILE_WAITING) * f64::from(self.round() - 1) * surplus;
        (scheduled!(self.bubble(self, passes)) + crossed * sends).beyond(filled)
    }

    /// The bubble is at least this many micro-batches long, however their time is split into passes.
    #[inline]
    pub fn least_bubble(&self) -> f64 {
        scheduled!(self.least_bubble(self))
    }

    /// The most micro-batches whose activations `stage` holds. No later stage holds more.
    #[inline]
    pub fn in_flight(&self, stage: u32) -> f64 {
        if self.stages == 1 {
            return 1.0;
        }
        scheduled!(self.in_flight(self, stage)).min(f64::from(self.micro_batches))
    }

    #[inline]
    pub fn sends(&self) -> Sends {
        scheduled!(self.sends(self))
    }

    /// The micro-batches' worth of compute that can hide a step's data parallel traffic.
    #[inline]
    pub fn overlap_window(&self) -> f64 {
        scheduled!(self.overlap_window(self))
    }

    fn order(&self) -> Vec<Vec<Action>> {
        scheduled!(self.order(self))
    }

    fn stages_after(&self, stage: u32) -> u32 {
        self.stages - 1 - stage
    }

    /// The p − 1 of the papers' formulas.
    fn other_stages(&self) -> f64 {
        f64::from(self.stages - 1)
    }

    /// The time that one micro-batch spends on the other stages before it is back: (p − 1)(F + B).
    fn round_trip(&self, passes: PassTimes) -> Seconds {
        self.other_stages() * (passes.forward + passes.input_gradient)
    }

    /// Micro-batches that go through one chunk before the stage turns to its next.
    fn round(&self) -> u32 {
        self.stages.min(self.micro_batches)
    }
}

impl Scenario {
    #[inline]
    pub fn pipeline(&self, layout: &Layout) -> Pipeline {
        Pipeline {
            schedule: self.software.pp_schedule,
            stages: layout.pp,
            chunks: layout.vp,
            micro_batches: self.micro_batches(layout),
            overlaps_experts: layout.moe_overlap,
            keeps_scores: self.software.attention == AttentionKernel::Unfused
                && layout.recompute == Recompute::None,
        }
    }
}
