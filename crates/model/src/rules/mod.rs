//! Which layouts can run. One set of rules serves search, validation and export.
//!
//! The rules come in the order that search settles a layout, and each reads only what is settled.

mod abilities;
mod release;
mod universal;
mod violation;

pub(crate) use abilities::Abilities;
pub(crate) use violation::Violation;

use crate::{Block, InputError, Layout, LayoutRequest, Scenario, Setup};

type Checked = Result<(), Violation>;

/// A group of fields that search settles together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    /// The offload, and what no layout can mend.
    Scenario,
    /// tp, cp, the micro batch, sequence parallelism and its overlap.
    Split,
    /// ep, etp and the dispatcher.
    Experts,
    /// pp, and with it the replicas and the micro-batches in a step.
    Depth,
    /// vp, the stages and the overlap of expert traffic.
    Schedule,
    /// Sharding.
    State,
    Recompute,
}

const STEPS: [Step; 7] = [
    Step::Scenario,
    Step::Split,
    Step::Experts,
    Step::Depth,
    Step::Schedule,
    Step::State,
    Step::Recompute,
];

pub(crate) struct Rules<'a> {
    scenario: &'a Scenario,
    pub abilities: Abilities,
    has_dense_mlp: bool,
    has_mamba: bool,
}

impl<'a> Rules<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            abilities: Abilities::of(&scenario.software),
            has_dense_mlp: scenario.model.has(Block::DenseMlp),
            has_mamba: scenario.model.has(Block::Mamba),
        }
    }

    #[inline(always)]
    pub fn check(&self, step: Step, layout: &Layout) -> Checked {
        universal::check(self.scenario, step, layout)?;
        self.check_release(step, layout)
    }
}

impl Scenario {
    /// Whether it keeps the rules that no layout can mend, and `pins` can split its batch.
    pub(crate) fn may_have_layout(&self, pins: &LayoutRequest) -> bool {
        Rules::new(self).check(Step::Scenario, &Layout::UNSPLIT).is_ok()
            && self.can_split(self.workload.global_batch.into(), pins)
    }
}

impl Setup {
    /// Checks every rule of the framework's current release.
    pub fn check_rules(&self) -> Result<(), InputError> {
        let rules = Rules::new(self);
        self.first_violation(|step| rules.check(step, &self.layout))
    }

    /// Checks only what no framework or release can run. Measured runs are held to no more.
    pub fn check_universal_rules(&self) -> Result<(), InputError> {
        self.first_violation(|step| universal::check(self, step, &self.layout))
    }

    fn first_violation(&self, check: impl Fn(Step) -> Checked) -> Result<(), InputError> {
        STEPS
            .into_iter()
            .try_for_each(check)
            .map_err(|violation| violation.explain(self, &self.layout))
    }
}

fn divides(divisor: impl Into<u64>, whole: u32) -> bool {
    u64::from(whole).is_multiple_of(divisor.into())
}
