//! What particular methods and layers hold and send, against hand-worked cases.

mod common;

use common::{forecast, setup};
use flopcast_data::constants;
use flopcast_model::{Fit, Forecast, GIB, Run, RunRow};

fn assert_near(ours: f64, worked: f64) {
    assert!((ours / worked - 1.0).abs() < 0.02, "{ours} against {worked}");
}

#[test]
fn the_parts_add_up_to_what_a_job_needs() {
    let memory = forecast("model=llama3-8b gpu=h100-sxm gpus=8").memory;
    let sum: f64 = memory.parts().iter().map(|(_, gib)| gib).sum();
    assert!((sum - memory.needed_gib()).abs() < 1e-9);
}

#[test]
fn qlora_leaves_routed_experts_in_16_bits() {
    let job = "model=qwen3-30b-a3b task=qlora gpu=h100-sxm gpus=1 sharding=none";
    let experts = 48.0 * 128.0 * 3.0 * 2048.0 * 768.0;
    let attention = 48.0 * 2048.0 * (2.0 * 4096.0 + 2.0 * 512.0);
    let ends = 2.0 * 151_936.0 * 2048.0;
    assert_near(forecast(job).memory.weights_gib * GIB, 2.0 * (experts + ends) + 0.516 * attention);
}

#[test]
fn sharded_qlora_gathers_packed_weights() {
    let traffic_s = |task: &str| {
        let job = "model=llama2-70b gpu=l40s gpus=8 framework=hf-trainer sharding=zero3";
        let time = forecast(&format!("{job} task={task} lora_rank=1")).time;
        time.data_traffic_s + time.hidden_traffic_s
    };
    // 68.45B weights at 0.516 bytes and 0.52B at 2, against 68.98B at 2.
    assert_near(traffic_s("qlora") / traffic_s("lora"), 0.264);
}

#[test]
fn dispatch_buffers_hold_tokens_as_wide_as_the_experts_take_them() {
    for (model, top_k, width) in
        [("nemotron3-super", 22.0, 1024.0), ("deepseek-v4-flash", 6.0, 4096.0)]
    {
        let buffers_gib = |seq_len: u32| {
            let job = "gpu=b200 gpus=64 framework=megatron-lm ep=8";
            forecast(&format!("{job} model={model} seq_len={seq_len}")).memory.buffers_gib
        };
        assert_near(
            (buffers_gib(8192) - buffers_gib(4096)) * GIB,
            2.0 * top_k * 4096.0 * width * 2.0,
        );
    }
}

#[test]
fn recomputation_frees_nothing_that_frozen_experts_never_kept() {
    let freed_gib = |task: &str| {
        let job = "model=qwen3-30b-a3b gpu=h100-sxm gpus=8 framework=megatron-bridge ep=8 \
            moe_routing=forced";
        let [all, selective] = ["none", "selective"].map(|recompute| {
            forecast(&format!("{job} task={task} recompute={recompute}")).memory.activations_gib
        });
        all - selective
    };
    // For each token: attention's input, against that, the experts' input and their activations.
    assert_near(freed_gib("lora") / freed_gib("sft"), 2048.0 / (2.0 * 2048.0 + 8.0 * 768.0));
}

#[test]
fn prediction_layers_need_the_embedding_on_the_last_stage() {
    let weights_gib = |pp: u32| {
        let job = setup(&format!("model=deepseek-v3 gpu=b200 gpus=256 ep=64 pp={pp}"));
        let stages = job.stage_forecasts(constants());
        stages.iter().map(|stage| stage.memory.weights_gib).sum::<f64>()
    };
    assert_near((weights_gib(4) - weights_gib(1)) * GIB, 2.0 * 129_280.0 * 7168.0);
}

#[test]
fn a_pipeline_sums_the_gradients_of_a_tied_embedding() {
    let sends_s = |tied: bool| {
        let job = "model=llama3.2-3b gpu=h100-sxm nodes=2 fabric=ethernet node_gbps=8 pp=2";
        forecast(&format!("{job} model.tied={tied}")).time.pipeline_traffic_s
    };
    // Eight GPUs each send an FP32 table through their host's 1 GB/s.
    let sent_bytes = 8.0 * 4.0 * 128_256.0 * 3072.0;
    assert_near(sends_s(true) - sends_s(false), sent_bytes / (1e9 * constants().tcp_share));
}

#[test]
fn a_host_must_hold_what_any_stage_offloads() {
    // The first stage is the fullest, with its micro-batches in flight, but has the fewest layers.
    let job = "model=llama3-8b gpu=h100-sxm nodes=2 framework=megatron-lm pp=4 vp=1 stages=counted \
               micro_batch=2 sharding=zero1 recompute=none offload=optimizer model.layers=30 \
               model.vocab=1024";
    let stages = setup(job).stage_forecasts(constants());
    let (first, peak) = (stages[0].memory, forecast(job).memory);
    assert_eq!(peak.needed_gib(), first.needed_gib());
    assert!(stages[1].memory.host_gib > first.host_gib);
    assert_eq!(peak.host_gib, stages[1].memory.host_gib);
}

#[test]
fn a_recomputed_expert_layer_keeps_only_its_input() {
    let job = "model=qwen3-30b-a3b gpu=b200 gpus=8 framework=megatron-bridge ep=8 \
        moe_routing=forced seq_len=4096 recompute=selective";
    let with = |modules: &str| forecast(&format!("{job} recompute_modules={modules}"));
    // The model has no dense MLP, so naming that changes nothing.
    let [none, activation, layer] = ["mlp", "moe_act", "moe"].map(with);
    let freed = |it: &Forecast| none.memory.activations_gib - it.memory.activations_gib;
    // For each token: 8 copies, their gate, up and product, and two sets of FP32 scores.
    let values = 8.0 * (2048.0 + 3.0 * 768.0) + 4.0 * 128.0;
    assert_near(freed(&layer) / freed(&activation), values / (8.0 * 768.0));
    // Two of its four all-to-alls run again.
    assert!(layer.time.recompute_s > layer.time.expert_traffic_s / 2.0);
}

#[test]
fn ddp_keeps_a_second_copy_of_the_gradients() {
    let allocated_gib = |gpus: u32| {
        let job = "model=llama2-7b gpu=b200 framework=pytorch sharding=none micro_batch=1";
        forecast(&format!("{job} gpus={gpus} global_batch=8")).memory.allocated_gib()
    };
    let added_gib = allocated_gib(2) - allocated_gib(1) - constants().workspace_gib;
    assert_near(added_gib * GIB, 4.0 * 6.738e9);
}

#[test]
fn the_stock_trainer_holds_whole_gradients_between_micro_batches() {
    let allocated_gib = |release: &str| {
        let job = "model=llama2-7b task=sft gpu=h100-sxm gpus=8 framework=hf-trainer engine=fsdp \
                   sharding=zero3 micro_batch=1 global_batch=16";
        forecast(&format!("{job} {release}")).memory.allocated_gib()
    };
    assert_near((allocated_gib("date=2026-01") - allocated_gib("")) * GIB, 2.0 * 6.738e9);
}

#[test]
fn a_report_is_out_of_memory_only_if_its_open_settings_cannot_save_it() {
    let fit = |state_precision: &str| {
        let mut row = RunRow::default();
        let job = "model=llama2-7b task=sft gpu=h100-sxm gpus=1 framework=other recompute=full";
        for pair in job.split(' ').chain(["micro_batch=1"]) {
            let (column, text) = pair.split_once('=').unwrap();
            row.set(column, text).unwrap();
        }
        row.set("state_precision", state_precision).unwrap();
        Run::new(row, flopcast_data::catalog()).unwrap().forecast(constants()).fit
    };
    assert_eq!((fit("fp32"), fit("")), (Fit::Oom, Fit::Tight));
}
