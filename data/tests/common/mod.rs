//! Requests as short lines of text, and seeded random ones.
#![allow(dead_code, reason = "each test file uses only some of these")]

use flopcast_data::{catalog, constants};
use flopcast_model::{Forecast, Found, InputError, Request, SearchOptions, Setup, search};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

/// From pairs such as `model=llama3-8b gpus=8`. A later pair wins.
pub fn request(pairs: &str) -> Request {
    Request::from_pairs(pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap())).unwrap()
}

pub fn setup(pairs: &str) -> Setup {
    request(pairs).as_run(catalog()).unwrap()
}

pub fn forecast(pairs: &str) -> Forecast {
    setup(pairs).forecast(constants())
}

pub fn searched(pairs: &str, options: &SearchOptions) -> Result<Found, InputError> {
    let request = request(pairs);
    search(&request.scenario(catalog())?, &request.layout, constants(), options)
}

pub fn plans(pairs: &str) -> Result<Found, InputError> {
    searched(pairs, &SearchOptions::default())
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

pub fn one_of(name: &str, values: &str) -> BoxedStrategy<String> {
    select(values.split_whitespace().map(|value| format!("{name}={value} ")).collect::<Vec<_>>())
        .boxed()
}

/// Any catalog model on any GPU, in layouts that range from sensible to absurd.
pub fn any_run() -> impl Strategy<Value = String> {
    let ids = |ids: Vec<&str>| ids.join(" ");
    let fields = vec![
        one_of("model", &ids(catalog().models.iter().map(|model| model.id.as_str()).collect())),
        one_of("gpu", &ids(catalog().gpus.iter().map(|gpu| gpu.id.as_str()).collect())),
        one_of("gpus", "8 16 64 1024 131072"),
        one_of(
            "framework",
            "megatron-lm megatron-bridge torchtitan hf-trainer deepspeed maxtext nanotron",
        ),
        one_of("date", "2021-04 2023-06 2025-02 2026-10"),
        one_of("task", "pretrain pretrain sft lora qlora dpo"),
        one_of("precision", "fp32 tf32 fp16 bf16 bf16 fp8 mxfp8 nvfp4"),
        one_of("fabric", "infiniband efa ethernet"),
        one_of("seq_len", "1 512 4096 8192 1048576"),
        one_of("global_batch", "1 256 4096 131072"),
        one_of("micro_batch", "1 2 16"),
        one_of("tp", "1 1 2 8"),
        one_of("pp", "1 1 2 4"),
        one_of("cp", "1 1 2"),
        one_of("ep", "1 1 4"),
        one_of("sharding", "none zero1 zero2 zero3"),
        one_of("recompute", "none selective per-op layers:2 full"),
        one_of("offload", "none none none activations optimizer all"),
        one_of("cuda_graphs", "false true"),
    ];
    fields.prop_map(|pairs| pairs.concat())
}
