//! The description of one release of one framework.

mod abilities;
mod costs;
mod defaults;

pub use abilities::*;
pub use costs::*;
pub use defaults::*;

use super::Libraries;
use crate::rules::{Checked, Rules, Step};
use crate::{Layout, ModelCode, Software};

#[derive(Clone, Copy)]
pub struct FrameworkProfile {
    pub family: Family,
    pub code: Code,
    /// Whether this is the release whose rules were checked. In any other, a pinned field stands
    /// against them, since a fork or a patch may well run it.
    pub is_checked: bool,
    pub abilities: Abilities,
    /// What a run had, where its report does not say.
    pub defaults: Defaults,
    /// What a new job gets in place of those, since its export does.
    pub planned: Planned,
    pub kernels: Kernels,
    pub libraries: Libraries,
    pub host: Host,
    pub state: State,
    pub overlap: Overlap,
    pub quirks: Quirks,
    /// Its own rules, beside those that follow from its abilities.
    pub(crate) rules: fn(&Rules, Step, &Layout) -> Checked,
}

impl FrameworkProfile {
    pub fn loops_over_experts(&self, software: &Software) -> bool {
        software.model_code == ModelCode::Transformers
            && self.libraries.transformers_loops_over_experts
    }
}

/// Frameworks of one family have comparable runs. No forecast reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    MegatronCore,
    MegatronLegacy,
    Pytorch,
    HandFused,
    Jax,
}

/// How much two teams' jobs have in common, which sets the width of a forecast's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// The framework brings the model and the loop.
    Complete,
    /// Each team puts its job together from parts of its own choosing.
    Assembled,
    Unknown,
}

impl Code {
    pub(crate) fn is_team_built(self, software: &Software) -> bool {
        self != Self::Complete && !software.tuned
    }
}
