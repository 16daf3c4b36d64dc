//! The vision tower: a plain vision transformer that runs on a sequence's image tokens.

use super::builder::Builder;
use super::style::{Pass, Style};
use super::{Operator, Part, Weights};
use crate::{Architecture, Block, Layout, ModelKind};

impl Builder<'_> {
    pub fn tower_layer(&mut self) {
        let model = self.model;
        let tower = Architecture {
            kind: ModelKind::Vit,
            hidden: model.tower_hidden,
            heads: model.tower_heads,
            kv_heads: model.tower_heads,
            head_dim: model.tower_hidden.div_ceil(model.tower_heads),
            ffn: model.tower_ffn,
            gated: model.tower_gated,
            ..Architecture::default()
        };
        // Context parallel GPUs take whole images.
        let layout = Layout { cp: 1, ..*self.layout };
        let per_sequence = self.style.image_tokens * f64::from(model.tower_merge);
        let patches = self.pass.sequences * per_sequence / f64::from(self.layout.cp);
        let seq_len = per_sequence.min(f64::from(model.tower_patches)).max(1.0);
        let backward = self.trains_tower();
        let pass = Pass { sequences: patches.max(1.0) / seq_len, seq_len, backward, ..self.pass };
        let style =
            Style { adapters: None, precision: self.style.precision.unquantised(), ..self.style };

        let mut idle_weights = 0.0;
        let mut visit = |operator: &Operator| match patches {
            0.0 => idle_weights += operator.weights.count,
            _ => self.emit(Operator {
                weights: Weights { quantisable: false, ..operator.weights },
                ..*operator
            }),
        };
        let mut builder = Builder::new(&tower, style, &layout, pass, &mut visit);
        builder.part(Part::Block(Block::FullAttention));
        builder.part(Part::Block(Block::DenseMlp));
        self.tower_weights("idle tower", idle_weights);
    }

    /// Weights of the tower that do no counted work.
    pub fn tower_weights(&mut self, name: &'static str, count: f64) {
        if count > 0.0 {
            let weights = Weights { count, trained: self.trains_tower(), ..Weights::default() };
            self.idle_weights(name, weights);
        }
    }

    fn trains_tower(&self) -> bool {
        self.pass.backward && self.style.train_tower
    }
}
