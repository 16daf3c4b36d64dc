//! Rotary positions in Megatron Core's terms.

use flopcast_model::{Architecture, RopeScaling};

use super::Settings;
use crate::limits::Check;
use crate::quote::python_bool;
use crate::rotary::{LLAMA3_ORIGINAL_LEN, Rotary};

pub(super) fn limits(model: &Architecture) -> Check {
    let rotary = Rotary::of(model);
    let is_latent = model.has_latent_attention();
    rotary.require(match rotary.scaling {
        RopeScaling::Llama3 => !is_latent && rotary.original_len == LLAMA3_ORIGINAL_LEN,
        RopeScaling::Linear => !is_latent && rotary.factor.fract() == 0.0,
        // Latent attention has no flag for these two.
        RopeScaling::Yarn => !is_latent || (rotary.beta_fast == 32.0 && !model.yarn_unrounded),
        _ => false,
    })
}

pub(super) fn write(model: &Architecture, settings: &mut Settings) {
    let rotary = Rotary::of(model);
    let is_plain_yarn = rotary.scaling == RopeScaling::Yarn && !model.has_latent_attention();
    settings.word("position_embedding_type", if is_plain_yarn { "yarn" } else { "rope" });
    settings.value("rotary_base", rotary.base as u64);
    let mscale = if model.yarn_mscale > 0.0 { model.yarn_mscale } else { 1.0 };
    match rotary.scaling {
        RopeScaling::Llama3 => {
            settings.flag("use-rope-scaling");
            settings.field("rope_scaling", "True");
            settings.value("rope_scaling_factor", rotary.factor);
        }
        RopeScaling::Linear => settings.renamed(
            "seq_len_interpolation_factor",
            "rotary-seq-len-interpolation-factor",
            rotary.factor,
        ),
        RopeScaling::Yarn if is_plain_yarn => {
            settings.renamed("yarn_rotary_scaling_factor", "rotary-scaling-factor", rotary.factor);
            settings.value("yarn_original_max_position_embeddings", rotary.original_len);
            settings.value("yarn_beta_fast", rotary.beta_fast);
            settings.value("yarn_beta_slow", 1);
            settings.renamed("yarn_mscale", "mscale", mscale);
            settings.renamed("yarn_mscale_all_dim", "mscale-all-dim", model.yarn_mscale);
            settings.flag_if(model.yarn_unrounded, "no-yarn-correction-range-round-to-int");
            settings
                .field("yarn_correction_range_round_to_int", python_bool(!model.yarn_unrounded));
        }
        RopeScaling::Yarn => {
            settings.value("rotary_scaling_factor", rotary.factor);
            settings.value("original_max_position_embeddings", rotary.original_len);
            settings.value("mscale", mscale);
            settings.value("mscale_all_dim", model.yarn_mscale);
        }
        // The field's own default is DeepSeek's 40.
        _ if model.has_latent_attention() => settings.field("rotary_scaling_factor", 1),
        _ => {}
    }
}
