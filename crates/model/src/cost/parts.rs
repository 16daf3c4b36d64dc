//! Sums a part's operators into its cost, for one micro-batch on one GPU.

use super::operator::FORWARD_SHARE;
use super::overlap::exposed;
use super::prices::{Activations, ParameterCounts, Recomputation};
use super::{Cost, Pricer, Prices};
use crate::operators::{
    CommunicationKind, MemoryBound, MemoryBoundKind, Operator, Part, Weights, Work,
};
use crate::units::{Bytes, PassTimes, Seconds};
use crate::{KernelLibrary, Layout};

/// Tensor parallelism makes as many collectives forward as backward (Shoeybi et al. 2019, section 3).
const TENSOR_FORWARD_SHARE: f64 = 0.5;
/// Per-op recomputation keeps the outputs of reduce-scatters, and repeats the all-gathers.
const GATHER_SHARE: f64 = 0.5;
/// A GPU is overloaded in some layers and not in others, so memory sees part of the excess. An estimate.
const IMBALANCE_IN_MEMORY: f64 = 0.5;
/// `host_jitter` is stated for a host with this many GPUs.
const JITTER_GPUS: u32 = 8;

/// Traffic that runs beside a part's compute, before any of it is hidden.
#[derive(Clone, Copy, Default)]
pub(super) struct Overlappable {
    tensor: Seconds,
    ring: Seconds,
    /// Whether selective recomputation repeats the tensor traffic.
    repeats_tensor: bool,
}

/// Some of a part's operators, added up.
#[derive(Clone, Copy, Default)]
pub(crate) struct OperatorSums {
    pub(super) cost: Cost,
    pub(super) traffic: Overlappable,
}

impl Pricer<'_> {
    pub fn prices(&self, parts: &[(Part, u32)], layout: &Layout) -> Prices {
        let mut prices = Prices::default();
        prices.fill(parts.iter().map(|&(part, _)| (part, self.part_cost(part, layout))));
        prices
    }

    pub fn part_cost(&self, part: Part, layout: &Layout) -> Cost {
        self.finish(self.sum_operators(part, layout, |_| true), part, layout)
    }

    pub(super) fn sum_operators(
        &self,
        part: Part,
        layout: &Layout,
        counts: impl Fn(&Operator) -> bool,
    ) -> OperatorSums {
        let imbalance = self.imbalance(part, layout);
        let (mut cost, mut traffic) = (Cost::default(), Overlappable::default());
        self.training.for_each_operator(part, layout, &mut |operator| {
            if !counts(operator) {
                return;
            }
            let times = self.operator_times(operator, layout, imbalance);
            self.add_times(operator, times, &mut cost, &mut traffic);
            if self.factors.upcasts {
                let upcast = self.upcast_times(operator);
                cost.time.upcast += upcast.total();
                cost.recompute.upcast += upcast.forward * f64::from(operator.phase.has_backward());
            }
            self.add_activations(operator, imbalance, &mut cost);
            add_weights(operator.weights, &mut cost.parameters);
            let launched = if operator.phase.has_backward() { 1.0 } else { FORWARD_SHARE };
            let host = self.host_time(operator, layout);
            cost.time.host += host * launched;
            if operator.selectively_freed_bytes.is_some() {
                cost.recompute.selective_host += host * FORWARD_SHARE;
            }
        });
        OperatorSums { cost, traffic }
    }

    /// A part's cost, from the sums of all its operators.
    pub(super) fn finish(&self, sums: OperatorSums, part: Part, layout: &Layout) -> Cost {
        let OperatorSums { mut cost, traffic } = sums;
        self.add_exposed(&traffic, part, layout, &mut cost);
        self.add_overheads(part, layout, &mut cost);
        cost.recompute.full *= self.factors.recomputed_share;
        if self.scenario.software.kernels == KernelLibrary::Unsloth {
            // It keeps a layer's input on the host, and waits for it. A layer has two blocks.
            cost.recompute.full += self.host_copy_time(self.boundary_bytes(layout)) / 2.0;
        }
        cost.recompute.host = cost.time.host * self.factors.relaunched_share;
        if matches!(part, Part::Block(_) | Part::TowerLayer) {
            return cost;
        }
        let (blocks, recompute) = (Activations::default(), Recomputation::default());
        Cost { ends: cost.blocks, blocks, recompute, ..cost }
    }

    fn add_times(
        &self,
        operator: &Operator,
        times: PassTimes,
        Cost { time, recompute, .. }: &mut Cost,
        traffic: &mut Overlappable,
    ) {
        // With the share of its forward pass that per-op recomputation repeats.
        let (total, per_op_share) = match operator.work {
            Work::Matmul(_) => (&mut time.matmul, self.constants.per_op_share),
            Work::Attention(_) => (&mut time.mixing, 0.0),
            Work::Scan(_) => (&mut time.mixing, 1.0),
            Work::MemoryBound(_) => (&mut time.memory_bound, 1.0),
            Work::Communication(communication) => match communication.kind {
                CommunicationKind::Tensor => {
                    traffic.repeats_tensor |= operator.selectively_freed_bytes.is_some();
                    return traffic.tensor += times.total();
                }
                CommunicationKind::ContextRing => return traffic.ring += times.total(),
                CommunicationKind::ContextAllToAll => (&mut time.context, 1.0),
                CommunicationKind::ExpertTensor => (&mut time.tensor, GATHER_SHARE),
                CommunicationKind::Expert => (&mut time.expert, 0.0),
            },
        };
        *total += times.total();
        if !matches!(operator.work, Work::Communication(_)) {
            time.forward += times.forward;
            time.weight_gradient += times.weight_gradient;
        }
        if operator.phase.has_backward() {
            recompute.full += times.forward;
            recompute.per_op += times.forward * per_op_share;
            if operator.selectively_freed_bytes.is_some() {
                recompute.selective += times.forward;
            }
        }
    }

    fn add_activations(&self, operator: &Operator, imbalance: f64, cost: &mut Cost) {
        if !operator.phase.has_backward() {
            return;
        }
        cost.blocks.saved += operator.saved_bytes * kept_under_imbalance(imbalance);
        cost.blocks.autocast += operator.autocast_bytes;
        cost.recompute.selective_frees +=
            operator.selectively_freed_bytes.unwrap_or_default() * kept_under_imbalance(imbalance);
        match operator.work {
            Work::Matmul(matmul) => {
                let outputs = matmul.groups * matmul.rows * matmul.outputs;
                let bytes = Bytes(outputs * matmul.precision.unquantised().bytes());
                cost.recompute.per_op_keeps += bytes * self.constants.per_op_saved_share;
                cost.blocks.gradients += bytes * self.constants.working_gradients;
            }
            Work::Attention(core) => {
                let outputs = core.sequences * core.queries * core.heads * core.v_dim;
                cost.recompute.per_op_keeps += Bytes(outputs * core.precision.bytes());
                let scores = core.sequences * core.queries * core.heads * core.keys;
                cost.blocks.gradients += scores * self.factors.score_gradient;
            }
            Work::MemoryBound(MemoryBound {
                kind: MemoryBoundKind::Loss, forward_bytes, ..
            }) => {
                cost.logits += forward_bytes / self.activation_bytes();
            }
            _ => {}
        }
    }

    fn add_exposed(&self, traffic: &Overlappable, part: Part, layout: &Layout, cost: &mut Cost) {
        let Cost { time, recompute, .. } = cost;
        let tensor = self.exposed_tensor_time(traffic.tensor, time.matmul, part, layout);
        let ring = match layout.cp {
            1 => Seconds::ZERO,
            _ => exposed(traffic.ring, time.mixing, self.constants.ring_exposed),
        };
        time.tensor += tensor;
        time.context += ring;
        time.hidden = traffic.tensor.beyond(tensor) + traffic.ring.beyond(ring);
        recompute.full += tensor * TENSOR_FORWARD_SHARE + ring * FORWARD_SHARE;
        recompute.per_op += tensor * TENSOR_FORWARD_SHARE * GATHER_SHARE;
        if traffic.repeats_tensor {
            recompute.selective += tensor * TENSOR_FORWARD_SHARE;
        }
    }

    /// What a part costs beside its operators.
    fn add_overheads(&self, part: Part, layout: &Layout, cost: &mut Cost) {
        let (c, time) = (self.constants, &mut cost.time);
        match part {
            Part::Block(_) => time.host += self.factors.block_hooks,
            // The lookup's gradient is a whole table, cleared and added in for each micro-batch.
            Part::Embedding => {
                let table = cost.parameters.dense.trained * Bytes(c.embedding_gradient_bytes);
                time.memory_bound += self.device.memory_time(table);
            }
            Part::Output => time.memory_bound += Seconds::from_ms(c.micro_batch_ms),
            Part::Prediction | Part::TowerLayer => {}
        }
        time.host *= self.host_jitter(layout);
    }

    /// Each collective waits for the slowest process of its group. The square is a choice.
    #[inline]
    pub(super) fn host_jitter(&self, layout: &Layout) -> f64 {
        let peers = f64::from(layout.tp.min(JITTER_GPUS) - 1) / f64::from(JITTER_GPUS - 1);
        1.0 + self.constants.host_jitter * peers * peers
    }
}

/// The factor on a block's activations, where its busiest GPU has `imbalance` times the mean's tokens.
pub(super) fn kept_under_imbalance(imbalance: f64) -> f64 {
    1.0 + (imbalance - 1.0) * IMBALANCE_IN_MEMORY
}

fn add_weights(weights: Weights, counts: &mut ParameterCounts) {
    let count = if weights.routed { &mut counts.routed } else { &mut counts.dense };
    count.all += weights.count;
    count.trained += if weights.trained { weights.count } else { 0.0 };
    counts.quantisable += if weights.quantisable { weights.count } else { 0.0 };
}
