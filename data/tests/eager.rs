//! Eager PyTorch and PEFT, against what their operators were counted to do.
//!
//! The counts are from a `TorchDispatchMode` on a CPU, with Transformers 5.23 and PEFT 0.22, on a
//! layer with the proportions of Llama 3 8B. A pass reads or writes the residual stream in 16 bits.

mod common;

use common::{forecast, setup};
use flopcast_model::operators::{Part, Work};
use flopcast_model::{Block, Layout};

const LLAMA: &str = "model=llama3-8b gpu=h100-sxm gpus=1 framework=hf-trainer date=2026-06 \
    engine=fsdp sharding=none loss=full seq_len=2048 global_batch=1 micro_batch=1 recompute=none";

/// The passes of a layer's memory-bound kernels, forward and backward.
fn passes(pairs: &str) -> (f64, f64) {
    let (job, pass) = (setup(&format!("{LLAMA} {pairs}")), 2048.0 * 4096.0 * 2.0);
    let (mut forward, mut backward) = (0.0, 0.0);
    for block in [Block::FullAttention, Block::DenseMlp] {
        job.for_each_operator(Part::Block(block), &Layout::UNSPLIT, &mut |operator| {
            if let Work::MemoryBound(kernel) = operator.work {
                forward += kernel.forward_bytes.0 / pass;
                backward += kernel.backward_bytes.0 / pass;
            }
        });
    }
    (forward, backward)
}

fn step_s(pairs: &str) -> f64 {
    forecast(&format!("{LLAMA} {pairs}")).step_time_s
}

#[test]
fn a_layer_moves_the_counted_bytes() {
    let (forward, backward) = passes("task=sft state_precision=bf16");
    assert!((forward / 72.6 - 1.0).abs() < 0.05, "{forward}");
    assert!((backward / 159.2 - 1.0).abs() < 0.05, "{backward}");
}

#[test]
fn an_adapter_on_the_queries_adds_eleven_passes_each_way() {
    let (with, without) = (passes("lora_modules=q,o"), passes("lora_modules=o"));
    assert!((with.0 - without.0 - 11.0).abs() < 0.2 && (with.1 - without.1 - 11.0).abs() < 0.2);
}

#[test]
fn adapters_on_queries_and_values_have_the_parameters_that_peft_prints() {
    let job = setup(&format!("{LLAMA} lora_rank=8 lora_modules=q,v"));
    assert_eq!(job.trained_parameters(), 3_407_872.0);
}

#[test]
fn int8_is_slower_than_four_bits_and_those_than_sixteen() {
    let times = ["bf16", "nf4", "int8"].map(|it| step_s(&format!("task=lora base_weights={it}")));
    assert!(times[0] < times[1] && times[1] < times[2], "{times:?}");
}

#[test]
fn the_export_spares_the_casts_of_stock_peft() {
    assert!(step_s("task=qlora date=2026-10") < 0.9 * step_s("task=qlora"));
}

#[test]
fn zero_3_leaves_short_sequences_waiting_for_the_host() {
    let job = "task=lora engine=deepspeed gpus=8 global_batch=8 seq_len=256";
    let with = |sharding| step_s(&format!("{job} sharding={sharding}"));
    assert!(with("zero3") > 2.0 * with("zero2"));
}

#[test]
fn padding_to_the_longest_sample_counts_only_the_tokens_that_it_computes() {
    let job = "model=llama3-8b gpu=h100-sxm task=lora gpus=1 global_batch=8 micro_batch=1";
    let padded = forecast(&format!("{job} seq_len=4096 mean_seq_len=512 packing=pad-longest"));
    let short = forecast(&format!("{job} seq_len=512 packing=pad-longest"));
    assert_eq!((padded.tokens_per_s, padded.mfu), (short.tokens_per_s, short.mfu));
}
