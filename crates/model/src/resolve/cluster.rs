//! The cluster that a request describes.

use std::sync::Arc;

use super::Purpose;
use crate::{
    Catalog, Cluster, ClusterRequest, Fabric, Generation, Gpu, InputError, Link, MOST_GPUS, Node,
    Price, PriceOrigin, Request,
};

const USUAL_GPUS_PER_NODE: u32 = 8;
const USUAL_ETHERNET_GBPS: f64 = 100.0;

pub(super) fn resolve(
    request: &Request,
    catalog: &Catalog,
    purpose: Purpose,
) -> Result<Cluster, InputError> {
    let asked = &request.cluster;
    let named =
        asked.node.as_deref().map(|id| request.changed("node", catalog.node(id)?)).transpose()?;
    let gpu = request.changed("gpu", catalog.gpu(gpu_id(asked, named.as_deref(), catalog)?)?)?;
    let node = match &named {
        None if !gpu.default_node.is_empty() => {
            Some(request.changed("node", catalog.node(&gpu.default_node)?)?)
        }
        None if request.changes_to("node").next().is_some() => {
            let bare = Node {
                id: crate::CUSTOM.into(),
                gpus_per_node: USUAL_GPUS_PER_NODE,
                ..Node::default()
            };
            Some(request.changed("node", &Arc::new(bare))?)
        }
        _ => named.clone(),
    };
    let node_size = node.as_ref().map_or(USUAL_GPUS_PER_NODE, |node| node.gpus_per_node);
    let (gpus, gpus_per_node) = size(asked, asked.gpus_per_node.unwrap_or(node_size), purpose)?;

    let usual = if gpu.link == Link::Pcie { Fabric::Ethernet } else { Fabric::Infiniband };
    // A default node with no stated network is rented alone, and so is not what a run on many had.
    let is_telling =
        |node: &&Arc<Node>| purpose == Purpose::Plan || named.is_some() || node.node_gbps > 0.0;
    let node_fabric = node.as_ref().filter(is_telling).and_then(|node| node.fabric);
    let fabric = asked.fabric.or(node_fabric).unwrap_or(usual);
    let keeps_adapters = fabric != Fabric::Ethernet || node_fabric == Some(fabric);
    let listed_gbps =
        node.as_ref().map(|node| node.node_gbps).filter(|&gbps| gbps > 0.0 && keeps_adapters);
    let gbps_per_gpu = listed_gbps.map(|gbps| gbps / f64::from(node_size));
    let node_gbps = asked.node_gbps.unwrap_or_else(|| match gbps_per_gpu {
        Some(gbps) => gbps * f64::from(gpus_per_node),
        None if fabric == Fabric::Ethernet => USUAL_ETHERNET_GBPS,
        None => adapter_gbps(&gpu) * f64::from(gpus_per_node),
    });
    let network_assumed = asked.node_gbps.is_none() && (named.is_none() || listed_gbps.is_none());

    let repriced = ["node.usd_per_hour", "node.spot_usd_per_hour"].map(|name| request.get(name));
    let seller = named.as_ref().or(node.as_ref().filter(|_| repriced.iter().any(Option::is_some)));
    let spot = asked.spot.unwrap_or(false);
    let price =
        price(own_price(asked, &gpu, catalog)?, seller, catalog.usual_price(&gpu.id, spot), spot);
    let vboost = asked.vboost.unwrap_or(false);
    Ok(Cluster {
        gpu,
        node,
        gpus,
        gpus_per_node,
        node_gbps,
        fabric,
        network_assumed,
        price,
        spot,
        vboost,
    })
}

/// A quote for this very node wins over one for its GPU, and either over a list price.
fn price(
    own: Option<f64>,
    seller: Option<&Arc<Node>>,
    usual: Option<Price>,
    spot: bool,
) -> Option<Price> {
    let (usd_per_gpu_hour, origin) = match (own, seller) {
        (Some(usd), _) if !seller.is_some_and(|node| node.is_quoted()) => (usd, PriceOrigin::Given),
        (_, Some(node)) => (node.usd_per_gpu_hour(spot)?, PriceOrigin::Listed(node.clone())),
        (_, None) => return usual,
    };
    Some(Price { usd_per_gpu_hour, origin, spread: usual.and_then(|usual| usual.spread) })
}

/// The user's price, unless it is a quote for another GPU.
fn own_price(
    asked: &ClusterRequest,
    gpu: &Gpu,
    catalog: &Catalog,
) -> Result<Option<f64>, InputError> {
    let price = asked.usd_per_gpu_hour;
    let Some(id) = &asked.priced_gpu else { return Ok(price) };
    let quoted = catalog.gpu(id).map_err(|error| InputError::new("priced_gpu", error.message))?;
    if price.is_none() {
        let message = "also give its price, as usd_per_gpu_hour, or leave it out";
        return Err(InputError::new("priced_gpu", message));
    }
    Ok(price.filter(|_| quoted.id == gpu.id))
}

fn gpu_id<'a>(
    asked: &'a ClusterRequest,
    node: Option<&'a Node>,
    catalog: &'a Catalog,
) -> Result<&'a str, InputError> {
    match (asked.gpu.as_deref().map(|name| catalog.gpu_id(name)), node) {
        (Some(gpu), Some(node)) if !gpu.eq_ignore_ascii_case(&node.gpu) => {
            let message = format!(
                "node {} holds {} GPUs. Name only the node or only the GPU",
                node.id, node.gpu
            );
            Err(InputError::new("gpu", message))
        }
        (_, Some(node)) => Ok(&node.gpu),
        (Some(gpu), None) if gpu.contains(',') => {
            Err(InputError::new("gpu", "only a cluster search takes a list. Name one GPU"))
        }
        (Some(gpu), None) => Ok(gpu),
        (None, None) => Err(InputError::new("gpu", "name a GPU, such as h100-sxm, or a node")),
    }
}

/// All GPUs, and those in one host.
fn size(asked: &ClusterRequest, per_node: u32, purpose: Purpose) -> Result<(u32, u32), InputError> {
    let Some(gpus) = asked.gpus else {
        let missing = || InputError::new("nodes", "give the number of nodes, or of GPUs in all");
        let gpus = asked.nodes.ok_or_else(missing)? * per_node;
        if gpus > MOST_GPUS {
            return Err(InputError::new(
                "nodes",
                format!("that is {gpus} GPUs. Give at most {MOST_GPUS}"),
            ));
        }
        return Ok((gpus, per_node));
    };
    let nodes = asked.nodes.unwrap_or(gpus.div_ceil(per_node));
    if gpus.is_multiple_of(nodes) && gpus / nodes <= per_node {
        return Ok((gpus, gpus / nodes));
    }
    let message = match asked.nodes {
        Some(_) => format!(
            "{gpus} GPUs do not spread evenly over {nodes} nodes of {per_node}. Give only nodes or only gpus"
        ),
        None if purpose == Purpose::Run => return Ok((gpus, per_node)),
        // Launchers start the same number of processes on every node.
        None => format!(
            "{gpus} GPUs do not spread evenly over {nodes} nodes. Give {} or {}",
            (nodes - 1) * per_node,
            nodes * per_node
        ),
    };
    Err(InputError::new("gpus", message))
}

/// Training clusters give each GPU one adapter of its own generation.
fn adapter_gbps(gpu: &Gpu) -> f64 {
    match gpu.architecture {
        Generation::Volta | Generation::Turing => 100.0,
        Generation::Ampere | Generation::Ada | Generation::Cdna2 => 200.0,
        _ => 400.0,
    }
}
