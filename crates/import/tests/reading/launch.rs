use flopcast_import::{FileSetup, Imported, Reader};

use crate::{assert_pins, read};

#[track_caller]
pub fn setup(text: &str, expected: &str) -> FileSetup {
    let Imported::Launch(launch) = read(text) else { panic!("not a launch config") };
    assert_pins(&launch.setup, expected);
    launch.setup
}

pub const MEGATRON: &str = r#"#!/bin/bash
#SBATCH -N 4 --gres=gpu:h100:8   # the usual queue
export HF_TOKEN=hf_secret123
SIZE=${1:-8B}; TP=${TP:-2}
case $SIZE in
  1B|3B) LAYERS=16 ;;
  8B) LAYERS=32; HIDDEN=4096 ;;
  *) echo "unknown size --num-layers 1"; exit 1 ;;
esac
GPUS=$((SLURM_NNODES * 8))
MODEL_ARGS=(
  --num-layers $LAYERS --hidden-size "${HIDDEN}" --ffn-hidden-size $(($HIDDEN * 7 / 2))  # 3.5 times
  --num-attention-heads 32 --group-query-attention --num-query-groups 8 --swiglu
  # --fp16
)
RUN="--seq-length 8192 \
  --micro-batch-size 1 --global-batch-size `expr $GPUS \* 4` --bf16"
if [ "$TP" -gt 1 ] && [[ $SIZE == 8* ]]; then
  RUN="$RUN --sequence-parallel"
else
  RUN="$RUN --recompute-granularity full"
fi
[ -n "$FP8" ] && RUN+=" --fp8-format hybrid"
srun --container-image=example.com/pytorch:24.07-py3 bash -c "torchrun --nnodes $SLURM_NNODES --nproc_per_node 8 \
  pretrain_gpt.py ${MODEL_ARGS[*]} $RUN $EXTRA_ARGS --tensor-model-parallel-size $TP --wandb-key $HF_TOKEN" 2>&1 | tee log
"#;

#[test]
fn a_megatron_script_is_followed_on_paper() {
    let expected = "model=llama3-8b gpu=h100-sxm gpus=32 gpus_per_node=8 global_batch=128 seq_len=8192 tp=2 pp=1 vp=1 precision=bf16 \
        sequence_parallel=true recompute=none sharding=none version=24.07 framework=megatron-lm";
    let setup = setup(MEGATRON, expected);
    assert_eq!(setup.unresolved, ["$EXTRA_ARGS"]);
    assert!(!format!("{setup:?}").contains("secret"));
}

#[test]
fn what_only_running_would_tell_is_listed_by_name() {
    let text = "PP=$(cat secret.txt)\nif grep -q x y; then MB=4; A=--use-distributed-optimizer; else MB=2; fi\n\
        python pretrain_gpt.py $A --pipeline-model-parallel-size $PP --micro-batch-size $MB --seq-length hf_secret --tensor-model-parallel-size 2";
    let setup = setup(text, "pp= micro_batch= seq_len= tp=2");
    for name in [
        "pipeline_model_parallel_size",
        "micro_batch_size",
        "seq_length",
        "use_distributed_optimizer",
    ] {
        assert!(setup.unresolved.iter().any(|listed| listed == name), "{name} in {setup:?}");
    }
    assert!(!format!("{setup:?}").contains("secret"));
}

#[test]
fn an_unlisted_shape_becomes_a_custom_model() {
    let text = "GPT_ARGS=\"--num-layers 10 --hidden-size 768 --num-attention-heads 12 --num-experts 4 --moe-layer-freq [0]*1+[1]*9 \
        --vocab-size 1000 --micro-batch-size 2 --pipeline-model-parallel-size 2 --pipeline-model-parallel-layout Et*3|t*3|t*3|tL\"";
    setup(
        text,
        "model=custom model.ffn=3072 model.experts=4 model.top_k=2 model.mlps=FEEEEEEEEE vp=2 stages=balanced",
    );
}

#[test]
fn deepspeed_flags_and_a_here_document_make_megatron_deepspeed() {
    let text = "STAGE=1\ncat <<EOT > ds.json\n{\n  \"zero_optimization\": { \"stage\": $STAGE }\n}\nEOT\n\
        deepspeed --num_nodes 2 --num_gpus 8 pretrain_gpt.py --micro-batch-size 4 --num-layers 2 --checkpoint-activations --deepspeed --fp16";
    setup(
        text,
        "framework=deepspeed gpus=16 sharding=zero1 recompute=full precision=fp16 global_batch=64",
    );
}

#[test]
fn selective_recomputation_covers_the_listed_modules_or_attention() {
    let with = |more: &str| {
        MEGATRON.replace("--swiglu", &format!("--swiglu --recompute-granularity selective {more}"))
    };
    setup(&with(""), "recompute=selective recompute_modules=core_attn");
    setup(&with("--recompute-modules moe layernorm"), "recompute_modules=layernorm+moe");
    let unknown = setup(&with("--recompute-modules mhc"), "recompute_modules=");
    assert!(unknown.unresolved.contains(&"recompute_modules".into()));
}

#[test]
fn nemo_overrides_leave_the_rest_to_their_recipe() {
    let text = "python3 ${DIR}/launcher_scripts/main.py \\\ntraining=llama/llama2_13b \\\nstages=[training] \\\ntraining.trainer.num_nodes=2 \\\n\
        training.model.global_batch_size=128 \\\ntraining.model.fp8=True \\\n++training.model.pipeline_model_parallel_size=4 \\\n";
    let setup = setup(
        text,
        "framework=nemo model=llama2-13b gpus=16 precision=fp8 global_batch=128 pp=4 tp= version=24.09",
    );
    assert!(setup.unresolved.contains(&"tp".into()));
}

pub const NEMO: &str = "trainer:\n  num_nodes: 2\n  devices: 8\n  precision: bf16\nmodel:\n  micro_batch_size: 2  # a GPU\n  global_batch_size: 256\n  \
    tensor_model_parallel_size: 2\n  virtual_pipeline_model_parallel_size: null\n  encoder_seq_length: ${model.max_position_embeddings}\n  \
    max_position_embeddings: 2048\n  num_layers: 24\n  hidden_size: 4096\n  num_attention_heads: 32\n  \
    data:\n    validation_ds:\n      micro_batch_size: 9\n  optim:\n    name: distributed_fused_adam\n";

#[test]
fn a_nemo_recipe_is_read_with_its_references() {
    setup(
        NEMO,
        "framework=nemo model=gpt3-5b gpus=16 seq_len=2048 micro_batch=2 tp=2 vp=1 sharding=zero1 precision=bf16",
    );
}

pub const JET: &str = "scope: perf\nscript_args:\n  gpus:\n    value: 8\n    key_segment: False\n  precision: [bf16-mixed]\n  products:\n    \
    - nodes: 2\n      pp: 2\n    - nodes: 1\n      pp: 1\nscript: |-\n  KEY=$SECRET train_esm2 \\\n    --num-nodes=${nodes} --num-gpus=${gpus} \\\n    \
    --micro-batch-size=16 --precision=${precision} \\\n    --pipeline-model-parallel-size=${pp};\n";

#[test]
fn a_jet_file_gives_its_first_run() {
    let first = setup(
        JET,
        "framework=bionemo model=esm2-650m gpus=16 pp=2 global_batch=128 stages=first:16 seq_len=1024 sharding=zero1",
    );
    assert!(first.notes[0].contains("2 runs"));
    setup(&JET.replace("${pp}", "{pp}"), "pp= global_batch=");
}

#[test]
fn a_jet_file_counts_its_lists_and_keeps_its_products_apart() {
    let text = JET
        .replace("[bf16-mixed]", "[bf16-mixed, fp16]\n  pp:\n    - 1\n    - 2")
        .replace("      pp: 2\n", "")
        .replace("pp: 1", "tp: 1");
    assert!(setup(&text, "precision=bf16 gpus=16 pp=1").notes[0].contains("8 runs"));
    let later_differs =
        JET.replace("      pp: 2\n", "").replace("  products", "  pp: 4\n  products");
    setup(&later_differs, "gpus=16 pp=4");
}

#[test]
fn an_mlperf_config_takes_its_gpu_from_its_name() {
    let text = "export DGXNNODES=\"${DGXNNODES:=64}\"  # nodes\nexport TENSOR_MODEL_PARALLEL=4 PIPELINE_MODEL_PARALLEL=8 INTERLEAVED_PIPELINE=0\n\
        : \"${MINIBS:=128}\"\nexport MICRO_BATCH_SIZE=2\nsource $(dirname ${BASH_SOURCE[0]})/config_fp8.sh\n";
    let mut reader = Reader::named("config_H200x8_NODEx64_default.sh");
    reader.feed(text.as_bytes()).unwrap();
    let imported = reader.finish(flopcast_data::catalog()).unwrap();
    assert_pins(
        imported.setup().unwrap(),
        "model=gpt3-175b gpu=h200-sxm gpus=512 global_batch=2048 vp=1 precision=fp8 tuned=true",
    );
}

pub const TITAN: &str = "[model]\nname = \"llama3\"\nflavor = \"70B\"\nconverters = [\n  \"float8\",\n]\n\n[training]\nlocal_batch_size = 8\nseq_len = 8_192\n\n\
    [parallelism]\ndata_parallel_replicate_degree = 2\ndata_parallel_shard_degree = 4\ntensor_parallel_degree = 8  # in a node\n\n\
    [compile]\nenable = true\n\n[activation_checkpoint]\nmode = 'selective'\nselective_ac_option = '2'\n";

#[test]
fn torchtitan_is_read_from_toml_or_flags() {
    setup(
        TITAN,
        "model=llama3-70b gpus=64 tp=8 global_batch=64 micro_batch=8 shard_group=4 precision=fp8 compile=true recompute=layers:40",
    );
    let unknown_mode = setup(&TITAN.replace("'selective'", "'some'"), "recompute=");
    assert!(unknown_mode.unresolved.contains(&"activation_checkpoint".into()));
    setup(
        "NGPU=4 ./run_train.sh --module llama3 --config llama3_8b --parallelism.tensor-parallel-degree 2",
        "model=llama3-8b gpus=4 tp=2 pp=",
    );
}

#[test]
fn the_trainers_configs_are_read() {
    let zero = r#"{"train_batch_size": 64, "train_micro_batch_size_per_gpu": 2, "gradient_accumulation_steps": 4, "fp16": {"enabled": "auto"},
        "bf16": {"enabled": true}, "zero_optimization": {"stage": 3.0, "offload_optimizer": {"device": "cpu"}, "offload_param": {"device": "none"}}}"#;
    setup(
        zero,
        "framework=hf-trainer engine=deepspeed gpus=8 global_batch=64 sharding=zero3 offload=optimizer precision=bf16",
    );
    let accelerate = "distributed_type: FSDP\nmixed_precision: 'bf16'\nnum_machines: 2\nnum_processes: 16\nfsdp_config:\n  fsdp_sharding_strategy: HYBRID_SHARD\n";
    setup(
        accelerate,
        "engine=fsdp gpus=16 gpus_per_node=8 sharding=zero3 shard_group=8 precision=bf16",
    );
    let command = "torchrun --nproc-per-node 4 sft.py --model_name_or_path $HOME/Meta-Llama-3.1-8B-Instruct --per_device_train_batch_size 2 \
        --gradient_accumulation_steps 8 --bf16 --gradient_checkpointing True --fsdp 'full_shard auto_wrap' --use_peft --lora_r 8 --max_length 2048";
    setup(
        command,
        "model=llama3.1-8b task=lora lora_rank=8 global_batch=64 seq_len=2048 recompute=full sharding=zero3",
    );
    let adapters = "--lora_target_modules q_proj,v_proj --lora_dropout 0.05 --load_in_8bit";
    setup(&format!("{command} {adapters}"), "task=lora lora_dropout=0.05 base_weights=int8");
    for list in ["q_proj,v_proj", "q_proj v_proj"] {
        let found = setup(&format!("{command} --lora_target_modules {list}"), "");
        assert_eq!(found.request.get("lora_modules").unwrap().to_string(), "q v");
    }
}
