//! The words that describe a run.

use std::fmt;

use serde::{Deserialize, Serialize};

pub use crate::adapters::*;
use crate::fields::{FieldValue, Kind, Value, choice, parse_count, spells};
pub use crate::frameworks::Framework;
pub use crate::offload::*;
pub use crate::recomputed::*;
pub use crate::schedule::PipelineSchedule;
pub use crate::workload::*;

choice! {
    /// The number format of the matmuls.
    pub enum Precision {
        Fp32 = "fp32" | "float32",
        Tf32 = "tf32",
        Fp16 = "fp16" | "float16",
        Bf16 = "bf16" | "bfloat16",
        Fp8 = "fp8" | "float8",
        Mxfp8 = "mxfp8",
        Nvfp4 = "nvfp4",
    }
}

impl Precision {
    /// Whether matmul inputs are quantised to under 16 bits.
    pub fn is_quantised(self) -> bool {
        self >= Self::Fp8
    }

    /// Bytes of a matmul's input element, with its share of a block's scale.
    pub fn bytes(self) -> f64 {
        match self {
            Self::Fp32 | Self::Tf32 => 4.0,
            Self::Fp16 | Self::Bf16 => 2.0,
            Self::Fp8 => 1.0,
            Self::Mxfp8 => 1.0 + 1.0 / 32.0,
            Self::Nvfp4 => 0.5 + 1.0 / 16.0,
        }
    }

    /// The format of all that stays out of the quantised matmuls.
    pub fn unquantised(self) -> Self {
        self.min(Self::Bf16)
    }

    /// Bytes of the FP32 master copy that a 16-bit weight needs.
    pub fn master_bytes(self) -> f64 {
        if self >= Self::Fp16 { 4.0 } else { 0.0 }
    }
}

choice! {
    /// What shards the model under the Hugging Face Trainer.
    pub enum Engine {
        Deepspeed = "deepspeed",
        Fsdp = "fsdp",
    }
}

choice! {
    pub enum Sharding {
        None = "none" | "ddp" | "zero0",
        /// Optimizer state: Megatron's distributed optimizer.
        Zero1 = "zero1",
        /// Gradients too.
        Zero2 = "zero2",
        /// Weights too: FSDP.
        Zero3 = "zero3" | "fsdp",
    }
}

choice! {
    pub enum AttentionKernel {
        Unfused = "unfused" | "eager",
        Flash1 = "flash1",
        Flash2 = "flash2" | "flash",
        Flash3 = "flash3",
        Cudnn = "cudnn",
    }
}

choice! {
    pub enum Routing {
        Real = "real",
        /// Forced to balance, as benchmarks do.
        Forced = "forced",
        /// Experts are padded to a capacity, and drop tokens beyond it.
        Capacity = "capacity",
    }
}

choice! {
    pub enum Dispatcher {
        AllToAll = "alltoall",
        DeepEp = "deepep",
        HybridEp = "hybridep",
    }
}

choice! {
    pub enum Optimizer {
        AdamW = "adamw" | "adam",
        AdamW8Bit = "adamw8bit",
        Muon = "muon",
    }
}

impl Optimizer {
    /// Bytes of its moments for each parameter.
    pub fn moment_bytes(self) -> f64 {
        match self {
            Self::AdamW => 8.0,
            Self::AdamW8Bit => 2.0,
            Self::Muon => 4.0,
        }
    }

    /// The same where FP32 moments are held in 16 bits instead.
    pub fn half_moment_bytes(self) -> f64 {
        (self.moment_bytes() / 2.0).max(Self::AdamW8Bit.moment_bytes())
    }
}

choice! {
    /// The formats in which trained weights and the optimizer's moments are held.
    pub enum StatePrecision {
        Fp32 = "fp32",
        /// An FP32 master weight, with 16-bit moments.
        Bf16Moments = "bf16-moments",
        /// 16-bit weights, gradients and moments, and no master weight.
        Bf16 = "bf16",
    }
}

choice! {
    /// What follows the last layer.
    pub enum Head {
        /// Logits over the vocabulary.
        Lm = "lm",
        /// A classifier or an embedding, whose few outputs cost nothing.
        None = "none",
    }
}

choice! {
    pub enum RouterState {
        Trained = "trained",
        /// In the first steps from random weights, tokens crowd into a few experts.
        Untrained = "untrained",
    }
}

choice! {
    /// A library that replaces PyTorch's operators with fused kernels.
    pub enum KernelLibrary {
        None = "none",
        Liger = "liger",
        Unsloth = "unsloth",
        TransformerEngine = "te",
        /// IBM's "fused ops and kernels".
        Foak = "foak",
    }
}

choice! {
    /// Whose code the model's layers are.
    pub enum ModelCode {
        Transformers = "transformers",
        /// The framework's, or the team's.
        Own = "own",
    }
}

choice! {
    /// How context parallel GPUs share attention.
    pub enum ContextKind {
        /// Keys and values go round a ring.
        Ring = "ring",
        /// An all-to-all gives each GPU the whole sequence for some of the heads.
        Ulysses = "ulysses",
    }
}

choice! {
    /// How the loss treats the logits.
    pub enum Loss {
        /// All logits are kept, and copied to FP32.
        Full = "full",
        /// One kernel works on the 16-bit logits in place.
        Fused = "fused",
        /// Logits exist for a slice of the tokens at a time.
        Chunked = "chunked",
    }
}

choice! {
    pub enum Fabric {
        Infiniband = "infiniband" | "ib",
        Roce = "roce",
        Efa = "efa",
        Tcpx = "tcpx" | "tcpxo",
        /// TCP, without RDMA.
        Ethernet = "ethernet" | "tcp",
    }
}

choice! {
    pub enum MemoryKind {
        Allocated = "allocated",
        Reserved = "reserved",
        /// As `nvidia-smi` shows it.
        Device = "device",
        Unstated = "unstated",
    }
}

/// Which activations are computed again in the backward pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Recompute {
    None,
    /// The software's [`Modules`].
    Selective,
    /// torchtitan's policy: all but attention and every second matmul.
    PerOp,
    /// This many whole layers of each stage.
    Layers(u32),
    Full,
}

impl Recompute {
    pub fn repeats_whole_layers(self) -> bool {
        matches!(self, Self::Layers(_) | Self::Full)
    }
}

/// How layers are dealt to the chunks of a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Stages {
    /// The same number in each chunk.
    Even,
    /// The embedding and the loss each count as a layer, and early chunks take the remainder.
    Counted,
    /// By arithmetic, so that the stage with the output layer or with heavy layers gets fewer.
    Balanced,
    /// This many in the first stage. The others share the rest equally.
    First(u32),
}

/// Implements the text form of an enum of plain words and one `word:N`.
macro_rules! word_or_number {
    ($type:ident { $($variant:ident = $word:literal $(| $alias:literal)*),* ; $numbered:ident = $prefix:literal }) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    $(Self::$variant => f.pad($word),)*
                    Self::$numbered(number) => write!(f, "{}:{number}", $prefix),
                }
            }
        }

        impl FieldValue for $type {
            const KIND: Kind = Kind::Choice(&[$($word,)* concat!($prefix, ":N")]);

            fn parse(text: &str) -> Result<Self, String> {
                $(if spells($word, text) $(|| spells($alias, text))* {
                    return Ok(Self::$variant);
                })*
                text.split_once(':')
                    .filter(|(prefix, _)| spells($prefix, prefix))
                    .and_then(|(_, number)| parse_count(number).filter(|&number| number > 0))
                    .map(Self::$numbered)
                    .ok_or_else(|| Self::KIND.expected(text))
            }

            fn value(&self) -> Option<Value> {
                Some(Value::Text(self.to_string()))
            }
        }
    };
}

word_or_number!(Recompute {
    None = "none" | "false" | "off", Selective = "selective", PerOp = "per-op",
    Full = "full" | "true" | "on" | "gradient-checkpointing"; Layers = "layers"
});
word_or_number!(Stages { Even = "even", Counted = "counted", Balanced = "balanced"; First = "first" });

impl Fabric {
    /// At the same line rate, no other kind of network beats these.
    pub(crate) fn is_fastest(self) -> bool {
        matches!(self, Self::Infiniband | Self::Roce)
    }
}
