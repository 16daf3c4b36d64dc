//! What a checkpoint holds, and how long it stalls training.

use serde::{Deserialize, Serialize};

use super::storage::Store;
use crate::{Job, Scenario, StatePrecision, Workload};

/// All ranks meet and plan the save. PyTorch measured this for Llama 3 70B on 1,856 GPUs.
const COORDINATION_S: f64 = 0.78;
/// In the same report, training ran at about half speed during a background write.
const BACKGROUND_SLOWDOWN: f64 = 0.5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoints {
    pub bytes: f64,
    /// The time that one takes from training.
    pub stall_s: f64,
    /// The time after its stall until one is safe on storage.
    pub background_s: f64,
    /// Training time between two.
    pub interval_s: f64,
    pub interval_steps: f64,
}

impl Checkpoints {
    /// The cost of one. The interval is left at zero.
    pub(super) fn unscheduled(scenario: &Scenario, job: &Job) -> Self {
        let cluster = &scenario.cluster;
        let bytes = scenario.trained_parameters() * bytes_per_parameter(scenario);
        let copy_s = bytes / (f64::from(cluster.gpus) * cluster.gpu.host_gbs * 1e9);
        let write_s = bytes / Store::new(job, cluster).write_rate();
        let stalled_share =
            if job.async_checkpoint == Some(true) { BACKGROUND_SLOWDOWN } else { 1.0 };
        let stall_s = COORDINATION_S + copy_s + stalled_share * write_s;
        Self {
            bytes,
            stall_s: job.checkpoint_stall_s.unwrap_or(stall_s),
            background_s: (1.0 - stalled_share) * write_s,
            interval_s: 0.0,
            interval_steps: 0.0,
        }
    }
}

/// The weight, its FP32 master where it has 16 bits, and the optimizer's moments.
fn bytes_per_parameter(scenario: &Scenario) -> f64 {
    let Workload { precision, optimizer, state_precision, .. } = scenario.workload;
    precision.unquantised().bytes()
        + match state_precision {
            StatePrecision::Fp32 => precision.master_bytes() + optimizer.moment_bytes(),
            StatePrecision::Bf16Moments => precision.master_bytes() + optimizer.half_moment_bytes(),
            StatePrecision::Bf16 => optimizer.half_moment_bytes(),
        }
}
