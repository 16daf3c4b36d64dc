//! The constants that one stage of the fit may move.

use flopcast_model::{Constants, Evidence};

use crate::solve::{Observation, Tangent, Unknown, solve, tangents};

pub struct Freed {
    base: Constants,
    /// Each constant's place among [`Constants::SPECS`]. Further unknowns are teams' own factors.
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

    pub fn with_teams(mut self, teams: usize, spread: f64) -> Self {
        let factor = Unknown { centre: 1.0, spread, least: 0.1, most: 10.0 };
        self.unknowns.extend(vec![factor; teams]);
        self
    }

    pub fn values_in(&self, constants: &Constants) -> Vec<f64> {
        let all = constants.values();
        let mut values: Vec<f64> = self.indexes.iter().map(|&index| all[index]).collect();
        values.resize(self.unknowns.len(), 1.0);
        values
    }

    pub fn logs_in(&self, constants: &Constants) -> Vec<f64> {
        self.values_in(constants).into_iter().map(libm::log).collect()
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
