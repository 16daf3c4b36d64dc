//! Composer's console logger, which prints one metric a line. Its `SpeedMonitor` gives the rates.

use flopcast_model::{Framework, MemoryKind};

use crate::log::format::{Format, Hit, Marker, Offer};
use crate::log::seen::{GIB_PER_GB, Seen};
use crate::log::series::{Printer, Reading, Series};
use crate::text::number_at;

#[derive(Default)]
pub struct Composer {
    batches: Option<f64>,
    samples: Option<f64>,
    /// The better source: four decimals leave a slow run's batches a second few digits.
    by_samples: Series,
    by_batches: Series,
}

impl Format for Composer {
    const MARKERS: &[Marker<Self>] = &[
        ("composer_version", start),
        ("time/batch:", |composer, _, hit| composer.batches = number_at(hit.after)),
        ("time/sample:", |composer, _, hit| composer.samples = number_at(hit.after)),
        ("device_train_microbatch_size:", |_, seen, hit| {
            seen.settings.note("device_train_microbatch_size", number_at(hit.after))
        }),
        ("throughput/batches_per_sec", batch_rate),
        ("throughput/samples_per_sec", sample_rate),
        ("throughput/device/tokens_per_sec", |composer, _, hit| {
            composer.amend(|last| last.tokens_per_s = number_at(hit.after))
        }),
        ("throughput/device/mfu", |composer, _, hit| {
            composer.amend(|last| last.mfu = number_at(hit.after))
        }),
        ("throughput/device/flops_per_sec", |composer, _, hit| {
            composer.amend(|last| last.tflops = number_at(hit.after).map(|flops| flops / 1e12))
        }),
        ("memory/peak_reserved_mem", |_, seen, hit| {
            seen.peak(number_at(hit.after).map(|gb| gb * GIB_PER_GB), MemoryKind::Reserved)
        }),
        ("Using precision Precision.AMP_", |_, seen, hit| {
            seen.settings.note("precision", hit.after.split_whitespace().next())
        }),
    ];

    fn offer(&self, _: &Seen) -> Option<Offer<'_>> {
        let of = |series| Offer::of(series, "Composer's throughput lines", Framework::LlmFoundry);
        let offer = of(&self.by_samples).or_else(|| of(&self.by_batches))?;
        // It depends on the data loader's own count.
        Some(Offer { counts_padding: None, ..offer })
    }
}

impl Composer {
    fn amend(&mut self, change: impl Fn(&mut Reading)) {
        let lasts = [self.by_samples.kept.last_mut(), self.by_batches.kept.last_mut()];
        lasts.into_iter().flatten().for_each(|last| change(&mut last.reading));
    }
}

fn start(_: &mut Composer, seen: &mut Seen, _: Hit) {
    seen.events.starts += 1;
    seen.suspect(Framework::LlmFoundry);
}

fn batch_rate(composer: &mut Composer, seen: &mut Seen, hit: Hit) {
    let Some(rate) = number_at(hit.after) else { return };
    let step = composer.batches.unwrap_or_else(|| composer.by_batches.next_step());
    let reading = seen.reading(step, 1.0 / rate);
    composer.by_batches.push(reading, Printer::OneRank);
}

fn sample_rate(composer: &mut Composer, seen: &mut Seen, hit: Hit) {
    let (Some(rate), Some(batches), Some(samples)) =
        (number_at(hit.after), composer.batches, composer.samples)
    else {
        return;
    };
    let batch = samples / batches;
    // After a change of batch size the mean so far is not the batch of this step.
    let by_batches = composer.by_batches.kept.last().map(|last| 1.0 / last.reading.seconds);
    let agrees =
        by_batches.is_none_or(|coarse| (rate / batch - coarse).abs() <= 1e-4 + 0.01 * coarse);
    let batch = if agrees { batch } else { by_batches.map_or(batch, |coarse| rate / coarse) };
    let reading =
        Reading { batch: agrees.then(|| batch.round()), ..seen.reading(batches, batch / rate) };
    composer.by_samples.push(reading, Printer::OneRank);
}
