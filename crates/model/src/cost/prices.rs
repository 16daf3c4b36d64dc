//! What a part of a model costs for one micro-batch on one GPU, and the sum over a stage's parts.

use crate::operators::Part;
use crate::partition::Stage;
use crate::units::{Bytes, Seconds};

/// What adds up over the parts of a stage.
trait Additive {
    fn add_times(&mut self, other: &Self, times: f64);
}

macro_rules! additive {
    ($($number:ty),*) => {$(
        impl Additive for $number {
            #[inline]
            fn add_times(&mut self, other: &Self, times: f64) {
                *self += *other * times;
            }
        }
    )*};
}

additive!(f64, Seconds, Bytes);

/// Declares structs that add up field by field.
macro_rules! sums {
    ($($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub(crate) struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl Additive for $name {
            #[inline]
            fn add_times(&mut self, other: &Self, times: f64) {
                $(self.$field.add_times(&other.$field, times);)*
            }
        }
    )*};
}

sums! {
    struct Cost {
        time: Times,
        recompute: Recomputation,
        /// What the blocks keep, which recomputation can drop.
        blocks: Activations,
        /// What the model's ends keep, which it cannot.
        ends: Activations,
        logits: f64,
        parameters: ParameterCounts,
    }

    /// Forward and backward together, unless a field names its pass.
    struct Times {
        matmul: Seconds,
        /// Attention and scans.
        mixing: Seconds,
        memory_bound: Seconds,
        /// The forward pass's part of those three.
        forward: Seconds,
        /// What FP32 weights add to them, where nothing is sharded.
        upcast: Seconds,
        /// The weight gradients' part.
        weight_gradient: Seconds,
        /// Exposed tensor parallel traffic.
        tensor: Seconds,
        /// Exposed context parallel traffic.
        context: Seconds,
        /// Expert traffic before any overlap with another micro-batch.
        expert: Seconds,
        /// Tensor and context parallel traffic behind the compute.
        hidden: Seconds,
        /// The host's time to launch the kernels.
        host: Seconds,
    }

    /// What each kind of recomputation adds in time, and does to the blocks' activations.
    struct Recomputation {
        full: Seconds,
        /// What FP32 weights add to that, where nothing is sharded.
        upcast: Seconds,
        /// The host's time to launch all the kernels again.
        host: Seconds,
        selective: Seconds,
        selective_host: Seconds,
        selective_frees: Bytes,
        per_op: Seconds,
        per_op_keeps: Bytes,
    }

    /// What is kept for the backward pass.
    struct Activations {
        saved: Bytes,
        /// What autocast adds to that, where the weights are FP32.
        autocast: Bytes,
        /// The gradients that the backward pass makes of it, and drops again.
        gradients: Bytes,
    }

    struct ParameterCounts {
        /// Outside the routed experts.
        dense: ParameterCount,
        routed: ParameterCount,
        /// Those of either kind that FP8 and QLoRA quantise.
        quantisable: f64,
    }

    struct ParameterCount {
        all: f64,
        trained: f64,
    }
}

impl Cost {
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.add_times(other, 1.0);
    }
}

impl Times {
    #[inline]
    pub fn compute(&self) -> Seconds {
        self.matmul + self.mixing + self.memory_bound
    }
}

impl Activations {
    fn max(self, other: Self) -> Self {
        Self {
            saved: self.saved.max(other.saved),
            autocast: self.autocast.max(other.autocast),
            gradients: self.gradients.max(other.gradients),
        }
    }
}

impl ParameterCounts {
    #[inline]
    pub fn all(&self) -> f64 {
        self.dense.all + self.routed.all
    }

    #[inline]
    pub fn trained(&self) -> f64 {
        self.dense.trained + self.routed.trained
    }
}

/// The cost of each part under one way of splitting a layer. Pipeline depth changes none of it,
/// but for the last stage's copy of the embedding.
#[derive(Clone, Debug, Default)]
pub(crate) struct Prices {
    pub parts: Vec<Cost>,
    /// Activations and parameters of the largest mixer and the largest MLP together.
    pub layer: Activations,
    pub layer_weights: f64,
    /// Parameters of the larger of the embedding and the output layer.
    pub end_weights: f64,
}

impl Prices {
    pub fn of_stage(&self, stage: &Stage) -> Cost {
        self.sum(stage.counts.iter().copied())
    }

    #[inline]
    pub fn parameters_of(&self, stage: &Stage) -> ParameterCounts {
        let mut sum = ParameterCounts::default();
        for (cost, &count) in self.parts.iter().zip(&stage.counts) {
            sum.add_times(&cost.parameters, count);
        }
        sum
    }

    pub fn sum(&self, counts: impl Iterator<Item = f64>) -> Cost {
        let mut sum = Cost::default();
        for (cost, count) in self.parts.iter().zip(counts).filter(|(_, count)| *count > 0.0) {
            sum.add_times(cost, count);
        }
        sum
    }

    /// Gathers the costs of `parts`, which must come in the partitioner's order.
    pub fn fill(&mut self, parts: impl Iterator<Item = (Part, Cost)>) {
        self.parts.clear();
        self.end_weights = 0.0;
        let (mut halves, mut weights) = ([Activations::default(); 2], [0.0_f64; 2]);
        for (part, cost) in parts {
            if let Part::Block(block) = part {
                let half = usize::from(block.is_mlp());
                halves[half] = halves[half].max(cost.blocks);
                weights[half] = weights[half].max(cost.parameters.all());
            } else {
                self.end_weights = self.end_weights.max(cost.parameters.all());
            }
            self.parts.push(cost);
        }
        let [mixer, mlp] = halves;
        self.layer = Activations {
            saved: mixer.saved + mlp.saved,
            autocast: mixer.autocast + mlp.autocast,
            // The MLP's activations are gone when the mixer's turn comes.
            gradients: mlp.gradients.max(mixer.gradients.beyond(mlp.saved)),
        };
        self.layer_weights = weights[0] + weights[1];
    }
}
