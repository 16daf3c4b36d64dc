//! What shapes operators beside the model.

use crate::{Adapters, BaseWeights, ContextKind, KernelLibrary, Modules, Precision};

/// Why tokens go through the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Gradients flow back.
    Train,
    /// Only forward, with logits for every token: a teacher or a reference model.
    Frozen,
    /// A prompt is read, and only its last token gets logits.
    Prefill,
    /// New tokens attend to cached keys.
    Decode,
}

impl Phase {
    pub fn has_backward(self) -> bool {
        self == Self::Train
    }

    pub(super) fn has_loss(self) -> bool {
        matches!(self, Self::Train | Self::Frozen)
    }

    /// The phase of a part of the model that gets no gradient.
    pub(super) fn without_backward(self) -> Self {
        if self.has_backward() { Self::Frozen } else { self }
    }
}

/// One trip of some sequences through the model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pass {
    pub phase: Phase,
    pub sequences: f64,
    /// Tokens of each sequence that make the trip.
    pub queries: f64,
    /// Tokens that they attend to: themselves, and those cached before them.
    pub keys: f64,
    /// False for a further trip through weights that are already counted.
    pub owns_weights: bool,
}

impl Pass {
    /// Whole sequences, with nothing cached.
    pub fn new(phase: Phase, sequences: f64, length: f64) -> Self {
        Self { phase, sequences, queries: length, keys: length, owns_weights: true }
    }

    pub fn tokens(&self) -> f64 {
        self.sequences * self.queries
    }
}

/// How each layer is spread over GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parallelism {
    pub tp: u32,
    pub cp: u32,
    pub ep: u32,
    pub etp: u32,
    pub sequence_parallel: bool,
    /// Whether the output layer is on another pipeline stage than the embedding.
    pub ends_apart: bool,
}

impl Parallelism {
    pub const NONE: Self =
        Self { tp: 1, cp: 1, ep: 1, etp: 1, sequence_parallel: false, ends_apart: false };
}

/// How a model's layers are written: their number formats, their kernels, and what is added to them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Implementation {
    pub precision: Precision,
    /// With adapters, the model's own weights are frozen.
    pub adapters: Option<Adapters>,
    /// Whether they are FP32 beside a 16-bit model, and each casts its input.
    pub fp32_adapters: bool,
    /// Whether routed experts stay in 16 bits while the other frozen weights are packed in 4.
    pub unpacked_experts: bool,
    /// Whether a Python loop runs the routed experts one by one.
    pub looped_experts: bool,
    /// Whether adapters on the MLP's matrices reach the routed experts.
    pub adapts_experts: bool,
    /// Whether it runs as plain PyTorch operators.
    pub eager: bool,
    /// Whether a library fuses the memory-bound kernels of an eager model.
    pub kernels: KernelLibrary,
    /// Whether RMS norms are PyTorch's own fused kernel.
    pub native_norms: bool,
    pub has_logits: bool,
    pub cp_kind: ContextKind,
    /// What selective recomputation would cover.
    pub recomputed: Modules,
    pub fused_attention: bool,
    pub dropout: bool,
    /// Whether GELU is written out as its formula.
    pub spelled_gelu: bool,
    /// Whether the vocabulary is rounded up to a multiple of 128 × tp.
    pub pads_vocabulary: bool,
    /// Tokens of each sequence that come through the vision tower.
    pub image_tokens: f64,
    pub train_tower: bool,
}

impl Implementation {
    /// The model itself, in BF16 with every kernel fused.
    pub const PLAIN: Self = Self {
        precision: Precision::Bf16,
        adapters: None,
        fp32_adapters: false,
        unpacked_experts: false,
        looped_experts: false,
        adapts_experts: false,
        eager: false,
        kernels: KernelLibrary::None,
        native_norms: false,
        has_logits: true,
        cp_kind: ContextKind::Ring,
        recomputed: Modules::NONE,
        fused_attention: true,
        dropout: false,
        spelled_gelu: false,
        pads_vocabulary: false,
        image_tokens: 0.0,
        train_tower: false,
    };

    /// Whether norms, rotary positions and activations each run as several PyTorch operators.
    pub(super) fn has_unfused_pointwise(&self) -> bool {
        self.eager && self.kernels == KernelLibrary::None
    }

    pub(super) fn has_packed_base(&self) -> bool {
        self.adapters.is_some_and(|adapters| adapters.base_weights != BaseWeights::Unquantised)
    }
}
