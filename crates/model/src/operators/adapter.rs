//! LoRA's two thin matrices, and the kernels around them.

use super::builder::{Builder, Linear};
use super::eager::CAST_PASSES;
use super::{Matmul, MemoryBound, MemoryBoundKind, Operator, Weights, Work};
use crate::{Adapters, BaseWeights, KernelLibrary};

/// Dropout reads and writes its elements, and a mask of one byte for each.
const DROPOUT_PASSES: f64 = 2.5;
/// Two tensors are read, and their sum is written.
const SUM_PASSES: f64 = 3.0;
/// One is read and written.
const SCALE_PASSES: f64 = 2.0;

/// What surrounds one adapter's matmuls. Passes are forward and backward.
struct Around {
    input_passes: (f64, f64),
    output_passes: (f64, f64),
    launches: f64,
}

impl Builder<'_> {
    /// The adapters of `layer`, which keep `kept_inputs` elements for the backward pass.
    pub(super) fn adapter(&mut self, layer: &Linear, adapters: Adapters, kept_inputs: f64) {
        let (rows, precision) = (layer.rows, self.implementation.precision.unquantised());
        let (rank, eager) = (f64::from(adapters.rank), self.implementation.eager);
        let apart = if eager { layer.matrices } else { 1.0 };
        // A cast or a dropout gives each matrix its own copy of the input. A mask takes one byte.
        let drops = adapters.dropout > 0.0;
        let has_copies =
            drops || (self.implementation.fp32_adapters && eager && !self.fuses(adapters));
        let copy = 1.0 + f64::from(drops) / self.element.0;
        let kept_inputs = if has_copies { apart * rows * layer.inputs * copy } else { kept_inputs };
        let halves = [
            ("adapter down", layer.inputs, rank * layer.matrices, kept_inputs),
            ("adapter up", rank, layer.outputs, rows * rank * layer.matrices),
        ];
        for (name, inputs, outputs, kept) in halves {
            let matmul = Matmul { groups: 1.0, rows, inputs, outputs, precision, trained: true };
            self.emit(Operator {
                weights: Weights { count: inputs * outputs, trained: true, ..Weights::default() },
                launches: apart,
                saved_bytes: kept * self.element,
                ..self.bare(name, Work::Matmul(matmul))
            });
        }
        let Around { input_passes, output_passes, launches } = self.around(adapters);
        // Each further matrix goes over the input again, in each of its three matmuls.
        let bytes = |input: f64, output: f64, matmuls: f64| {
            let passes = apart * input + (apart - 1.0) * matmuls;
            rows * (layer.inputs * passes + layer.outputs * output) * self.element
        };
        let traffic = MemoryBound {
            kind: if eager { MemoryBoundKind::Unfused } else { MemoryBoundKind::Pointwise },
            forward_bytes: bytes(input_passes.0, output_passes.0, 1.0),
            backward_bytes: bytes(input_passes.1, output_passes.1, 2.0),
        };
        self.emit(Operator {
            launches: launches * apart,
            ..self.bare("adapter sum", Work::MemoryBound(traffic))
        });
    }

    /// Whether a library's kernel runs the adapter together with its layer.
    fn fuses(&self, adapters: Adapters) -> bool {
        match self.implementation.kernels {
            KernelLibrary::Unsloth => adapters.dropout == 0.0,
            KernelLibrary::Foak => adapters.base_weights != BaseWeights::Unquantised,
            _ => false,
        }
    }

    fn around(&self, adapters: Adapters) -> Around {
        let Adapters { dropout, base_weights, .. } = adapters;
        let is_packed = base_weights != BaseWeights::Unquantised;
        let drops = if dropout > 0.0 { 1.0 } else { 0.0 };
        let dropped = drops * DROPOUT_PASSES;
        if !self.implementation.eager {
            let output_passes = (SUM_PASSES, SCALE_PASSES);
            return Around { input_passes: (dropped, dropped), output_passes, launches: 1.0 };
        }
        if self.fuses(adapters) {
            // The matmuls add into their outputs. Python casts and transposes each small matrix.
            let input_passes = (dropped, dropped + 1.0);
            return Around { input_passes, output_passes: (1.0, 0.0), launches: 3.0 + drops };
        }
        // PEFT copies the input to its adapter's FP32, drops there, and autocast copies it back.
        // Beside a packed layer it leaves the input, and copies the layer's output.
        let (input, copy, launches) = match self.implementation.fp32_adapters {
            _ if is_packed => (dropped, SCALE_PASSES, 5.0),
            true => (2.0 * (CAST_PASSES + dropped), 0.0, 6.0),
            false => (dropped, 0.0, 3.0),
        };
        Around {
            input_passes: (input, input + SUM_PASSES),
            output_passes: (copy + SCALE_PASSES + SUM_PASSES, SCALE_PASSES),
            launches: launches + drops,
        }
    }
}
