//! What an unsharded eager model costs for holding its weights in FP32.

use super::Pricer;
use crate::operators::{Attention, Matmul, Operator, Work};
use crate::units::{PassTimes, Seconds};
use crate::{AttentionKernel, Layout, Precision};

impl Pricer<'_> {
    /// What that adds to an operator's `times`.
    pub(super) fn upcast_times(
        &self,
        operator: &Operator,
        times: PassTimes,
        layout: &Layout,
    ) -> PassTimes {
        let casts = self.device.memory_time(operator.upcast_bytes * self.factors.traffic);
        let precision = Precision::Fp32;
        let work = match operator.work {
            _ if !self.computes_in_fp32() => None,
            Work::Attention(core) => Some(Work::Attention(Attention { precision, ..core })),
            Work::Matmul(matmul) if !operator.weights.quantisable => {
                Some(Work::Matmul(Matmul { precision, ..matmul }))
            }
            _ => None,
        };
        let (forward, backward) = work.map_or((Seconds::ZERO, Seconds::ZERO), |work| {
            let wide = self.operator_times(&Operator { work, ..*operator }, layout, 1.0);
            let forward = wide.forward.beyond(times.forward);
            (forward, wide.total().beyond(times.total() + forward))
        });
        let backward = if operator.phase.has_backward() { casts + backward } else { backward };
        PassTimes::unsplit(casts + forward, backward)
    }

    /// bitsandbytes casts for its own matmuls, so a script on a packed model needs no autocast.
    /// All the rest then runs in FP32, unless its attention kernel refuses that.
    fn computes_in_fp32(&self) -> bool {
        self.scenario.workload.has_packed_base()
            && !self.profile.state.autocasts
            && self.scenario.software.attention <= AttentionKernel::Flash1
    }
}
