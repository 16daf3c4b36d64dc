//! How deep a pipeline may be, and how it may be filled.

use super::has_kind;
use crate::Layout;
use crate::options::*;
use crate::rules::{Checked, Rules, divides};

impl Rules<'_> {
    pub(super) fn depth(&self, layout: &Layout) -> Checked {
        let (model, micro_batches) = (&self.scenario.model, self.scenario.micro_batches(layout));
        self.stock(
            layout.pp == 1 || !self.profile.abilities.stages.is_empty(),
            "pp",
            "{framework} has no pipeline here. Leave pp at 1, or use megatron-lm",
        )?;
        self.stock(
            layout.pp <= model.layers,
            "pp",
            "pp {pp} is more stages than the {layers} layers",
        )?;
        self.stock(
            layout.pp == 1 || micro_batches >= self.scenario.pipeline(layout).fewest_micro_batches(),
            "pp_schedule",
            "{pp_schedule} needs two micro-batches for each of pp {pp} stages, and a step has {micro_batches}. Lower pp or micro_batch",
        )?;
        self.stock(
            layout.pp == 1 || !layout.offload.moves_activations(),
            "offload",
            "offloading activations needs pp 1",
        )?;
        self.stock(
            self.profile.abilities.accumulates_gradients || micro_batches == 1,
            "micro_batch",
            "{framework}'s script does not accumulate gradients, so it must be the global batch of {global_batch} over the {dp} replicas",
        )
    }

    pub(super) fn schedule(&self, layout: &Layout) -> Checked {
        let (can, layers) = (&self.profile.abilities, self.scenario.model.layers);
        let Layout { pp, vp, stages, .. } = *layout;
        let micro_batches = self.scenario.micro_batches(layout);
        self.stock(
            vp == 1 || can.interleaving,
            "vp",
            "{framework} does not interleave. Leave vp at 1",
        )?;
        let pipeline = self.scenario.pipeline(layout);
        let required = pipeline.required_chunks();
        self.stock(
            pp == 1 || required.is_none_or(|chunks| vp == chunks),
            "vp",
            "{pp_schedule} does not run with vp {vp}. Leave vp open",
        )?;
        let known_stages = if pp == 1 {
            stages == Stages::Even
        } else {
            can.stages.is_empty() || has_kind(can.stages, stages)
        };
        self.stock(
            known_stages,
            "stages",
            "{framework} cannot deal layers as {stages} at pp {pp}. Leave stages open",
        )?;
        let dealt = match stages {
            Stages::Even => true,
            Stages::Counted => {
                pp * vp <= layers + 2
                    && (vp <= 2 || (layers + 2).div_ceil((layers + 2).div_ceil(pp * vp)) == pp * vp)
            }
            Stages::Balanced => pp * vp <= layers + 1,
            Stages::First(first) => first < layers && divides(pp - 1, layers - first),
        };
        self.stock(
            dealt,
            "stages",
            "the {layers} layers cannot be dealt as {stages} to pp {pp} × vp {vp} chunks. Change pp or vp",
        )?;
        // PyTorch's schedule runs ⌊m / pp⌋ equal rounds, which a multiple of pp also gives.
        let divisor = (micro_batches / pp).max(1);
        self.stock(
            !pipeline.interleaves() || divides(divisor, micro_batches),
            "vp",
            "interleaving needs the {micro_batches} micro-batches of a step to be a multiple of pp {pp}",
        )?;
        if layout.moe_overlap {
            self.stock(
                (can.expert_overlap || pipeline.pairs_passes()) && layout.ep > 1,
                "moe_overlap",
                "it needs ep above 1, and a framework that has it, such as megatron-lm",
            )?;
            self.stock(pp == 1 || vp > 1, "moe_overlap", "with a pipeline it needs vp above 1")?;
            self.stock(
                micro_batches > 1,
                "moe_overlap",
                "it needs a second micro-batch to overlap with",
            )?;
        }
        Ok(())
    }
}
