//! The time of one operator in a framework, on the GPU and on the host.

use super::Pricer;
use super::factors::factor;
use super::kernels::{ALIGNMENT, MatmulPass};
use crate::operators::{
    Attention, CommunicationKind, Matmul, MemoryBound, MemoryBoundKind, Operator, Work,
};
use crate::units::{Bytes, PassTimes, Seconds};
use crate::{AttentionKernel, Bias, ContextKind, Dispatcher, Layout, Precision};

/// A backward pass does twice the work of a forward one (Kaplan et al. 2020, section 2.1).
pub(super) const FORWARD_SHARE: f64 = 1.0 / 3.0;
/// The host's time to launch a collective, over an operator's. An estimate.
const COLLECTIVE_LAUNCH: f64 = 0.5;
/// Of the outputs that can have any number, only a vocabulary is wider than this.
const WIDEST_ROUTER: f64 = 1024.0;
/// The longest sequences of the fine-tunes that set `packed_samples`.
const LONGEST_PACKED: f64 = 4096.0;
/// The length of the sample that a token lies in, over the mean length: E[L²] / E[L]², which is 2
/// for lengths that are spread exponentially.
const TOKEN_WEIGHTED_LENGTH: f64 = 2.0;

impl Pricer<'_> {
    /// An operator's time on its own, before any overlap.
    pub fn operator_times(
        &self,
        operator: &Operator,
        layout: &Layout,
        imbalance: f64,
    ) -> PassTimes {
        let mut times = match operator.work {
            Work::Matmul(matmul) => {
                self.matmul_times(&matmul, operator) * factor(operator.weights.routed, imbalance)
            }
            Work::Attention(core) => self.attention_times(&core, layout),
            Work::Scan(scan) => self.device.scan_times(&scan),
            Work::MemoryBound(kernel) => self.memory_bound_times(&kernel, layout, imbalance),
            Work::Communication(traffic) => self.communication_times(&traffic, layout, imbalance),
        };
        let gaps = operator.launches * self.factors.gap;
        times += PassTimes::unsplit(gaps * FORWARD_SHARE, gaps * (1.0 - FORWARD_SHARE));
        match operator.phase.has_backward() {
            true => times,
            false => PassTimes::unsplit(times.forward, Seconds::ZERO),
        }
    }

    /// The host's time to launch an operator and its backward pass.
    pub(super) fn host_time(&self, operator: &Operator, layout: &Layout) -> Seconds {
        let (c, factors) = (self.constants, &self.factors);
        match operator.work {
            Work::Matmul(matmul) if operator.weights.routed => {
                self.experts_host_time(&matmul, operator)
            }
            Work::Matmul(_) => {
                operator.launches * self.launches_per_matrix(operator) * factors.launch
            }
            Work::Communication(traffic) if traffic.kind == CommunicationKind::Expert => {
                let fused = layout.moe_dispatcher != Dispatcher::AllToAll;
                factors.expert_launch
                    * if fused { c.launches_fused_dispatch } else { c.launches_all_to_all }
            }
            Work::Communication(_) => operator.launches * factors.launch * COLLECTIVE_LAUNCH,
            Work::Attention(core) if !core.causal => {
                (operator.launches + factors.padding_mask_launches) * factors.launch
            }
            _ => operator.launches * factors.launch,
        }
    }

    fn matmul_times(&self, matmul: &Matmul, operator: &Operator) -> PassTimes {
        let (device, c) = (&self.device, self.constants);
        let misaligned = matmul.outputs > WIDEST_ROUTER
            && !(matmul.outputs as u64).is_multiple_of(ALIGNMENT)
            && matmul.precision != Precision::Fp32
            && self.factors.misaligned_logits;

        let slowdown = factor(misaligned, c.misaligned_matmul)
            * factor(operator.weights.routed, self.grouped_ramp(matmul));
        let product = |pass| match operator.weights.routed {
            true => device.matmul_time_with(matmul, pass, self.expert_gradient_bytes()) * slowdown,
            false => device.matmul_time(matmul, pass) * slowdown,
        };
        let (forward_bytes, backward_bytes) = self.bytes_around(matmul, operator);
        let weight_gradient = if matmul.trained {
            let weights = matmul.groups * matmul.inputs * matmul.outputs;
            product(MatmulPass::WeightGradient) * self.factors.weight_gradient
                + device.memory_time(weights * self.factors.accumulation)
        } else {
            Seconds::ZERO
        };
        let mut times = self.unpacking_times(matmul, operator);
        times.forward += self.loop_stall(matmul, operator);
        times += PassTimes {
            forward: product(MatmulPass::Forward) + device.memory_time(forward_bytes),
            input_gradient: product(MatmulPass::InputGradient) + device.memory_time(backward_bytes),
            weight_gradient,
        };
        times
    }

    /// Narrow experts spend much of each tile starting and finishing it.
    pub(super) fn grouped_ramp(&self, matmul: &Matmul) -> f64 {
        1.0 + self.constants.grouped_ramp / matmul.inputs.min(matmul.outputs)
    }

    /// The memory traffic of the kernels that serve a matmul, forward and backward.
    fn bytes_around(&self, matmul: &Matmul, operator: &Operator) -> (Bytes, Bytes) {
        let (c, factors, scenario) = (self.constants, &self.factors, self.scenario);
        let (rows, weights) =
            (matmul.groups * matmul.rows, matmul.groups * matmul.inputs * matmul.outputs);
        let unfused = factor(operator.weights.routed, factors.expert_traffic);
        let (mut forward, mut backward, mut each_pass) = (0.0, 0.0, 0.0);
        if matmul.precision.is_quantised() {
            // The input and the output's gradient are read in two bytes and written in one. The
            // weight's gradient needs a transposed copy too.
            let copies = if matmul.trained { 2.0 } else { 1.0 };
            let bytes_per_column = rows * (2.0 + copies) * factors.quantise * unfused;
            forward += bytes_per_column * matmul.inputs;
            backward += bytes_per_column * matmul.outputs;
            if !self.profile.kernels.transformer_engine {
                each_pass += weights * c.weight_quantising_bytes / 2.0;
            }
        }
        if operator.weights.routed && scenario.model.bias() == Bias::All {
            // Grouped kernels cannot add a bias, so it and the activation run unfused.
            each_pass += rows * matmul.outputs * c.expert_bias_bytes * unfused;
        }
        (Bytes(forward + each_pass), Bytes(backward + each_pass))
    }

    fn attention_times(&self, core: &Attention, layout: &Layout) -> PassTimes {
        match self.scenario.software.attention {
            AttentionKernel::Unfused => {
                self.device.unfused_attention_times(core, self.factors.score_passes)
            }
            kernel => {
                let slowdown = self.ring_slowdown(core, layout) * self.factors.attention;
                self.attention_within_samples(core, kernel) * slowdown
            }
        }
    }

    /// Each step of a ring is a kernel of its own, whose output is merged with the last.
    fn ring_slowdown(&self, core: &Attention, layout: &Layout) -> f64 {
        let c = self.constants;
        let steps = if self.scenario.software.cp_kind == ContextKind::Ring { layout.cp } else { 1 };
        let causal_span = core.keys / 2.0;
        let merging = 1.0 + c.ring_step_keys * f64::from(steps - 1) / causal_span;
        let unfused = 1.0 + c.ring_torch * f64::from(steps.ilog2());
        merging * factor(!self.profile.kernels.transformer_engine, unfused)
    }

    /// Fused attention, less the scores between packed samples where the kernel skips those.
    fn attention_within_samples(&self, core: &Attention, kernel: AttentionKernel) -> PassTimes {
        let workload = &self.scenario.workload;
        let is_packed =
            self.factors.skips_other_samples && core.keys == f64::from(workload.seq_len);
        match workload.mean_seq_len {
            Some(mean) if is_packed => {
                let keys = core.keys.min(mean * TOKEN_WEIGHTED_LENGTH);
                let sample = Attention { keys, window: core.window.min(keys), ..*core };
                self.device.attention_times(&sample, kernel)
            }
            // Longer sequences hold longer samples, so the saving that fine-tunes measured is not
            // assumed beyond their lengths.
            None if is_packed && !workload.pre_trains() => {
                let covered = (LONGEST_PACKED / core.keys).min(1.0);
                let saving = (1.0 - self.constants.packed_samples) * covered;
                self.device.attention_times(core, kernel) * (1.0 - saving)
            }
            _ => self.device.attention_times(core, kernel),
        }
    }

    fn memory_bound_times(
        &self,
        kernel: &MemoryBound,
        layout: &Layout,
        imbalance: f64,
    ) -> PassTimes {
        let factors = &self.factors;
        let passes = match kernel.kind {
            MemoryBoundKind::Pointwise => factors.traffic,
            MemoryBoundKind::Routing => self.routing_passes(layout, imbalance),
            MemoryBoundKind::Unfused => factors.unfused_traffic,
            // Half of them forward, and half backward.
            MemoryBoundKind::Loss => factors.loss_passes / 2.0,
        };
        PassTimes::unsplit(
            self.device.memory_bound_time(kernel.forward_bytes * passes),
            self.device.memory_bound_time(kernel.backward_bytes * passes),
        )
    }
}
