//! Scores forecasts against measured runs.

use flopcast_model::statistics::{grouped, mean, median};
use flopcast_model::{Block, Fit, ModelKind, Prediction, Run};
use serde::Serialize;

/// A sweep offers a choice of layout where it times at least this many for one job.
const FEWEST_ALTERNATIVES: usize = 4;
/// A run that failed while needing under this share of the GPU did not fail for memory.
const LEAST_USE_OF_A_TRUE_OOM: f64 = 0.5;

/// A measured run beside a forecast of it.
#[derive(Clone, Copy, Debug)]
pub struct Scored<'a> {
    pub run: &'a Run,
    pub prediction: Prediction,
}

impl Scored<'_> {
    /// The forecast step time over the measured one, less 1.
    pub fn time_error(&self) -> Option<f64> {
        Some(self.prediction.step_time_s / self.run.measured().step_time_s? - 1.0)
    }

    pub fn memory_error(&self) -> Option<f64> {
        Some(self.prediction.peak_memory_gib / self.run.stated_memory()?.1 - 1.0)
    }

    /// Whether it is reported as out of memory though it needs under half of the GPU.
    pub fn looks_like_a_crash(&self) -> bool {
        !self.run.ran()
            && self.prediction.peak_memory_gib
                < LEAST_USE_OF_A_TRUE_OOM * self.run.setup.cluster.gpu.cuda_total_gib
    }
}

/// Errors and shares, from 0 to 1. Each is `None` where no run bears on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    pub timed_runs: usize,
    pub mean_error: Option<f64>,
    pub median_error: Option<f64>,
    /// The median of forecast over measured step time, less 1.
    pub bias: Option<f64>,
    pub inside_range: Option<f64>,
    pub memory_runs: usize,
    pub mean_memory_error: Option<f64>,
    pub oom_runs: usize,
    pub oom_called_fits: Option<f64>,
    /// Runs that ran, called `oom` or `invalid`.
    pub ran_called_oom: Option<f64>,
    pub called_tight: Option<f64>,
    /// How much slower than the measured best the layout is that the forecasts pick, on average.
    pub pick_regret: Option<f64>,
}

impl Score {
    pub fn of(runs: &[Scored]) -> Self {
        let errors: Vec<f64> = runs.iter().filter_map(Scored::time_error).map(f64::abs).collect();
        let memory_errors: Vec<f64> =
            runs.iter().filter_map(Scored::memory_error).map(f64::abs).collect();
        let inside = |scored: &Scored| {
            let Prediction { step_time_low_s, step_time_high_s, .. } = scored.prediction;
            Some((step_time_low_s..=step_time_high_s).contains(&scored.run.measured().step_time_s?))
        };
        let verdicts = |ran: bool| {
            runs.iter()
                .filter(move |scored| scored.run.ran() == ran)
                .map(|scored| scored.prediction.fit)
        };
        Self {
            timed_runs: errors.len(),
            mean_error: mean(errors.iter().copied()),
            median_error: median(errors.iter().copied()),
            bias: median(runs.iter().filter_map(Scored::time_error)),
            inside_range: share(runs.iter().filter_map(inside)),
            memory_runs: memory_errors.len(),
            mean_memory_error: mean(memory_errors),
            oom_runs: verdicts(false).count(),
            oom_called_fits: share(verdicts(false).map(|fit| fit == Fit::Fits)),
            ran_called_oom: share(verdicts(true).map(|fit| !fit.runs())),
            called_tight: share(runs.iter().map(|scored| scored.prediction.fit == Fit::Tight)),
            pick_regret: pick_regret(runs),
        }
    }
}

fn pick_regret(runs: &[Scored]) -> Option<f64> {
    let timed = runs.iter().filter_map(|scored| Some((scored, scored.run.measured().step_time_s?)));
    let jobs = grouped(timed, |&(scored, _)| {
        let (setup, source) = (&scored.run.setup, &scored.run.measured().source);
        let (workload, cluster) = (&setup.workload, &setup.cluster);
        (
            source,
            &setup.model.id,
            &cluster.gpu.id,
            cluster.gpus,
            workload.seq_len,
            workload.global_batch,
            workload.precision,
        )
    });
    let regret = |layouts: Vec<(&Scored, f64)>| {
        let picked = layouts
            .iter()
            .min_by(|a, b| a.0.prediction.step_time_s.total_cmp(&b.0.prediction.step_time_s))?;
        Some(picked.1 / layouts.iter().map(|&(_, measured_s)| measured_s).reduce(f64::min)? - 1.0)
    };
    mean(
        jobs.into_values()
            .filter(|layouts| layouts.len() >= FEWEST_ALTERNATIVES)
            .filter_map(regret),
    )
}

/// A way to divide runs for a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Architecture,
    Framework,
    Gpu,
}

impl Grouping {
    pub const ALL: [Self; 3] = [Self::Architecture, Self::Framework, Self::Gpu];

    pub fn title(self) -> &'static str {
        match self {
            Self::Architecture => "Architecture",
            Self::Framework => "Framework",
            Self::Gpu => "GPU",
        }
    }

    pub fn group_of(self, run: &Run) -> &str {
        let setup = &run.setup;
        match self {
            Self::Framework => setup.software.framework.name(),
            Self::Gpu => &setup.cluster.gpu.id,
            Self::Architecture
                if setup.model.has(Block::Mamba) || setup.model.has(Block::DeltaNet) =>
            {
                "hybrid"
            }
            Self::Architecture if setup.model.is_moe() => "mixture of experts",
            Self::Architecture if !setup.workload.pre_trains() => "dense fine-tuning",
            Self::Architecture if setup.model.kind == ModelKind::Vit => "vision transformer",
            Self::Architecture => "dense pre-training",
        }
    }
}

fn share(flags: impl Iterator<Item = bool>) -> Option<f64> {
    mean(flags.map(f64::from))
}
