//! What shapes operators beside the model and the layout.

use crate::options::*;
use crate::{Scenario, Stack};

/// One trip of some sequences through the model.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub sequences: f64,
    pub seq_len: f64,
    pub backward: bool,
    /// False for a further trip through weights that are already counted.
    pub owns_weights: bool,
}

impl Pass {
    pub fn trained(sequences: f64, seq_len: f64) -> Self {
        Self { sequences, seq_len, backward: true, owns_weights: true }
    }
}

/// What the workload and the software decide about operators.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub precision: Precision,
    /// The adapters' rank and targets, when the model's own weights are frozen.
    pub adapters: Option<(f64, LoraTargets)>,
    /// Whether those frozen weights are packed in 4 bits.
    pub four_bit: bool,
    pub eager: bool,
    pub fused_attention: bool,
    pub dropout: bool,
    /// Whether the vocabulary is rounded up to a multiple of 128 × tp, as Megatron does.
    pub pads_vocabulary: bool,
    /// Tokens of each sequence that come through the vision tower.
    pub image_tokens: f64,
    pub train_tower: bool,
}

impl Style {
    /// The model itself, free of any framework.
    pub const PLAIN: Self = Self {
        precision: Precision::Bf16,
        adapters: None,
        four_bit: false,
        eager: false,
        fused_attention: true,
        dropout: false,
        pads_vocabulary: false,
        image_tokens: 0.0,
        train_tower: false,
    };
}

impl Scenario {
    pub(super) fn style(&self) -> Style {
        let (workload, stack) = (&self.workload, self.software.stack());
        Style {
            precision: workload.precision,
            adapters: workload
                .task
                .uses_adapters()
                .then_some((f64::from(workload.lora_rank), workload.lora_targets)),
            four_bit: workload.task == Task::Qlora,
            eager: self.software.is_eager(),
            fused_attention: self.software.attention != AttentionKernel::Unfused,
            dropout: stack == Stack::MegatronLegacy,
            pads_vocabulary: stack.is_megatron(),
            image_tokens: f64::from(workload.image_tokens),
            train_tower: workload.train_tower,
        }
    }
}
