//! The time of the traffic that a micro-batch makes. Ranks run tp, cp, dp, pp from the nearest out,
//! and etp, ep, expert dp, pp for experts.

use super::Pricer;
use super::factors::factor;
use super::overlap::exposed;
use crate::formulas::occupied_share;
use crate::operators::{Communication, CommunicationKind, Part};
use crate::schedule::Pipeline;
use crate::units::{Bytes, PassTimes, Seconds};
use crate::{Dispatcher, Layout};

/// Overlap always hides a little, so search need not try a split both with and without it.
const MOST_EXPOSED_UNDER_OVERLAP: f64 = 0.99;

impl Pricer<'_> {
    pub(super) fn communication_times(
        &self,
        communication: &Communication,
        layout: &Layout,
        imbalance: f64,
    ) -> PassTimes {
        let (network, Communication { kind, bytes, forward_calls, backward_calls }) =
            (&self.network, *communication);
        let call = match kind {
            CommunicationKind::Tensor => {
                network.ring_time(bytes * self.gathered_share(layout), network.group(layout.tp, 1))
            }
            CommunicationKind::ContextRing => {
                let (ring, steps) = (network.group(layout.cp, layout.tp), f64::from(layout.cp - 1));
                steps * network.send_time(bytes / ring.size, ring)
            }
            CommunicationKind::ContextAllToAll => {
                network.all_to_all_time(bytes, network.group(layout.cp, layout.tp))
            }
            CommunicationKind::Expert => self.dispatch_time(bytes * imbalance, layout),
            CommunicationKind::ExpertTensor => {
                // PyTorch's own plan gathers each token once, before it is copied for its experts.
                let gathers_first = layout.ep == 1 && self.profile.kernels.eager;
                let copies = factor(gathers_first, f64::from(self.scenario.model.top_k));
                network.ring_time(bytes * imbalance / copies, network.group(layout.etp, 1))
            }
        };
        PassTimes::unsplit(call * forward_calls, call * backward_calls)
    }

    /// Under sequence parallelism half of the collectives gather matmul inputs, already quantised.
    fn gathered_share(&self, layout: &Layout) -> f64 {
        let precision = self.scenario.workload.precision;
        if layout.sequence_parallel && self.profile.kernels.transformer_engine {
            (1.0 + precision.bytes() / precision.unquantised().bytes()) / 2.0
        } else {
            1.0
        }
    }

    /// One all-to-all of `bytes`, which hold top-k copies of each token.
    fn dispatch_time(&self, bytes: Bytes, layout: &Layout) -> Seconds {
        let (c, network) = (self.constants, &self.network);
        let group = network.group(layout.ep, layout.etp);
        // Its many small messages suit InfiniBand and RoCE better than the clouds' own networks.
        let slowdown = factor(!self.scenario.cluster.fabric.is_fastest(), c.dispatch_without_rdma);
        if layout.moe_dispatcher == Dispatcher::AllToAll {
            let (near, far) = group.spread(bytes);
            return network.latency(group)
                + network.scatter_time(
                    near * c.dispatch_link,
                    far * c.dispatch_network * slowdown,
                    group,
                );
        }
        // DeepEP and HybridEP send a token once to each domain, and on from there over the links.
        // They write to all peers at once, and so wait for one hop.
        let top_k = self.scenario.model.top_k;
        let reached = |places: f64| occupied_share(places, top_k) / f64::from(top_k);
        let domains = group.domains();
        let link_share = c.fused_dispatch_link * reached(group.size) * (group.size - domains);
        let network_share =
            c.fused_dispatch_network * slowdown * reached(domains) * (domains - 1.0);
        network.latency(group.farthest_pair())
            + network.scatter_time(bytes * link_share, bytes * network_share, group)
    }

    pub(super) fn exposed_tensor_time(
        &self,
        traffic: Seconds,
        matmuls: Seconds,
        part: Part,
        layout: &Layout,
    ) -> Seconds {
        let c = self.constants;
        let share =
            if layout.sequence_parallel { c.tensor_sequence_exposed } else { c.tensor_exposed };
        if layout.tp_overlap && matches!(part, Part::Block(_)) {
            let most = traffic * share * MOST_EXPOSED_UNDER_OVERLAP;
            exposed(traffic, matmuls, c.tensor_overlap_exposed).min(most)
        } else {
            traffic * share
        }
    }

    /// To send `bytes` from one pipeline stage to the next.
    pub(super) fn stage_send_time(&self, bytes: Bytes, layout: &Layout) -> Seconds {
        if layout.pp == 1 {
            return Seconds::ZERO;
        }
        let stage_gpus = (self.scenario.cluster.gpus / layout.pp).max(1);
        self.network.send_time(bytes, self.network.group(layout.pp, stage_gpus))
    }

    /// To pass a micro-batch's activations to the next stage.
    pub(super) fn message_time(&self, layout: &Layout) -> Seconds {
        let bytes = self.boundary_bytes(layout);
        if !self.profile.overlap.scatters_sends || layout.sequence_parallel || layout.pp == 1 {
            return self.stage_send_time(bytes, layout);
        }
        self.stage_send_time(bytes / f64::from(layout.tp), layout)
            + self.network.ring_time(bytes, self.network.group(layout.tp, 1))
    }

    /// What a stage pays in each micro-batch to pass activations on and gradients back, where one
    /// message takes `message` and the micro-batch `stage`.
    #[inline]
    pub(super) fn exposed_send_time(
        &self,
        pipeline: &Pipeline,
        message: Seconds,
        stage: Seconds,
    ) -> Seconds {
        if pipeline.stages == 1 {
            return Seconds::ZERO;
        }
        let (c, sends) = (self.constants, pipeline.sends());
        let overlaps = sends.can_overlap && self.profile.overlap.sends;
        let share = if overlaps { c.send_overlap_exposed } else { c.send_exposed };
        let traffic = sends.count * message;
        // However well they overlap, a stage goes no faster than its link.
        (traffic * share).max(traffic.beyond(stage))
            + f64::from(pipeline.chunks) * Seconds::from_ms(c.chunk_ms)
    }

    /// After the last backward pass, the stages with a copy of the embedding sum their gradients of it.
    pub(super) fn embedding_sync_time(&self, pipeline: &Pipeline, layout: &Layout) -> Seconds {
        let (model, workload) = (&self.scenario.model, &self.scenario.workload);
        if !model.copies_embedding() || !pipeline.has_ends_apart() || workload.uses_adapters() {
            return Seconds::ZERO;
        }
        let table = f64::from(model.vocab) * f64::from(model.hidden) / f64::from(layout.tp);
        self.stage_send_time(table * self.state.reduced, layout)
    }
}
