//! Laying new values over a finished request, such as flags over a file's setup.

use crate::{Catalog, InputError, Request};

/// Each pair says one thing in two ways.
const RIVALS: [[&str; 2]; 5] = [
    ["mean_seq_len", "real_token_share"],
    ["nodes", "gpus"],
    ["gpu", "node"],
    ["global_batch", "global_batch_tokens"],
    ["tokens", "samples"],
];

impl Request {
    /// Sets a field, and drops what would clash with it: the field that says the same another
    /// way, changes to the catalog entry that it replaces, and adapters that a new task lacks.
    pub fn replace(&mut self, name: &str, text: &str) -> Result<(), InputError> {
        let before = self.get(name);
        self.set(name, text)?;
        if self.get(name).is_none() || self.get(name) == before {
            return Ok(());
        }
        self.clear_changes(name);
        if name == "task" && self.workload.task.is_some_and(|task| !task.uses_adapters()) {
            (self.workload.lora_rank, self.workload.lora_targets) = (None, None);
        }
        for rival in RIVALS.iter().filter(|pair| pair.contains(&name)).flatten() {
            if *rival != name {
                self.set(rival, "")?;
                self.clear_changes(rival);
            }
        }
        Ok(())
    }

    /// `base`, such as a file's setup, with every field of this request pinned on top.
    pub fn over(&self, mut base: Self) -> Result<Self, InputError> {
        if self.workload.model.is_some() {
            base.clear_changes("model");
        }
        self.values()
            .iter()
            .try_for_each(|(name, value)| base.replace(name, &value.to_string()))?;
        // This request may itself give both of two fields that replace each other.
        base.overlay(self)?;
        Ok(base)
    }

    /// The id of the GPU that it names, itself or through its node.
    pub fn named_gpu(&self, catalog: &Catalog) -> Option<String> {
        let of_node = || Some(catalog.node(self.cluster.node.as_ref()?).ok()?.gpu.clone());
        self.cluster.gpu.as_deref().map(str::to_ascii_lowercase).or_else(of_node)
    }

    /// Leaves the price with the GPU of `quote`, the request that it came from, if this has another.
    pub fn keep_price_with(&mut self, quote: &Self, catalog: &Catalog) {
        let quoted = quote.named_gpu(catalog).filter(|id| catalog.gpu(id).is_ok());
        if self.cluster.usd_per_gpu_hour.is_some() && quoted != self.named_gpu(catalog) {
            self.cluster.priced_gpu = self.cluster.priced_gpu.take().or(quoted);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_what_clashes_and_keeps_the_rest() {
        let before =
            [("node", "dgx-h100"), ("node.nics", "4"), ("nodes", "2"), ("model.layers", "8")];
        let mut request = Request::from_pairs(before).unwrap();
        request.replace("gpu", "b200").unwrap();
        request.replace("gpus", "4").unwrap();
        let after = [("gpu", "b200"), ("gpus", "4"), ("model.layers", "8")];
        assert_eq!(request, Request::from_pairs(after).unwrap());
    }

    #[test]
    fn a_field_replaces_its_alternative() {
        let request = |pairs: &[(&str, &str)]| Request::from_pairs(pairs.iter().copied()).unwrap();
        let file =
            request(&[("model", "custom"), ("model.layers", "2"), ("gpus", "16"), ("tp", "2")]);
        let merged = request(&[("model", "llama3-8b"), ("nodes", "4")]).over(file).unwrap();
        assert_eq!(merged, request(&[("model", "llama3-8b"), ("nodes", "4"), ("tp", "2")]));
    }
}
