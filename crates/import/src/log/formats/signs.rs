//! Lines that time nothing, and that any framework may print: pauses, and signs of a fault.

use flopcast_model::Framework;

use crate::log::format::{Format, Hit, Marker, Offer};
use crate::log::seen::Seen;

#[derive(Default)]
pub struct Signs;

impl Format for Signs {
    const MARKERS: &[Marker<Self>] = &[
        ("aving checkpoint", pause),
        ("aving model checkpoint", pause),
        ("aving the checkpoint", pause),
        ("aved checkpoint", pause),
        ("Dumping profiler traces", pause),
        ("validation loss at", pause),
        ("Validation", pause),
        ("Running Evaluation", pause),
        ("***** Evaluating", pause),
        ("'eval_loss'", pause),
        ("Using network Socket", |_, seen, _| seen.clues.sockets = true),
        ("via NET/Socket", |_, seen, _| seen.clues.sockets = true),
        ("NET/IB : Using", adapters),
        ("does not have many workers", few_workers),
        ("memory allocation retries", |_, seen, _| seen.clues.allocation_retries = true),
        ("pytorch allocator cache flushes", |_, seen, _| seen.clues.allocation_retries = true),
        ("CUDA out of memory", |_, seen, _| seen.clues.out_of_memory = true),
        ("HIP out of memory", |_, seen, _| seen.clues.out_of_memory = true),
        ("[NeMo ", |_, seen, _| seen.suspect(Framework::Nemo)),
    ];

    fn offer(&self, _: &Seen) -> Option<Offer<'_>> {
        None
    }
}

fn pause(_: &mut Signs, seen: &mut Seen, _: Hit) {
    seen.events.pauses += 1;
}

/// `NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB eth0:…`. The poorest node counts.
fn adapters(_: &mut Signs, seen: &mut Seen, hit: Hit) {
    let count = (hit.after.matches("/IB").count() + hit.after.matches("/RoCE").count()) as u32;
    if count > 0 {
        seen.clues.adapters = Some(seen.clues.adapters.map_or(count, |other| other.min(count)));
    }
}

fn few_workers(_: &mut Signs, seen: &mut Seen, hit: Hit) {
    seen.clues.few_workers |= hit.before.contains("train_dataloader");
}
