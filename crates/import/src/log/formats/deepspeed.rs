//! DeepSpeed's own lines: the engine's progress, its `ThroughputTimer` and its pipeline engine.

use flopcast_model::{Framework, MemoryKind};

use crate::log::format::{Basis, Format, Hit, Marker, Offer};
use crate::log::seen::Seen;
use crate::log::series::{Printer, Series};
use crate::text::clock::last_timestamp;
use crate::text::{number_after, number_at, split_last_number};

#[derive(Default)]
pub struct DeepSpeed {
    pipeline: Series,
    progress: Series,
    timer: Series,
    by_rate: Series,
}

impl Format for DeepSpeed {
    const MARKERS: &[Marker<Self>] = &[
        (", skipped=", progress),
        ("SamplesPerSec=", timer),
        ("iter time (s):", pipeline_step),
        ("DeepSpeed info: version", |_, seen, _| seen.events.starts += u64::from(seen.training)),
        ("MaxMemAllocated=", |_, seen, hit| seen.peak(number_at(hit.after), MemoryKind::Allocated)),
    ];

    fn offer(&self, seen: &Seen) -> Option<Offer<'_>> {
        let framework = seen
            .framework
            .filter(|&named| named == Framework::HfTrainer)
            .unwrap_or(Framework::Deepspeed);
        let offer = Offer::of(&self.pipeline, "DeepSpeed's iter time", framework)
            .or_else(|| Offer::of(&self.timer, "DeepSpeed's timestamps", framework))
            .or_else(|| Offer::of(&self.progress, "DeepSpeed's timestamps", framework))
            .or_else(|| Offer::of(&self.by_rate, "DeepSpeed's samples a second", framework))?;
        Some(Offer { basis: Basis::Engine, ..offer })
    }
}

/// `[2023-04-18 01:46:59,142] [INFO] … [Rank 0] step=10, skipped=6, lr=[…]`
fn progress(deepspeed: &mut DeepSpeed, seen: &mut Seen, hit: Hit) {
    let Some((prefix, step)) =
        split_last_number(hit.before).filter(|(prefix, _)| prefix.ends_with("step="))
    else {
        return;
    };
    seen.on_deepspeed = true;
    let reading = seen.reading(step, 0.0);
    if let Some(time) = last_timestamp(prefix) {
        deepspeed.progress.tick(reading, time.seconds, Printer::OneRank);
    }
}

/// `epoch=0/micro_step=10/global_step=10, RunningAvgSamplesPerSec=173.4, CurrSamplesPerSec=171.9`.
/// Older releases print `0/10, SamplesPerSec=…`, and count micro-batches there.
fn timer(deepspeed: &mut DeepSpeed, seen: &mut Seen, hit: Hit) {
    if hit.before.ends_with("Curr") {
        return;
    }
    let step = number_after(hit.before, "global_step=");
    let batch = seen.settings.exact("train_batch_size").and_then(number_at);
    let rate = number_after(hit.after, "CurrSamplesPerSec").or_else(|| number_at(hit.after));
    let seconds = batch.zip(rate).map_or(0.0, |(batch, rate)| batch / rate);
    seen.on_deepspeed = true;
    let reading = seen.reading(step.unwrap_or_else(|| deepspeed.by_rate.next_step()), seconds);
    deepspeed.by_rate.push(reading, Printer::OneRank);
    if let Some(time) = step.and(last_timestamp(hit.before)) {
        deepspeed.timer.tick(reading, time.seconds, Printer::OneRank);
    }
}

/// `steps: 3 loss: 10.6457 iter time (s): 1.246 samples/sec: 25.683`
fn pipeline_step(deepspeed: &mut DeepSpeed, seen: &mut Seen, hit: Hit) {
    if let (Some(step), Some(seconds)) = (number_after(hit.before, "steps:"), number_at(hit.after))
    {
        seen.on_deepspeed = true;
        let reading = seen.reading(step, seconds);
        deepspeed.pipeline.push(reading, Printer::OneRank);
    }
}
