//! What a kernel costs when it runs as plain PyTorch operators instead of one fused kernel.
//! The norm, the rotation and the activations are counted from the operators that Transformers runs.

#[derive(Clone, Copy)]
pub(super) struct Eager {
    /// Memory traffic forward and backward, as multiples of the fused kernel's.
    pub traffic: (f64, f64),
    pub launches: f64,
    /// Further copies of its elements that autograd keeps.
    pub further_saved: f64,
}

const fn eager(traffic: (f64, f64), launches: f64, further_saved: f64) -> Eager {
    Eager { traffic, launches, further_saved }
}

/// A cast between 16 and 32 bits, in passes over the 16-bit tensor.
pub(super) const CAST_PASSES: f64 = 3.0;

pub(super) const FUSED: Eager = eager((1.0, 1.0), 1.0, 0.0);
/// A library's kernel goes through an autograd function and a launcher that are written in Python.
pub(super) const LIBRARY: Eager = eager((1.0, 1.0), 3.0, 0.0);
/// Casts to FP32, squares, averages, scales and casts back. What it keeps depends on its weights.
pub(super) const RMS_NORM: Eager = eager((9.0, 16.0), 8.0, 0.0);
/// Such a norm times a gate's activation. It keeps three FP32 tensors and a 16-bit one.
pub(super) const GATED_NORM: Eager = eager((5.0, 5.0), 10.0, 5.0);
/// A softmax in FP32, a product and a sum.
pub(super) const POOLING: Eager = eager((4.0, 4.0), 6.0, 2.0);
/// One kernel, which autocast runs in FP32.
pub(super) const LAYER_NORM: Eager = eager((1.7, 1.7), 2.0, 0.0);
/// Negates, joins, multiplies twice and adds, for queries and for keys.
pub(super) const ROTARY: Eager = eager((5.0, 8.0), 10.0, 0.0);
/// GPT-2's `gelu_new`: the tanh formula, one operator at a time.
pub(super) const SPELLED_GELU: Eager = eager((9.0, 11.0), 8.0, 3.0);
/// The activation and the product are two kernels, and the second keeps the first one's output.
pub(super) const GATED_ACTIVATION: Eager = eager((5.0 / 3.0, 1.8), 2.0, 1.0);
