//! Scores, fits and calibrates the flopcast model.

pub mod accuracy;
pub mod calibrate;
pub mod check;
pub mod corpus;
mod nearest;
pub mod refit;
pub mod schedule_gain;
mod solve;

pub use nearest::nearest_runs;
pub use solve::{Observation, Tangent, Unknown, solve};
