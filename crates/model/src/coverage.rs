//! What the measured runs cover. `flopcast refit` counts it.

use std::collections::BTreeMap;

use crate::operators::Part;
use crate::{Link, Setup};

pub(crate) const FRAMEWORK: &str = "the framework";
pub(crate) const INTERCONNECT: &str = "the interconnect";

/// A side of a setup whose speed only runs that share it can tell: its kind, and its name.
pub type Feature = (&'static str, &'static str);

/// The timed runs that have a feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Covered {
    pub runs: u32,
    pub publishers: u32,
}

pub type Coverage = BTreeMap<Feature, Covered>;

impl Setup {
    /// `parts` are those of its model.
    pub fn features(&self, parts: &[(Part, u32)]) -> Vec<Feature> {
        let (cluster, workload, software) = (&self.cluster, &self.workload, &self.software);
        let (model, layout) = (&self.model, &self.layout);
        let mut all = vec![
            (FRAMEWORK, software.framework.name()),
            ("GPUs of the class", cluster.gpu.class.name()),
            ("the precision", workload.precision.name()),
            ("the optimizer", workload.optimizer.name()),
            ("the kernels", software.kernels.name()),
        ];
        let in_use = parts.iter().filter(|(part, _)| matches!(part, Part::Block(_)));
        all.extend(in_use.map(|(part, _)| ("layers of", part.name())));
        all.extend(workload.adapters.map(|lora| ("adapters on", lora.base_weights.name())));
        let some = [
            (cluster.gpus > 1 && cluster.gpu.link == Link::Pcie, (INTERCONNECT, "pcie")),
            (cluster.gpus > cluster.domain(), (INTERCONNECT, cluster.fabric.name())),
            (layout.pp > 1, ("the schedule", software.pp_schedule.name())),
            (layout.cp > 1, ("context parallelism by", software.cp_kind.name())),
            (model.expert_latent > 0, ("layers of", "latent experts")),
            (model.global_head_dim > 0, ("layers of", "attention with wider heads")),
            (workload.compares_pairs(), ("training on", "preference pairs")),
            (workload.image_tokens > 0, ("training on", "images with text")),
            (layout.offload.moves_optimizer(), ("offload of", "the optimizer")),
            (layout.offload.moves_weights(), ("offload of", "weights")),
            (layout.offload.moves_activations(), ("offload of", "activations")),
            (workload.seq_len > 32_768, ("sequences of over", "32K tokens")),
            (workload.seq_len > 131_072, ("sequences of over", "128K tokens")),
            (cluster.gpus > 16_384, ("clusters of over", "16K GPUs")),
        ];
        all.extend(some.into_iter().filter_map(|(applies, feature)| applies.then_some(feature)));
        all
    }
}
