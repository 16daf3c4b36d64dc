//! The bundled rows are complete, and every reference between them resolves.

use std::collections::BTreeSet;

use flopcast_data::{catalog, constants, runs, source, sources};
use flopcast_model::fields::Record;

#[test]
fn ids_are_unique() {
    let catalog = catalog();
    let tables: [Vec<&str>; 4] = [
        catalog.models.iter().map(|model| model.id.as_str()).collect(),
        catalog.gpus.iter().map(|gpu| gpu.id.as_str()).collect(),
        catalog.nodes.iter().map(|node| node.id.as_str()).collect(),
        sources().iter().map(|source| source.id.as_str()).collect(),
    ];
    for ids in tables {
        let mut seen = BTreeSet::new();
        for id in ids {
            assert!(seen.insert(id.to_ascii_lowercase()), "{id} has two rows");
        }
    }
}

fn assert_has(row: &impl Record, fields: &str) {
    for field in fields.split_whitespace() {
        assert!(row.get(field).is_some(), "{:?} needs its {field}", row.get("id"));
    }
}

#[test]
fn hardware_has_every_figure_that_a_forecast_reads() {
    let of_gpu = "id name memory_gb cuda_total_gib memory_gbs fp32_tflops fp16_tflops sms \
                  link_gbs link_domain host_gbs tdp_w";
    catalog().gpus.iter().for_each(|gpu| assert_has(&**gpu, of_gpu));
    catalog().nodes.iter().for_each(|node| assert_has(&**node, "id gpu gpus_per_node"));
}

#[test]
fn nodes_and_gpus_name_each_other() {
    let catalog = catalog();
    for node in &catalog.nodes {
        catalog.gpu(&node.gpu).unwrap();
    }
    for gpu in catalog.gpus.iter().filter(|gpu| !gpu.default_node.is_empty()) {
        assert_eq!(catalog.node(&gpu.default_node).unwrap().gpu, gpu.id);
    }
}

#[test]
fn every_run_has_a_source_and_a_forecast() {
    assert!(runs().len() > 1500);
    for run in runs() {
        assert!(source(&run.measured().source).is_some_and(|source| !source.url.is_empty()));
        let forecast = run.forecast(constants());
        assert!(forecast.step_time_s > 0.0 && forecast.memory.device_gib() > 0.0, "{:?}", run.row);
    }
}

#[test]
fn listed_models_have_their_usual_batch() {
    for model in catalog().listed_models() {
        assert!(model.seq_len > 0 && model.global_batch > 0, "{}", model.id);
    }
}
