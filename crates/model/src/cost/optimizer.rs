//! The time of the optimizer's update, on the GPU or on the host.

use super::factors::factor;
use super::prices::ParameterCounts;
use super::{DataParallelGroups, Pricer};
use crate::units::{Bytes, Flops, Seconds};
use crate::{Layout, Optimizer, Precision, StatePrecision};

/// Newton-Schulz: five rounds of three matmuls, for each parameter and unit of the matrix's side.
const MUON_FLOPS: Flops = Flops(30.0);
/// `host_updates_per_ns` is stated for a host with this many GPUs.
const USUAL_HOST_GPUS: f64 = 8.0;
/// Beside Adam's 28 bytes, DeepSpeed moves 8 to scale a gradient and 6 to cast its weight.
const DEEPSPEED_HOST_TRAFFIC: f64 = 1.5;

impl Pricer<'_> {
    /// To clip and clear the gradients and update the weights.
    pub(super) fn optimizer_time(
        &self,
        parameters: &ParameterCounts,
        groups: &DataParallelGroups,
        layout: &Layout,
    ) -> Seconds {
        let (c, workload) = (self.constants, &self.scenario.workload);
        let owned = groups.owned(parameters, layout);
        let unowned_gradients =
            if layout.sharding.shards_gradients() { 0.0 } else { parameters.trained() - owned };
        let update = match layout.offload.moves_optimizer() {
            true => self.host_update_time(owned),
            false => self.device.memory_time(owned * self.factors.optimizer * self.state_width()),
        };
        let orthogonalising = match workload.optimizer {
            Optimizer::Muon => {
                let flops = owned * MUON_FLOPS * f64::from(self.scenario.model.hidden);
                self.device.arithmetic_time(flops, Precision::Bf16)
            }
            Optimizer::AdamW | Optimizer::AdamW8Bit => Seconds::ZERO,
        };
        self.factors.step
            + update
            + self.device.memory_time(unowned_gradients * Bytes(c.gradient_bytes))
            + orthogonalising
    }

    /// A host's cores update the parameters of all its GPUs, of which each owns `owned`. Its memory
    /// bounds that, and a host with fewer GPUs has fewer channels: the square root is an estimate.
    pub(super) fn host_update_time(&self, owned: f64) -> Seconds {
        let gpus = f64::from(self.scenario.cluster.gpus_per_node);
        let rate = self.constants.host_updates_per_ns * (gpus / USUAL_HOST_GPUS).sqrt();
        let passes = factor(self.profile.state.is_in_deepspeed(), DEEPSPEED_HOST_TRAFFIC);
        Seconds::from_ns(owned * gpus * self.state_width() * passes / rate)
    }

    /// The bytes of the optimizer's state, over those in FP32.
    fn state_width(&self) -> f64 {
        factor(self.scenario.workload.state_precision == StatePrecision::Bf16, 0.5)
    }

    /// A step's copies of gradients to the host, and of weights back.
    pub(super) fn state_offload_time(
        &self,
        parameters: &ParameterCounts,
        groups: &DataParallelGroups,
        layout: &Layout,
        micro_batches: f64,
    ) -> Seconds {
        if !layout.offload.moves_optimizer() {
            return Seconds::ZERO;
        }
        let owned = groups.owned(parameters, layout);
        let gradient_trips = if layout.sharding.shards_gradients() { micro_batches } else { 1.0 };
        let weights = match layout.offload.moves_weights() {
            // Once for each forward pass, and once for each backward one.
            true => 2.0 * micro_batches * self.weight_bytes(parameters, groups, layout),
            false => owned * self.state.gathered,
        };
        self.host_copy_time(owned * self.state.gradient * gradient_trips + weights)
    }
}
