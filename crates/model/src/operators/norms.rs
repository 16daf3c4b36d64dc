//! Norms, and what plain PyTorch keeps of them.

use super::builder::{Builder, Pointwise};
use super::{FP32, Operator, eager};
use crate::Norm;
use crate::units::Bytes;

impl Builder<'_> {
    /// A norm over `elements`, with weight vectors of `width`.
    pub fn norm_operator(&self, name: &'static str, elements: f64, width: f64) -> Operator {
        let (eager, vectors) = match self.model.norm() {
            Norm::Rms if self.implementation.native_norms => (eager::FUSED, 1.0),
            Norm::Rms => (eager::RMS_NORM, 1.0),
            Norm::Layer => (eager::LAYER_NORM, 2.0),
        };
        let kernel = Pointwise {
            name,
            elements,
            forward_passes: 2.0,
            backward_passes: 3.0,
            saved: 1.0,
            eager,
        };
        let mut norm =
            Operator { weights: self.weights(width * vectors), ..self.pointwise_operator(kernel) };
        // It works in FP32 whatever its weights are.
        norm.upcast_bytes = Bytes::ZERO;
        let is_spelled_out = self.model.norm() == Norm::Rms && !self.implementation.native_norms;
        if self.implementation.has_unfused_pointwise() && is_spelled_out {
            // The input stays in FP32, and trained weights also need the normalised values.
            let normalised = if norm.weights.trained { elements } else { 0.0 };
            let element = if self.model.fp32_norms { FP32 } else { self.element };
            norm.saved_bytes = elements * FP32 + normalised * element;
        }
        norm
    }

    pub fn norm(&mut self, name: &'static str, elements: f64, width: f64) {
        self.emit(self.norm_operator(name, elements, width));
    }

    /// A norm on the residual stream, which autocast leaves in FP32.
    pub fn stream_norm(&self, name: &'static str) -> Operator {
        let elements = self.residual_tokens * self.hidden;
        let norm = self.norm_operator(name, elements, self.hidden);
        let copies = if self.model.norm() == Norm::Rms && norm.weights.trained { 2.0 } else { 1.0 };
        Operator { autocast_bytes: copies * elements * FP32 - norm.saved_bytes, ..norm }
    }
}
