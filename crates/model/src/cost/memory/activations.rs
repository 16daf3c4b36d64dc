//! What micro-batches keep between their forward and backward passes.

use crate::cost::prices::Activations;
use crate::cost::{Cost, Pricer, Prices};
use crate::partition::Stage;
use crate::units::Bytes;
use crate::{ActivationOffload, KernelLibrary, Layout, Recompute};

/// A stage's activations at their peak.
pub(in crate::cost) struct StageActivations {
    /// The blocks' activations of the micro-batches in flight.
    pub in_flight: Bytes,
    /// Those of the model's ends.
    pub ends: Bytes,
    /// What the backward pass of one layer adds: its gradients, and what it recomputes or fetches.
    pub working: Bytes,
    pub on_host: Bytes,
}

impl Pricer<'_> {
    /// With `in_flight` micro-batches (Korthikanti et al. 2022, section 4.2.3).
    pub(in crate::cost) fn stage_activations(
        &self,
        stage: &Stage,
        cost: &Cost,
        prices: &Prices,
        layout: &Layout,
        in_flight: f64,
    ) -> StageActivations {
        let (kept, offloaded) =
            (self.kept_bytes(stage, cost, layout), self.offloaded_share(stage, layout));
        let held = kept * (1.0 - offloaded);
        let dropped_share = 1.0 - held / self.saved_bytes(cost.blocks, layout).max(Bytes(1.0));
        let layer = self.saved_bytes(prices.layer, layout);
        let restored = (layer * dropped_share).max(layer.beyond(held * in_flight));
        StageActivations {
            in_flight: held * in_flight * self.factors.saved,
            ends: self.saved_bytes(cost.ends, layout),
            working: restored * self.factors.saved + prices.layer.gradients,
            on_host: kept * offloaded * in_flight,
        }
    }

    /// One layer in its backward pass, which no recomputation makes smaller.
    pub fn working_bytes(&self, prices: &Prices) -> Bytes {
        prices.layer.saved * self.factors.saved + prices.layer.gradients
    }

    /// What one micro-batch leaves in a stage's blocks until its backward pass.
    pub(in crate::cost) fn kept_bytes(&self, stage: &Stage, cost: &Cost, layout: &Layout) -> Bytes {
        let saved = self.saved_bytes(cost.blocks, layout);
        let widening = if self.has_fp32_stream(layout) { 2.0 } else { 1.0 };
        let inputs =
            || (f64::from(stage.layers) * self.boundary_bytes(layout) * widening).min(saved);
        match layout.recompute {
            Recompute::None => saved,
            Recompute::Selective => (saved - cost.recompute.selective_frees).max(inputs()),
            Recompute::PerOp => (inputs() + cost.recompute.per_op_keeps).min(saved),
            Recompute::Layers(layers) => saved - (saved - inputs()) * stage.share(layers),
            // Unsloth's checkpoints go to the host.
            Recompute::Full if self.scenario.software.kernels == KernelLibrary::Unsloth => {
                Bytes::ZERO
            }
            Recompute::Full => inputs(),
        }
    }

    fn saved_bytes(&self, activations: Activations, layout: &Layout) -> Bytes {
        match self.has_fp32_stream(layout) {
            true => activations.saved + activations.autocast,
            false => activations.saved,
        }
    }

    /// Whether an FP32 model runs under autocast. Sharded models compute on 16-bit weights, and so
    /// does a frozen model under adapters.
    #[inline]
    pub(super) fn autocasts(&self, layout: &Layout) -> bool {
        self.profile.state.autocasts
            && !layout.sharding.shards_optimizer()
            && self.state.has_working_copy()
            && !self.scenario.workload.uses_adapters()
    }

    /// Whether PEFT's `prepare_model_for_kbit_training` has made the unpacked weights FP32. FSDP
    /// needs them all in one format.
    #[inline]
    pub(super) fn upcasts_frozen(&self, layout: &Layout) -> bool {
        self.factors.upcasts
            && self.scenario.workload.uses_adapters()
            && !layout.sharding.shards_optimizer()
    }

    /// Whether FP32 weights make the residual stream FP32.
    #[inline]
    fn has_fp32_stream(&self, layout: &Layout) -> bool {
        self.autocasts(layout) || self.upcasts_frozen(layout)
    }

    #[inline]
    pub(in crate::cost) fn offloaded_share(&self, stage: &Stage, layout: &Layout) -> f64 {
        match layout.offload.activations {
            ActivationOffload::None => 0.0,
            ActivationOffload::Layers(layers) => stage.share(layers),
            ActivationOffload::All => 1.0,
        }
    }

    /// A layer's input on one GPU.
    pub(in crate::cost) fn boundary_bytes(&self, layout: &Layout) -> Bytes {
        self.token_bytes(self.scenario.model.residual_width(), layout)
    }

    /// `width` values for each token of a micro-batch that one GPU holds between layers.
    pub(super) fn token_bytes(&self, width: f64, layout: &Layout) -> Bytes {
        let splits = layout.cp * if layout.sequence_parallel { layout.tp } else { 1 };
        let tokens = f64::from(layout.micro_batch) * self.tokens_per_sample / f64::from(splits);
        tokens * width * self.activation_bytes()
    }

    /// The size of one activation.
    #[inline]
    pub(in crate::cost) fn activation_bytes(&self) -> Bytes {
        Bytes(self.scenario.workload.precision.unquantised().bytes())
    }
}
