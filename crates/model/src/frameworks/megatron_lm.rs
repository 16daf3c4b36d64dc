//! Megatron-LM's own training scripts.

use super::*;
use crate::Layout;
use crate::options::*;
use crate::rules::{Checked, Rules, Step};
use crate::rules::{divides, require};

/// The month in which each of Megatron Core 0.1 to 0.19 reached PyPI.
#[rustfmt::skip]
const RELEASES: [(u16, u8); 19] = [
    (2023, 5), (2023, 6), (2023, 10), (2023, 12), (2024, 2), (2024, 4), (2024, 6), (2024, 8),
    (2024, 10), (2025, 2), (2025, 3), (2025, 5), (2025, 7), (2025, 10), (2025, 12), (2026, 2),
    (2026, 4), (2026, 6), (2026, 8),
];
const CURRENT_MINOR: u32 = 21;
const FIRST_MINOR_TO_COPY_KV_HEADS: u32 = 16;

pub(super) fn profile(release: &Release) -> FrameworkProfile {
    let base = match megatron_legacy::covers(release) {
        true => megatron_legacy::profile(release),
        false => megatron_core::profile(release),
    };
    let splits_kv_heads =
        minor(release.version).is_some_and(|minor| minor < FIRST_MINOR_TO_COPY_KV_HEADS);
    // Until `--transformer-impl` came to default to Transformer Engine, fusing attention took a flag.
    let attention =
        if release.since(2024, 4) { base.defaults.attention } else { UsualAttention::Unfused };
    FrameworkProfile {
        abilities: Abilities {
            tasks: &[Task::Pretrain, Task::Sft],
            async_checkpoint: true,
            ..base.abilities
        },
        defaults: Defaults { attention, fp32_gradients: true, ..base.defaults },
        planned: Planned { fp32_gradients: true, ..base.planned },
        // Each team picks its own flags, libraries and container.
        code: Code::Assembled,
        rules: if splits_kv_heads { rules_with_split_kv_heads } else { base.rules },
        ..base
    }
}

fn rules_with_split_kv_heads(check: &Rules, step: Step, layout: &Layout) -> Checked {
    require(
        step != Step::Split || divides(layout.tp, check.scenario.model.kv_heads),
        "tp",
        "in {framework}, tp {tp} must divide the {kv_heads} key-value heads. Lower tp, or use version 0.16 or later",
    )?;
    megatron_core::rules(check, step, layout)
}

/// Megatron Core's minor version, where `version` gives it as `0.15` or `core r0.15.0`.
fn minor(version: &str) -> Option<u32> {
    let mut words = version.split(|c: char| !c.is_ascii_digit() && c != '.');
    words.find_map(|word| word.strip_prefix("0."))?.split('.').next()?.parse().ok()
}

pub(super) fn month_of_release(version: &str) -> Option<Month> {
    let listed = RELEASES.get(minor(version)?.checked_sub(1)? as usize);
    Some(listed.map_or(CURRENT_RELEASE, |&(year, month)| Month::new(year, month)))
}

pub(super) fn may_be_current(version: &str) -> bool {
    minor(version).is_none_or(|minor| minor == CURRENT_MINOR)
}
