//! Memory forecasts, against what Transformers and PEFT hold on a CPU.
//!
//! `record_memory.py` and `record_peaks.py` in `tests/models` record the figures.

use std::collections::HashMap;

use flopcast_import::hf::read_config;
use flopcast_model::{Constants, GIB, Memory, Request};

const TOLERANCE: f64 = 0.05;

type Row = HashMap<String, String>;

/// The forecast for one GPU, with the row's settings in `columns`.
fn forecast(row: &Row, framework: &str, columns: &[&str], constants: &Constants) -> Memory {
    let models: serde_json::Value = serde_json::from_str(include_str!("models.json")).unwrap();
    let fixed = [("gpu", "h100-sxm"), ("gpus", "1"), ("sharding", "none")];
    let mut request = Request::from_pairs(fixed).unwrap();
    request.set_custom_model(&read_config(&models[&row["model"]].to_string()).unwrap().model);
    request.set("framework", framework).unwrap();
    request.set("model_code", "transformers").unwrap();
    for &column in ["task", "recompute", "micro_batch", "seq_len"].iter().chain(columns) {
        request.set(column, &row[column]).unwrap();
    }
    request.as_run(flopcast_data::catalog()).unwrap().forecast(constants).memory
}

/// With no fitted factor, and a loss so large that the peak is at the end of the forward pass.
fn after_forward(row: &Row) -> Memory {
    let constants = Constants { logit_full_bytes: 1e3, saved_eager: 1.0, ..Constants::PRIOR };
    forecast(row, "hf-trainer", &["engine", "lora_rank"], &constants)
}

/// Compares every row that has a figure in `column`, and returns their number.
fn compare(column: &str, ours_gib: fn(&Memory) -> f64) -> usize {
    let mut table = csv::Reader::from_reader(include_str!("recorded.csv").as_bytes());
    let rows = table.deserialize::<Row>().map(Result::unwrap).filter(|row| !row[column].is_empty());
    let errors: Vec<_> = rows
        .map(|row| {
            let error =
                ours_gib(&after_forward(&row)) * GIB / row[column].parse::<f64>().unwrap() - 1.0;
            let case = ["model", "task", "recompute", "engine"].map(|name| row[name].as_str());
            println!("{column} {}: {:+.1}%", case.join(" "), 100.0 * error);
            error
        })
        .collect();
    assert!(errors.iter().all(|error| error.abs() <= TOLERANCE), "see the errors above");
    errors.len()
}

#[test]
fn activations_match_what_autograd_saves() {
    assert_eq!(compare("activation_bytes", |memory| memory.activations_gib), 80);
}

#[test]
fn state_matches_weights_gradients_and_moments() {
    assert_eq!(compare("state_bytes", Memory::state_gib), 20);
}

#[test]
fn peaks_match_a_whole_step() {
    // A CPU has no cuBLAS.
    const WORKSPACE_GIB: f64 = 1.0 / 32.0;
    let columns = ["state_precision", "model.vocab", "attention", "global_batch"];
    let mut table = csv::Reader::from_reader(include_str!("peaks.csv").as_bytes());
    let error = |row: Row| {
        let ours_gib = forecast(&row, "pytorch", &columns, &Constants::PRIOR).allocated_gib();
        let error =
            (ours_gib - WORKSPACE_GIB) * GIB / row["peak_bytes"].parse::<f64>().unwrap() - 1.0;
        let case =
            ["model", "task", "recompute"].iter().chain(&columns).map(|&name| row[name].as_str());
        println!("peak {}: {:+.1}%", case.collect::<Vec<_>>().join(" "), 100.0 * error);
        error.abs()
    };
    let errors: Vec<f64> = table.deserialize().map(Result::unwrap).map(error).collect();
    assert_eq!(errors.len(), 40);
    assert!(errors.iter().sum::<f64>() / 40.0 <= TOLERANCE, "see the errors above");
    assert!(errors.iter().all(|&error| error <= 3.0 * TOLERANCE), "see the errors above");
}
