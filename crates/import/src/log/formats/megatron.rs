//! Megatron-LM, Megatron-DeepSpeed and Megatron-Bridge: `training_log` in each.

use flopcast_model::{Framework, MemoryKind};

use crate::log::format::{Format, Hit, Marker, Offer};
use crate::log::seen::{GIB_PER_GB, Seen};
use crate::log::series::{Printer, Reading, Series};
use crate::text::{number_after, number_at, split_last_number};

#[derive(Default)]
pub struct Megatron {
    iterations: Series,
    bridge_steps: Series,
    /// Bridge prints its TFLOP/s on the line before the iteration's.
    bridge_tflops: Option<f64>,
    /// The fork that the iteration line's own fields give away.
    fork: Option<Framework>,
}

impl Format for Megatron {
    const MARKERS: &[Marker<Self>] = &[
        ("elapsed time per iteration", iteration),
        ("Step Time :", bridge_step),
        ("using world size:", world_size),
        ("Starting training loop at iteration", |_, seen, _| seen.events.starts += 1),
        ("Mcore default:", |_, seen, _| seen.framework = Some(Framework::MegatronBridge)),
        ("memory (GB) | mem-", |_, seen, _| seen.framework = Some(Framework::MegatronBridge)),
        ("megatron.bridge", |_, seen, _| seen.framework = Some(Framework::MegatronBridge)),
        ("padded vocab (size:", |_, seen, hit| {
            seen.settings.note("vocab_size", number_at(hit.after))
        }),
        ("max allocated:", |_, seen, hit| {
            seen.peak(number_at(hit.after).map(|mib| mib / 1024.0), MemoryKind::Allocated)
        }),
        ("max reserved:", |_, seen, hit| {
            seen.peak(number_at(hit.after).map(|mib| mib / 1024.0), MemoryKind::Reserved)
        }),
        ("mem-max-reserved-gigabytes", |_, seen, hit| {
            seen.peak(number_at(hit.after).map(|gb| gb * GIB_PER_GB), MemoryKind::Reserved)
        }),
    ];

    fn offer(&self, seen: &Seen) -> Option<Offer<'_>> {
        let framework = if !self.bridge_steps.is_empty()
            || seen.framework == Some(Framework::MegatronBridge)
        {
            Framework::MegatronBridge
        } else if seen.settings.is_on("deepspeed") || (self.fork.is_none() && seen.on_deepspeed) {
            Framework::Deepspeed
        } else {
            self.fork.unwrap_or(Framework::MegatronLm)
        };
        Offer::of(&self.iterations, "Megatron's iteration lines", framework).or_else(|| {
            Offer::of(&self.bridge_steps, "Megatron-Bridge's Step Time lines", framework)
        })
    }
}

fn world_size(_: &mut Megatron, seen: &mut Seen, hit: Hit) {
    seen.start();
    seen.suspect(Framework::MegatronLm);
    seen.settings.note("world_size", number_at(hit.after));
}

/// ` iteration 10/ 1000 | consumed samples: 40 | elapsed time per iteration (ms): 2152.2 | …`
fn iteration(megatron: &mut Megatron, seen: &mut Seen, hit: Hit) {
    let Some((unit, rest)) = hit.after.split_once(':') else { return };
    let Some(elapsed) = number_at(rest) else { return };
    let seconds = if unit.contains("(s)") { elapsed } else { elapsed / 1e3 };
    let step =
        number_after(hit.before, "iteration ").unwrap_or_else(|| megatron.iterations.next_step());
    let own_tflops = number_after(rest, "(TFLOP/s/GPU)").or_else(|| number_after(rest, "TFLOPs"));
    let reading = Reading {
        batch: number_after(rest, "global batch size"),
        skipped: number_after(rest, "skipped iterations").is_some_and(|count| count > 0.0),
        tflops: own_tflops.or(megatron.bridge_tflops),
        ..seen.reading(step, seconds)
    };
    if megatron.iterations.is_empty() {
        if hit.before.contains("consumed tokens") && !rest.contains("throughput per GPU") {
            megatron.fork = Some(Framework::Deepspeed);
        } else if rest.contains("approx flops per GPU") {
            // GPT-NeoX.
            megatron.fork = Some(Framework::Other);
        }
    }
    megatron.iterations.push(reading, Printer::OneRank);
}

/// `Step Time : 14.18s GPU utilization: 1264.8MODEL_TFLOP/s/GPU`
fn bridge_step(megatron: &mut Megatron, seen: &mut Seen, hit: Hit) {
    let Some(seconds) = number_at(hit.after) else { return };
    let tflops = hit
        .after
        .split_once("TFLOP")
        .and_then(|(before, _)| split_last_number(before.trim_end_matches("MODEL_").trim_end()));
    let reading = Reading {
        tflops: tflops.map(|(_, tflops)| tflops),
        ..seen.reading(megatron.bridge_steps.next_step(), seconds)
    };
    megatron.bridge_tflops = reading.tflops;
    megatron.bridge_steps.push(reading, Printer::OneRank);
}
