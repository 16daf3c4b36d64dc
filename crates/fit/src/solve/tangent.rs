//! The problem with each observation replaced by its tangent, which is solved in milliseconds.

use super::{Unknown, cholesky, loss};

/// No step moves a logarithm further, since slopes hold only nearby.
const LONGEST_STEP: f64 = 1.0;
/// Reweighting converges slowly, but these take it well within the tangents' own error.
const REWEIGHTINGS: usize = 12;

/// An observation's residual at one point, and its derivatives there by the index of the unknown.
#[derive(Clone, Debug)]
pub struct Tangent {
    pub residual: f64,
    pub weight: f64,
    pub slopes: Vec<(usize, f64)>,
}

impl Tangent {
    /// The residual once the unknowns' logarithms have moved from `from` to `to`.
    fn residual_at(&self, from: &[f64], to: &[f64]) -> f64 {
        let moves = self.slopes.iter().map(|&(index, slope)| slope * (to[index] - from[index]));
        self.residual + moves.sum::<f64>()
    }

    /// What that residual adds to the misfit.
    pub fn cost_at(&self, from: &[f64], to: &[f64]) -> f64 {
        self.weight * loss(self.residual_at(from, to)).0
    }
}

/// The logarithms that best explain `tangents`, which were taken at `from`.
pub fn solve_tangents(tangents: &[&Tangent], unknowns: &[Unknown], from: &[f64]) -> Vec<f64> {
    (0..REWEIGHTINGS).fold(from.to_vec(), |logs, _| {
        let moved = tangents.iter().map(|&tangent| (tangent, tangent.residual_at(from, &logs)));
        step(moved, unknowns, &logs, 0.0)
    })
}

/// One damped Gauss-Newton step from `logs`, with each residual there reweighted by its loss.
pub(super) fn step<'a>(
    residuals: impl Iterator<Item = (&'a Tangent, f64)>,
    unknowns: &[Unknown],
    logs: &[f64],
    damping: f64,
) -> Vec<f64> {
    let size = unknowns.len();
    let mut curvature = vec![vec![0.0; size]; size];
    let mut gradient = vec![0.0; size];
    for (Tangent { weight, slopes, .. }, residual) in residuals {
        let weight = weight * loss(residual).1;
        for (at, &(row, row_slope)) in slopes.iter().enumerate() {
            gradient[row] += weight * row_slope * residual;
            let of_row = &mut curvature[row];
            for &(column, column_slope) in &slopes[..=at] {
                of_row[column] += weight * row_slope * column_slope;
            }
        }
    }
    let bounds = |unknown: &Unknown| (libm::log(unknown.least), libm::log(unknown.most));
    for (index, unknown) in unknowns.iter().enumerate() {
        let (log, precision) = (logs[index], 1.0 / (unknown.spread * unknown.spread));
        gradient[index] += precision * (log - libm::log(unknown.centre));
        let (least, most) = bounds(unknown);
        let held_by_bound =
            (log <= least && gradient[index] > 0.0) || (log >= most && gradient[index] < 0.0);
        curvature[index][index] = (curvature[index][index] + precision)
            * if held_by_bound { 1e12 } else { 1.0 + damping };
    }
    let moves = cholesky::solve(curvature, gradient);
    let shortening =
        moves.iter().fold(1.0_f64, |most, change| most.max(change.abs() / LONGEST_STEP));
    let moved = logs.iter().zip(moves).zip(unknowns);
    moved
        .map(|((log, change), unknown)| {
            (log - change / shortening).clamp(bounds(unknown).0, bounds(unknown).1)
        })
        .collect()
}
