//! The constants that one stage of the fit may move.

use flopcast_model::{Constants, Evidence};

use crate::solve::{Observation, Tangent, Unknown, solve, tangents};

pub struct Freed {
    base: Constants,
    /// Each unknown's place among [`Constants::SPECS`].
    pub indexes: Vec<usize>,
    pub unknowns: Vec<Unknown>,
}

impl Freed {
    /// Those that `freedom` gives a share of their prior's spread, held towards `base`.
    pub fn new(base: &Constants, freedom: impl Fn(Evidence) -> Option<f64>) -> Self {
        let specs = Constants::SPECS.iter().zip(base.values()).enumerate();
        let freed = specs.filter_map(|(index, (spec, centre))| {
            let spread = spec.spread * freedom(spec.evidence)?;
            Some((index, Unknown { centre, spread, least: spec.least, most: spec.most }))
        });
        let (indexes, unknowns) = freed.unzip();
        Self { base: base.clone(), indexes, unknowns }
    }

    pub fn of(base: &Constants, evidence: Evidence) -> Self {
        Self::new(base, |other| (other == evidence).then_some(1.0))
    }

    pub fn values_in(&self, constants: &Constants) -> Vec<f64> {
        let values = constants.values();
        self.indexes.iter().map(|&index| values[index]).collect()
    }

    /// `constants`, with these set to `values`.
    pub fn set_in(&self, constants: &Constants, values: &[f64]) -> Constants {
        let mut constants = constants.clone();
        let mut fields = constants.values_mut();
        self.indexes.iter().zip(values).for_each(|(&index, &value)| *fields[index] = value);
        constants
    }

    /// The base, with these fitted to `observations` from their values in `start`.
    pub fn fit(&self, observations: &[impl Observation], start: &Constants) -> Constants {
        let constants_of = |values: &[f64]| self.set_in(&self.base, values);
        constants_of(&solve(observations, &self.unknowns, &self.values_in(start), &constants_of))
    }

    pub fn tangents(&self, observations: &[impl Observation], at: &Constants) -> Vec<Tangent> {
        tangents(observations, &self.values_in(at), &|values| self.set_in(at, values))
    }
}
