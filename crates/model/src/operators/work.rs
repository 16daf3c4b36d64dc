//! The kinds of work that an operator does, each with its sizes.

use crate::Precision;
use crate::units::{Bytes, Flops};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    Matmul(Matmul),
    Attention(Attention),
    Scan(Scan),
    MemoryBound(MemoryBound),
    Communication(Communication),
}

/// `groups` products of a `rows` × `inputs` matrix and an `inputs` × `outputs` one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matmul {
    pub groups: f64,
    pub rows: f64,
    pub inputs: f64,
    pub outputs: f64,
    pub precision: Precision,
    /// Whether the backward pass also computes the weight's gradient.
    pub trained: bool,
}

impl Matmul {
    pub fn forward_flops(&self) -> Flops {
        Flops(2.0 * self.groups * self.rows * self.inputs * self.outputs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Attention {
    pub sequences: f64,
    /// Queries of a sequence on this GPU.
    pub queries: f64,
    /// Keys of a whole sequence.
    pub keys: f64,
    /// Those among them that come from a cache, before the first query.
    pub cached_keys: f64,
    /// The most keys that one query sees.
    pub window: f64,
    pub heads: f64,
    pub kv_heads: f64,
    pub qk_dim: f64,
    pub v_dim: f64,
    pub causal: bool,
    pub precision: Precision,
}

impl Attention {
    /// A fused backward pass has five matmuls to the forward's two (Dao 2023).
    pub const FUSED_BACKWARD_FLOPS: f64 = 2.5;

    /// Forward FLOPs when each query meets `keys` keys.
    pub fn forward_flops_over(&self, keys: f64) -> Flops {
        Flops(2.0 * self.sequences * self.queries * keys * self.heads * (self.qk_dim + self.v_dim))
    }

    /// The queries, keys and values that a forward pass must read, and the output that it writes.
    pub fn forward_bytes(&self) -> Bytes {
        let seen_keys = self.keys.min(self.window + self.queries - 1.0);
        let vectors = self.queries * self.heads + seen_keys * self.kv_heads;
        self.sequences * vectors * (self.qk_dim + self.v_dim) * Bytes(self.precision.bytes())
    }

    /// The mean number of keys that a query sees through the mask.
    pub fn span(&self) -> f64 {
        if !self.causal {
            return self.window;
        }
        // The area of the mask up to a position: a triangle, and beyond the window a band.
        let scores_before = |position: f64| {
            let seen = position.min(self.window);
            seen * (position - 0.5 * seen)
        };
        (scores_before(self.keys) - scores_before(self.cached_keys))
            / (self.keys - self.cached_keys)
    }
}

/// A chunked recurrence, as in Mamba-2 and DeltaNet: small matmuls over a running state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scan {
    pub forward_flops: Flops,
    /// The tokens, read and written.
    pub forward_bytes: Bytes,
    /// Each chunk's FP32 state, written and then read by the pass that joins the chunks.
    pub state_bytes: Bytes,
    pub precision: Precision,
}

/// Kernels that memory bandwidth bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoryBound {
    pub kind: MemoryBoundKind,
    pub forward_bytes: Bytes,
    pub backward_bytes: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryBoundKind {
    Pointwise,
    /// Sorting tokens to experts and back.
    Routing,
    /// Plain PyTorch operators that broadcast, slice or mix formats.
    Unfused,
    /// One read of the logits. What the loss kernel adds to that is priced by its kind.
    Loss,
}

/// Collectives within a micro-batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Communication {
    pub kind: CommunicationKind,
    /// The whole gathered buffer, or what one GPU sends in an all-to-all.
    pub bytes: Bytes,
    pub forward_calls: f64,
    pub backward_calls: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommunicationKind {
    /// All-gathers and reduce-scatters over the tensor parallel group. An all-reduce is two.
    Tensor,
    /// Keys and values passed round the context parallel ring, beside attention.
    ContextRing,
    /// An all-to-all between sequence and heads over the context parallel group.
    ContextAllToAll,
    /// Tokens sent to experts, and back.
    Expert,
    /// All-gathers and reduce-scatters over the expert-tensor parallel group.
    ExpertTensor,
}
