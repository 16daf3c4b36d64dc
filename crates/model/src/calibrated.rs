//! Constants that were fitted to one cluster, and the scenarios that they hold for.

use serde::{Deserialize, Serialize};

use crate::{Cluster, Constants, Fabric, Framework, Scenario};

/// A network, whatever the number of GPUs in a host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NetworkKind {
    pub fabric: Fabric,
    pub gbps_per_gpu: f64,
}

impl NetworkKind {
    pub fn of(cluster: &Cluster) -> Self {
        let gbps_per_gpu = cluster.node_gbps / f64::from(cluster.gpus_per_node);
        Self { fabric: cluster.fabric, gbps_per_gpu }
    }

    pub fn is_that_of(self, cluster: &Cluster) -> bool {
        let other = Self::of(cluster);
        self.fabric == other.fabric && (self.gbps_per_gpu / other.gbps_per_gpu - 1.0).abs() < 0.01
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Calibrated {
    pub gpu: String,
    /// `None` holds for any, here and below.
    pub network: Option<NetworkKind>,
    pub framework: Option<Framework>,
    pub most_gpus: Option<u32>,
    pub constants: Constants,
}

impl Calibrated {
    fn holds_on(&self, cluster: &Cluster) -> bool {
        self.gpu == cluster.gpu.id
            && self.network.is_none_or(|network| network.is_that_of(cluster))
            && self.most_gpus.is_none_or(|most| cluster.gpus <= most)
    }

    fn holds_for(&self, Scenario { cluster, software, .. }: &Scenario) -> bool {
        self.holds_on(cluster)
            && self.framework.is_none_or(|framework| framework == software.framework)
    }
}

impl Constants {
    /// The first calibrated constants that hold for `scenario`, or else these.
    pub fn for_scenario(&self, scenario: &Scenario) -> &Self {
        let found = self.calibrated.iter().find(|calibrated| calibrated.holds_for(scenario));
        found.map_or(self, |calibrated| &calibrated.constants)
    }

    /// The same for a kernel or a collective that runs alone, as tests time them.
    pub fn for_kernels_on(&self, cluster: &Cluster) -> &Self {
        let found = self.calibrated.iter().find(|calibrated| calibrated.holds_on(cluster));
        let for_runs = found.map_or(self, |calibrated| &calibrated.constants);
        for_runs.from_kernels.as_deref().unwrap_or(for_runs)
    }

    pub fn is_calibrated_on(&self, cluster: &Cluster) -> bool {
        self.calibrated.iter().any(|calibrated| calibrated.holds_on(cluster))
    }

    pub fn is_calibrated_for(&self, scenario: &Scenario) -> bool {
        self.calibrated.iter().any(|calibrated| calibrated.holds_for(scenario))
    }
}
