//! Calibration from start to end, with what it found on the way.

use std::sync::Arc;

use flopcast_model::fields::Record;
use flopcast_model::planning::Planner;
use flopcast_model::statistics::mean;
use flopcast_model::{Catalog, Constants, Gpu, InputError, quoted};
use serde::{Deserialize, Serialize};

use super::factors::scaled;
use super::fitting::{Fitted, TimedOperation, TimedRun, shared_network};
use super::profile::{MOST_FITTED_OPERATIONS, MOST_FITTED_RUNS, published};
use super::repeats::{drop_repeated_operations, drop_repeated_runs};
use super::{Evidence, MOST_RUNS, Profile, thinned};

/// A run this many times slower or faster than its forecast more likely has a fault, or a wrong
/// description, than a cluster to learn from.
const SUSPECT_RATIO: f64 = 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    pub profile: Profile,
    /// Whether the profile brings a GPU that the catalog lacks.
    pub adds_gpu: bool,
    /// The step time of this team over that of a typical one, on the measured setups.
    pub team_factor: Option<f64>,
    /// Each run's step time. `after` comes from a fit that did not see its setup.
    pub runs: Vec<Comparison>,
    /// The same for the runs that give their peak memory, in GiB.
    pub memories: Vec<Comparison>,
    /// Each timed operation. `after` comes from the fit to all of them.
    pub operations: Vec<Comparison>,
    pub left_out: Vec<LeftOut>,
    /// The measurements that were given again, and not counted again.
    pub repeated: usize,
}

/// A measurement beside its forecasts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub label: String,
    pub measured: f64,
    pub before: f64,
    pub after: f64,
}

/// Mean absolute errors, as shares of the measurements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Errors {
    pub before: f64,
    pub after: f64,
}

impl Errors {
    pub fn of(comparisons: &[Comparison]) -> Option<Self> {
        let error = |forecast: fn(&Comparison) -> f64| {
            mean(comparisons.iter().map(|each| (forecast(each) / each.measured - 1.0).abs()))
        };
        Some(Self { before: error(|each| each.before)?, after: error(|each| each.after)? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub label: String,
    pub reason: InputError,
    /// Whether [`Evidence::include_suspect`] would bring it in.
    pub suspect: bool,
}

impl Calibration {
    /// Whether any measurement was used. If not, the profile changes no factor.
    pub fn has_evidence(&self) -> bool {
        self.profile.has_evidence() || !self.profile.data_sheet.is_empty()
    }
}

/// Fits a profile to `evidence`. What cannot be used is listed with its reason. `catalog` is the
/// bundled one, with no profile applied.
pub fn calibrate(
    evidence: &Evidence,
    catalog: &Catalog,
    constants: &Constants,
) -> Result<Calibration, InputError> {
    if evidence.runs.len() > MOST_RUNS {
        return Err(InputError::new("runs", format!("give at most {MOST_RUNS} runs")));
    }
    let base = &published(constants);
    let gpu = Arc::new(evidence.gpu(catalog, base)?);
    // The user's own models are not in this catalog, and so are written into the profile.
    let mut lasting = catalog.clone();
    lasting.add_gpu(Gpu::clone(&gpu));
    let models = evidence.models.as_ref().unwrap_or(&catalog.models).clone();
    let own_catalog = Catalog { models, ..lasting.clone() };
    let (mut runs, mut operations) = match &evidence.earlier {
        Some(earlier) if earlier.gpu != gpu.id => {
            return Err(InputError::new(
                "profile",
                format!("it is of {}, and the probe is of {}", quoted(&earlier.gpu), gpu.id),
            ));
        }
        Some(earlier) => earlier.measurements(&gpu, &lasting),
        None => Default::default(),
    };
    let mut sorter = Sorter {
        evidence,
        gpu: &gpu,
        planner: Planner::new(&own_catalog, base),
        left_out: Vec::new(),
    };
    runs.extend(sorter.runs(&lasting));
    operations.extend(sorter.operations(&runs));
    let repeated = drop_repeated_runs(&mut runs) + drop_repeated_operations(&mut operations);
    let operations = thinned(&operations, MOST_FITTED_OPERATIONS);
    let runs = sorter.without_suspects(runs, &operations);

    let fitted_runs = thinned(&runs, MOST_FITTED_RUNS);
    let mut fit = Profile::fit(&gpu, &lasting, base, &fitted_runs, &operations);
    let listed = catalog.gpu(&gpu.id).ok();
    let differs = |(name, value): &(&str, _)| {
        *name != "id" && listed.and_then(|listed| listed.get(name)).as_ref() != Some(value)
    };
    fit.profile.data_sheet = gpu
        .values()
        .into_iter()
        .filter(differs)
        .map(|(name, value)| (name.into(), value))
        .collect();

    let (mut times, mut memories) = (Vec::new(), Vec::new());
    for run in &runs {
        let fitted_as = fitted_runs.iter().position(|fitted| fitted.setup_key == run.setup_key);
        let unseen = fitted_as.map_or(&fit.constants, |index| &fit.without_each[index]);
        let (label, before, after) =
            (&run.label, run.setup.forecast(base), run.setup.forecast(unseen));
        let compared =
            |measured, before, after| Comparison { label: label.clone(), measured, before, after };
        times.push(compared(run.step_time_s, before.step_time_s, after.step_time_s));
        memories.extend(run.memory.map(|peak| {
            compared(peak.gib, before.memory.of_kind(peak.kind), after.memory.of_kind(peak.kind))
        }));
    }
    let compared = |timed: &TimedOperation| Comparison {
        label: timed.operation.to_string(),
        measured: timed.seconds,
        before: timed.forecast_s(base),
        after: timed.forecast_s(&fit.constants),
    };
    let operations = operations.iter().map(compared).collect();
    let moved = |run: &TimedRun| {
        let seconds = |constants| run.setup.forecast(constants).step_time_s;
        libm::log(seconds(&fit.constants) / seconds(base))
    };
    Ok(Calibration {
        team_factor: mean(fitted_runs.iter().map(moved)).map(libm::exp),
        profile: fit.profile,
        adds_gpu: listed.is_none(),
        runs: times,
        memories,
        operations,
        left_out: sorter.left_out,
        repeated,
    })
}

/// Sorts the evidence into what is used and what is left out.
struct Sorter<'a> {
    evidence: &'a Evidence,
    gpu: &'a Arc<Gpu>,
    planner: Planner<'a>,
    left_out: Vec<LeftOut>,
}

impl Sorter<'_> {
    fn keep<T>(&mut self, label: &str, read: Result<T, InputError>) -> Option<T> {
        read.map_err(|reason| {
            self.left_out.push(LeftOut { label: label.into(), reason, suspect: false })
        })
        .ok()
    }

    fn runs(&mut self, lasting: &Catalog) -> Vec<TimedRun> {
        let Self { evidence, gpu, planner, .. } = *self;
        evidence
            .runs
            .iter()
            .filter_map(|run| self.keep(&run.label, Evidence::run(run, gpu, planner, lasting)))
            .collect()
    }

    fn operations(&mut self, runs: &[TimedRun]) -> Vec<TimedOperation> {
        let Self { evidence, gpu, planner, .. } = *self;
        let across_nodes =
            runs.iter().map(|run| &run.setup.cluster).find(|cluster| cluster.nodes() > 1);
        let probed =
            evidence.probes.iter().map(|(label, probe)| (label, evidence.probed(probe, gpu)));
        let tested = evidence
            .collective_tests
            .iter()
            .map(|(label, test)| (label, evidence.collectives(test, across_nodes, gpu, planner)));
        probed
            .chain(tested)
            .filter_map(|(label, timed)| self.keep(label, timed))
            .flatten()
            .collect()
    }

    /// A slow run is not suspect where the timed operations explain it.
    fn without_suspects(
        &mut self,
        mut runs: Vec<TimedRun>,
        operations: &[TimedOperation],
    ) -> Vec<TimedRun> {
        let base = self.planner.constants;
        let explained = scaled(
            base,
            &Fitted::to_operations(base, operations, shared_network(operations, &runs).is_some())
                .values,
        );
        runs.retain_mut(|run| {
            let Some(message) = suspicion(run, &explained) else { return true };
            run.vouched_for |= self.evidence.include_suspect;
            if !run.vouched_for {
                let reason = InputError::new("step_time_s", message);
                self.left_out.push(LeftOut { label: run.label.clone(), reason, suspect: true });
            }
            run.vouched_for
        });
        runs
    }
}

fn suspicion(run: &TimedRun, constants: &Constants) -> Option<String> {
    let forecast = run.setup.forecast(constants);
    let ratio = run.step_time_s / forecast.step_time_s;
    if ratio > SUSPECT_RATIO {
        Some(format!(
            "it took {ratio:.1} times its forecast, which looks like a fault. `flopcast check` names likely causes"
        ))
    } else if ratio < forecast.mfu.max(1.0 / SUSPECT_RATIO) {
        Some(format!(
            "it took {ratio:.2} of its forecast, which looks like a wrong model, batch or GPU count"
        ))
    } else {
        None
    }
}
