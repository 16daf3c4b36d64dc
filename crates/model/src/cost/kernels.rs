//! The time of one kernel on one GPU.

use crate::operators::{Attention, Matmul};
use crate::{AttentionKernel, Constants, Generation, Gpu, PowerClass, Precision};

/// cuBLAS computes large products in tiles of 128 × 256 outputs.
const TILE_OUTPUTS: f64 = 128.0 * 256.0;
/// Flash kernels give each thread block 128 queries of one head.
const BLOCK_QUERIES: f64 = 128.0;
/// Attention shares are stated for this head size.
const USUAL_HEAD: f64 = 128.0;
/// A fused backward pass has five matmuls to the forward's two (Dao 2023).
const FUSED_BACKWARD_FLOPS: f64 = 2.5;

const POWER_LIMIT_DELAY_S: f64 = 5e-3;

/// Seconds of a forward pass and of its backward pass.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PassTimes {
    pub forward: f64,
    pub backward: f64,
}

impl PassTimes {
    pub fn scaled(self, factor: f64) -> Self {
        Self { forward: self.forward * factor, backward: self.backward * factor }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.forward += other.forward;
        self.backward += other.backward;
    }

    pub fn total(self) -> f64 {
        self.forward + self.backward
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatmulPass {
    Forward,
    InputGradient,
    /// Accumulated in FP32.
    WeightGradient,
}

/// One GPU's sustained rates.
#[derive(Clone, Debug)]
pub struct Device<'a> {
    gpu: &'a Gpu,
    constants: &'a Constants,
    /// Seconds for a FLOP of matmul, by [`Precision`].
    flop_s: [f64; Precision::ALL.len()],
    byte_s: f64,
    kernel_s: f64,
}

impl<'a> Device<'a> {
    pub fn new(gpu: &'a Gpu, vboost: bool, constants: &'a Constants) -> Self {
        let c = constants;
        let share = sustained_share(gpu.class, c) * if vboost { c.vboost_gain } else { 1.0 };
        let flop_s = std::array::from_fn(|index| {
            let precision = Precision::ALL[index];
            let share = match precision {
                // Without tensor cores, only cards of very low power are held back.
                Precision::Fp32 if gpu.class != PowerClass::LowPower => {
                    c.matmul_fp32 * fp32_dual_issue(gpu)
                }
                Precision::Fp32 => share * fp32_dual_issue(gpu),
                Precision::Tf32 | Precision::Fp16 | Precision::Bf16 => share,
                Precision::Fp8 if gpu.architecture == Generation::Blackwell => {
                    share * c.fp8_blackwell_efficiency
                }
                Precision::Fp8 => share * c.fp8_efficiency,
                Precision::Mxfp8 => share * c.mxfp8_efficiency,
                Precision::Nvfp4 => {
                    let usual = (4.0 * gpu.nearest_peak_flops(Precision::Bf16)
                        / gpu.nearest_peak_flops(precision))
                    .min(1.0);
                    share * c.fp4_efficiency * (usual + c.fp4_extra_peak * (1.0 - usual))
                }
            };
            1.0 / (gpu.nearest_peak_flops(precision) * share.min(1.0))
        });
        Self {
            gpu,
            constants,
            flop_s,
            byte_s: 1e-9 / (gpu.memory_gbs * c.stream_share),
            kernel_s: c.kernel_us * 1e-6,
        }
    }

    /// Seconds to read or write `bytes` of the GPU's memory.
    pub fn stream_s(&self, bytes: f64) -> f64 {
        bytes * self.byte_s
    }

    /// Seconds for one memory-bound kernel.
    pub fn stream_kernel_s(&self, bytes: f64) -> f64 {
        self.kernel_s + self.stream_s(bytes)
    }

    /// Seconds for `flops` at the sustained matmul rate.
    pub fn arithmetic_s(&self, flops: f64, precision: Precision) -> f64 {
        flops * self.flop_s[precision as usize]
    }

    /// The factor on the time of a kernel that runs alone for `seconds`. The clock falls to its
    /// sustained level within milliseconds.
    pub fn burst_factor(&self, seconds: f64) -> f64 {
        let share = sustained_share(self.gpu.class, self.constants);
        let still_boosted = 1.0 / (1.0 + seconds / POWER_LIMIT_DELAY_S);
        share / (share + self.constants.burst_share * still_boosted * (1.0 - share))
    }

    /// Seconds for one pass of a matmul: its arithmetic, a part-filled last wave of tiles, and the
    /// memory traffic that arithmetic does not hide.
    pub fn matmul_s(&self, matmul: &Matmul, pass: MatmulPass) -> f64 {
        let c = self.constants;
        let Matmul { groups, rows, inputs, outputs, precision, .. } = *matmul;
        let element = precision.unquantised().bytes();
        let (m, n, k, output_bytes) = match pass {
            MatmulPass::Forward => (rows, outputs, inputs, element),
            MatmulPass::InputGradient => (rows, inputs, outputs, element),
            MatmulPass::WeightGradient => (inputs, outputs, rows, 8.0),
        };
        let useful = groups * m * n;
        let wave = f64::from(self.gpu.sms) * TILE_OUTPUTS;
        // Products smaller than a wave get smaller tiles, or are split along k.
        let lost = c.matmul_lost_waves * wave * useful / (useful + 0.25 * wave);
        let grouping = if groups > 1.0 { c.grouped_efficiency } else { 1.0 };
        let arithmetic = self.arithmetic_s(2.0 * k * (useful + lost), precision) / grouping;
        let traffic =
            self.stream_s(groups * ((m + n) * k * precision.bytes() + m * n * output_bytes));
        self.kernel_s + (arithmetic + c.matmul_traffic * traffic).max(traffic)
    }

    pub fn attention(&self, core: &Attention, kernel: AttentionKernel) -> PassTimes {
        if kernel == AttentionKernel::Unfused {
            return self.unfused_attention(core, self.constants.score_passes_eager);
        }
        let c = self.constants;
        let (share, softmax_head) = self.attention_share(kernel);
        // Softmax costs the same for each score whatever the head size, so it weighs on small heads.
        let head = (core.qk_dim + core.v_dim) / 2.0;
        let softmax =
            (1.0 + softmax_head / head.min(USUAL_HEAD)) / (1.0 + softmax_head / USUAL_HEAD);
        let wide = kernel == AttentionKernel::Flash1 && head > 64.0;
        let softmax = if wide { c.flash1_wide_heads } else { softmax };
        let blocks = core.sequences * core.heads * (core.queries / BLOCK_QUERIES).max(1.0);
        let idle = 1.0 + c.attention_lost_waves * f64::from(self.gpu.sms) / blocks;
        // A thread block pays to start and finish, and a causal one wastes half of its last tile.
        let ramp = c.attention_ramp_keys * if core.causal { 1.0 } else { 0.5 };
        let flops = core.forward_flops_over(core.span() + ramp);
        let forward = self.arithmetic_s(flops, core.precision) * softmax * idle
            / share.min(1.0 / sustained_share(self.gpu.class, c));
        PassTimes {
            forward: 2.0 * self.kernel_s + forward,
            backward: 4.0 * self.kernel_s + forward * FUSED_BACKWARD_FLOPS * c.attention_backward,
        }
    }

    /// Two batched matmuls over every score, masked or not, with `score_passes` trips to memory.
    pub(crate) fn unfused_attention(&self, core: &Attention, score_passes: f64) -> PassTimes {
        let c = self.constants;
        // Tensor cores need sizes that are multiples of 8.
        let aligned = (core.qk_dim as u32).is_multiple_of(8) || core.precision == Precision::Fp32;
        let slowdown = if aligned { 1.0 } else { c.misaligned_heads } / c.unfused_share;
        let arithmetic =
            self.arithmetic_s(core.forward_flops_over(core.keys), core.precision) * slowdown;
        let scores = core.sequences * core.heads * core.queries * core.keys;
        let traffic = self.stream_s(scores * core.precision.bytes() * score_passes);
        PassTimes {
            forward: arithmetic + 0.45 * traffic,
            backward: 2.0 * arithmetic + 0.55 * traffic,
        }
    }

    /// The kernel's share of the matmul rate, and the head size at which softmax halves it.
    fn attention_share(&self, kernel: AttentionKernel) -> (f64, f64) {
        let c = self.constants;
        let asynchronous = matches!(kernel, AttentionKernel::Flash3 | AttentionKernel::Cudnn);
        // Consumer Blackwell, and Hopper with its tensor cores cut, have Ampere's balance.
        let slow_tensor_cores =
            matches!(self.gpu.class, PowerClass::Workstation | PowerClass::Unthrottled);
        let (share, softmax_head) = match (self.gpu.architecture, asynchronous) {
            (generation, _) if generation.is_amd() => (c.attention_amd, c.softmax_hopper),
            (Generation::Volta | Generation::Turing, _) => (c.attention_turing, c.softmax_ampere),
            _ if slow_tensor_cores => (c.flash2_ampere, c.softmax_ampere),
            (Generation::Blackwell, true) => (c.cudnn_blackwell, c.softmax_blackwell),
            (Generation::Blackwell, false) => (c.flash2_blackwell, c.softmax_ampere),
            (Generation::Hopper, true) => (c.cudnn_hopper, c.softmax_hopper),
            (Generation::Hopper, false) => (c.flash2_hopper, c.softmax_ampere),
            _ => (c.flash2_ampere, c.softmax_ampere),
        };
        if kernel == AttentionKernel::Flash1 {
            (share * c.flash1_share, 0.0)
        } else {
            (share, softmax_head)
        }
    }
}

fn sustained_share(class: PowerClass, c: &Constants) -> f64 {
    match class {
        PowerClass::V100 => c.matmul_v100,
        PowerClass::A100 => c.matmul_a100,
        PowerClass::A100Capped => c.matmul_a100_capped,
        PowerClass::H100 => c.matmul_h100,
        PowerClass::H100Capped => c.matmul_h100_capped,
        PowerClass::B200 => c.matmul_b200,
        PowerClass::Gb200 => c.matmul_gb200,
        PowerClass::B300 => c.matmul_b300,
        PowerClass::Gb300 => c.matmul_gb300,
        PowerClass::L40s => c.matmul_l40s,
        PowerClass::LowPower => c.matmul_low_power,
        PowerClass::Workstation => c.matmul_workstation,
        PowerClass::Unthrottled => c.matmul_unthrottled,
        PowerClass::Mi300 => c.matmul_mi300,
        PowerClass::Mi325 => c.matmul_mi325,
        PowerClass::Mi355 => c.matmul_mi355,
    }
}

/// Graphics chips quote FP32 on lanes half of which also do all integer and address work.
fn fp32_dual_issue(gpu: &Gpu) -> f64 {
    let graphics = matches!(
        gpu.class,
        PowerClass::L40s | PowerClass::LowPower | PowerClass::Workstation | PowerClass::Unthrottled
    );
    if graphics && gpu.architecture >= Generation::Ampere { 0.7 } else { 1.0 }
}
