//! A framework that flopcast does not know, taken as PyTorch with every kind of parallelism.

use super::*;
use crate::options::*;

pub(super) fn profile(release: &Release) -> FrameworkProfile {
    let base = pytorch::own_script(release);
    FrameworkProfile {
        code: Code::Unknown,
        abilities: Abilities { tasks: Task::ALL, async_checkpoint: false, ..torchtitan::ABILITIES },
        kernels: Kernels { upcasts_logits: true, ..base.kernels },
        ..base
    }
}
