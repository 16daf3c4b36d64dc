//! Calibration against clusters whose true constants are known, and against real timings.

mod design;
mod operations;
mod profiles;
mod runs;

use flopcast_data::{catalog, constants};
use flopcast_fit::calibrate::{Calibration, Evidence, Profile, RunEvidence, calibrate};
use flopcast_model::observed::Observed;
use flopcast_model::{Constants, Forecast, Request};

const LLAMA: &str = "model=llama3-8b gpu=h100-sxm framework=megatron-lm date=2025-06 seq_len=4096 gpus=8 global_batch=128";
/// A healthy cluster is about four times faster than the report's (pytorch/torchtitan#708).
const TITAN: &str = "model=llama3-8b gpu=h100-sxm framework=torchtitan date=2024-12 gpus=32 seq_len=8192 global_batch=32";
const FIVE_SETUPS: [&str; 5] =
    ["", "tp=2", "tp=4 micro_batch=2", "pp=2 seq_len=8192", "tp=2 seq_len=2048 micro_batch=4"];

fn request(fields: &str) -> Request {
    Request::from_pairs(fields.split_whitespace().filter_map(|pair| pair.split_once('='))).unwrap()
}

fn forecast(fields: &str, constants: &Constants) -> Forecast {
    request(&format!("{LLAMA} {fields}")).as_run(catalog()).unwrap().forecast(constants)
}

fn run(fields: &str, step_time_s: f64) -> RunEvidence {
    RunEvidence {
        label: fields.into(),
        request: request(fields),
        observed: Observed::from_step_time(step_time_s),
    }
}

/// Runs that take `slowdown` times what `truth` forecasts.
fn measured(setups: &[&str], truth: &Constants, slowdown: f64) -> Evidence {
    let timed = |fields: &&str| {
        run(&format!("{LLAMA} {fields}"), forecast(fields, truth).step_time_s * slowdown)
    };
    Evidence { runs: setups.iter().map(timed).collect(), ..Evidence::default() }
}

fn calibrated(evidence: &Evidence) -> Calibration {
    calibrate(evidence, catalog(), constants()).unwrap()
}

/// `base` with the profile, which goes through its file on the way.
fn applied(profile: &Profile, base: &Constants) -> Constants {
    let mut constants = base.clone();
    Profile::from_json(&profile.to_json())
        .unwrap()
        .apply(&mut catalog().clone(), &mut constants)
        .unwrap();
    constants
}

fn slowdown(fields: &str, with: &Constants) -> f64 {
    forecast(fields, with).step_time_s / forecast(fields, constants()).step_time_s
}
