//! What mixtures of experts and hybrids cost, against counts by hand.

mod common;

use common::{forecast, setup};
use flopcast_data::constants;
use flopcast_model::{Fabric, KernelLibrary};

const TRAINER: &str = "gpu=h200-sxm gpus=8 framework=hf-trainer sharding=zero3 seq_len=1024 \
    global_batch=8 micro_batch=1";

#[test]
fn adapters_reach_routed_experts_except_in_the_exported_release() {
    let trained = |date: &str| {
        setup(&format!("{TRAINER} model=mixtral-8x7b task=lora lora_rank=8 {date}"))
            .trained_parameters()
    };
    // 32 layers, each with four matrices of attention and three for each of 8 experts.
    let attention = 32.0 * 8.0 * (2.0 * 8192.0 + 2.0 * 5120.0);
    assert_eq!(trained(""), attention);
    assert_eq!(trained("date=2025-06"), attention + 32.0 * 8.0 * 24.0 * (4096.0 + 14336.0));
}

#[test]
fn peft_passes_by_experts_that_were_never_linear_layers() {
    let job = format!("{TRAINER} model=gpt-oss-20b task=lora lora_rank=8 date=2025-09");
    // 24 layers, each with four matrices of attention.
    assert_eq!(setup(&job).trained_parameters(), 24.0 * 8.0 * (4.0 * 2880.0 + 2.0 * 4608.0));
}

#[test]
fn zero_3_serves_each_matrix_of_a_looped_expert() {
    let exposed_s = |date: &str| {
        let job = format!("{TRAINER} model=qwen3-30b-a3b task=sft engine=deepspeed date={date}");
        forecast(&job).time.data_traffic_s
    };
    let hooks_s = 48.0 * 128.0 * 3.0 * constants().zero3_module_ms / 1e3;
    let added_s = exposed_s("2025-06") - exposed_s("2026-06");
    assert!((added_s / hooks_s - 1.0).abs() < 0.05, "{added_s} against {hooks_s}");
}

#[test]
fn packed_experts_are_gathered_as_they_are_stored() {
    let traffic_s = |task: &str| {
        let job = "model=mixtral-8x7b engine=fsdp date=2025-06 lora_targets=attention";
        let time = forecast(&format!("{TRAINER} {job} task={task}")).time;
        time.data_traffic_s + time.hidden_traffic_s
    };
    // A little over 4 bits against 16.
    let share = traffic_s("qlora") / traffic_s("lora");
    assert!((0.25..0.3).contains(&share), "{share}");
}

#[test]
fn overlap_needs_a_second_micro_batch() {
    let share = |batch: u32| {
        let [apart, overlapped] = [false, true].map(|overlap| {
            let job = "model=qwen3-30b-a3b gpu=b200 gpus=8 framework=megatron-bridge ep=8";
            forecast(&format!("{job} global_batch={batch} moe_overlap={overlap}")).time
        });
        overlapped.expert_traffic_s / apart.expert_traffic_s
    };
    assert!((share(8) - 1.0).abs() < 1e-9);
    assert!(share(256) < share(16) && share(16) < 1.0);
}

#[test]
fn pytorch_gathers_a_token_once_for_all_its_split_experts() {
    let traffic_s = |top_k: u32| {
        let job = "model=qwen3-30b-a3b gpu=b200 gpus=8 framework=torchtitan tp=4 ep=1";
        forecast(&format!("{job} model.top_k={top_k}")).time.tensor_traffic_s
    };
    assert!((traffic_s(8) / traffic_s(1) - 1.0).abs() < 1e-9);
}

#[test]
fn a_scan_gains_from_processors_where_memory_outruns_them() {
    let mixing_s = |change: &str| {
        forecast(&format!("model=nemotron3-nano gpu=b200 gpus=8 ep=8 {change}")).time.attention_s
    };
    assert_eq!(mixing_s("gpu.memory_gbs=16000"), mixing_s("gpu.memory_gbs=32000"));
    assert!(mixing_s("gpu.sms=74") > 1.5 * mixing_s(""));
}

#[test]
fn an_unstated_stack_and_network_are_those_of_such_runs() {
    let job = "model=qwen3-30b-a3b gpu=gh200 gpus=16 gpus_per_node=4 framework=other:new ep=4";
    assert_eq!(setup(job).cluster.fabric, Fabric::Infiniband);
    assert_eq!(setup(job).software.kernels, KernelLibrary::None);
    let with_deepep = setup(&format!("{job} moe_dispatcher=deepep"));
    assert_eq!(with_deepep.software.kernels, KernelLibrary::TransformerEngine);
}
