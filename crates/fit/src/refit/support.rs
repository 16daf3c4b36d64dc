//! How much evidence stands behind each feature of a setup, and behind each constant.

use std::collections::BTreeSet;
use std::fmt;

use flopcast_model::coverage::{Coverage, Covered};
use flopcast_model::statistics::grouped;
use flopcast_model::{Constants, Evidence};

use crate::corpus::Entry;

/// Runs have set a constant once they move it by this many of its prior's spreads.
const LEAST_MOVE: f64 = 0.5;
/// One publisher has set it if, without that one, under this share of the move is left.
const MOST_LEFT: f64 = 0.2;
/// Constants are stored to four digits.
const AT_BOUND_WITHIN: f64 = 1e-3;

pub fn coverage<'a>(entries: impl Iterator<Item = &'a Entry<'a>>) -> Coverage {
    let timed = entries.filter(|entry| entry.trusted_step_time_s().is_some());
    let shown = timed.flat_map(|entry| {
        let setup = &entry.run.setup;
        setup.features(&setup.model.parts()).into_iter().map(|feature| (feature, entry.publisher))
    });
    let count = |runs: Vec<_>| Covered {
        runs: runs.len() as u32,
        publishers: BTreeSet::from_iter(runs).len() as u32,
    };
    let features = grouped(shown, |&(feature, _)| feature).into_iter();
    features.map(|(feature, runs)| (feature, count(runs))).collect()
}

/// A constant that may stand for something else than its name says.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub name: &'static str,
    pub value: f64,
    /// The runs would take it further, so it probably makes up for a missing term.
    pub is_at_bound: bool,
    pub set_by_only: Option<String>,
}

impl fmt::Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", self.name, self.value)?;
        if self.is_at_bound {
            write!(f, ", at its bound")?;
        }
        self.set_by_only.iter().try_for_each(|publisher| write!(f, ", set by {publisher} alone"))
    }
}

/// `before` is what the fit to runs starts from, and `without` the fits that leave each publisher out.
pub fn suspects(
    fitted: &Constants,
    before: &Constants,
    without: &[(&str, &Constants)],
) -> Vec<Suspect> {
    let without: Vec<_> = without.iter().map(|(who, fit)| (*who, fit.values())).collect();
    let values = fitted.values().into_iter().zip(before.values());
    let all = Constants::SPECS.iter().zip(values).enumerate();
    all.filter(|(_, (spec, _))| spec.evidence != Evidence::Errors)
        .map(|(index, (spec, (value, start)))| {
            let moved = |value: f64| libm::log(value / start);
            let is_set = moved(value).abs() >= LEAST_MOVE * spec.spread;
            let left = without.iter().map(|(who, fit)| (who, moved(fit[index]) / moved(value)));
            let least_left = left.min_by(|a, b| a.1.total_cmp(&b.1));
            let is_at = |bound: f64| (value / bound - 1.0).abs() < AT_BOUND_WITHIN;
            Suspect {
                name: spec.name,
                value,
                is_at_bound: is_at(spec.least) || is_at(spec.most),
                set_by_only: least_left
                    .filter(|&(_, left)| is_set && left < MOST_LEFT)
                    .map(|(who, _)| who.to_string()),
            }
        })
        .filter(|suspect| suspect.is_at_bound || suspect.set_by_only.is_some())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_a_constant_at_its_bound_and_one_that_rests_on_one_publisher() {
        let with =
            |step_ms, chunk_ms| Constants { step_ms, chunk_ms, bubble: 1.5, ..Constants::PRIOR };
        let prior = Constants::PRIOR;
        // Both publishers show the slow chunks, and only the first the slow steps.
        let (without_first, without_second) = (with(prior.step_ms, 2.0), with(60.0, 2.5));
        let without = [("first", &without_first), ("second", &without_second)];
        let found = suspects(&with(50.0, 3.0), &prior, &without);
        let lines: Vec<String> = found.iter().map(Suspect::to_string).collect();
        assert_eq!(lines, ["bubble = 1.5, at its bound", "step_ms = 50, set by first alone"]);
    }
}
