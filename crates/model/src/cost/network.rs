//! The time of one collective.

use crate::{Cluster, Constants, Fabric, Generation, Link};

/// NVLS sums in the NVSwitch. Eight H100s measure 480 GB/s with it and 367 as a ring.
const SWITCH_REDUCTION_GAIN: f64 = 1.27;

/// GPUs that exchange data, and how they lie in the cluster.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Group {
    pub size: f64,
    /// Members in one link domain.
    pub local: f64,
}

impl Group {
    pub(super) fn domains(self) -> f64 {
        self.size / self.local
    }

    /// Two members that lie as far apart as any.
    pub(super) fn farthest_pair(self) -> Self {
        Self { size: 2.0, local: if self.crosses_network() { 1.0 } else { 2.0 } }
    }

    pub fn crosses_network(self) -> bool {
        self.local < self.size
    }
}

/// A cluster's links and network, at the rates that collectives reach.
#[derive(Clone, Debug)]
pub struct Network<'a> {
    cluster: &'a Cluster,
    constants: &'a Constants,
    /// Bytes a second of one GPU's share of the adapters.
    adapter_rate: f64,
    network_hop_s: f64,
}

impl<'a> Network<'a> {
    pub fn new(cluster: &'a Cluster, constants: &'a Constants) -> Self {
        let c = constants;
        let (share, hop_us) = match cluster.fabric {
            Fabric::Infiniband | Fabric::Roce => (c.rdma_share, c.rdma_hop_us),
            Fabric::Efa => (c.efa_share, c.cloud_hop_us),
            Fabric::Tcpx => (c.tcpx_share, c.cloud_hop_us),
            Fabric::Ethernet => (c.tcp_share, 2.0 * c.cloud_hop_us),
        };
        let most =
            if cluster.fabric == Fabric::Ethernet { c.tcp_most_gbs * 1e9 } else { f64::INFINITY };
        let congestion =
            1.0 + c.network_congestion * libm::log2(f64::from(cluster.nodes()) / 2.0).max(0.0);
        let node_rate = (cluster.node_gbps * 1e9 / 8.0 * share).min(most) / congestion;
        let adapter_rate = node_rate / f64::from(cluster.gpus_per_node);
        Self { cluster, constants, adapter_rate, network_hop_s: hop_us * 1e-6 }
    }

    /// The group of `size` GPUs whose ranks lie `stride` apart.
    pub fn group(&self, size: u32, stride: u32) -> Group {
        let span = u64::from(size) * u64::from(stride);
        let domain = self.cluster.domain();
        let local = if self.cluster.is_within_domain(span) {
            size
        } else if span <= u64::from(domain) {
            size.div_ceil(2)
        } else {
            size.div_ceil(size.div_ceil((domain / stride).max(1)))
        };
        Group { size: f64::from(size), local: f64::from(local) }
    }

    /// Bytes a second that a GPU can send to the `local` members beside it.
    pub(crate) fn link_rate(&self, local: f64) -> f64 {
        let (gpu, c) = (&self.cluster.gpu, self.constants);
        let bridged = local <= f64::from(gpu.link_domain) || gpu.link_domain > 2;
        1e9 * match gpu.link {
            Link::Nvlink if bridged => {
                gpu.link_gbs * c.link_share * (1.0 - c.link_small_group / local.max(2.0))
            }
            Link::Nvlink => gpu.host_gbs * c.pcie_share,
            Link::Pcie => gpu.link_gbs * c.pcie_share,
            Link::Xgmi => {
                gpu.link_gbs
                    * c.link_share
                    * ((local - 1.0).max(1.0) / f64::from(gpu.link_domain.max(2) - 1)).min(1.0)
            }
        }
    }

    /// Seconds for an all-gather or a reduce-scatter of `bytes` in all. An all-reduce is two.
    /// NCCL runs a ring through each of the members' adapters.
    pub fn ring_s(&self, bytes: f64, group: Group) -> f64 {
        if group.size <= 1.0 {
            return 0.0;
        }
        let link_rate = if group.local > 1.0 { self.link_rate(group.local) } else { f64::INFINITY };
        let rate = if group.crosses_network() {
            link_rate.min(self.adapter_rate * group.local)
        } else {
            link_rate
        };
        self.latency_s(group) + self.filled(bytes * (group.size - 1.0) / group.size) / rate
    }

    /// Seconds for an all-reduce: a ring, or a tree where its lower latency wins.
    pub fn all_reduce_s(&self, bytes: f64, group: Group) -> f64 {
        let ring_s = 2.0 * self.ring_s(bytes, group);
        let gpu = &self.cluster.gpu;
        let switch_reduces = gpu.link == Link::Nvlink
            && gpu.architecture >= Generation::Hopper
            && group.local >= 6.0;
        let switch_gain = if switch_reduces { SWITCH_REDUCTION_GAIN } else { 1.0 };
        if !group.crosses_network() {
            return ring_s / switch_gain;
        }
        let (local, domains) = (Group { size: group.local, ..group }, group.domains());
        let across_s = 2.0 * self.filled(bytes * (domains - 1.0) / domains)
            / (self.adapter_rate * group.local);
        let tree_s = 2.0 * libm::log2(domains) * self.network_hop_s
            + (2.0 * self.ring_s(bytes, local) / switch_gain).max(across_s);
        ring_s.min(tree_s)
    }

    /// Seconds for each member to send `bytes`, spread evenly over all members.
    pub fn all_to_all_s(&self, bytes: f64, group: Group) -> f64 {
        if group.size <= 1.0 {
            return 0.0;
        }
        let (link_bytes, network_bytes) = (
            bytes * (group.local - 1.0) / group.size,
            bytes * (group.size - group.local) / group.size,
        );
        self.latency_s(group) + self.scatter_s(link_bytes, network_bytes, group)
    }

    /// Seconds for each member to send these bytes over its link and its adapter at once,
    /// without the latency.
    pub(crate) fn scatter_s(&self, link_bytes: f64, network_bytes: f64, group: Group) -> f64 {
        let link_s = self.filled(link_bytes) / self.link_rate(group.local);
        super::soft_max(link_s, network_bytes / self.adapter_rate)
    }

    /// Seconds to send `bytes` to the next member.
    pub(crate) fn send_s(&self, bytes: f64, group: Group) -> f64 {
        if group.crosses_network() {
            self.network_hop_s + bytes / self.adapter_rate
        } else {
            bytes / self.link_rate(2.0)
        }
    }

    /// Small messages use fewer channels and a protocol with more overhead.
    fn filled(&self, bytes: f64) -> f64 {
        let ramp = self.constants.link_ramp_mib * 1_048_576.0;
        bytes + (bytes * ramp).sqrt()
    }

    pub(super) fn latency_s(&self, group: Group) -> f64 {
        let c = self.constants;
        let local_us = c.collective_us + c.link_hop_us * (group.size - group.domains());
        local_us * 1e-6 + self.network_hop_s * (group.domains() - 1.0)
    }
}
