//! MLPerf's `:::MLLOG` events, one JSON object a line.

use flopcast_model::{Framework, MemoryKind};
use serde_json::Value;

use crate::log::format::{Format, Hit, Marker, Offer};
use crate::log::seen::Seen;
use crate::log::series::{Printer, Series};
use crate::text::clock::month_of_unix_time;
use crate::text::number_at;

const STEP_TIME_KEYS: [&str; 3] =
    ["train_step_time", "train_step_timing", "train_step_timing in s"];
/// Each benchmark's model, and whether it is tuned with LoRA.
const BENCHMARKS: [(&str, &str, bool); 5] = [
    ("gpt3", "gpt3-175b", false),
    ("llama31_405b", "llama3.1-405b-mlperf", false),
    ("llama31_8b", "llama3.1-8b", false),
    ("llama2_70b_lora", "llama2-70b", true),
    ("bert", "bert-large", false),
];

#[derive(Default)]
pub struct Mllog {
    steps: Series,
    /// Means over the training between two evaluations, as the log states them.
    block_means: Series,
    /// The same from the events' own times.
    blocks: Series,
    /// The same from samples a second.
    rates: Series,
    batch: Option<f64>,
    seq_len: Option<f64>,
    counts_tokens: bool,
    /// The time of the open block's start, and the samples before it.
    block_start: Option<(f64, Option<f64>)>,
    /// The length of a block whose samples only the next event will tell.
    unsized_block: Option<(f64, f64)>,
    steps_in_blocks: f64,
}

impl Format for Mllog {
    const MARKERS: &[Marker<Self>] = &[(":::MLLOG", event)];
    /// An event's keys include NeMo's phrase for a step.
    const OWNS_LINE: bool = true;

    fn offer(&self, seen: &Seen) -> Option<Offer<'_>> {
        let framework = seen.framework.unwrap_or(Framework::Other);
        let offer = Offer::of(&self.steps, "MLLOG step times", framework)
            .or_else(|| Offer::of(&self.block_means, "MLLOG block means", framework))
            .or_else(|| Offer::of(&self.blocks, "MLLOG blocks", framework))
            .or_else(|| Offer::of(&self.rates, "MLLOG throughput", framework))?;
        let note =
            "MLLOG states neither the precision nor the layout. Many submissions train in FP8.";
        Some(Offer { note: Some(note), ..offer })
    }
}

fn event(mllog: &mut Mllog, seen: &mut Seen, hit: Hit) {
    let Some(Ok(event)) = serde_json::Deserializer::from_str(hit.after).into_iter::<Value>().next()
    else {
        return;
    };
    let (value, metadata) = (&event["value"], &event["metadata"]);
    let time_s = event["time_ms"].as_f64().unwrap_or(0.0) / 1e3;
    seen.month = seen.month.or_else(|| month_of_unix_time(time_s));
    match event["key"].as_str().unwrap_or("") {
        "submission_benchmark" => benchmark(mllog, seen, value.as_str().unwrap_or("")),
        "submission_platform" => platform(seen, value.as_str().unwrap_or("")),
        "global_batch_size" => {
            mllog.batch = value.as_f64();
            seen.settings.note("global_batch_size", value.as_f64());
        }
        "max_sequence_length" => {
            mllog.seq_len = value.as_f64();
            seen.settings.note("seq_length", value.as_f64());
        }
        "run_start" => seen.events.starts += 1,
        "tracked_stats" => statistics(mllog, seen, value),
        key @ ("block_start" | "block_stop" | "eval_start") => {
            block_event(mllog, seen, key, time_s, metadata)
        }
        _ => {}
    }
    let file = metadata["file"].as_str().unwrap_or("");
    // The events name no framework, but the files that log them do. NVIDIA's are on NeMo.
    let signs = [
        ("maxtext", Framework::Maxtext),
        ("pax", Framework::Paxml),
        ("nemo", Framework::Nemo),
        ("custom_callbacks", Framework::Nemo),
        ("mlperf_common/callbacks", Framework::Nemo),
    ];
    if let Some(&(_, framework)) = signs.iter().find(|(sign, _)| file.contains(sign)) {
        seen.suspect(framework);
    }
}

fn benchmark(mllog: &mut Mllog, seen: &mut Seen, name: &str) {
    mllog.counts_tokens = name == "gpt3";
    seen.settings.note("mlperf_submission", Some(true));
    if let Some(&(_, model, lora)) = BENCHMARKS.iter().find(|(known, ..)| *known == name) {
        seen.settings.note("model_name", Some(model));
        seen.settings.note("use_lora", lora.then_some(true));
    }
}

/// `64xNVIDIA DGX H100`
fn platform(seen: &mut Seen, name: &str) {
    seen.settings.note("num_nodes", name.split_once('x').and_then(|(nodes, _)| number_at(nodes)));
    seen.settings.note("gpu_name", Some(name.split_once('x').map_or(name, |(_, system)| system)));
}

fn statistics(mllog: &mut Mllog, seen: &mut Seen, value: &Value) {
    seen.peak(value["max_memory_usage"].as_f64(), MemoryKind::Unstated);
    let seconds = STEP_TIME_KEYS.iter().find_map(|key| value[key].as_f64());
    let rate = value["throughput"].as_f64();
    let mut reading = seen.reading(0.0, 0.0);
    let (series, seconds) = match (seconds, rate, mllog.batch) {
        (Some(seconds), None, _) => (&mut mllog.steps, seconds),
        (Some(seconds), Some(_), _) => (&mut mllog.block_means, seconds),
        (None, Some(rate), Some(batch)) => (&mut mllog.rates, batch / rate),
        _ => return,
    };
    (reading.step, reading.seconds) = (series.next_step(), seconds);
    series.push(reading, Printer::OneRank);
}

/// GPT-3 states a block's tokens. Others count the samples so far, but may repeat the starting
/// count on `block_stop`, so the next count that is higher closes the block.
fn block_event(mllog: &mut Mllog, seen: &mut Seen, key: &str, time_s: f64, metadata: &Value) {
    let samples = metadata["samples_count"].as_f64();
    let mut closed = None;
    if key == "block_stop"
        && let Some((start_s, before)) = mllog.block_start.take()
    {
        let tokens = metadata["epoch_count"].as_f64().filter(|_| mllog.counts_tokens);
        closed =
            tokens.zip(mllog.seq_len).map(|(tokens, seq_len)| (time_s - start_s, tokens / seq_len));
        mllog.unsized_block = before.map(|before| (time_s - start_s, before));
    }
    if let Some(((seconds, before), now)) =
        mllog.unsized_block.zip(samples).filter(|((_, before), now)| now > before)
    {
        (closed, mllog.unsized_block) = (Some((seconds, now - before)), None);
    }
    if key == "block_start" {
        mllog.block_start = Some((time_s, samples));
    }
    let Some(((seconds, samples), batch)) = closed
        .zip(mllog.batch)
        .filter(|&((_, samples), batch)| (1.0..1e9).contains(&(samples / batch)))
    else {
        return;
    };
    mllog.steps_in_blocks += samples / batch;
    let step = mllog.steps_in_blocks;
    let reading = seen.reading(step, seconds * batch / samples);
    mllog.blocks.push(reading, Printer::OneRank);
}
