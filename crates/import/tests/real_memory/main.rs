//! Memory forecasts, against what Transformers and PEFT hold on a CPU.
//!
//! `tests/models/record_memory.py` records the figures.

use std::collections::HashMap;

use flopcast_import::hf::read_config;
use flopcast_model::{Constants, GIB, Memory, Request};

const TOLERANCE: f64 = 0.05;

type Row = HashMap<String, String>;

/// The forecast with no fitted factor, at the end of the forward pass.
fn forecast(row: &Row) -> Memory {
    let models: serde_json::Value = serde_json::from_str(include_str!("models.json")).unwrap();
    let fixed =
        [("gpu", "h100-sxm"), ("gpus", "1"), ("framework", "hf-trainer"), ("sharding", "none")];
    let mut request = Request::from_pairs(fixed).unwrap();
    for column in ["task", "recompute", "engine", "micro_batch", "seq_len", "lora_rank"] {
        request.set(column, &row[column]).unwrap();
    }
    request.set_custom_model(&read_config(&models[&row["model"]].to_string()).unwrap().model);
    let constants = Constants { working_gradients: 0.0, saved_eager: 1.0, ..Constants::PRIOR };
    request.as_run(flopcast_data::catalog()).unwrap().forecast(&constants).memory
}

/// Compares every row that has a figure in `column`, and returns their number.
fn compare(column: &str, ours_gib: fn(&Memory) -> f64) -> usize {
    let mut table = csv::Reader::from_reader(include_str!("recorded.csv").as_bytes());
    let rows = table.deserialize::<Row>().map(Result::unwrap).filter(|row| !row[column].is_empty());
    let errors: Vec<_> = rows
        .map(|row| {
            let error = ours_gib(&forecast(&row)) * GIB / row[column].parse::<f64>().unwrap() - 1.0;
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
