//! Mixers that carry a state along the sequence: Mamba-2 and gated DeltaNet.

use super::builder::{Builder, Input, Linear, Pointwise};
use super::{CommunicationKind, FP32, Operator, Scan, Work, eager};
use crate::LoraModules;
use crate::units::Flops;

// The defaults of Megatron Core's Mamba mixer, and of Qwen3-Next in Transformers.
const CONVOLUTION_TAPS: f64 = 4.0;
const MAMBA_CHUNK: f64 = 128.0;
const DELTA_CHUNK: f64 = 64.0;
/// Kernels of a chunked scan. An estimate.
const SCAN_LAUNCHES: f64 = 6.0;

/// The sizes of a recurrent mixer, before tensor parallelism splits them.
struct State {
    heads: f64,
    head_dim: f64,
    groups: f64,
    size: f64,
}

impl State {
    fn width(&self) -> f64 {
        self.heads * self.head_dim
    }

    /// The values, with B and C in Mamba-2 or queries and keys in DeltaNet.
    fn convolved(&self) -> f64 {
        self.width() + 2.0 * self.groups * self.size
    }
}

/// What sets one recurrent mixer apart from the other.
struct Recurrence {
    name: &'static str,
    chunk: f64,
    flops_per_token: f64,
    /// Projected scalars that steer each head.
    gates: f64,
    /// Parameters outside the two projections.
    small_weights: f64,
    /// The matrices of the input projection.
    matrices: f64,
    /// Whether one kernel does the convolution, the scan and the gated norm.
    is_one_kernel: bool,
}

impl Builder<'_> {
    /// The chunked state-space dual (Dao and Gu 2024, section 6).
    pub fn mamba(&mut self) {
        let state = self.state();
        let within_chunk = 2.0 * MAMBA_CHUNK * (state.groups * state.size + state.width());
        let across_chunks = 4.0 * state.width() * state.size;
        let recurrence = Recurrence {
            name: "Mamba-2 scan",
            chunk: MAMBA_CHUNK,
            flops_per_token: within_chunk + across_chunks,
            gates: 1.0,
            matrices: 1.0,
            is_one_kernel: true,
            small_weights: state.convolved() * (CONVOLUTION_TAPS + 1.0)
                + 3.0 * state.heads
                + state.width(),
        };
        self.recurrent(&state, &recurrence);
    }

    /// The chunked gated delta rule (Yang et al. 2024, section 3).
    pub fn delta_net(&mut self) {
        let state = self.state();
        let within_chunk =
            2.0 * DELTA_CHUNK * state.heads * (3.0 * state.size + 2.0 * state.head_dim);
        let across_chunks = 6.0 * state.width() * state.size;
        let recurrence = Recurrence {
            name: "delta rule",
            chunk: DELTA_CHUNK,
            flops_per_token: within_chunk + across_chunks,
            gates: 2.0,
            matrices: 4.0,
            is_one_kernel: false,
            small_weights: state.convolved() * CONVOLUTION_TAPS
                + 2.0 * state.heads
                + state.head_dim,
        };
        self.recurrent(&state, &recurrence);
    }

    fn state(&self) -> State {
        let model = self.model;
        State {
            heads: f64::from(model.ssm_heads),
            head_dim: f64::from(model.ssm_head_dim),
            groups: f64::from(model.ssm_groups),
            size: f64::from(model.ssm_state),
        }
    }

    fn recurrent(&mut self, state: &State, recurrence: &Recurrence) {
        let projected = state.convolved() + state.width() + recurrence.gates * state.heads;
        self.linear(Linear {
            matrices: recurrence.matrices,
            ..self.column("mixer input", self.hidden, projected)
        });
        let tokens = self.tokens / self.tp;
        if self.parallelism.cp > 1 {
            let bytes = tokens * (projected + state.width()) / 2.0 * self.element;
            self.communicate(
                "context parallel",
                CommunicationKind::ContextAllToAll,
                bytes,
                (2.0, 2.0),
            );
        }
        let elements = tokens * state.convolved();
        self.pointwise(Pointwise {
            name: "convolution",
            elements,
            forward_passes: 2.0,
            backward_passes: 3.0,
            saved: 1.0,
            eager: eager::FUSED,
        });
        let scan = Scan {
            forward_flops: Flops(tokens * recurrence.flops_per_token),
            forward_bytes: tokens * (state.convolved() + state.width()) * self.element,
            state_bytes: tokens * 2.0 * FP32 * state.width() * state.size / recurrence.chunk,
            precision: self.implementation.precision.unquantised(),
        };
        // The delta rule keeps its inputs, and the inverted matrix of each chunk.
        let kept = if recurrence.is_one_kernel {
            0.0
        } else {
            state.convolved() + state.heads * recurrence.chunk
        };
        self.emit(Operator {
            launches: SCAN_LAUNCHES,
            weights: self.weights(recurrence.small_weights / self.tp),
            saved_bytes: tokens * kept * self.element,
            ..self.bare(recurrence.name, Work::Scan(scan))
        });
        let elements = tokens * state.width();
        let keeps_normalised = self.implementation.eager
            && !recurrence.is_one_kernel
            && self.implementation.adapters.is_none();
        self.pointwise(Pointwise {
            name: "gated norm",
            elements,
            forward_passes: 3.0,
            backward_passes: 5.0,
            saved: if keeps_normalised { 3.0 } else { 2.0 },
            eager: if recurrence.is_one_kernel { eager::FUSED } else { eager::GATED_NORM },
        });
        let output = self.row("mixer output", state.width(), self.hidden);
        // Transformers hands this matrix to the kernel too, which computes its input again.
        let in_kernel = recurrence.is_one_kernel && self.implementation.eager;
        self.linear(if in_kernel {
            Linear { input: Input::Shared, modules: LoraModules::NONE, ..output }
        } else {
            output
        });
        self.tensor_collectives();
    }
}
