//! A quick estimate of what [`super::refit`] would give, for trying a term of the model.

use flopcast_model::{Constants, Evidence};

use super::freed::Freed;
use super::observations::{self, Measured};
use super::{Priors, Refit, cross_validated, for_step_times};
use crate::corpus::Entry;
use crate::solve::solve_tangents;

/// It starts from `start`, keeps the usual priors, and leaves each fold out of the tangents at the whole fit.
pub fn trial(entries: &[Entry], from_kernels: &Constants, start: &Constants) -> Refit {
    let (times, memories) = (observations::step_times(entries), observations::memories(entries));
    let of_time = for_step_times(from_kernels, Priors::USUAL, &times);
    let timed = of_time.fit(&times, start);
    let of_memory = Freed::of(&timed, Evidence::Memory);
    let whole = of_memory.fit(&memories, start);
    let stage = |freed: Freed, observations: &[Measured]| {
        let tangents = freed.tangents(observations, &whole);
        let places: Vec<usize> = observations.iter().map(|each| each.entry).collect();
        (freed, places, tangents)
    };
    let stages = [stage(of_time, &times), stage(of_memory, &memories)];
    cross_validated(entries, from_kernels, |keeps| {
        stages.iter().fold(whole.clone(), |constants, (freed, places, tangents)| {
            let kept = places.iter().zip(tangents).filter(|(entry, _)| keeps(**entry));
            let kept: Vec<_> = kept.map(|(_, tangent)| tangent).collect();
            let from = freed.logs_in(&whole);
            if kept.len() == tangents.len() {
                return constants;
            }
            let logs = solve_tangents(&kept, &freed.unknowns, &from);
            freed.set_in(&constants, &logs.into_iter().map(libm::exp).collect::<Vec<_>>())
        })
    })
}
