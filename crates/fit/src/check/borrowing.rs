//! What a file leaves out of its model and its hardware is taken from the user's plan.

use flopcast_model::{Catalog, Request};

/// A part of a setup that files seldom state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Borrowed {
    /// Such as "the model".
    pub name: &'static str,
    /// One that ends in a dot stands for the changes to that catalog entry alone.
    pub fields: &'static [&'static str],
}

/// No forecast can do without these.
const ESSENTIALS: [Borrowed; 3] = [
    Borrowed { name: "the model", fields: &["model"] },
    Borrowed { name: "the GPU", fields: &["gpu", "node"] },
    Borrowed { name: "the cluster's size", fields: &["nodes", "gpus"] },
];

/// These hold for the plan's hardware only.
const OF_HARDWARE: [Borrowed; 6] = [
    Borrowed { name: "the node", fields: &["node"] },
    Borrowed { name: "the hardware's own figures", fields: &["gpu.", "node."] },
    Borrowed { name: "the GPUs in a node", fields: &["gpus_per_node"] },
    Borrowed { name: "the network", fields: &["node_gbps", "fabric"] },
    Borrowed { name: "the price", fields: &["usd_per_gpu_hour", "priced_gpu", "spot"] },
    Borrowed { name: "the power setting", fields: &["vboost"] },
];

impl Borrowed {
    /// Also a change to that entry, such as `model.layers`.
    pub fn covers(&self, field: &str) -> bool {
        let entry = field.find('.').map_or([field; 2], |dot| [&field[..dot], &field[..=dot]]);
        entry.iter().any(|name| self.fields.contains(name))
    }

    /// Returns whether `own` lacked the part and `plan` had it.
    fn lend(&self, own: &mut Request, plan: &Request) -> bool {
        if self.fields.iter().any(|field| own.get(field).is_some()) {
            return false;
        }
        let mut lent = plan.clone();
        for (name, _) in plan.values() {
            if !self.covers(&name) || own.get(&name).is_some() {
                lent.set(&name, "").expect("a field that is pinned can be opened");
            }
        }
        own.overlay(&lent);
        lent != Request::default()
    }
}

/// Fills each part that `own` lacks from `plan`, and returns those parts.
pub fn borrow_missing(own: &mut Request, plan: &Request, catalog: &Catalog) -> Vec<Borrowed> {
    let mut parts: Vec<_> = ESSENTIALS.into_iter().filter(|part| part.lend(own, plan)).collect();
    if is_on_hardware_of(own, plan, catalog) {
        parts.extend(OF_HARDWARE.into_iter().filter(|part| part.lend(own, plan)));
    }
    parts
}

/// For a run of the very job that `plan` describes: fills all else of its training, software and
/// layout that the plan pins.
pub fn borrow_rest_of_job(own: &mut Request, plan: &Request) -> Option<Borrowed> {
    let mut job = Request::default();
    job.workload = plan.workload.clone();
    job.software = plan.software.clone();
    job.layout = plan.layout.clone();
    let whole = own.over(job);
    (std::mem::replace(own, whole) != *own)
        .then_some(Borrowed { name: "the rest of the setup", fields: &[] })
}

/// Whether `own` has the GPU of `plan`, and names no other node.
pub fn is_on_hardware_of(own: &Request, plan: &Request, catalog: &Catalog) -> bool {
    let ids = |request: &Request| {
        let node = request.cluster.node.as_ref().and_then(|id| catalog.node(id).ok());
        let gpu = node.map(|node| &node.gpu).or(request.cluster.gpu.as_ref());
        let gpu = gpu.map(|id| catalog.gpu(id).map_or(id, |gpu| &gpu.id).clone());
        (gpu, node.map(|node| node.id.clone()))
    };
    let ((gpu, node), (planned_gpu, planned_node)) = (ids(own), ids(plan));
    gpu == planned_gpu && (node.is_none() || node == planned_node)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(fields: &str) -> Request {
        Request::from_pairs(fields.split(' ').map(|field| field.split_once('=').unwrap())).unwrap()
    }

    #[test]
    fn the_network_and_the_price_go_with_the_plans_hardware_and_no_other() {
        let rented = "node=aws-p5.48xlarge node_gbps=100 fabric=ethernet usd_per_gpu_hour=2";
        let plan = request(&format!("{rented} gpu.memory_gbs=2000 tokens=1T"));
        for (own, gains) in [
            ("tp=2", format!(" {rented} gpu.memory_gbs=2000")),
            ("gpu=h100-sxm", format!(" {rented} gpu.memory_gbs=2000")),
            ("fabric=roce", " node=aws-p5.48xlarge usd_per_gpu_hour=2 gpu.memory_gbs=2000".into()),
            ("gpu=b200", String::new()),
            ("node=dgx-h100", String::new()),
        ] {
            let mut whole = request(own);
            borrow_missing(&mut whole, &plan, flopcast_data::catalog());
            assert_eq!(whole, request(&format!("{own}{gains}")), "{own}");
        }
    }
}
