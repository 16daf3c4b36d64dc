//! The time of one micro-batch on one stage.

use super::factors::factor;
use super::overlap::{exposed, four_norm};
use super::{Cost, Pricer};
use crate::partition::Stage;
use crate::units::{Bytes, BytesPerSecond, PassTimes, Seconds};
use crate::{Layout, Recompute, Sharding};

/// The times that recomputation, overlap and offload change. The others are in the stage's [`Cost`].
#[derive(Clone, Copy, Default)]
pub(super) struct MicroBatchTime {
    pub total: Seconds,
    pub matmul: Seconds,
    pub recompute: Seconds,
    /// Exposed expert traffic.
    pub expert: Seconds,
    /// The GPU waits for the host to launch kernels.
    pub host: Seconds,
    /// The GPU waits for activations to be copied.
    pub offload: Seconds,
}

impl MicroBatchTime {
    /// Its F, B and W. Half of the traffic is forward, and recomputation counts as B. Waiting for the
    /// host stretches all three.
    pub fn passes(&self, Cost { time, .. }: &Cost) -> PassTimes {
        let busy = self.total - self.host - self.offload;
        let forward = time.forward + (time.tensor + time.context + self.expert) / 2.0;
        let weight_gradient = time.weight_gradient;
        let input_gradient = busy - forward - weight_gradient;
        PassTimes { forward, input_gradient, weight_gradient } * (self.total / busy)
    }
}

impl Pricer<'_> {
    #[inline(always)]
    pub(super) fn micro_batch_time(
        &self,
        stage: &Stage,
        cost: &Cost,
        layout: &Layout,
    ) -> MicroBatchTime {
        let (c, Cost { time, recompute: again, .. }) = (self.constants, cost);
        let (recompute, relaunched) = match layout.recompute {
            Recompute::None => (Seconds::ZERO, Seconds::ZERO),
            Recompute::Selective => (again.selective, again.selective_host),
            Recompute::PerOp => (again.per_op, again.host),
            Recompute::Layers(layers) => {
                (again.full * stage.share(layers), again.host * stage.share(layers))
            }
            Recompute::Full => (again.full, again.host),
        };
        let slowdown = factor(layout.sharding != Sharding::None, self.factors.zero_matmul);
        let (matmul, recompute) = (time.matmul * slowdown, recompute * slowdown);
        let (matmul, recompute) = match (layout.sharding, layout.recompute) {
            (Sharding::None, Recompute::Full) => (matmul + time.upcast, recompute + again.upcast),
            (Sharding::None, _) => (matmul + time.upcast, recompute),
            _ => (matmul, recompute),
        };
        let compute = matmul + time.mixing + time.memory_bound + recompute;
        let expert = match layout.moe_overlap {
            true => exposed(time.expert, compute, c.expert_overlap_exposed),
            false => time.expert,
        };
        let busy = compute + time.tensor + time.context + expert;
        let hooks = match layout.sharding {
            Sharding::Zero3 => self.factors.zero3_layer_hooks * f64::from(stage.layers),
            _ => Seconds::ZERO,
        };
        let launching =
            (time.host + relaunched + hooks) * factor(layout.moe_overlap, c.host_expert_overlap);
        let paced = four_norm(busy, launching);
        let offload = match self.offloaded_share(stage, layout) {
            0.0 => Seconds::ZERO,
            // Activations leave in the forward pass and return in the backward one.
            share => {
                let one_way = self.host_copy_time(share * self.kept_bytes(stage, cost, layout));
                exposed(2.0 * one_way, paced, 0.0)
            }
        };
        let host = paced.beyond(busy);
        MicroBatchTime { total: paced + offload, matmul, recompute, expert, host, offload }
    }

    /// A copy to or from host memory, while the host's other GPUs make theirs.
    pub(super) fn host_copy_time(&self, bytes: Bytes) -> Seconds {
        let cluster = &self.scenario.cluster;
        let neighbours = f64::from(cluster.gpus_per_node - 1);
        bytes * (1.0 + self.constants.host_copy_contention * neighbours)
            / BytesPerSecond::from_gbs(cluster.gpu.host_gbs)
    }
}
