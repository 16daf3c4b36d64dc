//! Lower bounds on the time of a step.

use crate::cost::prices::{ParameterCount, ParameterCounts, Recomputation, Times};
use crate::cost::{Cost, DataParallelGroups, Pricer, Prices};
use crate::partition::Stage;
use crate::schedule::Pipeline;
use crate::units::{Bytes, Seconds};
use crate::{ActivationOffload, Layout, Offload, Recompute};

/// What all of a model's routed operators take for one micro-batch.
#[derive(Clone, Copy, Default)]
pub(crate) struct RoutedTime {
    busy: Seconds,
    dispatch: Seconds,
    host: Seconds,
    forward: Seconds,
}

impl RoutedTime {
    /// Of `blocks` blocks, whose routed operators each cost `cost`.
    pub fn new(Cost { time, recompute, .. }: &Cost, blocks: f64) -> Self {
        Self {
            busy: (time.compute() + time.tensor) * blocks,
            dispatch: time.expert * blocks,
            host: time.host * blocks,
            forward: recompute.full * blocks,
        }
    }

    /// The least of each.
    pub fn min(self, other: Self) -> Self {
        Self {
            busy: self.busy.min(other.busy),
            dispatch: self.dispatch.min(other.dispatch),
            host: self.host.min(other.host),
            forward: self.forward.min(other.forward),
        }
    }
}

/// What a pipeline with some number of chunks adds to a step.
#[derive(Clone, Copy)]
pub(crate) struct PipelineTerms {
    /// The micro-batches of a step, and as many more as the bubble lasts.
    slots: f64,
    /// Over all of those.
    sends: Seconds,
    micro_batches: f64,
}

impl Pricer<'_> {
    /// A model whose cost lacks the time of its routed operators, with that time.
    #[inline]
    pub fn with_routed(&self, model: &Cost, routed: RoutedTime, layout: &Layout) -> Cost {
        let time = Times {
            memory_bound: model.time.memory_bound + routed.busy,
            expert: routed.dispatch,
            host: model.time.host + routed.host * self.host_jitter(layout),
            ..model.time
        };
        let full = model.recompute.full + routed.forward * self.factors.recomputed_share;
        Cost { time, recompute: Recomputation { full, ..model.recompute }, ..*model }
    }

    /// One micro-batch through the whole model, with `recompute` more. Its stages take no less
    /// together, since a micro-batch's time is convex in a stage's cost.
    #[inline]
    pub fn least_pass(&self, model: &Cost, recompute: Seconds, layout: &Layout) -> Seconds {
        // What these two add depends on the stage.
        let layout = Layout {
            recompute: match layout.recompute {
                Recompute::Layers(_) => Recompute::None,
                kind => kind,
            },
            offload: Offload { activations: ActivationOffload::None, ..layout.offload },
            ..*layout
        };
        let memory_bound = model.time.memory_bound + recompute;
        // Sharding, which may still be open, does away with the casts of FP32 weights.
        let time = Times { memory_bound, upcast: Seconds::ZERO, ..model.time };
        let recompute = Recomputation { upcast: Seconds::ZERO, ..model.recompute };
        self.micro_batch_time(&Stage::default(), &Cost { time, recompute, ..*model }, &layout).total
    }

    /// A step with no bubble, and nothing to pay beside its micro-batches.
    #[inline]
    pub fn least_unpipelined_s(&self, pass: Seconds, layout: &Layout) -> f64 {
        let (batch, gpus) = (self.scenario.workload.global_batch, self.scenario.cluster.gpus);
        let gpu_passes = f64::from(batch) * f64::from(layout.tp * layout.cp);
        pass.0 * gpu_passes / (f64::from(layout.micro_batch) * f64::from(gpus))
            * self.factors.stragglers
    }

    /// For each of these numbers of chunks.
    pub fn pipeline_terms(
        &self,
        layout: &Layout,
        chunks: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = PipelineTerms> {
        let pipeline = self.scenario.pipeline(layout);
        let message = self.message_time(layout);
        chunks.map(move |chunks| {
            let pipeline = Pipeline { chunks, ..pipeline };
            let idle = self.constants.bubble.min(1.0) * pipeline.least_bubble();
            let micro_batches = f64::from(pipeline.micro_batches);
            let slots = micro_batches + idle;
            PipelineTerms {
                slots,
                sends: self.exposed_send_time(&pipeline, message, Seconds(f64::INFINITY)) * slots,
                micro_batches,
            }
        })
    }

    /// `terms` with the wait for the uneven chunks of a placement, of which `stage` is one.
    #[inline]
    pub fn with_skew(&self, terms: PipelineTerms, stage: &Stage) -> PipelineTerms {
        let waits = self.constants.chunk_skew_exposed * stage.chunk_skew * terms.micro_batches;
        PipelineTerms { slots: terms.slots + waits, ..terms }
    }

    /// A step on stages that each take `stage`, under the best of `terms`, and then its `update`.
    #[inline]
    pub fn least_step_s(&self, stage: Seconds, terms: &[PipelineTerms], update: Seconds) -> f64 {
        let each = terms.iter().map(|terms| stage * terms.slots + terms.sends);
        let best =
            each.fold(Seconds(f64::INFINITY), |best, next| if next < best { next } else { best });
        (best + update).0 * self.factors.stragglers
    }

    /// The weights' update under any sharding, for a model with these unsplit experts.
    pub fn least_update(&self, model: &ParameterCounts, layout: &Layout) -> Seconds {
        // The stage with the most weights sets the time, and may hold few of the trained ones.
        let is_known = layout.pp == 1 || model.all() == model.trained();
        let on_host = layout.offload.moves_optimizer() && is_known;
        let owned = if on_host { self.least_owned(model, layout) } else { 0.0 };
        self.factors.step + self.host_update_time(owned)
    }

    /// The update under the layout's sharding: data parallel traffic, the optimizer, and copies to
    /// the host. The heaviest stage holds at least `heaviest`, and the mean one takes `stage`.
    pub fn least_sharded_update(
        &self,
        heaviest: &ParameterCounts,
        groups: &DataParallelGroups,
        stage: Seconds,
        layout: &Layout,
    ) -> Seconds {
        let pipeline = self.scenario.pipeline(layout);
        let micro_batches = f64::from(pipeline.micro_batches);
        // With one micro-batch, a slower stage hides more traffic and lengthens nothing else.
        let traffic = if pipeline.micro_batches == 1 && pipeline.stages > 1 {
            Seconds::ZERO
        } else {
            self.data_traffic(heaviest, groups, layout, &pipeline, stage).exposed
        };
        traffic
            + self.optimizer_time(heaviest, groups, layout)
            + self.state_offload_time(heaviest, groups, layout, micro_batches)
    }

    /// The least that the stage with most parameters holds, under any of `partitions`.
    pub fn least_heaviest(&self, prices: &Prices, partitions: &[Vec<Stage>]) -> ParameterCounts {
        let heaviest = partitions.iter().filter_map(|stages| {
            let each = stages.iter().map(|stage| prices.parameters_of(stage));
            each.reduce(|most, next| if next.all() > most.all() { next } else { most })
        });
        let least = |a: ParameterCount, b: ParameterCount| ParameterCount {
            all: a.all.min(b.all),
            trained: a.trained.min(b.trained),
        };
        let lighter = |a: ParameterCounts, b: ParameterCounts| ParameterCounts {
            dense: least(a.dense, b.dense),
            routed: least(a.routed, b.routed),
            quantisable: match self.state.quantising_saves > Bytes::ZERO {
                true => a.quantisable.max(b.quantisable),
                false => a.quantisable.min(b.quantisable),
            },
        };
        heaviest.reduce(lighter).unwrap_or_default()
    }

    /// The trained parameters that the mean GPU owns, when all that can be is sharded.
    pub(super) fn least_owned(&self, model: &ParameterCounts, layout: &Layout) -> f64 {
        (model.dense.trained * f64::from(layout.tp) + model.routed.trained)
            / f64::from(self.scenario.cluster.gpus)
    }
}
