//! Data parallelism: which GPUs share a parameter's state, and what keeping it in step costs.

use super::Pricer;
use super::factors::factor;
use super::network::Group;
use super::overlap::exposed;
use super::prices::{ParameterCount, ParameterCounts};
use crate::schedule::Pipeline;
use crate::units::{Bytes, Seconds};
use crate::{Layout, Sharding};

/// Gradients are reduced in buckets, each of which pays the latency. Megatron Core's default is the
/// larger of 40 million values and a million for each rank. These are near that, in FP32.
const LEAST_BUCKET: Bytes = Bytes(200e6);
const BUCKET_PER_RANK: Bytes = Bytes(4e6);

/// The GPUs that hold the same parameters, as FSDP's two-dimensional mesh arranges them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mesh {
    /// Those that split one copy of the state.
    pub shard: Group,
    /// Those that hold the same shard.
    pub replicate: Group,
}

/// The mesh of the dense parameters, and that of the routed experts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DataParallelGroups {
    pub(super) dense: Mesh,
    pub(super) routed: Mesh,
}

impl DataParallelGroups {
    /// The trained parameters whose optimizer state one GPU holds.
    #[inline]
    pub(super) fn owned(&self, parameters: &ParameterCounts, layout: &Layout) -> f64 {
        match layout.sharding.shards_optimizer() {
            true => self.one_shard(parameters.dense.trained, parameters.routed.trained),
            false => parameters.trained(),
        }
    }

    /// The share of all the parameters that one GPU's shards hold.
    pub(super) fn shard_share(&self, parameters: &ParameterCounts) -> f64 {
        self.one_shard(parameters.dense.all, parameters.routed.all) / parameters.all().max(1.0)
    }

    #[inline]
    fn one_shard(&self, dense: f64, routed: f64) -> f64 {
        dense / self.dense.shard.size + routed / self.routed.shard.size
    }
}

impl Layout {
    /// Whether each micro-batch reduces its own gradients, as a shard has no room for whole ones. A
    /// pipeline accumulates whole gradients, and reduces them once.
    #[inline]
    pub(super) fn reduces_each_micro_batch(&self) -> bool {
        self.sharding.shards_gradients() && self.pp == 1
    }

    /// Whether weights are gathered anew for each pass. A pipeline keeps them gathered.
    #[inline]
    pub(super) fn regathers(&self) -> bool {
        self.sharding.shards_weights() && self.pp == 1
    }
}

/// A step's data parallel traffic.
#[derive(Clone, Copy)]
pub(super) struct DataTraffic {
    pub total: Seconds,
    pub exposed: Seconds,
}

impl Pricer<'_> {
    pub fn data_parallel_groups(&self, layout: &Layout) -> DataParallelGroups {
        let stage_gpus = (self.scenario.cluster.gpus / layout.pp).max(1);
        let dense_gpus = (stage_gpus / layout.tp).max(1);
        let replicas = layout.shard_group.map_or(1, |group| (dense_gpus / group).max(1));
        let mesh = |stride: u32| {
            let shards = (stage_gpus / stride / replicas).max(1);
            let replicas = replicas.min((stage_gpus / stride).max(1));
            Mesh {
                shard: self.network.group(shards, stride),
                replicate: self.network.group(replicas, stride * shards),
            }
        };
        let dense = mesh(layout.tp);
        let routed =
            if self.scenario.model.is_moe() { mesh(layout.ep * layout.etp) } else { dense };
        DataParallelGroups { dense, routed }
    }

    /// The traffic of a stage on which one micro-batch takes `micro_batch`.
    pub(super) fn data_traffic(
        &self,
        parameters: &ParameterCounts,
        groups: &DataParallelGroups,
        layout: &Layout,
        pipeline: &Pipeline,
        micro_batch: Seconds,
    ) -> DataTraffic {
        let (factors, micro_batches) = (&self.factors, f64::from(pipeline.micro_batches));
        // Four-bit matrices travel as they are stored, which counts as fewer weights.
        let saving = match self.scenario.workload.has_packed_base() {
            true => self.state.quantising_saves / self.state.frozen,
            false => 0.0,
        };
        let (packed, routed) = (parameters.quantisable * saving, parameters.routed);
        let packed_experts = match self.training.packs_experts() {
            true => (routed.all - routed.trained) * saving,
            false => 0.0,
        };
        let dense = parameters.dense.all - (packed - packed_experts);
        let dense = ParameterCount { all: dense, ..parameters.dense };
        let routed = ParameterCount { all: routed.all - packed_experts, ..routed };
        let shards_weights = layout.sharding.shards_weights();
        let collectives = (self.mesh_time(dense, &groups.dense, layout, micro_batches)
            + self.mesh_time(routed, &groups.routed, layout, micro_batches))
            * factor(shards_weights, factors.zero3_traffic);

        let (window, leak) = match layout.reduces_each_micro_batch() {
            true => (micro_batches, factors.sharded_sync_exposed),
            false => (pipeline.overlap_window(), factors.sync_exposed),
        };
        let unhidden = match shards_weights || self.profile.overlap.gradients {
            true => exposed(collectives, window * micro_batch, leak),
            false => collectives,
        };
        // Gathered weights and their gradients are copied between flat buffers and tensors.
        let copying = if layout.reduces_each_micro_batch() && groups.dense.shard.size > 1.0 {
            let copied = micro_batches * (parameters.all() - packed);
            self.device.memory_time(copied * Bytes(self.constants.fsdp_copy_bytes))
        } else {
            Seconds::ZERO
        };
        let serving = copying + micro_batches * self.expert_hooks_time(parameters, layout);
        DataTraffic { total: collectives + serving, exposed: serving + unhidden }
    }

    /// A step's collectives over one mesh (Rajbhandari et al. 2020, section 7).
    fn mesh_time(
        &self,
        count: ParameterCount,
        mesh: &Mesh,
        layout: &Layout,
        micro_batches: f64,
    ) -> Seconds {
        if count.all == 0.0 {
            return Seconds::ZERO;
        }
        let state = &self.state;
        let reductions = if layout.reduces_each_micro_batch() { micro_batches } else { 1.0 };
        let gradients = count.trained * state.reduced;
        let reduce_scatter = self.bucketed_ring_time(gradients, mesh.shard);
        let all_gather =
            |weights: f64| self.bucketed_ring_time(weights * state.gathered, mesh.shard);
        let gathers = match layout.sharding {
            // The second half of an all-reduce.
            Sharding::None => reduce_scatter,
            Sharding::Zero3 if layout.regathers() => 2.0 * micro_batches * all_gather(count.all),
            // FSDP frees its gathered weights after each backward pass, even when it keeps them until then.
            Sharding::Zero2 if state.has_working_copy() => reductions * all_gather(count.all),
            _ => all_gather(count.trained),
        };
        let all_reduce = 2.0 * self.bucketed_ring_time(gradients / mesh.shard.size, mesh.replicate);
        reductions * reduce_scatter + gathers + all_reduce
    }

    fn bucketed_ring_time(&self, bytes: Bytes, group: Group) -> Seconds {
        if bytes <= Bytes::ZERO {
            return Seconds::ZERO;
        }
        let buckets = (bytes / LEAST_BUCKET.max(group.size * BUCKET_PER_RANK)).max(1.0);
        buckets * self.network.ring_time(bytes / buckets, group)
    }
}
