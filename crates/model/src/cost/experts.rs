//! What experts cost beyond their counted work: uneven loads, sorting, and waiting for the host.

use super::Pricer;
use super::kernels::ACCUMULATED_BYTES;
use super::operator::FORWARD_SHARE;
use super::prices::ParameterCounts;
use crate::formulas::expected_normal_maximum;
use crate::operators::{Matmul, Operator, Part};
use crate::units::Seconds;
use crate::{Block, Dispatcher, Generation, Layout, Link, Precision, RouterState, Routing};

/// With an adapter, a matrix is three modules.
const ADAPTED_MODULES: f64 = 3.0;
/// Without a grouped kernel, a loop in C++ launches each expert's three matmuls. An estimate.
const FALLBACK_LAUNCHES: f64 = 0.8;

impl Pricer<'_> {
    /// The busiest GPU's tokens over the mean.
    pub fn imbalance(&self, part: Part, layout: &Layout) -> f64 {
        let routes = part == Part::Block(Block::Experts) && layout.ep > 1;
        if !routes || self.scenario.workload.moe_routing != Routing::Real {
            return 1.0;
        }
        let spread = match self.scenario.workload.router_state {
            RouterState::Trained => self.constants.expert_load_spread,
            RouterState::Untrained => self.constants.untrained_load_spread,
        };
        1.0 + spread * expected_normal_maximum(f64::from(layout.ep))
    }

    /// The factor on the traffic of sorting tokens to experts and back.
    pub(super) fn routing_passes(&self, layout: &Layout, imbalance: f64) -> f64 {
        let (c, factors) = (self.constants, &self.factors);
        let passes = match layout.moe_dispatcher {
            // Each GPU sorts its own tokens before it sends them.
            Dispatcher::AllToAll if factors.fuses_routing => c.traffic_routing,
            Dispatcher::AllToAll => c.traffic_routing_eager,
            // These sort the tokens that arrive.
            Dispatcher::DeepEp | Dispatcher::HybridEp => c.traffic_routing * imbalance,
        };
        passes * factors.expert_traffic
    }

    /// The host's time to launch one matmul of each local expert.
    pub(super) fn experts_host_time(&self, matmul: &Matmul, operator: &Operator) -> Seconds {
        let c = self.constants;
        let each = match self.factors.loops_over_experts {
            true => {
                let unpacking = self.launches_per_matrix(operator) - 1.0;
                c.launches_per_looped_expert + operator.launches * unpacking
            }
            false if self.lacks_grouped_kernel() => FALLBACK_LAUNCHES,
            false => c.launches_per_expert,
        };
        (operator.launches * c.launches_grouped + matmul.groups * each) * self.factors.expert_launch
    }

    /// PyTorch's grouped matmul has a kernel only for BF16 on data-centre Hopper and Blackwell.
    fn lacks_grouped_kernel(&self) -> bool {
        let gpu = &self.scenario.cluster.gpu;
        let has_kernel = match gpu.architecture {
            Generation::Hopper => true,
            Generation::Blackwell => gpu.link == Link::Nvlink,
            _ => false,
        };
        let takes_it = has_kernel && self.scenario.workload.precision >= Precision::Bf16;
        !(self.factors.fuses_routing || takes_it)
    }

    /// What an expert's gradient moves for each weight. Experts see few tokens each, so it counts.
    pub(super) fn expert_gradient_bytes(&self) -> f64 {
        let element = self.activation_bytes().0;
        match self.profile.kernels.fused_accumulation {
            true if self.scenario.software.fp32_gradients => ACCUMULATED_BYTES,
            true => 2.0 * element,
            false => element,
        }
    }

    /// A loop reads each expert's tokens back from the GPU, so in the forward pass the host cannot
    /// launch ahead, and other work hides none of its time.
    pub(super) fn loop_stall(&self, matmul: &Matmul, operator: &Operator) -> Seconds {
        match self.factors.loops_over_experts && operator.weights.routed {
            true => self.experts_host_time(matmul, operator) * FORWARD_SHARE,
            false => Seconds::ZERO,
        }
    }

    /// DeepSpeed's ZeRO-3 gathers, frees and reduces each matrix of each looped expert by itself.
    /// This is the host's time for that in one micro-batch.
    pub(super) fn expert_hooks_time(
        &self,
        parameters: &ParameterCounts,
        layout: &Layout,
    ) -> Seconds {
        let (model, workload) = (&self.scenario.model, &self.scenario.workload);
        let has_hooks = self.profile.state.is_in_deepspeed() && layout.sharding.shards_weights();
        if !(has_hooks && self.factors.loops_over_experts && model.had_linear_experts()) {
            return Seconds::ZERO;
        }
        let matrices = parameters.routed.all / (model.expert_width() * f64::from(model.expert_ffn));
        let is_adapted = workload.uses_adapters() && parameters.routed.trained > 0.0;
        let modules = if is_adapted { matrices * ADAPTED_MODULES } else { matrices };
        modules * Seconds::from_ms(self.constants.zero3_module_ms)
    }
}
