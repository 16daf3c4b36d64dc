//! Times the flopcast model's operators on real GPUs.
//!
//! [`probe`] holds all the logic, and reaches the hardware only through [`Machine`]. [`Cuda`] is the
//! real one. `docs/calibration.md` says what has been checked, and how.

mod cuda;
mod element;
mod machine;
mod reference;
mod session;
mod shapes;
mod tensors;
mod timing;
mod watchdog;

#[cfg(test)]
mod tests;

pub use cuda::Cuda;
pub use machine::{Failure, Job, Machine, Sensors};
pub use session::{Options, ProbeError, Progress, probe};
