//! Lower bounds on a GPU's memory, and on the recomputation that it takes to lower it.

use std::slice;

use crate::cost::memory::{FRAGMENTS_UNDER_PRESSURE, HOST_GRADIENT};
use crate::cost::prices::ParameterCounts;
use crate::cost::{Cost, DataParallelGroups, Memory, Pricer, Prices};
use crate::partition::Stage;
use crate::units::{Bytes, Seconds};
use crate::{Layout, Recompute};

/// The kinds of recomputation that are left to try.
#[derive(Clone, Copy)]
pub(crate) struct OpenRecomputation {
    pub selective: bool,
    pub per_op: bool,
    pub whole_layers: bool,
}

/// The stage whose memory stands for a pipeline's, since the fullest needs no less.
#[derive(Clone)]
pub(crate) struct Witness {
    pub stage: Stage,
    /// No stage of the pipeline has more.
    pub most_layers: u32,
}

impl Witness {
    /// Makes it a witness for the pipeline of `other` too.
    pub fn lower_to(&mut self, other: &Self) {
        self.most_layers = self.most_layers.max(other.most_layers);
        let (own, other) = (&mut self.stage, &other.stage);
        own.first_index = own.first_index.max(other.first_index);
        own.layers = own.layers.min(other.layers);
        own.counts.iter_mut().zip(&other.counts).for_each(|(own, other)| *own = own.min(*other));
    }
}

/// The most GiB that each kind frees on a stage.
#[derive(Clone, Copy)]
struct Freed {
    selective: f64,
    per_op: f64,
    whole_layers: f64,
    /// Every stage recomputes as many layers, so all of this one's are this share of any other's.
    layer_share: f64,
}

/// How far recomputation can lower the memory of a witness.
pub(crate) struct Recomputable {
    /// What the stage needs without it.
    needed_gib: f64,
    freed: Freed,
    /// What the fullest stage needs with any.
    pub least_gib: f64,
}

impl Recomputable {
    fn new(needed_gib: f64, freed: Freed, floor_gib: f64) -> Self {
        let most_freed = freed.selective.max(freed.per_op).max(freed.whole_layers);
        Self { needed_gib, freed, least_gib: (needed_gib - most_freed).max(floor_gib) }
    }

    /// What a micro-batch of `model` must recompute to need `most_gib` or less, if any is enough.
    #[inline]
    pub fn least_time(&self, model: &Cost, most_gib: f64) -> Option<Seconds> {
        let (excess, freed, time) = (self.needed_gib - most_gib, &self.freed, &model.recompute);
        if self.least_gib > most_gib {
            return None;
        }
        if excess <= 0.0 {
            return Some(Seconds::ZERO);
        }
        let some_layers = time.full * (freed.layer_share * excess / freed.whole_layers);
        let kinds = [
            (freed.selective, time.selective),
            (freed.per_op, time.per_op),
            (freed.whole_layers, some_layers),
        ];
        let enough = kinds.into_iter().filter(|&(freed_gib, _)| freed_gib >= excess);
        enough.map(|(_, time)| time).reduce(Seconds::min)
    }
}

/// Bytes on a GPU, before it is settled how many GPUs share a layer's experts.
#[derive(Clone, Copy, Default)]
struct Held {
    own: Bytes,
    /// Those that the experts' GPUs share.
    routed: Bytes,
}

/// What a witness and the mean stage hold at least, however the experts are split.
pub(crate) struct LeastMemory {
    witness: Held,
    mean: Held,
    freed: Freed,
}

impl Pricer<'_> {
    /// From the prices of unsplit experts and their sum, `model`.
    pub fn least_memory(
        &self,
        witness: &Witness,
        (prices, model): (&Prices, &Cost),
        open: OpenRecomputation,
        layout: &Layout,
    ) -> LeastMemory {
        let cost = prices.of_stage(&witness.stage);
        let in_flight = self.scenario.pipeline(layout).in_flight(witness.stage.first_index);
        let activations = self.stage_activations(&witness.stage, &cost, prices, layout, in_flight);
        let inputs = self.gathered_input_bytes(layout);
        let mut held = self.least_state(&cost.parameters, 1.0, prices, layout);
        let at_work = activations.working.max(cost.logits * self.factors.logit);
        held.own += activations.in_flight + activations.ends + at_work + inputs;
        let mut mean =
            self.least_state(&model.parameters, 1.0 / f64::from(layout.pp), prices, layout);
        mean.own += self.working_bytes(prices) + inputs;
        let freed = self.freed(witness, &cost, open, layout);
        LeastMemory { witness: held, mean, freed }
    }

    /// The state of this `share` of `parameters`, sharded over all the GPUs of a stage.
    fn least_state(
        &self,
        parameters: &ParameterCounts,
        share: f64,
        prices: &Prices,
        layout: &Layout,
    ) -> Held {
        let (state, offload, ParameterCounts { dense, routed, .. }) =
            (&self.state, layout.offload, parameters);
        let stage_gpus = f64::from(self.scenario.cluster.gpus) / f64::from(layout.pp);
        let mut held = Held::default();
        let mut hold = |is_sharded: bool, (dense, routed): (f64, f64), each: Bytes| {
            if is_sharded {
                held.own += (dense * f64::from(layout.tp) + routed) / stage_gpus * share * each;
            } else {
                held.own += dense * share * each;
                held.routed += routed * share * each;
            }
        };
        let trained = (dense.trained, routed.trained);
        if !offload.moves_weights() {
            let least = state.weight.min(state.frozen).beyond(state.quantising_saves);
            hold(layout.regathers(), (dense.all, routed.all), least);
        }
        let shards_gradients = layout.reduces_each_micro_batch();
        if !(shards_gradients && offload.moves_optimizer()
            || self.starts_without_gradients(layout, self.scenario.micro_batches(layout)))
        {
            hold(shards_gradients, trained, state.gradient);
        }
        let optimizer = if offload.moves_optimizer() { Bytes::ZERO } else { state.optimizer };
        hold(layout.sharding.shards_optimizer(), trained, optimizer + state.extra);

        let has_shards = self.scenario.cluster.gpus > layout.tp && layout.shard_group != Some(1);
        if layout.regathers() && has_shards && routed.all > 0.0 {
            let of_a_block =
                prices.parts.iter().map(|part| part.parameters.routed.all).fold(0.0, f64::max);
            held.routed += self.constants.gathered_layers
                * of_a_block
                * state.frozen.beyond(state.quantising_saves);
        }
        held
    }

    /// `least` where `expert_gpus` share a layer's experts, with the buffers of `layout`.
    #[inline]
    pub fn least_recomputable(
        &self,
        least: &LeastMemory,
        expert_gpus: u32,
        layout: &Layout,
    ) -> Recomputable {
        let (dispatch, share) = (self.dispatch_bytes(layout), 1.0 / f64::from(expert_gpus));
        let runtime_gib = self.runtime_gib(layout);
        let needed_gib = |held: Held| {
            let allocated_gib =
                (held.own + held.routed * share + dispatch + self.workspace_bytes()).gib();
            allocated_gib * FRAGMENTS_UNDER_PRESSURE + runtime_gib
        };
        Recomputable::new(needed_gib(least.witness), least.freed, needed_gib(least.mean))
    }

    /// From the whole forecast of the witness's memory.
    pub fn recomputable(
        &self,
        witness: &Witness,
        prices: &Prices,
        groups: &DataParallelGroups,
        open: OpenRecomputation,
        layout: &Layout,
    ) -> Recomputable {
        let cost = prices.of_stage(&witness.stage);
        let memory = self.peak_memory(
            slice::from_ref(&witness.stage),
            slice::from_ref(&cost),
            prices,
            groups,
            layout,
        );
        Recomputable::new(memory.needed_gib(), self.freed(witness, &cost, open, layout), 0.0)
    }

    fn freed(
        &self,
        witness: &Witness,
        cost: &Cost,
        open: OpenRecomputation,
        layout: &Layout,
    ) -> Freed {
        let kept =
            |recompute| self.kept_bytes(&witness.stage, cost, &Layout { recompute, ..*layout });
        let in_flight = self.scenario.pipeline(layout).in_flight(witness.stage.first_index);
        let (all, copies) =
            (kept(Recompute::None), in_flight * self.factors.saved * FRAGMENTS_UNDER_PRESSURE);
        let freed =
            |is_open: bool, kind| if is_open { (all - kept(kind)).gib() * copies } else { 0.0 };
        Freed {
            selective: freed(open.selective, Recompute::Selective),
            per_op: freed(open.per_op, Recompute::PerOp),
            whole_layers: freed(open.whole_layers, Recompute::Full),
            layer_share: f64::from(witness.stage.layers) / f64::from(witness.most_layers.max(1)),
        }
    }

    /// Whether a host is too small for the optimizer's state, however evenly that is sharded.
    pub fn overflows_host(&self, model: &ParameterCounts, layout: &Layout) -> bool {
        let held = self.least_owned(model, layout) * (self.state.optimizer + HOST_GRADIENT);
        let memory = Memory { host_gib: held.gib(), ..Memory::default() };
        layout.offload.moves_optimizer() && self.scenario.cluster.lacks_host_memory(&memory)
    }
}
