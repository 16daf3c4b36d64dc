//! LitGPT, on Lightning Fabric.

use super::*;
use crate::options::*;

pub(super) fn profile(release: &Release) -> FrameworkProfile {
    let base = pytorch::profile(release);
    FrameworkProfile {
        defaults: Defaults { loss: Loss::Fused, ..base.defaults },
        state: State { copies_weights_in_step: true, ..base.state },
        ..base
    }
}
