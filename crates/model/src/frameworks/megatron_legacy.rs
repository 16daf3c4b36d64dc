//! Megatron before Transformer Engine.

use super::*;
use crate::options::*;

/// Whether Megatron-LM and NeMo had yet to take up Transformer Engine.
pub(super) fn covers(release: &Release) -> bool {
    !release.since(2023, 3)
}

pub(super) fn profile(release: &Release) -> FrameworkProfile {
    let (base, core) = (pytorch::profile(release), megatron_core::profile(release));
    FrameworkProfile {
        family: Family::MegatronLegacy,
        abilities: Abilities { cuda_graphs: false, ..core.abilities },
        defaults: Defaults {
            compiled_loss: Loss::Full,
            lora_targets: LoraTargets::Attention,
            micro_batch_of_one: true,
            sequence_parallel: false,
            ..base.defaults
        },
        kernels: Kernels {
            transformer_engine: false,
            traffic: |c| c.traffic_legacy,
            saved: |c| c.saved_legacy,
            dropout: true,
            fused_accumulation: false,
            measured_until: base.kernels.measured_until,
            ..megatron_core::KERNELS
        },
        host: Host {
            launch_us: |c| c.host_legacy_us,
            fitted_on_old_cpus: true,
            step_ms: None,
            block_hooks: false,
        },
        overlap: Overlap { gradients: false, sends: false, scatters_sends: true, ..base.overlap },
        quirks: Quirks::NONE,
        ..core
    }
}
