//! Megatron Core on Transformer Engine, which Megatron-LM, Bridge, NeMo and BioNeMo are built on.
//!
//! A feature is dated by the NVIDIA container that first shipped it.

use super::*;
use crate::Layout;
use crate::options::*;
use crate::rules::divides;
use crate::rules::{Checked, Rules, Step};

pub(super) const ABILITIES: Abilities = Abilities {
    tensor: true,
    copies_kv_heads: true,
    sequence_parallel: true,
    tp_overlap: TpOverlap::Yes,
    context: true,
    experts: true,
    expert_tensor: ExpertTensor::Free,
    dispatchers: Dispatcher::ALL,
    expert_overlap: true,
    interleaving: true,
    stages: &[Stages::Even, Stages::Counted, Stages::Balanced],
    sharding: &[Sharding::Zero1, Sharding::None, Sharding::Zero2, Sharding::Zero3],
    recompute: &[Recompute::None, Recompute::Selective, Recompute::Layers(1), Recompute::Full],
    offload: &[Offload::NONE, Offload::layers(1), Offload::ACTIVATIONS, Offload::OPTIMIZER],
    tasks: &[Task::Pretrain, Task::Sft, Task::Lora],
    optimizers: &[Optimizer::AdamW, Optimizer::Muon],
    fp32_gradients: true,
    cuda_graphs: true,
    ..pytorch::DATA_PARALLEL
};

pub(super) fn abilities(release: &Release) -> Abilities {
    // The first of a list is as old as Megatron, and the others came in these months.
    let how_many = |months: &[(u16, u8)]| {
        1 + months.iter().filter(|&&(year, month)| release.since(year, month)).count()
    };
    let folds_experts = release.since(2025, 2);
    Abilities {
        tp_overlap: if release.since(2023, 6) { TpOverlap::Yes } else { TpOverlap::No },
        context: release.since(2024, 1),
        expert_tensor: if folds_experts { ExpertTensor::Free } else { ExpertTensor::Tensor },
        dispatchers: &ABILITIES.dispatchers[..how_many(&[(2025, 7), (2025, 11)])],
        expert_overlap: release.since(2025, 9),
        stages: &ABILITIES.stages[..how_many(&[(2025, 2), (2025, 7)])],
        sharding: &ABILITIES.sharding[..if release.since(2025, 4) { 4 } else { 2 }],
        ..ABILITIES
    }
}

pub(super) fn profile(release: &Release) -> FrameworkProfile {
    let base = pytorch::profile(release);
    let loss = if release.since(2025, 4) { Loss::Fused } else { Loss::Full };
    FrameworkProfile {
        family: Family::MegatronCore,
        abilities: abilities(release),
        defaults: Defaults {
            attention: UsualAttention::Cudnn,
            loss,
            compiled_loss: loss,
            lora_targets: LoraTargets::Attention,
            micro_batch_of_one: true,
            tp_overlap: if release.since(2024, 3) {
                UsualTpOverlap::WithSequenceParallel
            } else {
                UsualTpOverlap::WhenTuned
            },
            sharding: Sharding::Zero1,
            rack_dispatcher: release.since(2025, 11).then_some(Dispatcher::HybridEp),
            rack_expert_overlap: release.since(2026, 8),
            ..base.defaults
        },
        kernels: Kernels { fused_experts: release.since(2026, 6), ..KERNELS },
        host: Host {
            launch_us: |c| c.host_megatron_us,
            fitted_on_old_cpus: false,
            step_ms: Some(|c| c.step_ms),
            block_hooks: false,
        },
        state: State { scheme: MixedPrecision::Megatron, frees_gradients: false, ..base.state },
        overlap: Overlap { exposed: |c| c.sync_megatron_exposed, ..base.overlap },
        quirks: Quirks {
            fp32_weight_gradient: |c| c.fp32_weight_gradient,
            padding_mask_launches: |c| c.launches_padding_mask,
            ..Quirks::NONE
        },
        rules,
        ..base
    }
}

pub(super) const KERNELS: Kernels = Kernels {
    transformer_engine: true,
    eager: false,
    traffic: |c| c.traffic_megatron,
    saved: |c| c.saved_megatron,
    score_passes: |c| c.score_passes_megatron,
    logit_bytes: |c| c.logit_megatron_bytes,
    recomputed_share: |_| 1.0,
    pads_vocabulary: true,
    fused_accumulation: true,
    fused_optimizer: true,
    measured_until: 2026.6,
    ..pytorch::KERNELS
};

pub(super) fn rules(check: &Rules, step: Step, layout: &Layout) -> Checked {
    match step {
        Step::Scenario => offload(check, layout.offload),
        Step::Schedule => schedule(check, layout),
        Step::State => state(check, layout),
        Step::Recompute => recompute(check, layout),
        Step::Split | Step::Experts | Step::Depth => Ok(()),
    }
}

fn offload(check: &Rules, offload: Offload) -> Checked {
    let scenario = check.scenario;
    check.stock(
        !offload.moves_optimizer() || scenario.workload.precision != Precision::Fp8,
        "offload",
        "Megatron cannot offload the optimizer of FP8 weights. Use bf16",
    )?;
    check.stock(
        !offload.moves_activations() || !scenario.software.cuda_graphs,
        "offload",
        "Megatron cannot offload activations with cuda_graphs",
    )?;
    check.stock(
        !offload.moves_activations() || !scenario.model.is_megatron_hybrid(),
        "offload",
        "Megatron cannot offload a hybrid model's activations",
    )
}

pub(super) fn schedule(check: &Rules, layout: &Layout) -> Checked {
    let (scenario, Layout { pp, vp, .. }) = (check.scenario, *layout);
    check.stock(
        layout.stages != Stages::Counted || divides(pp * vp, scenario.model.layers + 2),
        "stages",
        "the {layers} layers cannot be dealt as {stages} to pp {pp} × vp {vp} chunks. Change pp or vp",
    )?;
    check.stock(
        !scenario.pipeline(layout).interleaves() || divides(pp, scenario.micro_batches(layout)),
        "vp",
        "interleaving needs the {micro_batches} micro-batches of a step to be a multiple of pp {pp}",
    )?;
    check.stock(
        !layout.moe_overlap || !check.has_mamba,
        "moe_overlap",
        "Megatron's hybrid model has no schedule for it",
    )
}

fn state(check: &Rules, layout: &Layout) -> Checked {
    let (scenario, fsdp) = (check.scenario, layout.sharding >= Sharding::Zero2);
    let workload = &scenario.workload;
    check.stock(
        !fsdp || (layout.pp == 1 && !layout.moe_overlap),
        "sharding",
        "Megatron's FSDP runs without a pipeline or expert overlap. Use zero1",
    )?;
    check.stock(
        !fsdp || !workload.uses_adapters(),
        "sharding",
        "Megatron's FSDP does not train adapters. Use zero1",
    )?;
    check.stock(
        workload.optimizer == Optimizer::AdamW
            || (!fsdp && !layout.offload.moves_optimizer() && layout.shard_group.is_none()),
        "optimizer",
        "Megatron runs {optimizer} without FSDP, a shard_group or an offloaded optimizer. Use zero1",
    )?;
    check.stock(
        workload.precision != Precision::Fp8
            || layout.sharding != Sharding::None
            || scenario.replicas(layout) * layout.cp == 1,
        "sharding",
        "Megatron holds FP8 weights only with its distributed optimizer. Use zero1",
    )
}

pub(super) fn recompute(check: &Rules, layout: &Layout) -> Checked {
    let software = &check.scenario.software;
    check.stock(
        layout.recompute != Recompute::Selective
            || !software.recompute_modules.has(Module::Experts)
            || !(layout.moe_overlap || software.cuda_graphs),
        "recompute_modules",
        "recomputing moe excludes moe_overlap and cuda_graphs",
    )?;
    check.stock(
        !layout.recompute.repeats_whole_layers() || !check.scenario.software.cuda_graphs,
        "recompute",
        "recomputing whole layers excludes cuda_graphs",
    )?;
    check.stock(
        layout.recompute == Recompute::None || !layout.offload.moves_activations(),
        "recompute",
        "{framework} cannot both recompute and offload activations",
    )?;
    check.stock(
        !matches!(layout.recompute, Recompute::Layers(_)) || !check.has_split_layers,
        "recompute",
        "Megatron counts this hybrid model's single blocks, and not its layers. Use full",
    )
}
