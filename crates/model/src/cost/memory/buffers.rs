//! The memory that communication takes.

use crate::cost::prices::ParameterCounts;
use crate::cost::{DataParallelGroups, Pricer, Prices};
use crate::units::Bytes;
use crate::{Dispatcher, Layout};

/// DeepEP allocates its link and network queues once, outside PyTorch. An estimate.
const DEEP_EP_QUEUES: Bytes = Bytes::from_gib(2.0);
/// cuBLAS's workspaces, for the forward and the backward thread.
const MATMUL_WORKSPACE: Bytes = Bytes::from_gib(1.0 / 32.0);

impl Pricer<'_> {
    /// The whole weights that sharded ones are gathered into, and a layer's whole gradients.
    pub(super) fn gathered_bytes(
        &self,
        parameters: &ParameterCounts,
        prices: &Prices,
        groups: &DataParallelGroups,
        layout: &Layout,
    ) -> (Bytes, Bytes) {
        let state = &self.state;
        let sharded = groups.dense.shard.size > 1.0 || layout.offload.moves_weights();
        let (whole, all) = (state.least_weight_bytes(parameters), parameters.all().max(1.0));
        if layout.regathers() && sharded {
            // A few layers at a time. The ends stay gathered.
            let layers = self.constants.gathered_layers * prices.layer_weights * (whole / all);
            // One layer's gradients are made while those of the last are reduced.
            let trained = prices.layer_weights * parameters.trained() / all;
            (layers + prices.end_weights * state.frozen, trained * (state.frozen + state.reduced))
        } else if self.keeps_gathered(layout) {
            (whole, Bytes::ZERO)
        } else {
            (Bytes::ZERO, Bytes::ZERO)
        }
    }

    /// What libraries allocate once.
    #[inline]
    pub(in crate::cost) fn workspace_bytes(&self) -> Bytes {
        let shared =
            if self.scenario.cluster.gpus > 1 { self.constants.workspace_gib } else { 0.0 };
        MATMUL_WORKSPACE + Bytes::from_gib(shared)
    }

    /// The whole inputs that sequence parallel shards are gathered into.
    #[inline]
    pub(in crate::cost) fn gathered_input_bytes(&self, layout: &Layout) -> Bytes {
        if !layout.sequence_parallel {
            return Bytes::ZERO;
        }
        let shard = self.token_bytes(f64::from(self.scenario.model.hidden), layout);
        self.constants.gathered_inputs * shard * f64::from(layout.tp)
    }

    /// One buffer that tokens are sent from, and one that they are received into.
    #[inline]
    pub(in crate::cost) fn dispatch_bytes(&self, layout: &Layout) -> Bytes {
        let model = &self.scenario.model;
        let micro_batches = if layout.moe_overlap { 2 } else { 1 };
        let copies = match layout.moe_dispatcher {
            _ if layout.ep == 1 => 0,
            // HybridEP leaves room for every token of the group to come to one GPU.
            Dispatcher::HybridEp => layout.ep,
            Dispatcher::AllToAll | Dispatcher::DeepEp => model.top_k * layout.etp * micro_batches,
        };
        let queues =
            if layout.moe_dispatcher == Dispatcher::DeepEp { DEEP_EP_QUEUES } else { Bytes::ZERO };
        2.0 * f64::from(copies) * self.token_bytes(model.expert_width(), layout) + queues
    }

    pub(super) fn has_replicas(&self, layout: &Layout) -> bool {
        2 * layout.replica_gpus() <= u64::from(self.scenario.cluster.gpus)
    }

    /// The CUDA context, and NCCL's buffers for each kind of group.
    pub(in crate::cost) fn runtime_gib(&self, layout: &Layout) -> f64 {
        let has_replicas = self.has_replicas(layout);
        let groups = [layout.tp > 1, layout.pp > 1, layout.cp > 1, layout.ep > 1, has_replicas];
        let communicators = f64::from(groups.into_iter().map(u8::from).sum::<u8>());
        self.constants.context_gib + self.constants.communicator_gib * communicators
    }
}
