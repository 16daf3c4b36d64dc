//! Single kernels and collectives, as published tables and the probe time them.

use std::sync::Arc;

use crate::fields::choice;
use crate::formulas::ring_bytes;
use crate::operators::{Attention, Matmul};
use crate::units::{Bytes, Flops};
use crate::{AttentionKernel, Cluster, Constants, Device, Fabric, Gpu, MatmulPass, Network};

choice! {
    pub enum Collective {
        AllReduce = "all_reduce",
        AllGather = "all_gather",
        ReduceScatter = "reduce_scatter",
        AllToAll = "all_to_all",
    }
}

impl Collective {
    /// Bytes on the busiest link for each byte of the buffer, as nccl-tests' bus bandwidth counts.
    pub fn bus_factor(self, ranks: u32) -> f64 {
        let others = ring_bytes(Bytes(1.0), f64::from(ranks)).0;
        if self == Self::AllReduce { 2.0 * others } else { others }
    }
}

/// One call on an otherwise idle system.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// Its inputs are already in its precision.
    Matmul {
        matmul: Matmul,
        pass: MatmulPass,
    },
    Attention {
        attention: Attention,
        kernel: AttentionKernel,
        backward: bool,
    },
    /// A fused kernel that reads and writes this many bytes.
    MemoryBound {
        bytes: f64,
    },
    /// Over all GPUs of the cluster. `bytes` is the size that nccl-tests prints.
    Collective {
        collective: Collective,
        bytes: f64,
    },
}

impl Kernel {
    /// Its useful arithmetic, which leaves out masked scores.
    pub(crate) fn flops(&self) -> Flops {
        match *self {
            Self::Matmul { matmul, .. } => matmul.forward_flops(),
            Self::Attention { attention, backward, .. } => {
                let passes = if backward { Attention::FUSED_BACKWARD_FLOPS } else { 1.0 };
                attention.forward_flops_over(attention.span()) * passes
            }
            Self::MemoryBound { .. } | Self::Collective { .. } => Flops::ZERO,
        }
    }

    pub fn forecast_s(&self, cluster: &Cluster, constants: &Constants) -> f64 {
        let constants = constants.for_kernels_on(cluster);
        let device = || Device::in_cluster(cluster, constants);
        let time = match *self {
            Self::Matmul { matmul, pass } => device().matmul_time(&matmul, pass),
            Self::Attention { attention, kernel, backward } => {
                let times = device().attention_times(&attention, kernel);
                if backward { times.backward() } else { times.forward }
            }
            Self::MemoryBound { bytes } => device().memory_bound_time(Bytes(bytes)),
            Self::Collective { collective, bytes } => {
                let network = Network::new(cluster, constants);
                let all = network.group(cluster.gpus, 1);
                match collective {
                    Collective::AllReduce => network.all_reduce_time(Bytes(bytes), all),
                    Collective::AllGather | Collective::ReduceScatter => {
                        network.ring_time(Bytes(bytes), all)
                    }
                    Collective::AllToAll => network.all_to_all_time(Bytes(bytes), all),
                }
            }
        };
        time.0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct KernelTiming {
    pub cluster: Cluster,
    pub kernel: Kernel,
    pub seconds: f64,
}

impl Cluster {
    /// `gpus` GPUs in one host, with no network and no price.
    pub fn one_host(gpu: Arc<Gpu>, gpus: u32) -> Self {
        Self {
            gpu,
            node: None,
            gpus,
            gpus_per_node: gpus,
            node_gbps: 100.0,
            fabric: Fabric::Ethernet,
            network_assumed: true,
            price: None,
            spot: false,
            vboost: false,
        }
    }
}
