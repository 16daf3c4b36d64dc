//! Any value in any field, through the forecast, the search and the charts.
#![no_main]

use flopcast_data::{catalog, constants};
use flopcast_fuzz::{check_forecast, check_plan};
use flopcast_model::fields::{Field, Kind, Record};
use flopcast_model::planning::Planner;
use flopcast_model::{Architecture, Gpu, Node, Request};

/// Small and odd numbers, and powers of two up to the largest that a field takes.
fn number(byte: u8) -> f64 {
    match byte {
        ..128 => f64::from(byte),
        128..192 => 2f64.powi(i32::from(byte) - 128),
        192..224 => 2f64.powi(i32::from(byte) - 191) - 1.0,
        _ => 2f64.powi(223 - i32::from(byte)),
    }
}

fn pick<T>(items: &[T], byte: u8) -> &T {
    &items[usize::from(byte) % items.len()]
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [model, gpu, edits @ ..] = bytes else { return };
    let (model, gpu) = (pick(&catalog().models, *model), pick(&catalog().gpus, *gpu));
    let start = [("model", model.id.as_str()), ("gpu", &gpu.id), ("gpus", "8")];
    let mut request = Request::from_pairs(start).unwrap();

    let entries =
        [("model.", Architecture::FIELDS), ("gpu.", Gpu::FIELDS), ("node.", Node::FIELDS)];
    let mut fields: Vec<(&str, &Field)> = Request::fields().map(|field| ("", field)).collect();
    fields.extend(
        entries.iter().flat_map(|&(entry, own)| own.iter().map(move |field| (entry, field))),
    );
    for &[field, value] in edits.as_chunks().0.iter().take(24) {
        let (entry, field) = pick(&fields, field);
        let text = match field.kind {
            Kind::Choice(words) => pick(words, value).replace('N', &number(value).to_string()),
            Kind::Switch => (value % 2).to_string(),
            _ => number(value).to_string(),
        };
        // A refused value leaves the request as it was.
        let _ = request.replace(&format!("{entry}{}", field.name), &text);
    }
    check_forecast(&request, catalog(), constants());
    if let Ok(plan) = Planner::new(catalog(), constants()).best(&request) {
        check_plan(&request, &plan);
        let (setup, time) = (&plan.setup, &plan.forecast.time);
        flopcast_charts::time_breakdown(time, 360);
        flopcast_charts::memory_by_stage(setup, constants(), 360);
        flopcast_charts::pipeline_schedule(setup, time, 360);
        flopcast_charts::gpu_groups(setup, 360);
    }
});
