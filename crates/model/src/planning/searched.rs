//! What the layout searches so far say about the next cluster.

use crate::search::best_within;
use crate::{Cluster, Constants, Fabric, Layout, LayoutRequest, Offload, Plan, Scenario};

/// The searches of one job on many clusters.
#[derive(Default)]
pub(super) struct Searched<'a>(Vec<Search<'a>>);

struct Search<'a> {
    cluster: Cluster,
    /// A profile gives some clusters their own, which say nothing of the others.
    constants: &'a Constants,
    best: Option<Layout>,
    /// No layout on this cluster is ranked ahead of this.
    least_s: f64,
}

impl<'a> Searched<'a> {
    /// The best plan, unless it is ranked behind `most_s`. Providers that sell the same hardware
    /// share one search, and a search also rules out clusters that differ only for the worse.
    pub fn plan(
        &mut self,
        scenario: Scenario,
        pins: &LayoutRequest,
        constants: &'a Constants,
        most_s: f64,
    ) -> Option<Plan> {
        let cluster = &scenario.cluster;
        let own = constants.for_scenario(&scenario);
        let may_offload = pins.offload.is_some_and(|offload| offload != Offload::None);
        let is_no_worse = |one: &Cluster, other: &Cluster| {
            is_no_slower(one, other) && (!may_offload || host_gb(one) >= host_gb(other))
        };
        let alike = self.0.iter().filter(|search| std::ptr::eq(search.constants, own));
        for search in alike.filter(|search| is_no_worse(&search.cluster, cluster)) {
            if let Some(best) = search.best.filter(|_| is_no_worse(cluster, &search.cluster)) {
                return Some(Plan::new(scenario.with_layout(best), constants));
            }
            if search.least_s >= most_s {
                return None;
            }
        }
        let found = best_within(&scenario, pins, constants, most_s);
        let best = found.as_ref().map(|plan| plan.setup.layout);
        let least_s = found.as_ref().map_or(most_s, Plan::ranked_s);
        self.0.push(Search { cluster: scenario.cluster, constants: own, best, least_s });
        found
    }
}

/// A node that lists no memory is taken to hold whatever is offloaded.
fn host_gb(cluster: &Cluster) -> f64 {
    cluster.node.as_ref().map(|node| node.ram_gb).filter(|&gb| gb > 0.0).unwrap_or(f64::INFINITY)
}

impl Fabric {
    /// At the same line rate, no other kind of network beats these.
    pub(super) fn is_fastest(self) -> bool {
        matches!(self, Self::Infiniband | Self::Roce)
    }
}

/// Whether `one` has the GPUs of `other`, in the same hosts, on a network that is at least as good.
fn is_no_slower(one: &Cluster, other: &Cluster) -> bool {
    let size = |cluster: &Cluster| (cluster.gpus, cluster.gpus_per_node);
    let as_good = one.fabric == other.fabric || one.fabric.is_fastest();
    let uses_network = one.gpus > one.domain();
    size(one) == size(other)
        && one.gpu.id == other.gpu.id
        && (!uses_network || (as_good && one.node_gbps >= other.node_gbps))
}
