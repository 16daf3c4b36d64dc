//! What the fit is shown, and how much each observation counts.

use flopcast_model::statistics::grouped;
use flopcast_model::units::Seconds;
use flopcast_model::{
    Constants, Device, Forecaster, Kernel, KernelTiming, MemoryKind, Run, TableKind,
};

use crate::corpus::Entry;
use crate::solve::Observation;

/// The runs of a series share their errors, so n of them count as n to this power.
const SERIES_POWER: f64 = 0.6;
/// So do the series of a publisher.
const PUBLISHER_POWER: f64 = 0.85;
/// A sweep's series is thinned to about this many runs.
const MOST_IN_SERIES: usize = 48;
/// A table with stalls in it says this much about step time.
const STALLED_WEIGHT: f64 = 0.3;
/// Its stalls grow with the cluster, and beyond this size they are most of the time.
const MOST_GPUS_BEFORE_STALLS: u32 = 64;
/// That a run fitted or did not says less than a measured peak.
const OUTCOME_WEIGHT: f64 = 0.5;
/// Each kind of kernel on each GPU counts as this many observations.
const KERNEL_GROUP_WEIGHT: f64 = 6.0;

pub struct Measured<'a> {
    /// Its run's place among the entries.
    pub entry: usize,
    forecaster: Forecaster<'a>,
    run: &'a Run,
    quantity: Quantity,
    weight: f64,
    /// Its publisher's number, where that team's own habits bear on it.
    pub team: Option<usize>,
}

#[derive(Clone, Copy)]
enum Quantity {
    StepTime(f64),
    Memory(MemoryKind, f64),
    /// Only whether it fitted.
    Outcome,
}

impl Observation for Measured<'_> {
    fn residual(&self, constants: &Constants) -> f64 {
        let (time, memory) = self.forecaster.time_and_memory(constants);
        match self.quantity {
            Quantity::StepTime(seconds) => libm::log(time.total_s() / seconds),
            Quantity::Memory(kind, gib) => libm::log(memory.of_kind(kind) / gib),
            Quantity::Outcome => {
                let excess =
                    libm::log(memory.needed_gib() / self.run.setup.cluster.gpu.cuda_total_gib);
                if self.run.ran() { excess.max(0.0) } else { excess.min(0.0) }
            }
        }
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    fn own_factor(&self) -> Option<usize> {
        self.team
    }
}

pub fn step_times<'a>(entries: &[Entry<'a>]) -> Vec<Measured<'a>> {
    weighted(entries, |entry| {
        let stalls = entry.table.kind == TableKind::StalledSweep;
        if stalls && entry.run.setup.cluster.gpus > MOST_GPUS_BEFORE_STALLS {
            return None;
        }
        let weight = if stalls { STALLED_WEIGHT } else { 1.0 };
        Some((Quantity::StepTime(entry.run.measured().step_time_s?), weight))
    })
}

pub fn memories<'a>(entries: &[Entry<'a>]) -> Vec<Measured<'a>> {
    let mut observations = weighted(entries, |entry| {
        let (kind, gib) = entry.run.stated_memory()?;
        Some((Quantity::Memory(kind, gib), 1.0))
    });
    // A run that leaves its recomputation unstated may have fitted by any.
    let telling = |entry: &Entry| {
        entry.run.row.request.layout.recompute.is_some() && entry.run.stated_memory().is_none()
    };
    observations.extend(weighted(entries, |entry| {
        telling(entry).then_some((Quantity::Outcome, OUTCOME_WEIGHT))
    }));
    observations
}

fn weighted<'a>(
    entries: &[Entry<'a>],
    observe: impl Fn(&Entry) -> Option<(Quantity, f64)>,
) -> Vec<Measured<'a>> {
    let trusted =
        entries.iter().enumerate().filter(|(_, entry)| entry.run.measured().doubt.is_empty());
    let observed = trusted.filter_map(|(at, entry)| Some((entry, (at, observe(entry)?))));
    let mut observations = Vec::new();
    for (team, of_publisher) in
        grouped(observed, |(entry, _)| entry.publisher).into_values().enumerate()
    {
        let series = grouped(of_publisher, |(entry, _)| (entry.series(), entry.table.kind));
        let worth = |runs: usize| libm::pow(runs.min(MOST_IN_SERIES) as f64, SERIES_POWER);
        let damping =
            libm::pow(series.values().map(|runs| worth(runs.len())).sum(), PUBLISHER_POWER - 1.0);
        for ((_, kind), runs) in series {
            let stride =
                if kind == TableKind::Runs { 1 } else { runs.len().div_ceil(MOST_IN_SERIES) };
            let each = damping * worth(runs.len()) / runs.len().div_ceil(stride) as f64;
            observations.extend(runs.into_iter().step_by(stride).map(
                |(entry, (at, (quantity, weight)))| {
                    Measured {
                        entry: at,
                        forecaster: Forecaster::new(&entry.run.setup),
                        run: entry.run,
                        quantity,
                        weight: weight * each,
                        team: (matches!(quantity, Quantity::StepTime(_))
                            && entry.run.setup.is_team_built())
                        .then_some(team),
                    }
                },
            ));
        }
    }
    observations
}

pub struct Timed<'a> {
    timing: &'a KernelTiming,
    weight: f64,
}

impl Observation for Timed<'_> {
    fn residual(&self, constants: &Constants) -> f64 {
        let KernelTiming { cluster, kernel, seconds } = self.timing;
        // The published tables time a few calls each, too few to heat the GPU.
        let burst = match kernel {
            Kernel::Matmul { .. } | Kernel::Attention { .. } => {
                Device::new(&cluster.gpu, false, constants).burst_factor(Seconds(*seconds))
            }
            _ => 1.0,
        };
        libm::log(kernel.forecast_s(cluster, constants) * burst / seconds)
    }

    fn weight(&self) -> f64 {
        self.weight
    }
}

pub fn kernels(timings: &[KernelTiming]) -> Vec<Timed<'_>> {
    let kind = |timing: &KernelTiming| match timing.kernel {
        Kernel::Matmul { matmul, .. } => (matmul.precision.name(), matmul.groups > 1.0),
        Kernel::Attention { kernel, backward, .. } => (kernel.name(), backward),
        Kernel::MemoryBound { .. } => ("stream", false),
        Kernel::Collective { .. } => {
            (timing.cluster.fabric.name(), timing.cluster.gpus > timing.cluster.domain())
        }
    };
    let groups = grouped(timings, |&timing| (timing.cluster.gpu.id.as_str(), kind(timing)));
    // A training step's time lies in its long calls.
    let bearing = |timing: &KernelTiming| (timing.seconds / 1e-3).sqrt().clamp(0.2, 5.0);
    let weigh = |group: Vec<_>| {
        let each = (KERNEL_GROUP_WEIGHT / group.iter().copied().map(bearing).sum::<f64>()).min(1.0);
        group.into_iter().map(move |timing| Timed { timing, weight: each * bearing(timing) })
    };
    groups.into_values().flat_map(weigh).collect()
}
