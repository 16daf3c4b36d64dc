//! The software that a request describes, with each framework's defaults by date.

use super::{Purpose, framework};
use crate::fields::Month;
use crate::options::*;
use crate::{
    Architecture, CURRENT_RELEASE, Cluster, Generation, Request, Software, Stack, Workload,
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
        .unwrap_or_else(|| framework::suitable(request, model, workload, &cluster.gpu).0);
    let version = asked.version.clone().unwrap_or_default();
    let date = Month::in_version(&version)
        .or(asked.date)
        .or_else(|| framework.month_of_release(&version))
        .unwrap_or(CURRENT_RELEASE);
    let stack = Stack::of(framework, &version, date);
    let tuned = asked.tuned.unwrap_or(false);
    let compile =
        asked.compile.unwrap_or(purpose == Purpose::Plan && framework == Framework::Torchtitan);
    // NVIDIA's published recipes reduce in 16 bits. A plan keeps the framework's safer default.
    let keeps_fp32 = matches!(
        (framework, purpose),
        (Framework::MegatronLm, _) | (Framework::MegatronBridge, Purpose::Plan)
    );
    let (usual_attention, usual_loss) = (
        attention(framework, stack, date, asked.kernels, workload, cluster),
        loss(framework, stack, date, compile),
    );
    let (usual_attention, usual_loss) = match purpose {
        Purpose::Run => (usual_attention, usual_loss),
        Purpose::Plan => (
            exported_attention(usual_attention, framework, model),
            lightest_loss(usual_loss, framework, model, compile),
        ),
    };
    let loss = asked.loss.unwrap_or(usual_loss);
    let usual_kernels = match purpose {
        Purpose::Plan => framework.exported_kernels(loss),
        Purpose::Run => KernelLibrary::None,
    };
    // A report that names no engine and shards nothing ran the Trainer on its own.
    let is_unsharded = request.layout.sharding == Some(Sharding::None);
    let usual_engine =
        if purpose == Purpose::Run && is_unsharded { Engine::Fsdp } else { Engine::Deepspeed };
    Software {
        framework,
        date,
        engine: asked.engine.unwrap_or(usual_engine),
        attention: asked.attention.unwrap_or(usual_attention),
        loss,
        kernels: asked.kernels.unwrap_or(usual_kernels),
        model_code: asked.model_code.unwrap_or(framework.usual_model_code()),
        pp_schedule: asked.pp_schedule.unwrap_or(PipelineSchedule::OneForwardOneBackward),
        cp_kind: asked.cp_kind.unwrap_or(ContextKind::Ring),
        fp32_gradients: asked
            .fp32_gradients
            .unwrap_or(keeps_fp32 && workload.precision != Precision::Fp16),
        compile,
        cuda_graphs: asked.cuda_graphs.unwrap_or(tuned && date >= Month::new(2024, 6)),
        tuned,
        version,
    }
}

/// The kernel that the framework's export runs.
fn exported_attention(
    usual: AttentionKernel,
    framework: Framework,
    model: &Architecture,
) -> AttentionKernel {
    match (framework, usual) {
        _ if model.has_dino_script(framework) => AttentionKernel::Unfused,
        // FlexAttention is planned as flash2.
        (Framework::Torchtitan, AttentionKernel::Cudnn) => AttentionKernel::Flash2,
        _ => usual,
    }
}

/// The loss that keeps fewest logits, of those that the framework's export has for this model. None
/// of the others is forecast to be faster, so search has nothing to weigh.
fn lightest_loss(usual: Loss, framework: Framework, model: &Architecture, compile: bool) -> Loss {
    let predicts_several = model.mtp_layers > 0 && usual == Loss::Chunked;
    match framework {
        Framework::HfTrainer if model.has_liger_loss() => Loss::Chunked,
        Framework::Torchtitan if predicts_several && compile => Loss::Fused,
        Framework::Torchtitan if predicts_several => Loss::Full,
        Framework::Bionemo => Loss::Full,
        _ => usual,
    }
}

fn attention(
    framework: Framework,
    stack: Stack,
    date: Month,
    kernels: Option<KernelLibrary>,
    workload: &Workload,
    cluster: &Cluster,
) -> AttentionKernel {
    let generation = cluster.gpu.architecture;
    let lacks_fused_kernels =
        generation < Generation::Ampere || workload.precision < Precision::Fp16;
    let prefers_cudnn = date.year >= 2024
        && (matches!(stack, Stack::MegatronCore | Stack::Jax)
            || kernels == Some(KernelLibrary::TransformerEngine));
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
        (Framework::LitGpt, _) => Loss::Fused,
        (_, Stack::MegatronCore) if date >= Month::new(2025, 4) => Loss::Fused,
        (_, Stack::HandFused | Stack::Jax) => Loss::Fused,
        (_, Stack::Torch) if compile => Loss::Fused,
        _ => Loss::Full,
    }
}
