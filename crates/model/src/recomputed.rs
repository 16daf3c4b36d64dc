//! What selective recomputation covers, under Megatron Core's names.

use std::fmt;

use crate::fields::{FieldValue, Kind, Value, choice};
use crate::{Architecture, AttentionKernel, Block};

choice! {
    pub enum Module {
        AttentionCore = "core_attn",
        /// The norm before each mixer and MLP.
        Norm = "layernorm",
        ExpertActivation = "moe_act",
        LatentUp = "mla_up_proj",
        DenseMlp = "mlp",
        /// The whole expert layer, with its router, its traffic and its shared experts.
        Experts = "moe",
        SharedExperts = "shared_experts",
    }
}

impl Module {
    pub fn is_in(self, model: &Architecture) -> bool {
        match self {
            Self::AttentionCore | Self::Norm => true,
            Self::ExpertActivation | Self::Experts => model.is_moe(),
            Self::LatentUp => model.has_latent_attention(),
            Self::DenseMlp => model.has_any(|block| block.is_mlp() && block != Block::Experts),
            Self::SharedExperts => model.shared_expert_ffn > 0,
        }
    }
}

/// A set of modules, written with `+` between them: `core_attn+moe`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Modules(u8);

impl Modules {
    pub const NONE: Self = Self(0);

    /// A dense model repeats attention. One with experts repeats what is cheap and large, as
    /// NVIDIA's recipes do, and attention only where that would keep its scores.
    pub fn usual(model: &Architecture, attention: AttentionKernel) -> Self {
        let moe = model.is_moe();
        Self::NONE
            .with(Module::AttentionCore, !moe || attention == AttentionKernel::Unfused)
            .with(Module::Norm, moe)
            .with(Module::ExpertActivation, moe)
            .with(Module::LatentUp, model.has_latent_attention())
    }

    pub fn with(self, module: Module, is_member: bool) -> Self {
        Self(self.0 | u8::from(is_member) << module as u8)
    }

    pub fn has(self, module: Module) -> bool {
        self.with(module, true) == self
    }

    pub fn members(self) -> impl Iterator<Item = Module> {
        Module::ALL.iter().copied().filter(move |&module| self.has(module))
    }

    pub fn names(self) -> Vec<&'static str> {
        self.members().map(Module::name).collect()
    }
}

impl fmt::Display for Modules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.names().join("+"))
    }
}

impl FieldValue for Modules {
    const KIND: Kind = Module::KIND;

    /// It also takes a list as a shell, YAML or Python writes it.
    fn parse(text: &str) -> Result<Self, String> {
        let mut words = text.split(|c| " +,;[]'\"".contains(c)).filter(|word| !word.is_empty());
        words
            .try_fold(Self::NONE, |set, word| Some(set.with(Module::parse(word).ok()?, true)))
            .filter(|&set| set != Self::NONE)
            .ok_or_else(|| format!("{}, or several joined by +", Self::KIND.expected(text)))
    }

    fn value(&self) -> Option<Value> {
        Some(Value::Text(self.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_read_from_each_kind_of_list() {
        for text in ["core_attn+moe", "moe core_attn", "['moe', 'core_attn']", "[core_attn,moe]"] {
            assert_eq!(Modules::parse(text).unwrap().to_string(), "core_attn+moe");
        }
        for text in ["+", "[]", "moe attention"] {
            assert!(Modules::parse(text).is_err(), "{text}");
        }
    }
}
