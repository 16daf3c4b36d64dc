//! What the layout searches so far say about the next cluster.

use crate::search::best_within;
use crate::{Cluster, Constants, Fabric, Layout, LayoutRequest, Plan, Scenario};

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
    /// The best layout, unless it is ranked behind `most_s`. Providers that sell the same hardware
    /// share one search, and a search also rules out clusters that differ only for the worse.
    pub fn layout(
        &mut self,
        scenario: &Scenario,
        pins: &LayoutRequest,
        constants: &'a Constants,
        most_s: f64,
    ) -> Option<Layout> {
        let cluster = &scenario.cluster;
        let mut least_s = scenario.least_step_s();
        let constants = constants.for_scenario(scenario);
        let alike = self.0.iter().filter(|search| std::ptr::eq(search.constants, constants));
        for search in alike.filter(|search| is_no_slower(&search.cluster, cluster)) {
            if search.best.is_some() && is_no_slower(cluster, &search.cluster) {
                return search.best;
            }
            least_s = least_s.max(search.least_s);
        }
        if least_s >= most_s {
            return None;
        }
        let found = best_within(scenario, pins, constants, most_s);
        let best = found.as_ref().map(|plan| plan.setup.layout);
        let least_s = found.as_ref().map_or(most_s, Plan::ranked_s);
        self.0.push(Search { cluster: cluster.clone(), constants, best, least_s });
        best
    }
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
