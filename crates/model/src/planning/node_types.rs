//! The node types and sizes that a cluster search tries.

use super::Planner;
use super::limits::smallest_whole_cluster;
use crate::{InputError, MOST_GPUS, Order, Request, Scenario};

/// A cluster that could end the job this soon at its peak rate would take longer to start.
const SHORTEST_JOB_S: f64 = 600.0;
/// Even so, activations may need a few doublings more than the model's state does.
const FEWEST_SIZES: usize = 3;

/// For each node type that `request` allows, the request at each size. Types with a fast network and the
/// most arithmetic for a dollar come first, since their options rule out the most others.
pub(super) fn sizes_by_type(
    planner: Planner,
    request: &Request,
    most_gpus: u32,
) -> Result<Vec<Vec<Request>>, InputError> {
    let with_one_node =
        |on_type: Request| Ok((on_type.on_nodes(1).scenario(planner.catalog)?, on_type));
    let allowed: Vec<_> = node_types(planner, request)?
        .into_iter()
        .map(with_one_node)
        .collect::<Result<_, InputError>>()?;
    // Providers state no network for machines that they sell one by one. A cluster of those would
    // win on its price and a guess, so it is tried only where there is no other.
    let is_guess =
        |one_node: &Scenario| one_node.cluster.network_assumed && request.cluster.fabric.is_none();
    let has_known_network = !allowed.iter().all(|(one_node, _)| is_guess(one_node));
    let mut types = Vec::new();
    for (one_node, on_type) in allowed {
        if request.job.steps(&one_node.workload)?.is_none() {
            let message = "clusters are compared on a whole job. Give its length, such as 1T";
            return Err(InputError::new("tokens", message));
        }
        let least_cost = one_node
            .cluster
            .usd_per_day()
            .map_or(f64::INFINITY, |usd| usd * one_node.least_step_s());
        let mut sizes = if request.has_size() {
            vec![on_type]
        } else {
            doublings(planner, &on_type, &one_node, most_gpus)?
        };
        if has_known_network && is_guess(&one_node) {
            sizes.retain(|size| {
                size.scenario(planner.catalog).is_ok_and(|tried| tried.cluster.nodes() == 1)
            });
        }
        let fabric = one_node.cluster.fabric;
        let order = (least_cost.is_infinite(), !fabric.is_fastest());
        types.push((order, least_cost, sizes));
    }
    types.order_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    Ok(types.into_iter().map(|(.., sizes)| sizes).collect())
}

/// The request on each node type that it allows.
fn node_types(planner: Planner, request: &Request) -> Result<Vec<Request>, InputError> {
    if request.cluster.node.is_some() {
        return Ok(vec![request.clone()]);
    }
    let gpu = request.cluster.gpu.as_deref().map(|id| planner.catalog.gpu(id)).transpose()?;
    let nodes =
        planner.catalog.nodes.iter().filter(|node| gpu.is_none_or(|gpu| gpu.id == node.gpu));
    let on_nodes = nodes.map(|node| {
        request.edited(|request| {
            (request.cluster.gpu, request.cluster.node) = (None, Some(node.id.clone()))
        })
    });
    let types: Vec<_> = on_nodes.collect();
    // No provider sells some GPUs, such as those for desktops.
    Ok(if types.is_empty() { vec![request.clone()] } else { types })
}

/// The request on each doubling of whole nodes that could hold the model.
fn doublings(
    planner: Planner,
    request: &Request,
    one_node: &Scenario,
    most_gpus: u32,
) -> Result<Vec<Request>, InputError> {
    let (per_node, least) =
        (one_node.cluster.gpus_per_node, planner.fewest_gpus_for_state(request)?);
    let steps = request.job.steps(&one_node.workload)?.unwrap_or(0.0);
    let gpu_seconds = steps * one_node.least_step_s() * f64::from(per_node);
    let sizes =
        std::iter::successors(smallest_whole_cluster(request, per_node), |gpus| Some(gpus * 2))
            .take_while(|&gpus| gpus <= most_gpus.min(MOST_GPUS))
            .filter(|&gpus| gpus >= least)
            .enumerate()
            .take_while(|&(index, gpus)| {
                index < FEWEST_SIZES || gpu_seconds / f64::from(gpus) >= SHORTEST_JOB_S
            });
    Ok(sizes.map(|(_, gpus)| request.on_nodes(gpus / per_node)).collect())
}
