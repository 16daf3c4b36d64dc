//! What the libraries beneath every framework had in a given month.

use super::{Quirks, Release};
use crate::AttentionKernel;

#[derive(Clone, Copy, Debug)]
pub struct Libraries {
    /// The month as a year with a fraction, since kernels improve with time.
    pub year: f64,
    /// FlashAttention's latest version for every GPU, or unfused before it was in use.
    pub flash_attention: AttentionKernel,
    /// Whether Transformer Engine and JAX take cuDNN's attention by default.
    pub cudnn_attention: bool,
    /// Whether benchmark submissions run attention in FP8 on Blackwell.
    pub fp8_attention: bool,
    /// Whether FP8 matrices are held and gathered with no 16-bit copy.
    pub fp8_weights: bool,
    /// Whether benchmark submissions are captured in CUDA graphs.
    pub cuda_graphs: bool,
    /// Whether pipelines are interleaved as a matter of course.
    pub interleaving: bool,
    /// Whether experts usually stay whole under expert parallelism.
    pub whole_experts: bool,
    /// Whether PEFT makes adapters FP32, as it has since 0.12.
    pub fp32_adapters: bool,
    /// Whether Transformers takes PyTorch's fused attention by default, as it has since 4.36.
    pub transformers_fuses_attention: bool,
    /// Before its release 5, Transformers ran a loop over experts, each with linear layers of its own.
    pub transformers_loops_over_experts: bool,
    /// Whether Liger Kernel has its fused kernel for experts, as it does from release 0.8.
    pub liger_experts: bool,
}

impl Libraries {
    pub(super) fn of(release: &Release) -> Self {
        Self {
            year: release.date.as_years(),
            flash_attention: if release.since(2023, 8) {
                AttentionKernel::Flash2
            } else if release.since(2022, 12) {
                AttentionKernel::Flash1
            } else {
                AttentionKernel::Unfused
            },
            cudnn_attention: release.since(2024, 1),
            fp8_attention: release.since(2025, 6),
            fp8_weights: release.since(2024, 6),
            cuda_graphs: release.since(2024, 6),
            interleaving: release.since(2023, 3),
            whole_experts: release.since(2025, 5),
            fp32_adapters: release.since(2024, 7),
            transformers_fuses_attention: release.since(2024, 1),
            transformers_loops_over_experts: !release.since(2026, 1),
            liger_experts: release.since(2026, 5),
        }
    }
}

/// Before 2022, DeepSpeed's ZeRO-3 gathered one tensor at a time, and waited for each.
pub(super) fn deepspeed_quirks(release: &Release) -> Quirks {
    if release.since(2022, 1) {
        Quirks::NONE
    } else {
        Quirks { zero3_traffic: |c| c.early_zero3, ..Quirks::NONE }
    }
}
