//! Softmax attention: grouped-query, windowed and latent.

use super::builder::{Builder, Input, Linear, Pointwise};
use super::{Attention, CommunicationKind, FP32, Operator, Work, eager};
use crate::{Bias, Block, ContextKind, LoraModules, ModelKind, Module, QkNorm};

/// The kernel, and the one that prepares or merges its output.
const FUSED_LAUNCHES: f64 = 2.0;
/// Two matmuls, with a scale, a mask and a softmax between them.
const UNFUSED_LAUNCHES: f64 = 5.0;

/// The heads of a layer, before tensor parallelism splits them.
#[derive(Clone, Copy)]
pub(super) struct Heads {
    pub query: f64,
    pub key_value: f64,
    pub qk_dim: f64,
    pub v_dim: f64,
}

impl Builder<'_> {
    pub fn attention(&mut self, block: Block) {
        let model = self.model;
        let heads = if model.o_lora_rank > 0 {
            self.single_key_projections()
        } else if model.has_latent_attention() {
            self.latent_projections()
        } else {
            self.grouped_projections(block)
        };
        if block == Block::SparseAttention {
            self.token_indexer();
        }
        let window = match block {
            _ if block.has_window() => f64::from(model.window),
            _ if block.picks_keys() => self.sparse_span(model.index_top_k),
            _ => f64::INFINITY,
        };
        self.attention_core(heads, window);
        if block.is_compressed() {
            self.compressed_attention(block, heads);
        }
        let mut width = heads.query * heads.v_dim;
        if model.attention_gate {
            let elements = self.tokens * width / self.tp;
            self.pointwise(Pointwise {
                name: "attention gate",
                elements,
                forward_passes: 3.0,
                backward_passes: 5.0,
                saved: 1.0,
                eager: eager::GATED_ACTIVATION,
            });
        }
        if model.o_lora_rank > 0 {
            width = self.grouped_output(width);
        }
        // Plain PyTorch joins latent heads in another order, and copies the output to undo it.
        let is_copied = model.attention_gate
            || model.o_lora_rank > 0
            || (self.implementation.eager && model.has_latent_attention());
        let kept_by_core = self.implementation.fused_attention && !is_copied;
        self.linear(Linear {
            input: if kept_by_core { Input::Shared } else { Input::Own },
            bias: model.bias() == Bias::All,
            modules: LoraModules::OUTPUT,
            ..self.row("attention output", width, self.hidden)
        });
        self.tensor_collectives();
    }

    fn grouped_projections(&mut self, block: Block) -> Heads {
        let model = self.model;
        let windowed = block.has_window();
        let reuses = matches!(block, Block::ReusingFullAttention | Block::ReusingWindowAttention);
        let of_layer = |global: u32, usual: u32| {
            f64::from(if !windowed && global > 0 { global } else { usual })
        };
        let qk_dim = of_layer(model.global_head_dim, model.head_dim);
        let heads = Heads {
            query: f64::from(model.heads),
            key_value: of_layer(model.global_kv_heads, model.kv_heads),
            qk_dim,
            v_dim: if model.v_head_dim > 0 { f64::from(model.v_head_dim) } else { qk_dim },
        };
        let key_heads = if reuses { 0.0 } else { heads.key_value };
        let rotated = (heads.query + key_heads) * qk_dim;
        let values = if model.global_k_eq_v && !windowed { 0.0 } else { key_heads * heads.v_dim };
        let rotated_matrices = if reuses { 1.0 } else { 2.0 };
        let gate = if model.attention_gate { heads.query * heads.v_dim } else { 0.0 };
        self.linear(Linear {
            bias: model.bias() != Bias::None,
            modules: LoraModules::QUERY_KEY_VALUE,
            query_outputs: (heads.query * qk_dim + gate) / self.tp,
            matrices: rotated_matrices + values.min(1.0),
            ..self.column("query, key, value", self.hidden, rotated + values + gate)
        });
        let elements = self.tokens * rotated / self.tp;
        match model.qk_norm {
            Some(QkNorm::Head) => {
                self.norm("query and key norm", elements, rotated_matrices * qk_dim)
            }
            Some(QkNorm::Full) => self.norm("query and key norm", elements, rotated / self.tp),
            None => {}
        }
        if model.has_rotary_positions() {
            self.rotary(elements);
        }
        heads
    }

    /// Multi-head latent attention (DeepSeek-V2, section 2.1).
    pub fn latent_projections(&mut self) -> Heads {
        let model = self.model;
        let (query, rope, plain) =
            (f64::from(model.heads), f64::from(model.qk_rope_dim), f64::from(model.head_dim));
        let v_dim = if model.v_head_dim > 0 { f64::from(model.v_head_dim) } else { plain };
        let heads = Heads { query, key_value: query, qk_dim: plain + rope, v_dim };
        let (q_rank, kv_rank) = (f64::from(model.q_lora_rank), f64::from(model.kv_lora_rank));
        self.latent_down(q_rank + kv_rank + rope, q_rank + kv_rank);
        let head_bytes = self.tokens * query / self.tp * self.element;
        self.linear(Linear {
            modules: LoraModules::QUERY,
            selectively_freed_bytes: self.freed_by(Module::LatentUp, head_bytes * heads.qk_dim),
            ..self.column(
                "query up",
                if q_rank > 0.0 { q_rank } else { self.hidden },
                query * heads.qk_dim,
            )
        });
        self.linear(Linear {
            modules: LoraModules::KEY_VALUE,
            selectively_freed_bytes: self
                .freed_by(Module::LatentUp, head_bytes * (heads.qk_dim + v_dim)),
            ..self.column("key and value up", kv_rank, query * (plain + v_dim))
        });
        // The rotary part is joined to each head, which rewrites whole queries, keys and values.
        self.rotary(self.tokens * query * (2.0 * heads.qk_dim + v_dim) / self.tp);
        heads
    }

    /// Projects to `width` on every GPU, and normalises `normed` of it.
    pub fn latent_down(&mut self, width: f64, normed: f64) {
        self.linear(Linear {
            modules: LoraModules::QUERY_KEY_VALUE,
            matrices: if self.model.q_lora_rank > 0 { 2.0 } else { 1.0 },
            ..self.unsplit("latent down", self.residual_tokens, self.hidden, width)
        });
        self.norm("latent norm", self.residual_tokens * normed, normed);
    }

    pub fn rotary(&mut self, elements: f64) {
        self.pointwise(Pointwise {
            name: "rotary positions",
            elements,
            forward_passes: 2.0,
            backward_passes: 2.0,
            saved: 0.0,
            eager: eager::ROTARY,
        });
    }

    /// The GPUs that split a sequence's queries, and those that split the heads.
    fn query_and_head_splits(&self) -> (f64, f64) {
        let cp = f64::from(self.parallelism.cp);
        match self.implementation.cp_kind {
            ContextKind::Ring => (cp, self.tp),
            ContextKind::Ulysses => (1.0, self.tp * cp),
        }
    }

    /// Attention over `keys` for each sequence, of which a query sees at most `window`.
    pub fn core(&self, heads: Heads, keys: f64, window: f64) -> Attention {
        let (query_splits, head_splits) = self.query_and_head_splits();
        Attention {
            sequences: self.pass.sequences,
            queries: self.pass.queries / query_splits,
            keys,
            cached_keys: keys * (1.0 - self.pass.queries / self.pass.keys),
            window: window.min(keys),
            heads: heads.query / head_splits,
            kv_heads: (heads.key_value / head_splits).max(1.0),
            qk_dim: heads.qk_dim,
            v_dim: heads.v_dim,
            causal: self.model.kind == ModelKind::Decoder,
            precision: self.implementation.precision.unquantised(),
        }
    }

    /// What unfused attention keeps of its scores, in activations' worth of bytes.
    fn saved_score_copies(&self) -> f64 {
        match self.implementation.dropout {
            // The softmax's output, the mask and the dropped probabilities (Korthikanti et al. 2022).
            true => 2.5,
            // An FP32 softmax, and its 16-bit copy for the matmul.
            false if self.element < FP32 => 3.0,
            false => 1.0,
        }
    }

    /// Attention itself, where a query sees at most `window` keys.
    fn attention_core(&mut self, heads: Heads, window: f64) {
        let cp = f64::from(self.parallelism.cp);
        let core = self.core(heads, self.pass.keys, window);
        let queries = core.sequences * core.queries;
        let bytes_per_head = queries * self.element;
        let key_value_bytes = bytes_per_head * core.kv_heads * (core.qk_dim + core.v_dim);
        // In plain PyTorch latent values are a view, which keeps the keys' first copy alive.
        let is_view = self.implementation.eager && self.model.has_latent_attention();
        let held_dim = core.qk_dim + if is_view { f64::from(self.model.head_dim) } else { 0.0 };
        let input_bytes = key_value_bytes + bytes_per_head * core.heads * held_dim;
        let (kept_bytes, freed_bytes, launches) = if self.implementation.fused_attention {
            let log_sum_exp_bytes = queries * core.heads * FP32;
            let (ring_steps, _) = self.query_and_head_splits();
            (
                bytes_per_head * core.heads * core.v_dim + log_sum_exp_bytes,
                log_sum_exp_bytes,
                FUSED_LAUNCHES * ring_steps,
            )
        } else {
            let score_bytes = bytes_per_head * core.heads * core.keys * self.saved_score_copies();
            (score_bytes, score_bytes, UNFUSED_LAUNCHES)
        };
        self.emit(Operator {
            launches,
            weights: self.weights(if self.model.attention_sinks { core.heads } else { 0.0 }),
            saved_bytes: input_bytes + kept_bytes,
            selectively_freed_bytes: self.freed_by(Module::AttentionCore, freed_bytes),
            ..self.bare("attention", Work::Attention(core))
        });
        if self.parallelism.cp > 1 && self.implementation.cp_kind == ContextKind::Ulysses {
            // Queries, keys and values go out, and the output comes back (Jacobs et al. 2023).
            let bytes = key_value_bytes + bytes_per_head * core.heads * (core.qk_dim + core.v_dim);
            self.communicate(
                "context parallel",
                CommunicationKind::ContextAllToAll,
                bytes / 4.0,
                (4.0, 4.0),
            );
        } else if self.parallelism.cp > 1 {
            // The backward ring carries the keys and values, and their gradients.
            self.communicate(
                "context parallel",
                CommunicationKind::ContextRing,
                key_value_bytes * cp,
                (1.0, 2.0),
            );
        }
    }
}
