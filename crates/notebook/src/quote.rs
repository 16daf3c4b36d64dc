//! A price of the user's own is a quote for one GPU.

use flopcast_model::{Catalog, Request};

/// Ties the request's price to the GPU that it names now, ahead of a change of hardware.
pub fn tie_price_to_gpu(request: &mut Request, catalog: &Catalog) {
    let cluster = &mut request.cluster;
    if cluster.usd_per_gpu_hour.is_some() && cluster.priced_gpu.is_none() {
        let of_node = || Some(catalog.node(cluster.node.as_ref()?).ok()?.gpu.clone());
        let named = || Some(catalog.gpu(cluster.gpu.as_ref()?).ok()?.id.clone());
        cluster.priced_gpu = of_node().or_else(named);
    }
}
