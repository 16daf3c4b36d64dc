//! The one list of operators. Parameter counts, FLOPs, time, memory and the probe all read it.
//!
//! It follows from a model, a [`Pass`], an [`Implementation`] and a [`Parallelism`], and knows of no
//! framework, optimizer or batch.

mod adapter;
mod attention;
mod builder;
mod eager;
mod ends;
mod experts;
mod inputs;
mod mlp;
mod norms;
mod recurrent;
mod residual;
mod sparse;
mod totals;
mod tower;
mod work;

pub use inputs::{Implementation, Parallelism, Pass, Phase};
pub use totals::{FlopsPerToken, Parameters};
pub use work::*;

use crate::units::Bytes;
use crate::{Architecture, Block};
use builder::Builder;

const FP32: Bytes = Bytes(4.0);

/// A piece of a model that is priced once, however often it repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Embedding,
    Block(Block),
    /// The final norm, the output layer and the loss.
    Output,
    /// What a multi-token prediction layer adds to its blocks: a projection, logits and a loss.
    Prediction,
    /// A layer of the vision tower, which the first stage holds.
    TowerLayer,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Embedding => "embedding",
            Self::Block(block) => block.name(),
            Self::Output => "output",
            Self::Prediction => "multi-token prediction",
            Self::TowerLayer => "vision tower",
        }
    }
}

/// One step of a micro-batch on one GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operator {
    pub name: &'static str,
    pub work: Work,
    pub phase: Phase,
    /// Kernels that the host launches in its forward pass.
    pub launches: f64,
    pub weights: Weights,
    /// What it keeps for the backward pass.
    pub saved_bytes: Bytes,
    /// What it keeps beside that where the weights are FP32, and autocast makes 16-bit copies.
    pub autocast_bytes: Bytes,
    /// What it moves beside its work in each pass, where the weights that are not packed are FP32.
    pub upcast_bytes: Bytes,
    /// What selective recomputation frees by running it again, where it does.
    pub selectively_freed_bytes: Option<Bytes>,
}

/// The parameters of an operator that this GPU computes with.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Weights {
    pub count: f64,
    pub trained: bool,
    /// Whether they belong to routed experts, which have their own parallel groups.
    pub routed: bool,
    /// Whether they are a matrix that FP8 or QLoRA quantises.
    pub quantisable: bool,
}

impl Architecture {
    /// Visits the operators that `pass` runs in `part`, on one GPU.
    pub fn for_each_operator(
        &self,
        part: Part,
        pass: Pass,
        implementation: &Implementation,
        parallelism: Parallelism,
        visit: &mut dyn FnMut(&Operator),
    ) {
        Builder::new(self, pass, implementation, parallelism, visit).part(part);
    }
}
