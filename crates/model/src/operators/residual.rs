//! What surrounds a mixer or an MLP: its norms, and the way back into the residual stream.

use super::builder::{Builder, Input, Linear, Pointwise};
use super::{Operator, eager};
use crate::{Block, Module};

impl Builder<'_> {
    pub fn block(&mut self, block: Block) {
        let model = self.model;
        if model.residual_streams > 1 {
            self.hyper_connection();
        }
        if !(model.parallel_mlp && block.is_mlp()) {
            self.block_norm(block);
        }
        match block {
            Block::Mamba => self.mamba(),
            Block::DeltaNet => self.delta_net(),
            Block::DenseMlp => self.module(Module::DenseMlp, |it| it.mlp(model.ffn)),
            Block::DoubleMlp => self.module(Module::DenseMlp, |it| it.mlp(2 * model.ffn)),
            Block::Experts => self.module(Module::Experts, Self::experts),
            attention => self.attention(attention),
        }
        self.residual();
        if model.layer_embedding > 0 && block.is_mlp() {
            self.layer_embedding();
        }
    }

    fn block_norm(&mut self, block: Block) {
        let elements = self.residual_tokens * self.hidden;
        let output_bytes = match self.implementation.adapters {
            // An adapter keeps its input, as a trained layer does.
            Some(_) if block.is_attention() => elements * self.element,
            _ => self.trained_input_bytes(elements),
        };
        let selectively_freed_bytes = self.freed_by(Module::Norm, output_bytes);
        self.emit(Operator { selectively_freed_bytes, ..self.stream_norm("norm") });
    }

    fn residual(&mut self) {
        let elements = self.residual_tokens * self.hidden;
        if self.model.post_norms {
            self.norm("post norm", elements, self.hidden);
        }
        // Dropout writes a one-byte mask, and its gradient is one more kernel.
        let (forward_passes, backward_passes, saved) =
            if self.implementation.dropout { (3.5, 5.5, 0.5) } else { (3.0, 3.0, 0.0) };
        self.pointwise(Pointwise {
            name: "residual",
            elements,
            forward_passes,
            backward_passes,
            saved,
            eager: eager::FUSED,
        });
    }

    /// Hyper-connections (DeepSeek-V4): each token weighs the streams that the block reads, those
    /// that it writes, and the mixing of the streams with each other.
    fn hyper_connection(&mut self) {
        let streams = f64::from(self.model.residual_streams);
        self.stream_weights((2.0 + streams) * streams, 3.0);
        self.pointwise(Pointwise {
            name: "stream mixing",
            elements: self.residual_tokens * self.hidden,
            forward_passes: 3.0 * streams,
            backward_passes: 5.0 * streams,
            saved: 1.0,
            eager: eager::GATED_ACTIVATION,
        });
    }

    /// Projects all the streams of a token to `outputs` weights, with `scales` learned scalars.
    pub fn stream_weights(&mut self, outputs: f64, scales: f64) {
        let width = self.model.residual_width();
        let norm = self.norm_operator("stream norm", self.residual_tokens * width, 0.0);
        self.emit(Operator { weights: self.weights(scales), ..norm });
        let layer = self.unsplit("stream weights", self.residual_tokens, width, outputs);
        self.linear(Linear { input: Input::Shared, bias: true, ..self.outer(layer) });
    }

    /// Gemma's per-layer embedding, which a gate lets into the stream after the MLP.
    fn layer_embedding(&mut self) {
        let (tokens, size) = (self.residual_tokens, f64::from(self.model.layer_embedding));
        self.linear(self.unsplit("layer embedding gate", tokens, self.hidden, size));
        self.emit(self.activation("layer embedding", tokens * size));
        self.linear(self.unsplit("layer embedding up", tokens, size, self.hidden));
        self.residual();
    }
}
