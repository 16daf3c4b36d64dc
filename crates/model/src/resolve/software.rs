//! The software that a request describes, with each framework's defaults by date.

use super::Purpose;
use crate::fields::Month;
use crate::options::*;
use crate::{
    Architecture, CURRENT_RELEASE, Cluster, Generation, LayoutRequest, Link, ModelKind, Request,
    Software, Stack, Workload,
};

pub(super) fn resolve(
    request: &Request,
    model: &Architecture,
    workload: &Workload,
    cluster: &Cluster,
    purpose: Purpose,
) -> Software {
    let asked = &request.software;
    let framework = asked
        .framework
        .unwrap_or_else(|| suitable_framework(&request.layout, model, workload, cluster));
    let version = asked.version.clone().unwrap_or_default();
    let date = Month::in_version(&version).or(asked.date).unwrap_or(CURRENT_RELEASE);
    let stack = Stack::of(framework, &version, date);
    let tuned = asked.tuned.unwrap_or(false);
    let compile =
        asked.compile.unwrap_or(purpose == Purpose::Plan && framework == Framework::Torchtitan);
    // NVIDIA's published recipes reduce in 16 bits. A plan keeps the framework's safer default.
    let keeps_fp32 = matches!(
        (framework, purpose),
        (Framework::MegatronLm, _) | (Framework::MegatronBridge, Purpose::Plan)
    );
    Software {
        framework,
        date,
        engine: asked.engine.unwrap_or(Engine::Deepspeed),
        attention: asked
            .attention
            .unwrap_or_else(|| attention(framework, stack, date, workload, cluster)),
        loss: asked.loss.unwrap_or_else(|| loss(framework, stack, date, compile)),
        fp32_gradients: asked
            .fp32_gradients
            .unwrap_or(keeps_fp32 && workload.precision != Precision::Fp16),
        compile,
        cuda_graphs: asked.cuda_graphs.unwrap_or(tuned && date >= Month::new(2024, 6)),
        tuned,
        version,
    }
}

/// One that can run the pinned layout and, where none is pinned, one that flopcast can export to.
fn suitable_framework(
    pins: &LayoutRequest,
    model: &Architecture,
    workload: &Workload,
    cluster: &Cluster,
) -> Framework {
    let splits_model = [pins.tp, pins.pp, pins.cp, pins.ep].iter().any(|&size| size > Some(1));
    let needs_megatron = splits_model || workload.precision.is_quantised();
    let exports_to_megatron = model.megatron_obstacle().is_none();
    let on_large_nvidia_cluster = cluster.nodes() > 1
        && cluster.gpu.link == Link::Nvlink
        && cluster.gpu.architecture >= Generation::Ampere;
    let needs_trainer = matches!(workload.task, Task::Qlora | Task::Dpo)
        || workload.optimizer == Optimizer::AdamW8Bit
        || workload.image_tokens > 0;
    match (workload.task, model.framework) {
        _ if needs_trainer => Framework::HfTrainer,
        (Task::Pretrain, Some(usual)) => usual,
        (_, _) if model.kind != ModelKind::Decoder => Framework::HfTrainer,
        _ if !needs_megatron && !exports_to_megatron => Framework::HfTrainer,
        (Task::Pretrain, None) => Framework::MegatronLm,
        (_, None) if needs_megatron || on_large_nvidia_cluster => Framework::MegatronBridge,
        _ => Framework::HfTrainer,
    }
}

fn attention(
    framework: Framework,
    stack: Stack,
    date: Month,
    workload: &Workload,
    cluster: &Cluster,
) -> AttentionKernel {
    let generation = cluster.gpu.architecture;
    let lacks_fused_kernels =
        generation < Generation::Ampere || workload.precision < Precision::Fp16;
    let prefers_cudnn = matches!(stack, Stack::MegatronCore | Stack::Jax) && date.year >= 2024;
    if date < Month::new(2022, 12) || framework == Framework::Deepspeed || lacks_fused_kernels {
        AttentionKernel::Unfused
    } else if date < Month::new(2023, 8) {
        AttentionKernel::Flash1
    } else if framework == Framework::HfTrainer && workload.packing == Packing::Documents {
        // Transformers passes the samples' bounds only to FlashAttention. The rest get a full mask.
        AttentionKernel::Flash2
    } else if !generation.is_amd() && (generation == Generation::Blackwell || prefers_cudnn) {
        AttentionKernel::Cudnn
    } else {
        AttentionKernel::Flash2
    }
}

fn loss(framework: Framework, stack: Stack, date: Month, compile: bool) -> Loss {
    match (framework, stack) {
        (Framework::HfTrainer, _) => Loss::Full,
        (Framework::Torchtune, _) => Loss::Chunked,
        (Framework::Torchtitan, _) if date >= Month::new(2026, 6) => Loss::Chunked,
        (Framework::Torchtitan, _) if date < Month::new(2025, 5) => Loss::Full,
        (Framework::LlmFoundry, _) if date.year >= 2023 => Loss::Fused,
        (Framework::Nanotron, _) => Loss::Full,
        (_, Stack::MegatronCore) if date >= Month::new(2025, 4) => Loss::Fused,
        (_, Stack::HandFused | Stack::Jax) => Loss::Fused,
        (_, Stack::Torch) if compile => Loss::Fused,
        _ => Loss::Full,
    }
}
