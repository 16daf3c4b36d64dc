//! One description of a run, with no field left open.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::fields::Month;
use crate::options::*;
use crate::{Architecture, Gpu, Node, Price};

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub gpu: Arc<Gpu>,
    /// The node that was named, or the GPU's default one.
    pub node: Option<Arc<Node>>,
    pub gpus: u32,
    pub gpus_per_node: u32,
    pub node_gbps: f64,
    pub fabric: Fabric,
    /// Whether neither the request nor the node gave the network.
    pub network_assumed: bool,
    pub price: Option<Price>,
    /// Whether the provider may take its nodes back.
    pub spot: bool,
    pub vboost: bool,
}

impl Cluster {
    pub fn nodes(&self) -> u32 {
        self.gpus.div_ceil(self.gpus_per_node)
    }

    /// GPUs that talk without the network: a host's, or a rack's where the link spans hosts.
    pub fn domain(&self) -> u32 {
        if self.gpu.is_rack_scale() { self.gpu.link_domain } else { self.gpus_per_node }
    }

    /// Whether each run of `span` ranks talks without the network. A rack's scheduler keeps such
    /// a group inside it. Hosts are filled in order, and may split one.
    pub fn is_within_domain(&self, span: u64) -> bool {
        let domain = self.domain();
        let aligned = self.gpus <= domain
            || self.gpu.is_rack_scale()
            || u64::from(domain).is_multiple_of(span);
        span <= u64::from(domain) && aligned
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Software {
    pub framework: Framework,
    /// Empty for the current release.
    pub version: String,
    /// The month of the release.
    pub date: Month,
    pub engine: Engine,
    pub attention: AttentionKernel,
    pub loss: Loss,
    pub kernels: KernelLibrary,
    pub model_code: ModelCode,
    pub pp_schedule: PipelineSchedule,
    pub cp_kind: ContextKind,
    pub recompute_modules: Modules,
    pub fp32_gradients: bool,
    pub compile: bool,
    pub cuda_graphs: bool,
    pub tuned: bool,
}

/// How the work is spread over the GPUs. None of it changes what is learnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub tp: u32,
    pub pp: u32,
    pub cp: u32,
    pub ep: u32,
    pub etp: u32,
    pub vp: u32,
    pub stages: Stages,
    pub micro_batch: u32,
    pub sharding: Sharding,
    /// `None` shards over every replica.
    pub shard_group: Option<u32>,
    pub sequence_parallel: bool,
    pub recompute: Recompute,
    pub tp_overlap: bool,
    pub moe_dispatcher: Dispatcher,
    pub moe_overlap: bool,
    pub offload: Offload,
}

impl Layout {
    /// The whole model on each GPU, one sequence at a time.
    pub const UNSPLIT: Self = Self {
        tp: 1,
        pp: 1,
        cp: 1,
        ep: 1,
        etp: 1,
        vp: 1,
        stages: Stages::Even,
        micro_batch: 1,
        sharding: Sharding::None,
        shard_group: None,
        sequence_parallel: false,
        recompute: Recompute::None,
        tp_overlap: false,
        moe_dispatcher: Dispatcher::AllToAll,
        moe_overlap: false,
        offload: Offload::NONE,
    };

    /// GPUs that hold one replica of the model.
    pub fn replica_gpus(&self) -> u64 {
        u64::from(self.tp) * u64::from(self.pp) * u64::from(self.cp)
    }
}

/// A run without its layout: what a search is given.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub model: Arc<Architecture>,
    pub workload: Workload,
    pub cluster: Cluster,
    pub software: Software,
}

impl Scenario {
    pub fn with_layout(&self, layout: Layout) -> Setup {
        Setup { scenario: self.clone(), layout }
    }

    /// The data parallel size under `layout`.
    pub fn replicas(&self, layout: &Layout) -> u32 {
        (u64::from(self.cluster.gpus) / layout.replica_gpus()).max(1) as u32
    }

    /// Micro-batches that a replica runs in a step under `layout`.
    pub fn micro_batches(&self, layout: &Layout) -> u32 {
        // A replica that needs more GPUs than there are is invalid. Its time counts each one's turn.
        let turns = layout.replica_gpus().div_ceil(u64::from(self.cluster.gpus)) as u32;
        self.workload
            .global_batch
            .div_ceil(self.replicas(layout))
            .div_ceil(layout.micro_batch)
            .saturating_mul(turns)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub scenario: Scenario,
    pub layout: Layout,
}

impl Deref for Setup {
    type Target = Scenario;

    fn deref(&self) -> &Scenario {
        &self.scenario
    }
}

impl Setup {
    /// The data parallel size.
    pub fn dp(&self) -> u32 {
        self.replicas(&self.layout)
    }

    /// Micro-batches that a replica runs in a step.
    pub fn accumulation(&self) -> u32 {
        self.micro_batches(&self.layout)
    }
}
