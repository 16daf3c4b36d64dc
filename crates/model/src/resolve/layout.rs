//! The layout of a run whose report leaves some of it out.

use crate::fields::Record;
use crate::frameworks::UsualTpOverlap;
use crate::options::*;
use crate::rules::Rules;
use crate::{FrameworkProfile, Layout, LayoutRequest, Scenario};

const USUAL_CHUNKS: u32 = 4;

impl Scenario {
    /// `asked`, with its framework's defaults in the open fields.
    pub(crate) fn usual_layout(&self, asked: &LayoutRequest) -> Layout {
        let profile = self.profile();
        let usual = with_defaults(asked, self, &profile);
        if profile.is_checked { self.mended(usual, asked).unwrap_or(usual) } else { usual }
    }

    /// The nearest layout that keeps the rules, where only defaults break them.
    fn mended(&self, layout: Layout, asked: &LayoutRequest) -> Option<Layout> {
        let rules = Rules::new(self, asked);
        let Err(broken) = rules.check_all(&layout) else { return Some(layout) };
        let can = &rules.profile.abilities;
        let is_open = |field| asked.get(field).is_none();
        let mut others: Vec<LayoutRequest> = Vec::new();
        let mut pin = |edit: &dyn Fn(&mut LayoutRequest)| {
            others.push(asked.clone());
            others.last_mut().map(edit);
        };
        match broken.field {
            "vp" | "stages" if is_open("vp") => {
                (1..layout.vp).rev().for_each(|vp| pin(&|other| other.vp = Some(vp)));
            }
            field if !is_open(field) => {}
            "stages" => can.stages.iter().for_each(|&way| pin(&|other| other.stages = Some(way))),
            "sharding" => {
                can.sharding.iter().for_each(|&kind| pin(&|other| other.sharding = Some(kind)));
            }
            "recompute" => {
                for kind in [Recompute::None, Recompute::Full] {
                    pin(&|other| other.recompute = Some(kind));
                }
            }
            "etp" => [1, layout.tp].into_iter().for_each(|etp| pin(&|other| other.etp = Some(etp))),
            "sequence_parallel" => pin(&|other| other.sequence_parallel = Some(false)),
            "tp_overlap" => pin(&|other| other.tp_overlap = Some(false)),
            "moe_dispatcher" => pin(&|other| other.moe_dispatcher = Some(Dispatcher::AllToAll)),
            "moe_overlap" => pin(&|other| other.moe_overlap = Some(false)),
            _ => {}
        }
        others
            .iter()
            .find_map(|other| self.mended(with_defaults(other, self, &rules.profile), other))
    }
}

fn with_defaults(asked: &LayoutRequest, scenario: &Scenario, profile: &FrameworkProfile) -> Layout {
    let (software, usual, libraries) = (&scenario.software, &profile.defaults, &profile.libraries);
    let Layout { tp, pp, cp, .. } = asked.least_split();
    let ep = asked.ep.unwrap_or(1);
    let local_batch =
        scenario.workload.global_batch.div_ceil(scenario.replicas(&asked.least_split()));
    let micro_batch = asked.micro_batch.unwrap_or(if usual.micro_batch_of_one || pp > 1 {
        1
    } else {
        local_batch
    });
    let interleaves =
        usual.interleaves && libraries.interleaving && local_batch / micro_batch >= pp;
    let chunks = if interleaves { (scenario.model.layers / pp).clamp(1, USUAL_CHUNKS) } else { 1 };
    let pipeline = scenario.pipeline(&Layout { vp: chunks, ..asked.least_split() });
    let vp = if pp == 1 { 1 } else { asked.vp.or(pipeline.required_chunks()).unwrap_or(chunks) };
    let stages = usual.stages.filter(|_| pp > 1);
    let sequence_parallel = tp > 1 && asked.sequence_parallel.unwrap_or(usual.sequence_parallel);
    let overlaps = match usual.tp_overlap {
        UsualTpOverlap::Off => false,
        UsualTpOverlap::WhenTuned => sequence_parallel && software.tuned,
        UsualTpOverlap::WithSequenceParallel => sequence_parallel,
        UsualTpOverlap::On => true,
    };
    let on_rack = ep > 1 && scenario.cluster.gpu.is_rack_scale();
    let overlaps_experts =
        pipeline.pairs_passes() || (on_rack && usual.rack_expert_overlap && software.cuda_graphs);
    let dispatcher = usual.rack_dispatcher.filter(|_| on_rack).unwrap_or(usual.dispatcher);
    let keeps_experts_whole = (ep > 1 && libraries.whole_experts) || !scenario.model.is_moe();
    Layout {
        tp,
        pp,
        cp,
        ep,
        etp: asked.etp.unwrap_or(if keeps_experts_whole { 1 } else { tp }),
        vp,
        stages: asked.stages.or(stages).unwrap_or(dividing_stages(scenario.model.layers, pp * vp)),
        micro_batch,
        sharding: asked.sharding.unwrap_or(usual.sharding),
        shard_group: asked.shard_group,
        sequence_parallel,
        recompute: asked.recompute.unwrap_or(usual.recompute),
        tp_overlap: tp > 1 && asked.tp_overlap.unwrap_or(overlaps),
        moe_dispatcher: asked.moe_dispatcher.unwrap_or(dispatcher),
        moe_overlap: ep > 1 && asked.moe_overlap.unwrap_or(overlaps_experts),
        offload: asked.offload.unwrap_or(Offload::NONE),
    }
}

fn dividing_stages(layers: u32, chunks: u32) -> Stages {
    if layers.is_multiple_of(chunks) {
        Stages::Even
    } else if (layers + 2).is_multiple_of(chunks) {
        Stages::Counted
    } else {
        Stages::Balanced
    }
}
