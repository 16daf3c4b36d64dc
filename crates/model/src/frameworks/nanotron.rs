//! Hugging Face's nanotron.

use super::*;
use crate::options::*;

pub(super) fn profile(release: &Release) -> FrameworkProfile {
    let base = hand_fused::profile(release);
    FrameworkProfile {
        defaults: Defaults {
            loss: Loss::Full,
            compiled_loss: Loss::Full,
            interleaves: false,
            ..base.defaults
        },
        kernels: Kernels { saved: |c| c.saved_nanotron, ..base.kernels },
        host: Host { launch_us: |c| c.host_nanotron_us, ..base.host },
        state: State {
            scheme: MixedPrecision::MasterAndFp32Gradients,
            frees_gradients: false,
            reserve: |c| c.reserve_nanotron,
            ..base.state
        },
        ..base
    }
}
