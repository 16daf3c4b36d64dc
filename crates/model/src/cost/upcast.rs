//! What an unsharded eager model costs for holding its weights in FP32.

use super::Pricer;
use crate::operators::{Operator, Work};
use crate::units::{Flops, PassTimes, Seconds};
use crate::{AttentionKernel, Precision};

impl Pricer<'_> {
    /// What that adds to an operator.
    pub(super) fn upcast_times(&self, operator: &Operator) -> PassTimes {
        let casts = self.device.memory_time(operator.upcast_bytes * self.factors.unfused_traffic);
        let is_fused = self.scenario.software.attention != AttentionKernel::Unfused;
        // With the matmuls of the backward pass, for each forward one.
        let (flops, backward) = match operator.work {
            _ if !self.computes_in_fp32() => (Flops::ZERO, 0.0),
            Work::Attention(core) if is_fused => (core.forward_flops_over(core.span()), 2.5),
            Work::Attention(core) => (core.forward_flops_over(core.keys), 2.0),
            Work::Matmul(matmul) if !operator.weights.quantisable && !matmul.trained => {
                (matmul.forward_flops(), 1.0)
            }
            _ => (Flops::ZERO, 0.0),
        };
        let time = |precision| self.device.arithmetic_time(flops, precision);
        let slower = time(Precision::Fp32).beyond(time(Precision::Fp16));
        let backward = casts + slower * backward;
        PassTimes::unsplit(
            casts + slower,
            if operator.phase.has_backward() { backward } else { Seconds::ZERO },
        )
    }

    /// bitsandbytes casts for its own matmuls, so a script on a packed model needs no autocast.
    /// All the rest then runs in FP32, unless its attention kernel refuses that.
    fn computes_in_fp32(&self) -> bool {
        self.scenario.workload.has_packed_base()
            && !self.profile.state.autocasts_packed
            && self.scenario.software.attention <= AttentionKernel::Flash1
    }
}
