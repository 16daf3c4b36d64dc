//! Attention over few keys: picked by an indexer (DeepSeek-V3.2, GLM-5), or compressed (DeepSeek-V4).

use super::attention::Heads;
use super::builder::{Builder, Input, Linear, Pointwise};
use super::{Operator, Work, eager};
use crate::{Block, LoraModules};

/// Tokens in one summary, and the neighbouring summaries that each token feeds.
#[derive(Clone, Copy)]
struct Compression {
    tokens: f64,
    overlap: f64,
}

const LIGHT: Compression = Compression { tokens: 4.0, overlap: 2.0 };
const HEAVY: Compression = Compression { tokens: 128.0, overlap: 1.0 };
/// Kernels that score the keys and pick the best. An estimate.
const INDEX_LAUNCHES: f64 = 4.0;

impl Builder<'_> {
    /// The most keys that a query meets, where the model asks for `wanted`. Plain PyTorch has no
    /// sparse kernel: it meets them all, and masks.
    pub fn sparse_span(&self, wanted: u32) -> f64 {
        if self.implementation.eager { f64::INFINITY } else { f64::from(wanted) }
    }

    /// The indexer of DeepSeek-V3.2, with a key for each token.
    pub fn token_indexer(&mut self) {
        let size = f64::from(self.model.index_head_dim);
        self.linear(self.on_block_input("index keys", size));
        let norm = self.norm_operator("index norm", self.residual_tokens * size, size);
        // It is a layer norm, whatever the model's other norms are.
        self.emit(Operator { weights: self.weights(2.0 * size), ..norm });
        self.index_scores(self.pass.keys);
    }

    /// Attention over summaries of the sequence, in the same softmax as the layer's window.
    pub fn compressed_attention(&mut self, block: Block, heads: Heads) {
        let compression = if block.picks_keys() { LIGHT } else { HEAVY };
        let summaries = (self.pass.keys / compression.tokens).max(1.0);
        self.compressor(compression, heads.qk_dim);
        let mut window = summaries;
        if block.picks_keys() {
            self.compressor(compression, f64::from(self.model.index_head_dim));
            self.index_scores(summaries);
            window = window.min(self.sparse_span(self.model.index_top_k));
        }
        let core = self.core(heads, summaries, window);
        self.emit(self.bare("attention over summaries", Work::Attention(core)));
    }

    /// A softmax over gates pools each run of tokens into one key of `size`.
    fn compressor(&mut self, compression: Compression, size: f64) {
        let width = compression.overlap * size;
        self.linear(Linear { matrices: 2.0, ..self.on_block_input("compressor", 2.0 * width) });
        let pooling = self.pointwise_operator(Pointwise {
            name: "pooling",
            elements: self.residual_tokens * width,
            forward_passes: 2.0,
            backward_passes: 4.0,
            saved: 2.0,
            eager: eager::POOLING,
        });
        self.emit(Operator { weights: self.weights(compression.tokens * width + size), ..pooling });
    }

    /// Each query scores every earlier key. The language model's loss sends no gradient through
    /// the scores.
    fn index_scores(&mut self, keys: f64) {
        let model = self.model;
        let (heads, size) = (f64::from(model.index_heads), f64::from(model.index_head_dim));
        let queries = self.unsplit(
            "index queries",
            self.residual_tokens,
            f64::from(model.q_lora_rank),
            heads * size,
        );
        self.linear(Linear { input: Input::Shared, modules: LoraModules::NONE, ..queries });
        self.linear(self.on_block_input("index head weights", heads));
        // Attention has two products to the indexer's one, so heads of half the size cost the same.
        let halves = Heads { query: heads, key_value: 1.0, qk_dim: size / 2.0, v_dim: size / 2.0 };
        let scores = self.core(halves, keys, keys);
        self.emit(Operator {
            phase: self.pass.phase.without_backward(),
            launches: INDEX_LAUNCHES,
            ..self.bare("index scores", Work::Attention(scores))
        });
    }

    fn on_block_input(&self, name: &'static str, outputs: f64) -> Linear {
        let layer = self.unsplit(name, self.residual_tokens, self.hidden, outputs);
        Linear { input: Input::Shared, modules: LoraModules::NONE, ..layer }
    }

    /// DeepSeek-V4's projections: low-rank queries, and one head that is both key and value.
    pub fn single_key_projections(&mut self) -> Heads {
        let model = self.model;
        let (query, size) = (f64::from(model.heads), f64::from(model.head_dim));
        let rank = f64::from(model.q_lora_rank);
        self.latent_down(rank + size, rank + size);
        let up = self.column("query up", rank, query * size);
        self.linear(Linear { modules: LoraModules::QUERY, ..up });
        let elements = self.tokens * query * size / self.tp;
        self.norm("query norm", elements, 0.0);
        // The queries are rotated, and the output is rotated back.
        self.rotary(2.0 * elements);
        Heads { query, key_value: 1.0, qk_dim: size, v_dim: size }
    }

    /// Each group of heads is projected down on its own. Returns the width of them all.
    pub fn grouped_output(&mut self, width: f64) -> f64 {
        let (groups, rank) = (f64::from(self.model.o_groups), f64::from(self.model.o_lora_rank));
        let layer = self.row("grouped output", width, rank);
        self.linear(Linear { modules: LoraModules::NONE, ..layer });
        groups * rank
    }
}
