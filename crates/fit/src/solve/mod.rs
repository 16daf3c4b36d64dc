//! Robust least squares with log-normal priors, by Levenberg-Marquardt on logarithms.

mod cholesky;
mod tangent;

use flopcast_model::Constants;

pub use tangent::{Tangent, solve_tangents};

/// Errors under this are treated as noise, and cost their square.
const QUADRATIC_UP_TO: f64 = 0.03;
/// Errors over this are likely a fault in the report, and their cost flattens.
const FLAT_FROM: f64 = 0.3;
/// The typical error of one independent observation, which weighs them against the priors.
const TYPICAL_ERROR: f64 = 0.06;
/// The residual whose square costs as one standard deviation does: √(`QUADRATIC_UP_TO` × `TYPICAL_ERROR`).
pub const STANDARD_RESIDUAL: f64 = 0.042;
const DERIVATIVE_STEP: f64 = 1e-5;
const MOST_ITERATIONS: usize = 30;
/// The fit ends when an iteration gains less than this share of the cost.
const LEAST_GAIN: f64 = 1e-4;
/// Or when steps this heavily damped gain nothing.
const MOST_DAMPING: f64 = 1e4;
/// Most observations depend on few unknowns. Which ones is looked up again this often.
const SPARSITY_LASTS: usize = 6;

/// A measurement, or a bound, that a forecast can miss.
pub trait Observation {
    /// The logarithm of the forecast over the measurement.
    fn residual(&self, constants: &Constants) -> f64;

    /// How many independent observations it counts as.
    fn weight(&self) -> f64;

    /// Which of the last unknowns is a factor on its forecast, counted from the end. Such a factor
    /// exists only inside the fit.
    fn own_factor(&self) -> Option<usize> {
        None
    }
}

/// A positive quantity to fit, with a log-normal prior.
#[derive(Clone, Copy, Debug)]
pub struct Unknown {
    pub centre: f64,
    /// The standard deviation of the prior's logarithm.
    pub spread: f64,
    pub least: f64,
    pub most: f64,
}

/// The values of `unknowns` that best explain `observations`, starting from `start`.
/// `constants_of` turns such values into the model's constants.
pub fn solve<O: Observation>(
    observations: &[O],
    unknowns: &[Unknown],
    start: &[f64],
    constants_of: &dyn Fn(&[f64]) -> Constants,
) -> Vec<f64> {
    let problem = Problem { observations, unknowns, constants_of };
    let mut point = problem.at(start.iter().map(|&value| libm::log(value)).collect());
    let mut tangents = Vec::new();
    let mut damping = 1e-3;
    for iteration in 0..MOST_ITERATIONS {
        if iteration % SPARSITY_LASTS == 0 {
            tangents = with_every_slope(observations, unknowns.len());
        }
        differentiate(observations, &point.logs, constants_of, &mut tangents);
        // Slopes are the costly part, so each set serves for several reweighted steps.
        let cost_before = point.cost;
        for _ in 0..4 {
            let residuals = tangents.iter().zip(point.residuals.iter().copied());
            let trial = problem.at(tangent::step(residuals, unknowns, &point.logs, damping));
            if trial.cost < point.cost {
                (point, damping) = (trial, (damping / 3.0).max(1e-6));
            } else {
                damping *= 8.0;
            }
        }
        if cost_before - point.cost <= LEAST_GAIN * cost_before
            && (point.cost < cost_before || damping > MOST_DAMPING)
        {
            break;
        }
    }
    point
        .logs
        .iter()
        .zip(unknowns)
        .map(|(&log, unknown)| libm::exp(log).clamp(unknown.least, unknown.most))
        .collect()
}

/// Each observation's tangent at `values`.
pub fn tangents(
    observations: &[impl Observation],
    values: &[f64],
    constants_of: &dyn Fn(&[f64]) -> Constants,
) -> Vec<Tangent> {
    let mut tangents = with_every_slope(observations, values.len());
    let logs: Vec<f64> = values.iter().map(|&value| libm::log(value)).collect();
    differentiate(observations, &logs, constants_of, &mut tangents);
    tangents
}

fn with_every_slope(observations: &[impl Observation], unknowns: usize) -> Vec<Tangent> {
    let slopes = || (0..unknowns).map(|index| (index, 0.0)).collect();
    let weights = observations.iter().map(Observation::weight);
    weights.map(|weight| Tangent { residual: 0.0, weight, slopes: slopes() }).collect()
}

/// Renews the slopes that `tangents` have, and drops those that are zero.
fn differentiate(
    observations: &[impl Observation],
    logs: &[f64],
    constants_of: &dyn Fn(&[f64]) -> Constants,
    tangents: &mut [Tangent],
) {
    let constants = constants_of(&exponentials(logs));
    let nudge = |index: usize| {
        let mut logs = logs.to_vec();
        logs[index] += DERIVATIVE_STEP;
        Some(constants_of(&exponentials(&logs))).filter(|nudged| *nudged != constants)
    };
    let nudged: Vec<Option<Constants>> = (0..logs.len()).map(nudge).collect();
    for (observation, Tangent { residual, slopes, .. }) in observations.iter().zip(tangents) {
        let (plain, own) = (observation.residual(&constants), own_index(observation, logs));
        *residual = plain + own.map_or(0.0, |index| logs[index]);
        slopes.retain_mut(|(index, slope)| {
            *slope = match &nudged[*index] {
                Some(nudged) => (observation.residual(nudged) - plain) / DERIVATIVE_STEP,
                None => f64::from(own == Some(*index)),
            };
            *slope != 0.0
        });
    }
}

fn own_index(observation: &impl Observation, logs: &[f64]) -> Option<usize> {
    observation.own_factor().map(|from_end| logs.len() - 1 - from_end)
}

fn exponentials(logs: &[f64]) -> Vec<f64> {
    logs.iter().map(|&log| libm::exp(log)).collect()
}

struct Problem<'a, O> {
    observations: &'a [O],
    unknowns: &'a [Unknown],
    constants_of: &'a dyn Fn(&[f64]) -> Constants,
}

struct Point {
    logs: Vec<f64>,
    residuals: Vec<f64>,
    cost: f64,
}

impl<O: Observation> Problem<'_, O> {
    fn at(&self, logs: Vec<f64>) -> Point {
        let constants = (self.constants_of)(&exponentials(&logs));
        let residual = |each: &O| {
            each.residual(&constants) + own_index(each, &logs).map_or(0.0, |index| logs[index])
        };
        let residuals: Vec<f64> = self.observations.iter().map(residual).collect();
        let misfit: f64 = self
            .observations
            .iter()
            .zip(&residuals)
            .map(|(each, &residual)| each.weight() * loss(residual).0)
            .sum();
        let surprise = self
            .unknowns
            .iter()
            .zip(&logs)
            .map(|(unknown, log)| (log - libm::log(unknown.centre)) / unknown.spread);
        Point { cost: misfit + surprise.map(|z| z * z / 2.0).sum::<f64>(), logs, residuals }
    }
}

/// A residual's cost, and the weight of the square that has the same slope there.
fn loss(residual: f64) -> (f64, f64) {
    let smooth = (residual * residual + QUADRATIC_UP_TO * QUADRATIC_UP_TO).sqrt();
    let flattening = 1.0 + (smooth - QUADRATIC_UP_TO) / FLAT_FROM;
    (FLAT_FROM * libm::log(flattening) / TYPICAL_ERROR, 1.0 / (smooth * flattening * TYPICAL_ERROR))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A measurement of `latency + bytes / rate`, with the two held in unrelated constants.
    struct Transfer(f64, f64);

    impl Observation for Transfer {
        fn residual(&self, c: &Constants) -> f64 {
            libm::log((c.collective_us + self.0 / c.link_share) / self.1)
        }

        fn weight(&self) -> f64 {
            10.0
        }
    }

    fn fitted(most_rate: f64) -> Vec<f64> {
        let mut transfers: Vec<_> = (0..12)
            .map(|power| f64::from(1 << power))
            .map(|bytes| Transfer(bytes, 20.0 + bytes / 4.0))
            .collect();
        transfers[5].1 *= 50.0;
        let unknown = |most| Unknown { centre: 1.0, spread: 3.0, least: 0.01, most };
        let constants_of = |values: &[f64]| Constants {
            collective_us: values[0],
            link_share: values[1],
            ..Constants::PRIOR
        };
        solve(&transfers, &[unknown(100.0), unknown(most_rate)], &[1.0, 1.0], &constants_of)
    }

    #[test]
    fn recovers_known_values_despite_an_outlier() {
        let values = fitted(100.0);
        assert!(
            (values[0] / 20.0 - 1.0).abs() < 0.01 && (values[1] / 4.0 - 1.0).abs() < 0.01,
            "{values:?}"
        );
    }

    /// A measurement of a constant by the team of that number.
    struct ByTeam(usize, f64);

    impl Observation for ByTeam {
        fn residual(&self, c: &Constants) -> f64 {
            libm::log(c.step_ms / self.1)
        }

        fn weight(&self) -> f64 {
            1.0
        }

        fn own_factor(&self) -> Option<usize> {
            Some(self.0)
        }
    }

    #[test]
    fn a_slow_team_with_most_runs_counts_as_one_team() {
        let runs = [(0, 20.0, 200), (1, 10.0, 20), (2, 10.0, 20)];
        let runs = runs.into_iter().flat_map(|(team, ms, n)| (0..n).map(move |_| ByTeam(team, ms)));
        let unknown = |spread| Unknown { centre: 1.0, spread, least: 0.01, most: 100.0 };
        let unknowns = [30.0, 0.3, 0.3, 0.3].map(unknown);
        let constants_of = |values: &[f64]| Constants { step_ms: values[0], ..Constants::PRIOR };
        let values = solve(&Vec::from_iter(runs), &unknowns, &[15.0, 1.0, 1.0, 1.0], &constants_of);
        // The geometric mean of 20, 10 and 10.
        assert!((values[0] / 12.6 - 1.0).abs() < 0.01, "{values:?}");
        assert!((values[0] * values[3] / 20.0 - 1.0).abs() < 0.01, "{values:?}");
    }

    #[test]
    fn stops_at_a_bound() {
        assert!((fitted(3.0)[1] - 3.0).abs() < 1e-9);
    }
}
