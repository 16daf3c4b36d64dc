//! The constants that apply to a scenario's software.

use crate::fields::Month;
use crate::options::*;
use crate::{Constants, Generation, Scenario, Stack};

/// Progress is measured from this year, and not assumed beyond the measured runs.
const REFERENCE_YEAR: f64 = 2025.0;
const EARLIEST_YEAR: f64 = 2022.0;
const LATEST_MEGATRON_YEAR: f64 = 2026.6;
const LATEST_OTHER_YEAR: f64 = 2025.75;

#[derive(Clone, Copy, Debug)]
pub(super) struct Traits {
    pub stack: Stack,
    /// Factor on the memory traffic around the experts' matmuls.
    pub expert_traffic: f64,
    pub traffic: f64,
    pub quantise: f64,
    pub loss_passes: f64,
    pub score_passes: f64,
    /// Factor on fused attention's time.
    pub attention: f64,
    /// Whether fused attention skips the scores between samples of one sequence.
    pub skips_other_samples: bool,
    pub launch_s: f64,
    /// The same in the routed experts, whose changing shapes long kept them out of CUDA graphs.
    pub expert_launch_s: f64,
    /// Host time for each block in the hooks of DDP, FSDP or DeepSpeed.
    pub block_hooks_s: f64,
    pub step_s: f64,
    pub gap_s: f64,
    /// Factor on the whole step for its slowest GPU.
    pub stragglers: f64,
    /// Bytes moved for each weight to add a micro-batch's gradient, where the matmul does not.
    pub accumulation_bytes: f64,
    pub recomputed_share: f64,
    /// Factor on the time of a weight's gradient.
    pub weight_gradient: f64,
    pub saved: f64,
    pub logit_bytes: f64,
    pub reserve: f64,
}

impl Traits {
    pub fn new(scenario: &Scenario, c: &Constants) -> Self {
        let (software, workload) = (&scenario.software, &scenario.workload);
        let stack = software.stack();
        let latest =
            if stack == Stack::MegatronCore { LATEST_MEGATRON_YEAR } else { LATEST_OTHER_YEAR };
        let years = software.date.as_years().clamp(EARLIEST_YEAR, latest) - REFERENCE_YEAR;
        let (traffic, saved) = match stack {
            // Benchmark submissions keep even the activation's input in FP8.
            _ if software.uses_transformer_engine() && software.tuned => {
                (c.traffic_megatron, c.saved_tuned)
            }
            _ if software.uses_transformer_engine() => (c.traffic_megatron, c.saved_megatron),
            Stack::MegatronLegacy => (c.traffic_legacy, c.saved_legacy),
            Stack::HandFused if software.framework == Framework::Nanotron => {
                (c.traffic_hand_fused, c.saved_nanotron)
            }
            Stack::HandFused => (c.traffic_hand_fused, c.saved_megatron),
            _ if software.is_eager() => (c.traffic_eager, c.saved_eager),
            _ => (c.traffic_compiled, c.saved_compiled),
        };
        let launch_us = match stack {
            Stack::MegatronCore => c.host_megatron_us,
            Stack::HandFused if software.framework == Framework::Nanotron => c.host_nanotron_us,
            Stack::MegatronLegacy | Stack::HandFused => c.host_legacy_us,
            Stack::Torch if software.is_eager() => c.host_eager_us,
            Stack::Torch => c.host_torch_us,
            Stack::Jax => c.host_torch_us * c.host_graphed,
        };
        let blackwell = scenario.cluster.gpu.architecture == Generation::Blackwell;
        let quantised = workload.precision.is_quantised();
        let fp8_attention =
            software.tuned && quantised && blackwell && software.date >= Month::new(2025, 6);
        // Old Megatron's constant is for the hosts of its time.
        let older_cpu = scenario.cluster.gpu.architecture <= Generation::Ampere
            && stack != Stack::MegatronLegacy;
        let launch_s = 1e-6 * launch_us * factor(older_cpu, c.host_older_cpu);
        let graphed = factor(software.cuda_graphs, c.host_graphed);
        // From 26.06, one kernel runs a layer's experts on Blackwell, with no trip to the host.
        let fused_experts = stack == Stack::MegatronCore
            && blackwell
            && quantised
            && software.date >= Month::new(2026, 6);
        let static_experts = workload.moe_routing == Routing::Capacity || fused_experts;
        // Old Megatron's loop does little between steps. Later trainers log, clip and check each layer.
        let bookkeeping_s = match stack {
            Stack::MegatronLegacy if software.framework != Framework::Nemo => 0.0,
            _ => {
                1e-3 * if stack.is_megatron() { c.step_ms } else { c.step_other_ms }
                    + f64::from(scenario.model.layers) * c.launches_per_layer_update * launch_s
            }
        };
        let jitter_s = 1e-3 * c.step_jitter_ms * f64::from(scenario.cluster.gpus).sqrt();
        let only_masks = software.framework == Framework::HfTrainer
            && software.attention == AttentionKernel::Cudnn;
        Self {
            stack,
            expert_traffic: factor(fused_experts, c.fused_experts),
            traffic: traffic * libm::pow(c.progress_pointwise, years),
            quantise: if software.uses_transformer_engine() {
                c.quantise_fused
            } else {
                c.quantise_separate
            },
            loss_passes: if software.loss == Loss::Full {
                c.loss_full_passes
            } else {
                c.loss_fused_passes
            },
            score_passes: if stack.is_megatron() {
                c.score_passes_megatron
            } else {
                c.score_passes_eager
            },
            attention: libm::pow(c.progress_attention, years.max(-1.5))
                * factor(fp8_attention, c.fp8_attention),
            skips_other_samples: workload.packing == Packing::Documents && !only_masks,
            launch_s: launch_s * graphed,
            expert_launch_s: launch_s * factor(static_experts, graphed),
            block_hooks_s: if stack == Stack::Torch && scenario.cluster.gpus > 1 {
                1e-6 * c.host_eager_us * c.launches_distributed_block * graphed
            } else {
                0.0
            },
            step_s: (bookkeeping_s + jitter_s) * graphed,
            gap_s: 1e-6 * c.operator_gap_us * graphed,
            stragglers: 1.0 + c.stragglers * libm::log2(f64::from(scenario.cluster.gpus)),
            accumulation_bytes: if stack == Stack::MegatronCore {
                0.0
            } else {
                c.accumulation_bytes
            },
            weight_gradient: factor(
                stack == Stack::MegatronCore && software.fp32_gradients,
                c.fp32_weight_gradient,
            ),
            recomputed_share: match stack {
                Stack::Torch if software.date.year < 2023 => c.recompute_reentrant,
                // A block's last matmul is needed by no backward kernel, so it is not repeated.
                Stack::Torch | Stack::Jax => c.recompute_early_stop,
                _ => 1.0,
            },
            saved,
            reserve: match software.framework {
                _ if software.uses_deepspeed() => c.reserve_deepspeed,
                Framework::Nanotron => c.reserve_nanotron,
                _ => c.reserve,
            },
            logit_bytes: match software.loss {
                Loss::Full if software.model_code == ModelCode::Transformers => c.logit_full_bytes,
                Loss::Full if stack == Stack::Torch => c.logit_torch_bytes,
                Loss::Full => c.logit_megatron_bytes,
                Loss::Fused => c.logit_fused_bytes,
                Loss::Chunked => c.logit_chunked_bytes,
            },
        }
    }
}

/// `value` where it `applies`, and otherwise no change.
pub(super) fn factor(applies: bool, value: f64) -> f64 {
    if applies { value } else { 1.0 }
}
