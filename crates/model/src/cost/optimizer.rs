//! The time of the optimizer's update, on the GPU or on the host.

use super::prices::ParameterCounts;
use super::{DataParallelGroups, Pricer};
use crate::units::{Bytes, Flops, Seconds};
use crate::{Layout, Optimizer, Precision, StatePrecision};

/// Newton-Schulz: five rounds of three matmuls, for each parameter and unit of the matrix's side.
const MUON_FLOPS: Flops = Flops(30.0);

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
        let moved = self.factors.optimizer;
        let update = match workload.state_precision {
            _ if layout.offload.moves_optimizer() => self.host_update_time(owned),
            StatePrecision::Bf16 => self.device.memory_time(owned * moved / 2.0),
            StatePrecision::Fp32 | StatePrecision::Bf16Moments => {
                self.device.memory_time(owned * moved)
            }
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

    /// A host's cores update the parameters of all its GPUs, of which each owns `owned`.
    pub(super) fn host_update_time(&self, owned: f64) -> Seconds {
        let updates = owned * f64::from(self.scenario.cluster.gpus_per_node);
        Seconds::from_ns(updates / self.constants.host_updates_per_ns)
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
