//! Families of frameworks that share their kernels and their schedule.

use crate::fields::Month;
use crate::{Engine, Framework, Software};

/// The month of the releases that plans and exports are for.
pub const CURRENT_RELEASE: Month = Month::new(2026, 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stack {
    /// Megatron Core on Transformer Engine.
    MegatronCore,
    /// Megatron before Transformer Engine, and Megatron-DeepSpeed.
    MegatronLegacy,
    /// PyTorch modules under DDP, FSDP or DeepSpeed.
    Torch,
    /// Small trainers with their own fused kernels.
    HandFused,
    Jax,
}

impl Software {
    pub fn stack(&self) -> Stack {
        Stack::of(self.framework, &self.version, self.date)
    }

    /// Whether norms, rotary positions and activations each run as several PyTorch operators.
    pub fn is_eager(&self) -> bool {
        self.stack() == Stack::Torch && !self.compile && !self.uses_transformer_engine()
    }

    pub fn uses_transformer_engine(&self) -> bool {
        self.stack() == Stack::MegatronCore || self.framework == Framework::Bionemo
    }

    /// Whether the output layer is padded to a size that tensor cores take at full speed.
    pub fn pads_vocabulary(&self) -> bool {
        self.compile || !matches!(self.framework, Framework::LlmFoundry | Framework::HfTrainer)
    }

    /// The BioNeMo recipes take a step after every micro-batch.
    pub fn accumulates_gradients(&self) -> bool {
        self.framework != Framework::Bionemo || self.stack().is_megatron()
    }

    /// Whether DeepSpeed's ZeRO holds the model's state.
    pub fn uses_deepspeed(&self) -> bool {
        self.framework == Framework::Deepspeed
            || (self.framework == Framework::HfTrainer && self.engine == Engine::Deepspeed)
    }

    /// Megatron Core's minor version, where `version` gives it as `0.15` or `core r0.15.0`.
    pub fn megatron_core_minor(&self) -> Option<u32> {
        let mut words = self.version.split(|c: char| !c.is_ascii_digit() && c != '.');
        let release = words.find_map(|word| word.strip_prefix("0."))?;
        release.split('.').next()?.parse().ok().filter(|_| self.framework == Framework::MegatronLm)
    }
}

/// The first number of a version such as `v2.7.1`.
fn major(version: &str) -> Option<&str> {
    version.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())
}

impl Stack {
    pub(crate) fn of(framework: Framework, version: &str, date: Month) -> Self {
        use Framework::*;
        match framework {
            MegatronLm | Nemo if date < Month::new(2023, 3) => Self::MegatronLegacy,
            MegatronLm | Nemo | MegatronBridge => Self::MegatronCore,
            // The PyTorch recipes replaced `train_esm2` in December 2025.
            Bionemo if major(version) == Some("2") => Self::MegatronCore,
            Bionemo if date < Month::new(2025, 12) => Self::MegatronCore,
            Deepspeed => Self::MegatronLegacy,
            Maxtext | Paxml => Self::Jax,
            Nanotron | Internevo | LitGpt | LlmC | Deepseek => Self::HandFused,
            Bionemo | Torchtitan | HfTrainer | Pytorch | LlmFoundry | Torchtune | Other => {
                Self::Torch
            }
        }
    }

    pub fn is_megatron(self) -> bool {
        matches!(self, Self::MegatronCore | Self::MegatronLegacy)
    }
}
