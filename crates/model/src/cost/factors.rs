//! The constants that apply to a scenario's software.

use super::operator::FORWARD_SHARE;
use crate::frameworks::MixedPrecision;
use crate::options::*;
use crate::units::{Bytes, Seconds};
use crate::{Constants, FrameworkProfile, Generation, Scenario};

/// Kernels' progress is measured from this year.
const REFERENCE_YEAR: f64 = 2025.0;
/// The first years in which enough runs measure it, for memory-bound kernels and for attention.
const EARLIEST_YEAR: f64 = 2022.0;
const EARLIEST_ATTENTION_YEAR: f64 = 2023.5;
/// bitsandbytes steps each tensor from Python, and waits for its kernel. An estimate.
const LAUNCHES_PER_TENSOR: f64 = 2.0;

/// The backward pass of an FP32 softmax holds three more FP32 tensors, and a 16-bit one has gone.
const EAGER_SCORE_GRADIENT: Bytes = Bytes(10.0);
/// A Transformers layer has seven matrices and two norms. An adapter adds two modules to a matrix.
const LAYER_MATRICES: f64 = 7.0;
const LAYER_MODULES: f64 = LAYER_MATRICES + 2.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct SoftwareFactors {
    /// Factor on the memory traffic around the experts' matmuls.
    pub expert_traffic: f64,
    /// Factor on the traffic of pointwise kernels.
    pub traffic: f64,
    /// The same for PyTorch's own operators.
    pub unfused_traffic: f64,
    /// Whether the output layer keeps a size that tensor cores take slowly.
    pub misaligned_logits: bool,
    /// Factor on the traffic of quantising a matmul's inputs.
    pub quantise: f64,
    pub loss_passes: f64,
    pub score_passes: f64,
    /// Factor on fused attention's time.
    pub attention: f64,
    /// Whether fused attention skips the scores between samples of one sequence.
    pub skips_other_samples: bool,
    /// Host time to launch a kernel and those of its backward pass.
    pub launch: Seconds,
    /// Host time for a launch in the routed experts. CUDA graphs cover it only where shapes are fixed.
    pub expert_launch: Seconds,
    /// Host time for each block in the hooks of DDP, FSDP or DeepSpeed.
    pub block_hooks: Seconds,
    /// The same for each layer under DeepSpeed's ZeRO-3, which gathers and frees module by module.
    pub zero3_layer_hooks: Seconds,
    /// What a step takes whatever its size: bookkeeping, and waiting for the last process.
    pub step: Seconds,
    /// How long the GPU is idle around each launch.
    pub gap: Seconds,
    /// Factor on the whole step for its slowest GPU, and for a typical team's stalls.
    pub stragglers: f64,
    /// Bytes moved for each weight to add a micro-batch's gradient, where the matmul does not.
    pub accumulation: Bytes,
    /// Forward passes that a recomputed block costs.
    pub recomputed_share: f64,
    /// The share of its host time that it takes again.
    pub relaunched_share: f64,
    /// Whether an eager model's weights are FP32 beside 16-bit matmuls, unless they are sharded.
    pub upcasts: bool,
    /// Bytes that the optimizer moves for each parameter.
    pub optimizer: Bytes,
    /// Factor on the time of a weight's gradient.
    pub weight_gradient: f64,
    /// Factor on the counted activations.
    pub saved: f64,
    /// Memory for each logit.
    pub logit: Bytes,
    /// What the backward pass of unfused attention adds for each score.
    pub score_gradient: Bytes,
    /// Reserved over allocated memory.
    pub reserve: f64,
    pub zero_matmul: f64,
    pub zero3_traffic: f64,
    pub sync_exposed: f64,
    pub sharded_sync_exposed: f64,
    pub padding_mask_launches: f64,
    pub loops_over_experts: bool,
    /// Whether one kernel sorts tokens to their experts, and not PyTorch's indexing.
    pub fuses_routing: bool,
}

impl SoftwareFactors {
    pub fn new(scenario: &Scenario, profile: &FrameworkProfile, c: &Constants) -> Self {
        let Scenario { model, workload, cluster, software } = scenario;
        let FrameworkProfile { kernels, libraries, host, state, quirks, .. } = profile;
        let year = libraries.year.clamp(EARLIEST_YEAR, kernels.measured_until);
        let is_eager = kernels.is_eager(software);
        let (traffic, saved, launch_us) = if is_eager {
            (c.traffic_eager, c.saved_eager, c.host_eager_us)
        } else {
            // Benchmark submissions keep even the activation's input in FP8.
            let is_tuned = kernels.transformer_engine && software.tuned;
            let saved = if is_tuned { c.saved_tuned } else { (kernels.saved)(c) };
            ((kernels.traffic)(c), saved, (host.launch_us)(c))
        };
        // PyTorch's own kernels work out each element's address, so processors bound them too.
        let gbs_per_sm = cluster.gpu.memory_gbs / f64::from(cluster.gpu.sms);
        let unfused_slowdown = libm::hypot(1.0, gbs_per_sm / c.unfused_gbs_per_sm);
        let generation = cluster.gpu.architecture;
        let quantised_on_blackwell =
            workload.precision.is_quantised() && generation == Generation::Blackwell;
        let fp8_attention = quantised_on_blackwell && software.tuned && libraries.fp8_attention;
        let fused_experts = quantised_on_blackwell && kernels.fused_experts;
        let static_experts = workload.moe_routing == Routing::Capacity || fused_experts;
        let older_cpu = generation <= Generation::Ampere && !host.fitted_on_old_cpus;
        let launch = Seconds::from_us(launch_us) * factor(older_cpu, c.host_older_cpu);
        let graphed = factor(software.cuda_graphs, c.host_graphed);
        let has_fp32_weights = matches!(state.scheme, MixedPrecision::Fp32Weights { .. })
            && workload.precision >= Precision::Fp16
            && workload.state_precision != StatePrecision::Bf16;
        let upcasts_frozen = state.stock_adapters
            && workload.has_packed_base()
            && software.model_code == ModelCode::Transformers
            && software.kernels == KernelLibrary::None;
        let in_8_bits = workload.optimizer == Optimizer::AdamW8Bit;
        let fused_optimizer = kernels.fused_optimizer || in_8_bits;
        let adapted_modules =
            workload.adapters.map_or(0.0, |lora| lora.modules.count().min(LAYER_MATRICES));
        let tensors = if workload.uses_adapters() { 2.0 * adapted_modules } else { LAYER_MODULES };
        let stepped_apart = if in_8_bits { tensors } else { 0.0 };
        let layer_launches = c.launches_per_layer_update + stepped_apart * LAUNCHES_PER_TENSOR;
        let bookkeeping = host.step_ms.map_or(Seconds::ZERO, |step_ms| {
            Seconds::from_ms(if cluster.gpus == 1 { c.step_alone_ms } else { step_ms(c) })
                + f64::from(model.layers) * layer_launches * launch
        });
        // The longest of n waits with an exponential tail grows as log n.
        let jitter = Seconds::from_ms(c.step_jitter_ms) * libm::log2(f64::from(cluster.gpus));
        let only_masks =
            kernels.bounds_only_for_flash && software.attention == AttentionKernel::Cudnn;
        Self {
            expert_traffic: factor(fused_experts, c.fused_experts),
            traffic: traffic * libm::pow(c.progress_pointwise, year - REFERENCE_YEAR),
            unfused_traffic: c.traffic_unfused * unfused_slowdown,
            misaligned_logits: !software.compile
                && (kernels.misaligned_logits || software.model_code == ModelCode::Transformers),
            quantise: if kernels.transformer_engine {
                c.quantise_fused
            } else {
                c.quantise_separate
            },
            loss_passes: if software.loss == Loss::Full {
                c.loss_full_passes * unfused_slowdown
            } else {
                c.loss_fused_passes
            },
            score_passes: (kernels.score_passes)(c),
            attention: libm::pow(
                c.progress_attention,
                year.max(EARLIEST_ATTENTION_YEAR) - REFERENCE_YEAR,
            ) * factor(fp8_attention, c.fp8_attention),
            skips_other_samples: workload.packing == Packing::Documents && !only_masks,
            launch: launch * graphed,
            expert_launch: launch * factor(static_experts, graphed),
            zero3_layer_hooks: Seconds::from_ms(c.zero3_module_ms)
                * (LAYER_MODULES + 2.0 * adapted_modules)
                * f64::from(state.is_in_deepspeed() && is_eager),
            block_hooks: if host.block_hooks && cluster.gpus > 1 {
                Seconds::from_us(c.host_eager_us) * c.launches_distributed_block * graphed
            } else {
                Seconds::ZERO
            },
            step: (bookkeeping + jitter) * graphed,
            gap: Seconds::from_us(if is_eager { c.eager_gap_us } else { c.operator_gap_us })
                * graphed,
            stragglers: (1.0 + c.stragglers * libm::log2(f64::from(cluster.gpus)))
                * factor(profile.code.is_team_built(software), c.typical_team),
            accumulation: Bytes(if kernels.fused_accumulation {
                0.0
            } else {
                c.accumulation_bytes
            }),
            weight_gradient: factor(software.fp32_gradients, (quirks.fp32_weight_gradient)(c)),
            // Transformers has long taken the reentrant checkpoint, and adapters follow a block's last matmul.
            recomputed_share: if kernels.eager
                && (software.model_code == ModelCode::Transformers || workload.uses_adapters())
            {
                c.recompute_whole
            } else {
                (kernels.recomputed_share)(c)
            },
            relaunched_share: if is_eager { c.relaunched_eager } else { FORWARD_SHARE },
            upcasts: kernels.eager
                && has_fp32_weights
                && (upcasts_frozen || !workload.uses_adapters()),
            optimizer: Bytes(if fused_optimizer {
                c.optimizer_fused_bytes
            } else {
                c.optimizer_torch_bytes
            }),
            saved,
            reserve: (state.reserve)(c),
            logit: logit_bytes(scenario, profile, c),
            score_gradient: match software.attention {
                AttentionKernel::Unfused if kernels.is_eager(software) => EAGER_SCORE_GRADIENT,
                _ => Bytes::ZERO,
            },
            zero_matmul: (quirks.zero_matmul)(c),
            zero3_traffic: (quirks.zero3_traffic)(c),
            sync_exposed: (profile.overlap.exposed)(c),
            sharded_sync_exposed: (profile.overlap.sharded_exposed)(c),
            padding_mask_launches: match software.attention {
                AttentionKernel::Unfused => 0.0,
                _ => (quirks.padding_mask_launches)(c),
            },
            fuses_routing: !kernels.eager
                || software.kernels == KernelLibrary::TransformerEngine
                || (software.kernels == KernelLibrary::Liger && libraries.liger_experts),
            loops_over_experts: profile.loops_over_experts(software),
        }
    }
}

/// What the loss holds for each logit, at its peak.
fn logit_bytes(scenario: &Scenario, profile: &FrameworkProfile, c: &Constants) -> Bytes {
    let Scenario { model, workload, software, .. } = scenario;
    let in_transformers = software.model_code == ModelCode::Transformers;
    let stays_in_16_bits = !profile.kernels.upcasts_logits
        && workload.pre_trains()
        && workload.state_precision == StatePrecision::Bf16;
    Bytes(match software.loss {
        Loss::Full if in_transformers => c.logit_full_bytes,
        Loss::Full if stays_in_16_bits => c.logit_full_bytes / 2.0,
        Loss::Full => (profile.kernels.logit_bytes)(c),
        // Accelerate returns an FP32 copy of a model's outputs.
        Loss::Fused if in_transformers => c.logit_fused_bytes + 4.0,
        Loss::Fused => c.logit_fused_bytes,
        Loss::Chunked if profile.kernels.few_loss_chunks => c.logit_chunked_bytes,
        // Liger cuts the logits into slices as large as its input, and holds two at a time.
        Loss::Chunked => {
            (4.0 * f64::from(model.hidden) / f64::from(model.vocab)).min(c.logit_chunked_bytes)
        }
    })
}

/// `value` where it `applies`, and otherwise no change.
pub(super) fn factor(applies: bool, value: f64) -> f64 {
    if applies { value } else { 1.0 }
}
