//! A Megatron-Bridge recipe, for pre-training, fine-tuning and LoRA.

use askama::Template;
use flopcast_model::{
    Activation, Block, InputError, LoraTargets, Offload, Optimizer, Precision, Scenario, Task,
};

use crate::draft::{USUAL_CHECKPOINT, or};
use crate::launch::{NEMO_CONTAINER, Program};
use crate::limits::{Check, refuse};
use crate::megatron_core::{self as core, Settings};
use crate::quote::{self, python_bool};
use crate::target::Definition;
use crate::{Draft, File};

pub(super) static TARGET: Definition = Definition {
    description: "A Megatron-Bridge (NeMo) recipe, also for fine-tuning and LoRA",
    release: "Megatron-Bridge 0.8.0",
    options: &["data", "tokenizer", "checkpoint", "output_dir"],
    decides: &[("framework", "megatron-bridge")],
    limits,
    layout_limits: core::layout_limits,
    ..Definition::new(write)
};

#[derive(Template)]
#[template(path = "bridge.py.jinja", escape = "none")]
struct Recipe<'a> {
    draft: &'a Draft<'a>,
    shape: Settings,
    execution: Settings,
    /// Its module under `megatron.bridge.models`, and its name.
    provider: (&'static str, &'static str),
    fine_tunes: bool,
}

fn limits(scenario: &Scenario) -> Check {
    let (model, workload) = (&scenario.model, &scenario.workload);
    core::limits(scenario)?;
    refuse([
        (
            workload.optimizer == Optimizer::Muon && workload.task != Task::Pretrain,
            "optimizer",
            "uses Muon only to pre-train",
        ),
        (
            model.positions > workload.seq_len,
            "seq_len",
            "sizes a learned position table by the sequence, so it needs the model's own length",
        ),
    ])
}

fn write(draft: &mut Draft) -> Result<Vec<File>, InputError> {
    let setup = draft.setup();
    let fine_tunes = setup.workload.task != Task::Pretrain;
    if fine_tunes {
        let id = quote::shell(or(&setup.model.hf_id, "ID"));
        draft.note(format!(
            "Bridge needs the weights even on mock data: `hf download {id} --local-dir CHECKPOINT`."
        ));
    } else {
        draft.note(core::SHAPE_NOTE);
    }
    draft.note("The settings to fill in are at the top of recipe.py.");
    let program = Program {
        container: NEMO_CONTAINER,
        environment: core::environment(setup),
        arguments: "# Overrides of the recipe, such as train.train_iters=100.\nargs=()".into(),
        entry: "\"$here/recipe.py\"".into(),
        marks_steps: true,
        companions: &["recipe.py"],
        ..Program::default()
    };
    let mut files = program.files(draft)?;
    let provider = match setup.model.has_latent_attention() {
        _ if setup.model.is_megatron_hybrid() => ("hybrid.hybrid_provider", "HybridModelProvider"),
        true => ("mla_provider", "MLAModelProvider"),
        false => ("gpt_provider", "GPTModelProvider"),
    };
    let (shape, execution) = (core::shape(setup), core::execution(setup));
    files.insert(
        0,
        File::new("recipe.py", Recipe { draft, shape, execution, provider, fine_tunes }),
    );
    Ok(files)
}

impl Recipe<'_> {
    fn checkpoint(&self) -> &str {
        or(&self.draft.options.checkpoint, USUAL_CHECKPOINT)
    }

    fn base(&self) -> &'static str {
        match self.draft.workload.task {
            Task::Pretrain => "_pretrain_common",
            Task::Lora => "_peft_common",
            _ => "_sft_common",
        }
    }

    /// Bridge's default repeats one kind of layer. These functions of Megatron Core mix them.
    fn layer_spec(&self) -> Option<(&'static str, &'static str)> {
        let model = &self.draft.model;
        if model.has(Block::DeltaNet) {
            let function = "get_transformer_block_with_experimental_attention_variant_spec";
            return Some(("experimental_attention_variant_module_specs", function));
        }
        let mixes_mlps =
            model.is_moe() && model.has(Block::DenseMlp) && !model.is_megatron_hybrid();
        mixes_mlps.then_some(("gpt_layer_specs", "get_gpt_decoder_block_spec"))
    }

    fn mixed_precision(&self) -> &'static str {
        match self.draft.workload.precision {
            Precision::Fp16 => "fp16_mixed",
            Precision::Fp8 => "bf16_with_fp8_current_scaling_mixed",
            Precision::Mxfp8 => "bf16_with_mxfp8_mixed",
            Precision::Nvfp4 => "bf16_with_nvfp4_mixed",
            _ => "bf16_mixed",
        }
    }

    /// Patterns that leave the routed experts out, as the forecast does.
    fn lora_modules(&self) -> String {
        let model = &self.draft.model;
        let mut modules = match (model.has_latent_attention(), model.q_lora_rank) {
            (false, _) => vec!["linear_qkv"],
            (true, 0) => vec!["linear_q_proj", "linear_kv_down_proj", "linear_kv_up_proj"],
            (true, _) => vec![
                "linear_q_down_proj",
                "linear_q_up_proj",
                "linear_kv_down_proj",
                "linear_kv_up_proj",
            ],
        };
        modules.push("linear_proj");
        if self.draft.workload.lora_targets == LoraTargets::All {
            if model.has(Block::Mamba) || model.has(Block::DeltaNet) {
                modules.extend(["in_proj", "out_proj"]);
            }
            if model.has(Block::DenseMlp) {
                modules.extend(["*.mlp.linear_fc1", "*.mlp.linear_fc2"]);
            }
            if model.expert_latent > 0 {
                modules.extend(["fc1_latent_proj", "fc2_latent_proj"]);
            }
            if model.mtp_layers > 0 {
                modules.push("eh_proj");
            }
            if model.shared_expert_ffn > 0 {
                modules.extend(["*.shared_experts.linear_fc1", "*.shared_experts.linear_fc2"]);
            }
        }
        format!("{modules:?}")
    }
}
