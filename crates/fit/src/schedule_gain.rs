//! How well forecasts tell what one pipeline schedule gains over another.

use flopcast_model::statistics::{grouped, mean};
use flopcast_model::{Layout, PipelineSchedule, Setup, Stages};
use serde::Serialize;

use crate::accuracy::Scored;

/// Over each two runs of one source that differ only in their schedule, or in its interleaving.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ScheduleGain {
    pub pairs: usize,
    /// How far the forecast ratio of their step times is from the measured one, from 0 to 1.
    pub mean_error: f64,
    pub largest_error: f64,
}

impl ScheduleGain {
    /// `None` where no two runs differ so.
    pub fn of(runs: &[Scored]) -> Option<Self> {
        let pipelined = runs.iter().filter(|scored| scored.run.setup.layout.pp > 1);
        let timed = pipelined.filter_map(|scored| Some((scored.run, 1.0 + scored.time_error()?)));
        let series = grouped(timed, |&(run, _)| (&run.measured().source, &run.setup.model.id));
        let mut errors = Vec::new();
        for runs in series.values() {
            for (at, &(first, first_ratio)) in runs.iter().enumerate() {
                let others = runs[at + 1..].iter();
                let paired = others.filter(|(other, _)| are_a_pair(&first.setup, &other.setup));
                errors.extend(
                    paired.map(|&(_, ratio)| first_ratio.max(ratio) / first_ratio.min(ratio) - 1.0),
                );
            }
        }
        Some(Self {
            pairs: errors.len(),
            mean_error: mean(errors.iter().copied())?,
            largest_error: errors.into_iter().fold(0.0, f64::max),
        })
    }
}

fn are_a_pair(a: &Setup, b: &Setup) -> bool {
    let schedule = |setup: &Setup| (setup.software.pp_schedule, setup.layout.vp);
    // The stages follow from the number of chunks.
    let without_schedule = |setup: &Setup| {
        let mut setup = setup.clone();
        setup.scenario.software.pp_schedule = PipelineSchedule::OneForwardOneBackward;
        setup.layout = Layout { vp: 1, stages: Stages::Even, ..setup.layout };
        setup
    };
    schedule(a) != schedule(b) && without_schedule(a) == without_schedule(b)
}

#[cfg(test)]
mod tests {
    use flopcast_data::{constants, run_table};
    use flopcast_model::Prediction;

    use super::*;

    /// Qi et al. 2023 time 1F1B, its interleaved form, ZB-1p and ZB-2p for each job.
    #[test]
    fn a_common_error_cancels_and_one_schedules_does_not() {
        let job = run_table().runs.iter().filter(|run| {
            run.measured().source == "zero-bubble" && run.setup.workload.global_batch == 64
        });
        let scored = |run: &'static flopcast_model::Run| {
            let is_off = run.setup.software.pp_schedule == PipelineSchedule::ZeroBubble2p;
            let step_time_s = run.measured().step_time_s.unwrap() * if is_off { 2.2 } else { 2.0 };
            Scored {
                run,
                prediction: Prediction { step_time_s, ..Prediction::of(run, constants()) },
            }
        };
        let gain = ScheduleGain::of(&job.map(scored).collect::<Vec<_>>()).unwrap();
        assert_eq!(gain.pairs, 6);
        assert!((gain.mean_error - 0.05).abs() < 1e-9 && (gain.largest_error - 0.1).abs() < 1e-9);
    }
}
