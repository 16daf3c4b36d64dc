//! NeMo 1's progress bar, NeMo 2's step lines, and the BioNeMo recipes' `PerfLogger`.

use flopcast_model::{Framework, GIB, MemoryKind};

use super::bar;
use crate::log::format::{Format, Hit, Marker, Offer};
use crate::log::seen::Seen;
use crate::log::series::{Printer, Reading, Series};
use crate::text::{after, number_after, number_at, split_number};

#[derive(Default)]
pub struct Nemo {
    steps: Series,
    recipe_steps: Series,
}

impl Format for Nemo {
    const MARKERS: &[Marker<Self>] = &[
        ("train_step_timing", step),
        ("unpadded_tokens_per_second_per_gpu", recipe_step),
        ("All distributed processes registered. Starting with", processes),
        ("Experiment configuration", |_, seen, _| seen.start()),
        ("max_memory_reserved", |_, seen, hit| {
            seen.peak(number_at(hit.after).map(|bytes| bytes / GIB), MemoryKind::Reserved)
        }),
        ("peak_memory_usage", |_, seen, hit| {
            seen.peak(number_at(hit.after).map(|bytes| bytes / GIB), MemoryKind::Allocated)
        }),
    ];

    fn offer(&self, _: &Seen) -> Option<Offer<'_>> {
        Offer::of(&self.steps, "NeMo's train_step_timing", Framework::Nemo).or_else(|| {
            let offer = Offer::of(
                &self.recipe_steps,
                "the BioNeMo recipes' step_time",
                Framework::Bionemo,
            )?;
            Some(Offer { counts_padding: Some(false), ..offer })
        })
    }
}

fn processes(_: &mut Nemo, seen: &mut Seen, hit: Hit) {
    seen.events.starts += 1;
    seen.settings.note("world_size", number_at(hit.after));
}

/// `Training epoch 0, iteration 3/19 | … | train_step_timing in s: 7.561 | …`, or
/// `Epoch 0: 47%|██ | 7/15 [06:19<07:13, …, train_step_timing in s=49.50]`
fn step(nemo: &mut Nemo, seen: &mut Seen, hit: Hit) {
    let Some(seconds) = number_at(hit.after.strip_prefix(" in s").unwrap_or(hit.after)) else {
        return;
    };
    // The bar rounds `global_step` to three digits, so its own position is the better count.
    let printed = after(hit.before, "iteration ")
        .and_then(split_number)
        .and_then(|(done, rest)| Some((done, split_number(rest.strip_prefix('/')?)?.0 + 1.0)));
    let position = printed.or_else(|| bar::position(hit.before).map(|bar| (bar.done, bar.total)));
    let epoch = number_after(hit.before, "poch ").unwrap_or(0.0);
    let step = position
        .map_or_else(|| nemo.steps.next_step(), |(done, total)| (epoch * total + done).min(1e15));
    let reading = Reading {
        batch: number_after(hit.line, "global_batch_size"),
        tflops: ["TFLOPS_per_GPU", "tflops_per_sec_per_gpu"]
            .into_iter()
            .find_map(|label| number_after(hit.line, label)),
        ..seen.reading(step, seconds)
    };
    nemo.steps.push(reading, Printer::EveryRank);
}

/// `loss: 2.7, …, step_time: 0.31, tokens_per_second_per_gpu: 5e+04, unpadded_tokens_per_…`
fn recipe_step(nemo: &mut Nemo, seen: &mut Seen, hit: Hit) {
    let Some(seconds) = number_after(hit.line, "step_time") else { return };
    // Its step number is rounded to three digits too.
    let reading = Reading {
        tokens_per_s: number_at(hit.after),
        ..seen.reading(nemo.recipe_steps.next_step(), seconds)
    };
    nemo.recipe_steps.push(reading, Printer::OneRank);
    seen.peak(number_after(hit.line, "gpu_memory_allocated_max_gb"), MemoryKind::Allocated);
}
