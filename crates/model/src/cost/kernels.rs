//! The time of one kernel on one GPU.

use crate::operators::{Attention, Matmul, Scan};
use crate::units::{Bytes, BytesPerSecond, Flops, FlopsPerSecond, PassTimes, Seconds};
use crate::{AttentionKernel, Cluster, Constants, Generation, Gpu, PowerClass, Precision};

/// cuBLAS computes large products in tiles of 128 × 256 outputs.
const TILE_OUTPUTS: f64 = 128.0 * 256.0;
/// A product of this share of a wave loses half as much as a large one, as it gets smaller tiles or
/// is split along k. An estimate.
const SMALL_PRODUCT_WAVES: f64 = 0.25;
/// An FP32 sum is read and written.
pub(super) const ACCUMULATED_BYTES: f64 = 8.0;
/// Tensor cores need sizes that are multiples of this (NVIDIA's guide to matrix multiplication).
pub(super) const ALIGNMENT: u64 = 8;
/// FP4's peak over the 16-bit one, on GPUs whose tensor cores double at each step down.
const USUAL_FP4_GAIN: f64 = 4.0;
/// Graphics chips quote FP32 on lanes half of which also do all integer and address work. An estimate.
const DUAL_ISSUE_SHARE: f64 = 0.7;
/// Graphics cards boost above the clock of their data sheets.
const MOST_SHARE: f64 = 1.06;
/// How soon the clock falls to its sustained level. An estimate.
const POWER_LIMIT_DELAY: Seconds = Seconds::from_ms(5.0);

/// Flash kernels give each thread block 128 queries of one head.
const BLOCK_QUERIES: f64 = 128.0;
/// Attention shares are stated for this head size.
const USUAL_HEAD: f64 = 128.0;
/// FlashAttention-1 was tuned for heads up to this size.
const WIDEST_FLASH1_HEAD: f64 = 64.0;
/// The part of `ramp_keys` that starts and finishes a thread block. A causal kernel also
/// wastes half of its last tile. Timings of unmasked kernels give 0.1 to 0.8.
const UNMASKED_RAMP_SHARE: f64 = 0.35;
/// Fused attention's fixed cost in smallest kernels, forward and backward. An estimate.
const FUSED_KERNELS: (f64, f64) = (2.0, 4.0);
/// The forward pass's share of unfused attention's trips to memory. An estimate.
const FORWARD_SCORE_PASSES: f64 = 0.45;
/// A scan's backward pass runs the forward one again, then twice its work.
const SCAN_BACKWARD: f64 = 3.0;

/// Probe results store these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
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
    /// The share of its peak that it sustains.
    sustained: f64,
    /// By [`Precision`].
    matmul_rates: [FlopsPerSecond; Precision::ALL.len()],
    memory_rate: BytesPerSecond,
    smallest_kernel: Seconds,
}

impl<'a> Device<'a> {
    pub fn new(gpu: &'a Gpu, vboost: bool, constants: &'a Constants) -> Self {
        Self::sustaining(sustained_share(gpu, constants), gpu, vboost, constants)
    }

    /// Under the power limit of its host.
    pub fn in_cluster(cluster: &'a Cluster, constants: &'a Constants) -> Self {
        let Cluster { gpu, vboost, gpus_per_node, .. } = cluster;
        match gpu.class == PowerClass::Gh200 && *gpus_per_node > 1 {
            true => Self::sustaining(constants.matmul_h100_capped, gpu, *vboost, constants),
            false => Self::new(gpu, *vboost, constants),
        }
    }

    fn sustaining(sustained: f64, gpu: &'a Gpu, vboost: bool, constants: &'a Constants) -> Self {
        let c = constants;
        let share = sustained * if vboost { c.vboost_gain } else { 1.0 };
        let matmul_rates = std::array::from_fn(|index| {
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
                    let usual = (USUAL_FP4_GAIN * gpu.nearest_peak_flops(Precision::Bf16)
                        / gpu.nearest_peak_flops(precision))
                    .min(1.0);
                    share * c.fp4_efficiency * (usual + c.fp4_extra_peak * (1.0 - usual))
                }
            };
            FlopsPerSecond(gpu.nearest_peak_flops(precision)) * share.min(MOST_SHARE)
        });
        Self {
            gpu,
            constants,
            sustained,
            matmul_rates,
            memory_rate: BytesPerSecond::from_gbs(gpu.memory_gbs) * c.stream_share,
            smallest_kernel: Seconds::from_us(c.kernel_us),
        }
    }

    /// To read or write `bytes` of the GPU's memory.
    #[inline]
    pub fn memory_time(&self, bytes: Bytes) -> Seconds {
        bytes / self.memory_rate
    }

    /// One kernel that does only that.
    pub fn memory_bound_time(&self, bytes: Bytes) -> Seconds {
        self.smallest_kernel + self.memory_time(bytes)
    }

    /// At the sustained matmul rate.
    #[inline]
    pub fn arithmetic_time(&self, flops: Flops, precision: Precision) -> Seconds {
        flops / self.matmul_rates[precision as usize]
    }

    /// The factor on the time of a kernel that runs alone for `time`, and so starts at a boosted clock.
    pub fn burst_factor(&self, time: Seconds) -> f64 {
        let share = self.sustained;
        let still_boosted = 1.0 / (1.0 + time / POWER_LIMIT_DELAY);
        share / (share + self.constants.burst_share * still_boosted * (1.0 - share))
    }

    /// One pass of a matmul: its arithmetic, a part-filled last wave of tiles, and the memory traffic
    /// that arithmetic does not hide.
    pub fn matmul_time(&self, matmul: &Matmul, pass: MatmulPass) -> Seconds {
        self.matmul_time_with(matmul, pass, ACCUMULATED_BYTES)
    }

    /// The same, where a weight's gradient moves `gradient_bytes` for each weight.
    pub(super) fn matmul_time_with(
        &self,
        matmul: &Matmul,
        pass: MatmulPass,
        gradient_bytes: f64,
    ) -> Seconds {
        let c = self.constants;
        let Matmul { groups, rows, inputs, outputs, precision, .. } = *matmul;
        let element = precision.unquantised().bytes();
        let (m, n, k, output_bytes) = match pass {
            MatmulPass::Forward => (rows, outputs, inputs, element),
            MatmulPass::InputGradient => (rows, inputs, outputs, element),
            MatmulPass::WeightGradient => (inputs, outputs, rows, gradient_bytes),
        };
        let useful = groups * m * n;
        let wave = f64::from(self.gpu.sms) * TILE_OUTPUTS;
        let lost = c.matmul_lost_waves * wave * useful / (useful + SMALL_PRODUCT_WAVES * wave);
        let grouping = if groups > 1.0 { c.grouped_efficiency } else { 1.0 };
        let arithmetic =
            self.arithmetic_time(Flops(2.0 * k * (useful + lost)), precision) / grouping;
        let traffic = self
            .memory_time(groups * Bytes((m + n) * k * precision.bytes() + m * n * output_bytes));
        self.smallest_kernel + (arithmetic + c.matmul_traffic * traffic).max(traffic)
    }

    /// A fused kernel takes the longer of its arithmetic and its memory traffic: a roofline (Williams
    /// et al. 2009). Its backward pass reads the same four tensors, and moves a gradient of each.
    pub fn attention_times(&self, core: &Attention, kernel: AttentionKernel) -> PassTimes {
        let c = self.constants;
        if kernel == AttentionKernel::Unfused {
            return self.unfused_attention_times(core, c.score_passes_eager);
        }
        let forward = self.attention_arithmetic_time(core, kernel);
        let backward = forward * Attention::FUSED_BACKWARD_FLOPS * c.attention_backward;
        let traffic = self.memory_time(core.forward_bytes());
        let (forward_kernels, backward_kernels) = FUSED_KERNELS;
        PassTimes::unsplit(
            forward_kernels * self.smallest_kernel + forward.max(traffic),
            backward_kernels * self.smallest_kernel + backward.max(2.0 * traffic),
        )
    }

    /// The matmuls and the softmax of a fused forward pass.
    fn attention_arithmetic_time(&self, core: &Attention, kernel: AttentionKernel) -> Seconds {
        let c = self.constants;
        let (share, softmax_head) = self.attention_share(kernel);
        let head = (core.qk_dim + core.v_dim) / 2.0;
        let softmax = if kernel == AttentionKernel::Flash1 && head > WIDEST_FLASH1_HEAD {
            c.flash1_wide_heads
        } else {
            // Softmax costs the same for each score whatever the head size, so it weighs on small heads.
            (1.0 + softmax_head / head.min(USUAL_HEAD)) / (1.0 + softmax_head / USUAL_HEAD)
        };
        let blocks = core.sequences * core.heads * (core.queries / BLOCK_QUERIES).max(1.0);
        let idle = 1.0 + c.attention_lost_waves * f64::from(self.gpu.sms) / blocks;
        // Faster matmuls get through more keys in the time that a block takes to start and finish.
        let is_fast =
            self.gpu.architecture == Generation::Blackwell && !self.has_slow_tensor_cores();
        let ramp_keys = if is_fast { c.blackwell_ramp_keys } else { c.ramp_keys };
        let ramp = ramp_keys * if core.causal { 1.0 } else { UNMASKED_RAMP_SHARE };
        let flops = core.forward_flops_over(core.span() + ramp);
        self.arithmetic_time(flops, core.precision) * softmax * idle
            / share.min(1.0 / self.sustained)
    }

    /// Two batched matmuls over every score, masked or not, with `score_passes` trips to memory.
    pub(super) fn unfused_attention_times(&self, core: &Attention, score_passes: f64) -> PassTimes {
        let c = self.constants;
        let aligned =
            (core.qk_dim as u64).is_multiple_of(ALIGNMENT) || core.precision == Precision::Fp32;
        let slowdown = if aligned { 1.0 } else { c.misaligned_heads } / c.unfused_share;
        let arithmetic =
            self.arithmetic_time(core.forward_flops_over(core.keys), core.precision) * slowdown;
        let scores = core.sequences * core.heads * core.queries * core.keys;
        let traffic = self.memory_time(scores * Bytes(core.precision.bytes()) * score_passes);
        PassTimes::unsplit(
            arithmetic + FORWARD_SCORE_PASSES * traffic,
            2.0 * arithmetic + (1.0 - FORWARD_SCORE_PASSES) * traffic,
        )
    }

    pub fn scan_times(&self, scan: &Scan) -> PassTimes {
        let c = self.constants;
        // Its many small steps keep the processors busy, so faster memory alone gains nothing.
        let processors = BytesPerSecond::from_gbs(f64::from(self.gpu.sms) * c.scan_processor_gbs);
        let rate = self.memory_rate.min(processors);
        let state =
            self.arithmetic_time(scan.forward_flops, scan.precision) + scan.state_bytes / rate;
        let forward = state * c.scan_state + scan.forward_bytes / rate * c.scan_traffic;
        PassTimes::unsplit(forward, forward * SCAN_BACKWARD)
    }

    /// Consumer Blackwell, and Hopper with its tensor cores cut, have Ampere's balance.
    fn has_slow_tensor_cores(&self) -> bool {
        matches!(self.gpu.class, PowerClass::Workstation | PowerClass::Unthrottled)
    }

    /// The kernel's share of the matmul rate, and the head size at which softmax halves it.
    fn attention_share(&self, kernel: AttentionKernel) -> (f64, f64) {
        let c = self.constants;
        let asynchronous = matches!(kernel, AttentionKernel::Flash3 | AttentionKernel::Cudnn);
        let (share, softmax_head) = match (self.gpu.architecture, asynchronous) {
            (generation, _) if generation.is_amd() => (c.attention_amd, c.softmax_hopper),
            (Generation::Volta | Generation::Turing, _) => (c.attention_turing, c.softmax_ampere),
            _ if self.has_slow_tensor_cores() => (c.flash2_ampere, c.softmax_ampere),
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

fn sustained_share(gpu: &Gpu, c: &Constants) -> f64 {
    match gpu.class {
        PowerClass::V100 => c.matmul_v100,
        PowerClass::A100 => c.matmul_a100,
        PowerClass::A100Capped => c.matmul_a100_capped,
        PowerClass::H100 | PowerClass::Gh200 => c.matmul_h100,
        PowerClass::H100Capped => c.matmul_h100_capped,
        PowerClass::B200 => c.matmul_b200,
        PowerClass::Gb200 => c.matmul_gb200,
        PowerClass::B300 => c.matmul_b300,
        PowerClass::Gb300 => c.matmul_gb300,
        PowerClass::L40s => c.matmul_l40s,
        PowerClass::LowPower if gpu.architecture == Generation::Turing => c.matmul_t4,
        PowerClass::LowPower => c.matmul_low_power,
        PowerClass::Workstation => c.matmul_workstation,
        PowerClass::Unthrottled => c.matmul_unthrottled,
        PowerClass::Mi300 => c.matmul_mi300,
        PowerClass::Mi325 => c.matmul_mi325,
        PowerClass::Mi355 => c.matmul_mi355,
    }
}

fn fp32_dual_issue(gpu: &Gpu) -> f64 {
    let graphics = matches!(
        gpu.class,
        PowerClass::L40s | PowerClass::LowPower | PowerClass::Workstation | PowerClass::Unthrottled
    );
    if graphics && gpu.architecture >= Generation::Ampere { DUAL_ISSUE_SHARE } else { 1.0 }
}
