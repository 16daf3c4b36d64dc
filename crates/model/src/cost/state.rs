//! The bytes that each framework keeps and sends for one parameter.

use super::prices::ParameterCounts;
use crate::frameworks::MixedPrecision;
use crate::options::*;
use crate::units::Bytes;
use crate::{Constants, FrameworkProfile, Generation, Scenario};

const FP32: Bytes = Bytes(4.0);
const HALF: Bytes = Bytes(2.0);
const FP8: Bytes = Bytes(1.0);
/// NF4 with double quantisation (Dettmers et al. 2023, section 3).
const NF4: Bytes = Bytes(0.5 + 0.127 / 8.0);

#[derive(Clone, Copy, Debug)]
pub(super) struct StateBytes {
    /// A trained weight as the model holds it.
    pub weight: Bytes,
    pub frozen: Bytes,
    /// What quantising adds to a block's matrix, where the 16-bit weight stays beside its copies.
    pub quantising_adds: Bytes,
    /// What it saves, where they replace that weight.
    pub quantising_saves: Bytes,
    /// The 16-bit copy that matmuls use, where the weight itself is FP32.
    pub working_copy: Bytes,
    pub gradient: Bytes,
    /// Moments, and the FP32 master weight where the model holds a 16-bit one.
    pub optimizer: Bytes,
    /// FP32 copies of a gradient shard that live through the optimizer step.
    pub step_scratch: Bytes,
    /// Padding and scratch space of flat buffers.
    pub extra: Bytes,
    /// Whether gradients are dropped after each step, and not kept in a buffer.
    pub frees_gradients: bool,
    /// A weight as data parallelism sends it.
    pub gathered: Bytes,
    /// A gradient as it sends that.
    pub reduced: Bytes,
}

impl StateBytes {
    pub fn new(scenario: &Scenario, profile: &FrameworkProfile, c: &Constants) -> Self {
        let full = Self::with_fp32_state(scenario, profile, c);
        let mut state = Self::in_precision(full, &scenario.workload);
        if profile.state.scheme == (MixedPrecision::Fp32Weights { reduces_in_fp32: true }) {
            state.reduced = FP32;
        }
        // Those who compile a model also ask for the fused AdamW.
        let copies = profile.state.copies_weights_in_step
            && scenario.workload.optimizer == Optimizer::AdamW
            && !scenario.software.compile;
        Self { step_scratch: if copies { state.weight } else { state.step_scratch }, ..state }
    }

    #[inline]
    pub fn has_working_copy(&self) -> bool {
        self.working_copy > Bytes::ZERO
    }

    /// The weights in the smallest form that a matmul can take them from.
    pub fn least_weight_bytes(&self, parameters: &ParameterCounts) -> Bytes {
        parameters.all() * self.frozen - parameters.quantisable * self.quantising_saves
    }

    fn in_precision(full: Self, workload: &Workload) -> Self {
        let moments = Bytes(workload.optimizer.moment_bytes());
        let half_moments = Bytes(workload.optimizer.half_moment_bytes());
        match workload.state_precision {
            StatePrecision::Fp32 => full,
            StatePrecision::Bf16Moments => {
                Self { optimizer: full.optimizer.beyond(moments) + half_moments, ..full }
            }
            StatePrecision::Bf16 => Self {
                weight: HALF,
                working_copy: Bytes::ZERO,
                gradient: HALF,
                optimizer: half_moments,
                step_scratch: Bytes::ZERO,
                reduced: HALF,
                ..full
            },
        }
    }

    fn with_fp32_state(scenario: &Scenario, profile: &FrameworkProfile, c: &Constants) -> Self {
        let (software, workload) = (&scenario.software, &scenario.workload);
        let element = Bytes(workload.precision.unquantised().bytes());
        let quantised = quantised_bytes(scenario, profile, element);
        let (master, moments) =
            (Bytes(workload.precision.master_bytes()), Bytes(workload.optimizer.moment_bytes()));
        let gradient = if software.fp32_gradients { FP32 } else { element };
        let mixed = Self {
            weight: element,
            frozen: element,
            quantising_adds: quantised.beyond(element),
            quantising_saves: element.beyond(quantised),
            working_copy: Bytes::ZERO,
            gradient,
            optimizer: master + moments,
            step_scratch: Bytes::ZERO,
            extra: Bytes(if profile.state.frees_gradients { 0.0 } else { c.state_extra_bytes }),
            frees_gradients: profile.state.frees_gradients,
            gathered: if gathers_fp8(scenario, profile) { FP8 } else { element },
            reduced: gradient,
        };
        match profile.state.scheme {
            MixedPrecision::Master => mixed,
            MixedPrecision::MasterAndFp32Gradients => Self { gradient: FP32, ..mixed },
            MixedPrecision::Megatron => Self { step_scratch: FP32 - gradient, ..mixed },
            MixedPrecision::SplitMaster => Self { optimizer: master / 2.0 + moments, ..mixed },
            MixedPrecision::DeepSpeedPipeline if workload.precision == Precision::Bf16 => {
                Self { gradient: element + FP32, reduced: FP32, ..mixed }
            }
            MixedPrecision::DeepSpeed | MixedPrecision::DeepSpeedPipeline => {
                Self { step_scratch: master, ..mixed }
            }
            MixedPrecision::Fp32Weights { reduces_in_fp32 } => Self {
                weight: FP32,
                working_copy: master / 2.0,
                gradient: FP32,
                optimizer: moments,
                reduced: if reduces_in_fp32 { FP32 } else { element },
                ..mixed
            },
            MixedPrecision::NoMaster => Self { optimizer: moments.min(FP32), ..mixed },
        }
    }
}

/// Whether the model holds and gathers its matrices in FP8, with no 16-bit copy.
fn gathers_fp8(scenario: &Scenario, profile: &FrameworkProfile) -> bool {
    scenario.workload.precision == Precision::Fp8 && profile.libraries.fp8_weights
}

/// All copies of a weight that may be quantised, and that otherwise takes `element`.
fn quantised_bytes(scenario: &Scenario, profile: &FrameworkProfile, element: Bytes) -> Bytes {
    let (software, workload) = (&scenario.software, &scenario.workload);
    match workload.base_weights() {
        Some(BaseWeights::Nf4 | BaseWeights::Gptq) => return NF4,
        Some(BaseWeights::Int8) => return FP8,
        Some(BaseWeights::Unquantised) | None => {}
    }
    if !workload.precision.is_quantised() || !profile.kernels.transformer_engine {
        return element;
    }
    let copy = Bytes(workload.precision.bytes());
    // Benchmark submissions hold frozen matrices only as they are multiplied.
    if software.tuned && workload.uses_adapters() {
        return copy;
    }
    // Only Blackwell multiplies per-tensor FP8 without a transposed copy.
    let untransposed = workload.precision == Precision::Fp8
        && scenario.cluster.gpu.architecture == Generation::Blackwell;
    let copies = if untransposed { copy } else { 2.0 * copy };
    if gathers_fp8(scenario, profile) { copies } else { element + copies }
}
