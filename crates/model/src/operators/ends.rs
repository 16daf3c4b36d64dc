//! What comes before the first layer and after the last.

use super::builder::{Builder, Linear, Pointwise};
use super::{
    CommunicationKind, Matmul, MemoryBound, MemoryBoundKind, Operator, Phase, Weights, Work, eager,
};
use crate::LoraModules;
use crate::ModelKind;
use crate::units::Bytes;

/// Megatron's default `--make-vocab-size-divisible-by`.
const VOCABULARY_MULTIPLE: u32 = 128;
/// The side of a patch in ViT-B/16 and ViT-L/16, in pixels.
const USUAL_PATCH: u32 = 16;
/// Kernels of a cross-entropy over a split vocabulary. An estimate.
const LOSS_LAUNCHES: f64 = 6.0;

impl Builder<'_> {
    pub fn embedding(&mut self) {
        let model = self.model;
        let mut table = f64::from(model.positions) * self.hidden + model.extra_params;
        if model.kind == ModelKind::Vit {
            let side = f64::from(if model.patch > 0 { model.patch } else { USUAL_PATCH });
            let patches =
                self.unsplit("patch embedding", self.tokens, 3.0 * side * side, self.hidden);
            self.linear(Linear { bias: true, ..self.outer(patches) });
            table += self.hidden;
        } else {
            table += self.local_vocabulary() * self.hidden;
        }
        if model.layer_embedding > 0 {
            let size = f64::from(model.layer_embedding);
            let width = f64::from(model.layers) * size;
            table += self.local_vocabulary() * width + size;
            self.linear(self.outer(self.column("layer embeddings", self.hidden, width)));
        }
        self.tower_weights("tower ends", model.tower_extra_params);
        let lookup = Pointwise {
            name: "embedding",
            elements: self.tokens * self.hidden,
            forward_passes: 2.0,
            backward_passes: 3.0,
            saved: 0.0,
            eager: eager::FUSED,
        };
        self.emit(Operator { weights: self.weights(table), ..self.pointwise_operator(lookup) });
        self.vocabulary_collective();
    }

    pub fn output(&mut self) {
        if self.model.residual_streams > 1 {
            self.stream_weights(f64::from(self.model.residual_streams), 1.0);
        }
        self.emit(self.stream_norm("final norm"));
        match self.model.kind {
            _ if !self.implementation.has_logits => return,
            ModelKind::Decoder => {}
            ModelKind::Encoder => {
                let transform =
                    self.unsplit("head transform", self.residual_tokens, self.hidden, self.hidden);
                self.linear(Linear { bias: true, ..self.outer(transform) });
                self.norm("head norm", self.residual_tokens * self.hidden, self.hidden);
            }
            ModelKind::Vit => {
                let classifier = self.unsplit(
                    "classifier",
                    self.pass.sequences,
                    self.hidden,
                    f64::from(self.model.vocab),
                );
                return self.linear(Linear { bias: true, ..self.outer(classifier) });
            }
        }
        if self.model.mtp_layers > 0 && self.parallelism.ends_apart {
            self.idle_weights(
                "embedding copy",
                self.weights(self.local_vocabulary() * self.hidden),
            );
        }
        // A tied output layer on another stage than the embedding needs its own copy.
        self.logits(!self.model.tied || self.parallelism.ends_apart);
    }

    /// Multi-token prediction (DeepSeek-V3, section 2.2). It shares the output layer.
    pub fn prediction(&mut self) {
        self.norm("prediction norms", 3.0 * self.residual_tokens * self.hidden, 3.0 * self.hidden);
        self.linear(self.column("prediction projection", 2.0 * self.hidden, self.hidden));
        self.logits(false);
    }

    fn logits(&mut self, owns_matrix: bool) {
        let rows =
            if self.pass.phase == Phase::Prefill { self.pass.sequences } else { self.tokens };
        let outputs = self.local_vocabulary();
        let weights = self.weights(if owns_matrix { self.hidden * outputs } else { 0.0 });
        let bias = if self.model.kind == ModelKind::Encoder { outputs } else { 0.0 };
        let precision = self.implementation.precision.unquantised();
        let matmul = Matmul {
            groups: 1.0,
            rows,
            inputs: self.hidden,
            outputs,
            precision,
            trained: weights.trained,
        };
        self.emit(Operator {
            weights: Weights { count: weights.count + bias, ..weights },
            saved_bytes: if weights.trained {
                self.residual_tokens * self.hidden * self.element
            } else {
                Bytes::ZERO
            },
            ..self.bare("output layer", Work::Matmul(matmul))
        });
        self.vocabulary_collective();
        if self.pass.phase.has_loss() {
            self.loss(rows * outputs * self.element);
        }
    }

    /// Over logits of these `bytes`.
    fn loss(&mut self, bytes: Bytes) {
        let traffic = MemoryBound {
            kind: MemoryBoundKind::Loss,
            forward_bytes: bytes,
            backward_bytes: bytes,
        };
        self.emit(Operator {
            launches: LOSS_LAUNCHES,
            ..self.bare("loss", Work::MemoryBound(traffic))
        });
    }

    /// The layers at a model's ends stay unquantised and get no adapters.
    pub fn outer(&self, layer: Linear) -> Linear {
        Linear { modules: LoraModules::NONE, quantisable: false, ..layer }
    }

    fn local_vocabulary(&self) -> f64 {
        let multiple = if self.implementation.pads_vocabulary { VOCABULARY_MULTIPLE } else { 1 };
        f64::from(self.model.vocab.div_ceil(self.parallelism.tp).next_multiple_of(multiple))
    }

    fn vocabulary_collective(&mut self) {
        if self.parallelism.tp > 1 {
            self.communicate(
                "tensor parallel",
                CommunicationKind::Tensor,
                self.tokens * self.hidden * self.element,
                (1.0, 1.0),
            );
        }
    }
}
