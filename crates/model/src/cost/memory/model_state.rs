//! Weights, gradients and optimizer state, under each sharding and offload.

use crate::cost::prices::ParameterCounts;
use crate::cost::{DataParallelGroups, Pricer};
use crate::units::Bytes;
use crate::{Layout, Sharding};

/// DeepSpeed's default `sub_group_size`.
const ZERO3_GROUP_PARAMETERS: f64 = 1e9;

/// A team whose whole gradients would take more of a GPU has had to reduce each micro-batch's.
const MOST_DEFERRED_SHARE: f64 = 0.4;

/// What ZeRO calls the model's states (Rajbhandari et al. 2020, section 3.1).
#[derive(Clone, Copy)]
pub(super) struct ModelState {
    pub weights: Bytes,
    pub gradients: Bytes,
    pub optimizer: Bytes,
}

impl ModelState {
    pub fn total(&self) -> Bytes {
        self.weights + self.gradients + self.optimizer
    }

    /// What offload leaves on the GPU.
    pub fn on_device(&self, layout: &Layout) -> Self {
        let unless = |moves: bool, bytes| if moves { Bytes::ZERO } else { bytes };
        let moves_optimizer = layout.offload.moves_optimizer();
        Self {
            weights: unless(layout.offload.moves_weights(), self.weights),
            gradients: unless(moves_optimizer && layout.reduces_each_micro_batch(), self.gradients),
            optimizer: unless(moves_optimizer, self.optimizer),
        }
    }
}

impl Pricer<'_> {
    /// One GPU's share, on it or on its host: the table in figure 1 of that paper.
    pub(super) fn model_state(
        &self,
        parameters: &ParameterCounts,
        groups: &DataParallelGroups,
        layout: &Layout,
    ) -> ModelState {
        let owned = groups.owned(parameters, layout);
        let (state, trained) = (&self.state, parameters.trained());
        let gradients = if layout.reduces_each_micro_batch() {
            owned * state.gradient
        } else if self.keeps_gathered(layout) {
            // Under a pipeline, FSDP sums whole gradients in the format that it reduces them in.
            trained * state.gradient.max(state.reduced)
        } else {
            trained * state.gradient
        };
        ModelState {
            weights: self.weight_bytes(parameters, groups, layout),
            gradients,
            optimizer: owned * self.state.optimizer,
        }
    }

    pub(in crate::cost) fn weight_bytes(
        &self,
        parameters: &ParameterCounts,
        groups: &DataParallelGroups,
        layout: &Layout,
    ) -> Bytes {
        let (state, trained) = (&self.state, parameters.trained());
        let frozen = parameters.all() - trained;
        let upcast =
            if self.upcasts_frozen(layout) { frozen - parameters.quantisable } else { 0.0 };
        let whole = trained * state.weight
            + (frozen + upcast) * state.frozen
            + parameters.quantisable * (state.quantising_adds - state.quantising_saves);
        if layout.regathers() || self.keeps_gathered(layout) {
            return whole * groups.shard_share(parameters);
        }
        whole + self.working_copy_bytes(parameters, layout)
    }

    /// The 16-bit copies of unsharded FP32 weights, which last for a pass.
    pub(super) fn working_copy_bytes(
        &self,
        parameters: &ParameterCounts,
        layout: &Layout,
    ) -> Bytes {
        let copied = match self.autocasts(layout) {
            _ if layout.sharding.shards_gradients() => 0.0,
            // Autocast makes no copy for grouped matmuls.
            true => parameters.dense.trained,
            false => parameters.trained(),
        };
        copied * self.state.working_copy
    }

    /// FSDP that does not reshard keeps a gathered 16-bit model beside its shards.
    #[inline]
    pub(super) fn keeps_gathered(&self, layout: &Layout) -> bool {
        self.profile.state.is_in_fsdp() && layout.sharding.shards_gradients() && !layout.regathers()
    }

    /// Whether no gradient exists when the backward pass starts.
    pub(in crate::cost) fn starts_without_gradients(
        &self,
        layout: &Layout,
        micro_batches: u32,
    ) -> bool {
        self.state.frees_gradients && layout.pp == 1 && micro_batches == 1
    }

    /// DDP copies each gradient into a bucket, which it keeps.
    pub(super) fn bucket_bytes(&self, parameters: &ParameterCounts, layout: &Layout) -> Bytes {
        let is_ddp = self.state.frees_gradients && !layout.sharding.shards_gradients();
        parameters.trained() * f64::from(is_ddp && self.has_replicas(layout)) * self.state.gradient
    }

    /// The whole gradients that FSDP has yet to reduce, where it waits for the last micro-batch.
    pub(super) fn deferred_bytes(
        &self,
        parameters: &ParameterCounts,
        layout: &Layout,
        micro_batches: u32,
    ) -> Bytes {
        let whole = parameters.trained() * self.state.reduced;
        let defers = self.profile.state.defers_reduction
            && layout.sharding.shards_gradients()
            && self.has_replicas(layout)
            && micro_batches > 1
            && whole.gib() < MOST_DEFERRED_SHARE * self.scenario.cluster.gpu.cuda_total_gib;
        if defers { whole } else { Bytes::ZERO }
    }

    /// The optimizer's temporary copies. DeepSpeed's ZeRO 1 and 2 hold two FP32 copies of a gradient
    /// shard in the step. ZeRO 3 steps through small groups.
    pub(super) fn step_scratch_bytes(&self, owned: f64, layout: &Layout) -> Bytes {
        let copied = match layout.sharding {
            _ if !self.profile.state.is_in_deepspeed() => owned,
            Sharding::None => owned,
            Sharding::Zero1 | Sharding::Zero2 => 2.0 * owned,
            Sharding::Zero3 => owned.min(ZERO3_GROUP_PARAMETERS),
        };
        copied * self.state.step_scratch
    }
}
