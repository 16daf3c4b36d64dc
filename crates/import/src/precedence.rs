//! Where a measured run's own fields and the user's meet, and which of them gave way.

use flopcast_model::{Catalog, InputError, Request};

/// `own` with the fields of `given` that displace none of its own.
pub fn filled(own: Request, given: &Request, catalog: &Catalog) -> Result<Request, InputError> {
    let (stated, gpu) = (own.values(), own.named_gpu(catalog));
    let is_same_gpu = given.named_gpu(catalog).zip(gpu).is_none_or(|(one, other)| one == other);
    let mut whole = own.clone();
    for (name, value) in given.values() {
        let is_open = match name.split_once('.') {
            // A change to an entry is for that entry alone.
            Some(("gpu", _)) => is_same_gpu,
            Some((entry, _)) => given.get(entry).is_none_or(|id| whole.get(entry) == Some(id)),
            // A node adds its network to a GPU.
            None if name == "node" || name == "gpu" => is_same_gpu,
            None => {
                let mut tried = own.clone();
                tried.replace(&name, &value.to_string())?;
                stated.iter().all(|(other, _)| other.contains('.') || tried.get(other).is_some())
            }
        };
        if is_open && own.get(&name).is_none() {
            whole.set(&name, &value.to_string())?;
        }
    }
    Ok(whole)
}

/// The fields of `part` that `whole` has with another value, however it says them.
pub fn overruled(part: &Request, whole: &Request, catalog: &Catalog) -> Vec<String> {
    let mut lost = part.values();
    lost.retain(|(name, value)| whole.get(name).as_ref() != Some(value));
    if let Some(Ok(setup)) = (!lost.is_empty()).then(|| whole.as_run(catalog)) {
        let (mut pinned, nodes) = (setup.to_request(catalog), setup.cluster.nodes());
        pinned.cluster.gpu = Some(setup.cluster.gpu.id.clone());
        (pinned.cluster.gpus, pinned.cluster.nodes) = (Some(setup.cluster.gpus), Some(nodes));
        pinned.workload.global_batch_tokens = Some(setup.workload.tokens_per_step() as u32);
        lost.retain(|(name, value)| pinned.get(name).as_ref() != Some(value));
    }
    // A model's config has too many fields to list.
    let entry = |name: &str| name.split('.').next().unwrap_or(name).to_owned();
    lost.iter().map(|(name, _)| entry(name)).collect()
}
