//! A mixture of experts, with its tokens spread evenly. Pricing adds what real routing costs.

use super::builder::{Builder, Input, Linear, Pointwise};
use super::{
    CommunicationKind, FP32, MemoryBound, MemoryBoundKind, Operator, Weights, Work, eager,
};
use crate::units::Bytes;
use crate::{Bias, LoraModules, Module};

/// Scoring, top-k, the balancing loss and counting each read and write the FP32 scores.
const SCORE_PASSES: f64 = 12.0;
/// Kernels that pick each token's experts, and that sort the tokens and unsort them. Estimates.
const TOP_K_LAUNCHES: f64 = 10.0;
const PERMUTE_LAUNCHES: f64 = 6.0;
/// An adapter's two matmuls, its scaling and its sum.
const ADAPTER_LAUNCHES: f64 = 4.0;

impl Builder<'_> {
    pub fn experts(&mut self) {
        let model = self.model;
        let (experts, top_k) = (f64::from(model.experts), f64::from(model.top_k));
        let (ep, etp) = (f64::from(self.parallelism.ep), f64::from(self.parallelism.etp));
        // Tensor parallel GPUs each route their own share of the tokens.
        let tokens = self.tokens / self.tp;
        let width = model.expert_width();
        let bias = model.bias() == Bias::All;

        self.linear(Linear {
            bias,
            modules: LoraModules::NONE,
            quantisable: false,
            ..self.unsplit("router", tokens, self.hidden, experts)
        });
        let score_bytes = tokens * experts * FP32;
        self.routing("top-k", score_bytes * SCORE_PASSES, 2.0 * score_bytes, TOP_K_LAUNCHES);
        if model.expert_latent > 0 {
            self.linear(Linear {
                input: Input::Shared,
                ..self.unsplit("to expert width", tokens, self.hidden, width)
            });
            self.linear(self.unsplit("from expert width", tokens, width, self.hidden));
        }

        let sent_bytes = tokens * top_k * width * self.element;
        // Sorting by expert and unsorting each read and write every copy of a token.
        // Plain PyTorch scales the experts' outputs by the router's weights, and keeps them for it.
        let outputs_bytes = if self.implementation.eager { sent_bytes } else { Bytes::ZERO };
        self.routing("permute", 4.0 * sent_bytes * etp, outputs_bytes, PERMUTE_LAUNCHES);
        if self.parallelism.ep > 1 {
            self.communicate(
                "dispatch and combine",
                CommunicationKind::Expert,
                sent_bytes,
                (2.0, 2.0),
            );
        }
        if self.parallelism.etp > 1 {
            self.communicate(
                "expert-tensor parallel",
                CommunicationKind::ExpertTensor,
                sent_bytes * etp,
                (2.0, 2.0),
            );
        }

        let local_experts = experts / ep;
        let rows = tokens * etp * top_k / local_experts;
        let (inner, matrices) = (f64::from(model.expert_ffn) / etp, self.mlp_input_matrices());
        let quantisable = !self.implementation.unpacked_experts;
        let grouped = |layer: Linear| Linear {
            bias,
            modules: LoraModules::NONE,
            experts: Some(local_experts),
            quantisable,
            ..layer
        };
        self.linear(grouped(self.unsplit("experts up", rows, width, inner * matrices)));
        let elements = local_experts * rows * inner;
        let freed_bytes = self.trained_input_bytes(elements);
        let activation = self.activation("expert activation", elements);
        self.emit(Operator {
            selectively_freed_bytes: self.freed_by(Module::ExpertActivation, freed_bytes),
            // Autocast leaves grouped matmuls, and so their outputs, in FP32.
            autocast_bytes: activation.saved_bytes + outputs_bytes,
            ..activation
        });
        self.linear(grouped(self.unsplit("experts down", rows, inner, width)));
        self.expert_adapters(local_experts, rows, inner);
        if self.implementation.looped_experts {
            // Each expert's gradient is written into zeros for all the tokens, and added to the sum.
            self.pointwise(Pointwise {
                name: "experts' input gradients",
                elements: experts * tokens * width,
                forward_passes: 0.0,
                backward_passes: 4.0,
                saved: 0.0,
                eager: eager::FUSED,
            });
        }

        if model.shared_expert_ffn > 0 {
            self.module(Module::SharedExperts, Self::shared_experts);
        }
    }

    /// Adapters on each expert's matrices. Their thin matmuls are bound by memory, as is their sum.
    fn expert_adapters(&mut self, experts: f64, rows: f64, inner: f64) {
        let code = self.implementation;
        let Some(adapters) = code.adapters.filter(|_| code.adapts_experts) else { return };
        let first = if self.model.gated { LoraModules::GATE_UP } else { LoraModules::UP };
        let [up, down] = [first, LoraModules::DOWN].map(|it| adapters.modules.among(it).count());
        if up + down == 0.0 {
            return;
        }
        let width = self.model.expert_width();
        let (inputs, outputs) = (up * width + down * inner, up * inner + down * width);
        let column_bytes = experts * rows * self.element;
        // An output is written, scaled and added. Backward, each input also gets a gradient to add.
        let traffic = MemoryBound {
            kind: MemoryBoundKind::Unfused,
            forward_bytes: column_bytes * (inputs + 6.0 * outputs),
            backward_bytes: column_bytes * (5.0 * inputs + 4.0 * outputs),
        };
        let count = experts * f64::from(adapters.rank) * (inputs + outputs);
        let calls = if code.looped_experts { experts } else { 1.0 };
        self.emit(Operator {
            weights: Weights { count, trained: true, routed: true, quantisable: false },
            launches: calls * (up + down) * ADAPTER_LAUNCHES,
            saved_bytes: column_bytes * (up.min(1.0) * width + down * inner),
            ..self.bare("expert adapters", Work::MemoryBound(traffic))
        });
    }

    fn shared_experts(&mut self) {
        let (model, tokens) = (self.model, self.residual_tokens);
        self.mlp(model.shared_expert_ffn);
        if model.shared_expert_gate {
            let gate = self.unsplit("shared expert gate", tokens, self.hidden, 1.0);
            self.linear(Linear { input: Input::Shared, ..self.outer(gate) });
            self.pointwise(Pointwise {
                name: "shared expert scaling",
                elements: tokens * self.hidden,
                forward_passes: 2.0,
                backward_passes: 3.0,
                saved: 1.0,
                eager: eager::FUSED,
            });
        }
        // Gemma 4 norms the router's and the experts' inputs, and the output of each branch. Its
        // router also has a scale for each expert.
        if model.post_norms {
            let norms = self.norm_operator("branch norms", 4.0 * tokens * self.hidden, 0.0);
            let weights = self.weights(4.0 * self.hidden + f64::from(model.experts));
            self.emit(Operator { weights, launches: 4.0 * norms.launches, ..norms });
        }
    }

    fn routing(&mut self, name: &'static str, bytes: Bytes, saved_bytes: Bytes, launches: f64) {
        let traffic = MemoryBound {
            kind: MemoryBoundKind::Routing,
            forward_bytes: bytes,
            backward_bytes: bytes,
        };
        self.emit(Operator {
            launches,
            saved_bytes,
            ..self.bare(name, Work::MemoryBound(traffic))
        });
    }
}
