//! A plan's open fields take values that its framework can run.

use crate::{Architecture, AttentionKernel, Framework, Gpu, Packing, Request, Software, Workload};

/// The packing that the framework delivers in place of the task's usual one.
pub(super) fn packing(
    request: &Request,
    model: &Architecture,
    workload: &Workload,
    software: &Software,
) -> Packing {
    let holds_a_sample = workload.sample_tokens() <= f64::from(workload.seq_len);
    match (software.framework, workload.packing) {
        (_, given) if request.workload.packing.is_some() || !holds_a_sample => given,
        (Framework::HfTrainer, Packing::Documents) if !model.transformers_keeps_samples_apart() => {
            Packing::PadMax
        }
        (Framework::Bionemo, _) if software.stack().is_megatron() => Packing::PadMax,
        (Framework::Bionemo | Framework::Torchtitan, Packing::Stream) => Packing::Documents,
        (_, usual) => usual,
    }
}

pub(super) fn choose_attention(
    request: &Request,
    model: &Architecture,
    gpu: &Gpu,
    software: &mut Software,
) {
    if software.framework == Framework::HfTrainer && request.software.attention.is_none() {
        software.attention = match model.transformers_fallback(software.attention) {
            Some(AttentionKernel::Cudnn) if gpu.architecture.is_amd() => AttentionKernel::Unfused,
            fallback => fallback.unwrap_or(software.attention),
        };
    }
}
