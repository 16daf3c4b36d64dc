//! What the newer kinds of layer compute, against hand-worked cases.

mod common;

use flopcast_data::{catalog, constants};
use flopcast_model::coverage::{Coverage, Covered};
use flopcast_model::operators::FlopsPerToken;
use flopcast_model::{Constants, Setup, few_runs_cover};

fn setup(settings: &str) -> Setup {
    common::setup(&format!("gpu=h100-sxm gpus=8 framework=megatron-lm {settings}"))
}

fn flops(settings: &str) -> FlopsPerToken {
    setup(settings).flops_per_token()
}

fn assert_near(ours: f64, worked: f64) {
    assert!((ours / worked - 1.0).abs() < 1e-9, "{ours} against {worked}");
}

/// The mean of min(position, most) along a sequence of `keys`.
fn mean_keys(most: f64, keys: f64) -> f64 {
    (most * most / 2.0 + most * (keys - most)) / keys
}

#[test]
fn sparse_attention_meets_its_pick_and_its_indexer_every_key() {
    // Three passes over 128 heads with keys of 192 and values of 128; one over 64 heads of 128.
    let attention = 3.0 * 2.0 * 128.0 * 320.0 * mean_keys(2048.0, 65_536.0);
    let indexer = 2.0 * 64.0 * 128.0 * 32_768.0;
    let ours = flops("model=deepseek-v3.2 seq_len=64k").masked_attention;
    assert_near(ours, 62.0 * (attention + indexer));
}

#[test]
fn compressed_attention_meets_its_window_and_the_summaries() {
    let layer = |letter: &str| {
        let one = "model=deepseek-v4-flash seq_len=64k model.layers=1 model.mtp_layers=0";
        flops(&format!("{one} model.mixers={letter}")).masked_attention
    };
    let per_key = 3.0 * 2.0 * 64.0 * 1024.0;
    let window = mean_keys(128.0, 65_536.0);
    assert_near(layer("H"), per_key * (window + 65_536.0 / 128.0 / 2.0));
    let indexer = 2.0 * 64.0 * 128.0 * 16_384.0 / 2.0;
    assert_near(layer("C"), per_key * (window + mean_keys(512.0, 16_384.0)) + indexer);
}

#[test]
fn a_tower_works_only_on_image_tokens() {
    let with = |images: &str| flops(&format!("model=qwen3-vl-8b seq_len=4096 {images}")).matmul;
    let text = with("image_tokens=0");
    assert_near(text, flops("model=qwen3-8b seq_len=4096").matmul);
    // A quarter of the tokens, of four patches each, go through 27 layers.
    let forward = 2.0 * 27.0 * (4.0 * 1152.0 * 1152.0 + 2.0 * 1152.0 * 4304.0);
    assert_near(with("image_tokens=1024") - text, forward);
    assert_near(with("image_tokens=1024 train_tower=true") - text, 3.0 * forward);
}

#[test]
fn a_tower_is_frozen_unless_asked() {
    let trained =
        |tower: bool| setup(&format!("model=gemma3-27b train_tower={tower}")).trained_parameters();
    let vocabulary_padding = 64.0 * 5376.0;
    assert_eq!(trained(false) - vocabulary_padding, 27_009_346_304.0);
    assert_eq!(trained(true) - vocabulary_padding, 27_432_406_640.0);
}

#[test]
fn layers_that_no_run_covers_are_doubted() {
    for (model, doubted) in [("qwen3.5-27b", true), ("glm-5", true), ("gemma3-27b", false)] {
        let forecast = setup(&format!("model={model}")).forecast(constants());
        assert_eq!(
            forecast.doubts.iter().any(|doubt| doubt.feature.starts_with("layers")),
            doubted,
            "{model}"
        );
    }
}

#[test]
fn every_listed_model_has_a_finite_forecast() {
    let methods = [
        "tp=2 pp=2 cp=2",
        "framework=hf-trainer task=lora",
        "task=dpo image_tokens=16 train_tower=true",
    ];
    for model in catalog().listed_models() {
        for method in methods.iter().filter(|method| model.has_tower() || !method.contains("image"))
        {
            let forecast = setup(&format!("model={} {method}", model.id)).forecast(constants());
            let figures = [forecast.step_time_s, forecast.memory.activations_gib];
            assert!(
                figures.iter().all(|figure| figure.is_finite() && *figure > 0.0),
                "{} {method}",
                model.id
            );
        }
    }
}

#[test]
fn doubts_follow_the_count_of_runs() {
    let job = setup("model=llama3-8b optimizer=muon");
    let forecast_with = |runs, publishers| {
        let mut coverage = Coverage::clone(constants().coverage.as_ref().unwrap());
        coverage.insert(("the optimizer", "muon"), Covered { runs, publishers });
        job.forecast(&Constants { coverage: Some(coverage.into()), ..constants().clone() })
    };
    let [none, one_team, covered] = [(0, 0), (40, 1), (6, 2)].map(|(n, by)| forecast_with(n, by));
    assert_eq!(
        few_runs_cover(&one_team.doubts).unwrap(),
        "Few measured runs cover the optimizer muon (40 from 1 publisher)"
    );
    assert_eq!(covered.doubts, []);
    assert!(none.step_time_high_s > one_team.step_time_high_s);
    assert!(one_team.step_time_high_s > covered.step_time_high_s);
}
