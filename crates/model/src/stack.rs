//! Families of frameworks that share their kernels and their schedule.

use crate::fields::Month;
use crate::{Architecture, Engine, Framework, KernelLibrary, Loss, ModelCode, Scenario, Software};

/// The month of the releases that plans and exports are for.
pub const CURRENT_RELEASE: Month = Month::new(2026, 10);

/// The month in which each of Megatron Core 0.1 to 0.19 reached PyPI.
#[rustfmt::skip]
const MEGATRON_CORE_RELEASES: [(u16, u8); 19] = [
    (2023, 5), (2023, 6), (2023, 10), (2023, 12), (2024, 2), (2024, 4), (2024, 6), (2024, 8),
    (2024, 10), (2025, 2), (2025, 3), (2025, 5), (2025, 7), (2025, 10), (2025, 12), (2026, 2),
    (2026, 4), (2026, 6), (2026, 8),
];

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

    /// Before its release 5, Transformers ran a loop over experts, each with linear layers of its own.
    pub fn loops_over_experts(&self) -> bool {
        self.model_code == ModelCode::Transformers && self.date.year < 2026
    }

    /// Whether AdamW is PyTorch's default one, which makes a temporary copy of every weight. The
    /// Trainer has taken the fused one since its release 4.55.
    pub fn has_unfused_optimizer(&self) -> bool {
        self.framework == Framework::HfTrainer && self.date < Month::new(2025, 8)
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
        self.framework.megatron_core_minor(&self.version)
    }
}

impl Framework {
    /// The Trainer gets its lighter losses from Liger Kernel, which fuses the other operators too.
    pub fn exported_kernels(self, loss: Loss) -> KernelLibrary {
        let has_liger = self == Self::HfTrainer && loss != Loss::Full;
        if has_liger { KernelLibrary::Liger } else { KernelLibrary::None }
    }

    pub fn usual_model_code(self) -> ModelCode {
        if self == Self::HfTrainer { ModelCode::Transformers } else { ModelCode::Own }
    }

    fn megatron_core_minor(self, version: &str) -> Option<u32> {
        let mut words = version.split(|c: char| !c.is_ascii_digit() && c != '.');
        let release = words.find_map(|word| word.strip_prefix("0."))?;
        release.split('.').next()?.parse().ok().filter(|_| self == Self::MegatronLm)
    }

    /// The month of one of the framework's own versions, where flopcast knows it.
    pub fn month_of_release(self, version: &str) -> Option<Month> {
        let index = self.megatron_core_minor(version)?.checked_sub(1)?;
        let listed = MEGATRON_CORE_RELEASES.get(index as usize);
        Some(listed.map_or(CURRENT_RELEASE, |&(year, month)| Month::new(year, month)))
    }
}

impl Architecture {
    /// Whether `framework` trains it with DINO's own script: plain DDP, and unfused attention.
    pub(crate) fn has_dino_script(&self, framework: Framework) -> bool {
        self.global_crops > 0 && framework == Framework::Pytorch
    }
}

impl Scenario {
    pub fn runs_dino(&self) -> bool {
        self.model.has_dino_script(self.software.framework)
    }

    /// Whether its script has no gradient accumulation.
    pub fn steps_after_each_pass(&self) -> bool {
        self.runs_dino() || !self.software.accumulates_gradients()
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
            Nanotron | Internevo | LlmC | Deepseek => Self::HandFused,
            Bionemo | Torchtitan | HfTrainer | Pytorch | LlmFoundry | Torchtune | LitGpt
            | Other => Self::Torch,
        }
    }

    pub fn is_megatron(self) -> bool {
        matches!(self, Self::MegatronCore | Self::MegatronLegacy)
    }
}
