//! What comes before the first layer and after the last.

use super::builder::{Builder, Linear, Pointwise};
use super::{ExchangeKind, Matmul, Operator, Stream, StreamKind, Weights, Work, eager};
use crate::ModelKind;

const VOCABULARY_MULTIPLE: u32 = 128;
const USUAL_PATCH: u32 = 16;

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
        self.vocabulary_exchange();
    }

    pub fn output(&mut self) {
        if self.model.residual_streams > 1 {
            self.stream_weights(f64::from(self.model.residual_streams), 1.0);
        }
        self.emit(self.stream_norm("final norm"));
        match self.model.kind {
            _ if !self.style.has_logits => return,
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
        if self.model.mtp_layers > 0 && self.layout.pp > 1 {
            self.idle_weights(
                "embedding copy",
                self.weights(self.local_vocabulary() * self.hidden),
            );
        }
        // A tied output layer on another stage than the embedding needs its own copy.
        self.logits(!self.model.tied || self.layout.pp > 1);
    }

    /// Multi-token prediction (DeepSeek-V3, section 2.2). It shares the output layer.
    pub fn prediction(&mut self) {
        self.norm("prediction norms", 3.0 * self.residual_tokens * self.hidden, 3.0 * self.hidden);
        self.linear(self.column("prediction projection", 2.0 * self.hidden, self.hidden));
        self.logits(false);
    }

    fn logits(&mut self, owns_matrix: bool) {
        let (rows, outputs) = (self.tokens, self.local_vocabulary());
        let weights = self.weights(if owns_matrix { self.hidden * outputs } else { 0.0 });
        let bias = if self.model.kind == ModelKind::Encoder { outputs } else { 0.0 };
        let precision = self.style.precision.unquantised();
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
                0.0
            },
            ..self.bare("output layer", Work::Matmul(matmul))
        });
        self.vocabulary_exchange();
        let bytes = rows * outputs * self.element;
        let stream = Stream { kind: StreamKind::Loss, forward_bytes: bytes, backward_bytes: bytes };
        self.emit(Operator { launches: 6.0, ..self.bare("loss", Work::Stream(stream)) });
    }

    /// The layers at a model's ends stay unquantised and get no adapters.
    pub fn outer(&self, layer: Linear) -> Linear {
        Linear { target: None, quantisable: false, ..layer }
    }

    fn local_vocabulary(&self) -> f64 {
        let multiple = if self.style.pads_vocabulary { VOCABULARY_MULTIPLE } else { 1 };
        f64::from(self.model.vocab.div_ceil(self.layout.tp).next_multiple_of(multiple))
    }

    fn vocabulary_exchange(&mut self) {
        if self.layout.tp > 1 {
            self.exchange(
                "tensor parallel",
                ExchangeKind::Tensor,
                self.tokens * self.hidden * self.element,
                (1.0, 1.0),
            );
        }
    }
}
