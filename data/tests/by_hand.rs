//! The papers' formulas, worked by hand, against what the pricer gives for a whole setup.

mod common;

use common::setup;
use flopcast_model::{Collective, Constants, Forecast, GIB, Kernel};

/// Constants under which links run at their line rate, and nothing is added to what is counted.
fn textbook() -> Constants {
    Constants {
        link_share: 1.0,
        link_small_group: 0.0,
        link_ramp_mib: 0.0,
        link_hop_us: 0.0,
        collective_us: 0.0,
        rdma_share: 1.0,
        rdma_hop_us: 0.0,
        network_congestion: 0.0,
        tensor_exposed: 1.0,
        operator_gap_us: 0.0,
        fsdp_copy_bytes: 0.0,
        bubble: 1.0,
        chunk_skew_exposed: 0.0,
        micro_batch_ms: 0.0,
        stragglers: 0.0,
        saved_legacy: 1.0,
        working_gradients: 0.0,
        ..Constants::PRIOR
    }
}

fn forecast(job: &str, pairs: &str) -> Forecast {
    setup(&format!("{job} {pairs}")).forecast(&textbook())
}

#[track_caller]
fn assert_within(share: f64, got: f64, worked: f64) {
    assert!((got / worked - 1.0).abs() <= share, "{got} against {worked}");
}

#[track_caller]
fn assert_same(got: f64, worked: f64) {
    assert_within(1e-9, got, worked);
}

/// GPT-3 175B as Megatron-LM ran it in 2021, with dropout and unfused attention. It has no output
/// layer here, so that its stages are level. An A100's NVLink sends 300 GB/s.
const GPT3: &str = "model=gpt3-175b gpu=a100-sxm-80gb framework=megatron-lm date=2021-04 head=none \
    precision=fp16 attention=unfused seq_len=2048 global_batch=32 micro_batch=1 vp=1 stages=even \
    sharding=none sequence_parallel=false tp_overlap=false recompute=none";
/// Sequence length × micro batch × hidden size.
const SBH: f64 = 2048.0 * 12288.0;
const LAYERS: f64 = 96.0;

/// Llama 2 7B under DeepSpeed, in one pass a step.
const ZERO: &str = "model=llama2-7b gpu=a100-sxm-80gb framework=hf-trainer engine=deepspeed \
    precision=fp16 seq_len=512 micro_batch=1";
const PARAMETERS: f64 = 6_738_415_616.0;

/// Narayanan et al. 2021, section 2.2: the bubble over the work is (p − 1) / (v m).
#[test]
fn the_bubble_shrinks_with_micro_batches_and_chunks() {
    for (pairs, worked) in [
        ("global_batch=32", 7.0 / 32.0),
        ("global_batch=8", 7.0 / 8.0),
        ("global_batch=32 vp=3", 7.0 / 96.0),
    ] {
        let time = forecast(GPT3, &format!("gpus=64 tp=8 pp=8 {pairs}")).time;
        let work_s = time.matmul_s
            + time.attention_s
            + time.memory_bound_s
            + time.host_s
            + time.tensor_traffic_s
            + time.pipeline_traffic_s;
        // The embedding makes the first stage a little slower than the others.
        assert_within(0.02, time.bubble_s / work_s, worked);
    }
}

/// Thakur et al. 2005: a ring takes n − 1 steps, each a latency and 1/n of the bytes over the rate.
#[test]
fn a_ring_sends_all_but_its_own_piece() {
    let time_s = |collective, cluster: &str, constants: &Constants| {
        let cluster = setup(&format!("{GPT3} {cluster}")).scenario.cluster;
        Kernel::Collective { collective, bytes: 2.4e9 }.forecast_s(&cluster, constants)
    };
    // Seven pieces of 0.3 GB at 300 GB/s.
    assert_same(time_s(Collective::AllGather, "gpus=8", &textbook()), 7e-3);
    assert_same(time_s(Collective::AllReduce, "gpus=8", &textbook()), 14e-3);
    let slow_hops = Constants { link_hop_us: 10.0, ..textbook() };
    assert_same(time_s(Collective::ReduceScatter, "gpus=8", &slow_hops), 7.07e-3);
    // Fifteen pieces of 0.15 GB leave each host at 400 Gbit/s, or 50 GB/s.
    assert_same(time_s(Collective::AllGather, "gpus=16 node_gbps=400", &textbook()), 45e-3);
}

/// Narayanan et al. 2021, section 3.2: each layer sends 8 sbh (t − 1) / t values.
#[test]
fn tensor_parallelism_makes_four_all_reduces_a_layer() {
    let time = forecast(GPT3, "gpus=8 tp=8 global_batch=1").time;
    // The embedding adds one.
    let values = (8.0 * LAYERS + 2.0) * SBH * 7.0 / 8.0;
    assert_same(time.tensor_traffic_s, 2.0 * values / 300e9);
}

/// Rajbhandari et al. 2020, section 7: 2Ψ values a step, and 3Ψ once the weights are sharded.
#[test]
fn zero_3_sends_half_as_much_again() {
    for (sharding, models) in [("none", 2.0), ("zero1", 2.0), ("zero2", 2.0), ("zero3", 3.0)] {
        let time = forecast(ZERO, &format!("gpus=8 global_batch=8 sharding={sharding}")).time;
        let bytes = 2.0 * models * PARAMETERS * 7.0 / 8.0;
        assert_same(time.data_traffic_s + time.hidden_traffic_s, bytes / 300e9);
    }
}

/// Rajbhandari et al. 2020, figure 1: 7.5 billion parameters on 64 GPUs.
#[test]
fn zero_divides_the_state_as_its_paper_does() {
    for (sharding, bytes, printed_gb) in [
        ("none", 16.0, 120.0),
        ("zero1", 4.0 + 12.0 / 64.0, 31.4),
        ("zero2", 2.0 + 14.0 / 64.0, 16.6),
        ("zero3", 16.0 / 64.0, 1.9),
    ] {
        let memory = forecast(ZERO, &format!("gpus=64 global_batch=64 sharding={sharding}")).memory;
        let for_each_parameter = memory.state_gib() * GIB / PARAMETERS;
        assert_same(for_each_parameter, bytes);
        assert_eq!((for_each_parameter * 75.0).round() / 10.0, printed_gb);
    }
}

/// Korthikanti et al. 2022, table 2. For GPT-3, 5 a s / h is 5 × 96 × 2048 / 12288 = 80.
#[test]
fn a_layer_keeps_34_sbh_and_its_scores() {
    // With what the layer in its backward pass holds again.
    for (pairs, worked, recomputed) in [
        ("gpus=1", 34.0 + 80.0, 0.0),
        ("gpus=8 tp=8", 10.0 + 24.0 / 8.0 + 80.0 / 8.0, 0.0),
        ("gpus=8 tp=8 sequence_parallel=true", (34.0 + 80.0) / 8.0, 0.0),
        ("gpus=8 tp=8 recompute=selective", 10.0 + 24.0 / 8.0, 80.0 / 8.0),
        ("gpus=8 tp=8 sequence_parallel=true recompute=selective", 34.0 / 8.0, 80.0 / 8.0),
        ("gpus=8 tp=8 recompute=full", 2.0, 8.0 + 24.0 / 8.0 + 80.0 / 8.0),
    ] {
        let bytes = forecast(GPT3, pairs).memory.activations_gib * GIB;
        // The final norm keeps its input too, split as the residual stream is.
        let final_norm = if pairs.contains("sequence_parallel") { 2.0 / 8.0 } else { 2.0 };
        assert_same(bytes / SBH, LAYERS * worked + recomputed + final_norm);
    }
}

/// Korthikanti et al. 2022, section 4.2.3: the first stage holds p micro-batches, and so all L
/// layers' worth. Interleaving makes that L (1 + (p − 1) / (p v)).
#[test]
fn the_first_stage_holds_a_whole_model_of_activations() {
    let layers_held = |pairs: &str, stage: usize| {
        let setup = setup(&format!("{GPT3} gpus=8 pp=8 {pairs}"));
        setup.stage_forecasts(&textbook())[stage].memory.activations_gib * GIB / (114.0 * SBH)
    };
    assert_same(layers_held("", 0), LAYERS);
    assert_same(layers_held("vp=3", 0), LAYERS * (1.0 + 7.0 / 24.0));
    // Each later stage holds one micro-batch fewer of its 12 layers, and none more than there are.
    assert_same(layers_held("", 5), 3.0 * 12.0);
    assert_same(layers_held("global_batch=2", 0), 2.0 * 12.0);
}

/// Narayanan et al. 2021, section 4.1: each GPU sends bsh / t values to the next node, where a ring
/// gathers them. Its adapter sends 25 GB/s.
#[test]
fn a_stage_sends_a_slice_from_each_tensor_parallel_gpu() {
    let constants = Constants { send_exposed: 1.0, chunk_ms: 0.0, ..textbook() };
    let sends_s = |pairs: &str| {
        let job =
            setup(&format!("{GPT3} gpus=32 tp=8 pp=4 node_gbps=1600 model.tied=false {pairs}"));
        job.forecast(&constants).time.pipeline_traffic_s / (2.0 * 32.0)
    };
    let bytes = 2.0 * 2048.0 * 12288.0;
    assert_same(sends_s(""), bytes / 8.0 / 25e9 + bytes * 7.0 / 8.0 / 300e9);
    assert_same(sends_s("date=2023-06"), bytes / 25e9);
}

/// At 1 Gbit/s for each GPU, the four messages of a micro-batch's two chunks outlast its compute.
#[test]
fn a_stage_goes_no_faster_than_its_link() {
    let slow = "date=2024-06 gpus=32 tp=8 pp=4 vp=2 fabric=infiniband node_gbps=8 model.tied=false";
    let time = forecast(GPT3, slow).time;
    let sending_s = 32.0 * 4.0 * (2.0 * 2048.0 * 12288.0) / 0.125e9;
    assert_within(0.03, time.total_s() - time.bubble_s - time.stragglers_s, sending_s);
}
