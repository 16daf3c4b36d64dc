//! Many runs, each against its forecast or its baseline.

use flopcast_fit::check::{MeasuredRun, Verdict, compare};
use flopcast_model::InputError;
use flopcast_model::planning::Planner;
use serde::Serialize;

use super::verdict_label;
use crate::{RunSet, Table, format};

#[derive(Serialize)]
pub struct Matrix {
    failed: usize,
    runs: Vec<Row>,
    /// A line for each run or baseline that could not be judged.
    pub errors: Vec<String>,
}

#[derive(Serialize)]
struct Row {
    run: String,
    passed: bool,
    #[serde(flatten)]
    finding: Finding,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    ratio: f64,
    step_time_s: Option<f64>,
    /// The forecast's, or the baseline's.
    expected_step_time_s: Option<f64>,
}

impl Matrix {
    pub fn new(
        measured: RunSet,
        baseline: Option<RunSet>,
        least_ratio: Option<f64>,
        planner: Planner,
    ) -> Self {
        let partners = baseline.as_ref().map(|baseline| measured.partners(baseline));
        let (mut runs, mut errors) = (Vec::new(), measured.errors);
        for (at, (label, run)) in measured.labels.into_iter().zip(&measured.runs).enumerate() {
            let finding = match baseline.as_ref().zip(partners.as_ref()) {
                Some((baseline, partners)) => {
                    against_baseline(run, partners[at].map(|at| &baseline.runs[at]))
                }
                None => against_forecast(run, planner),
            };
            match finding {
                Ok(finding) => {
                    let passed = finding.verdict.passes(finding.ratio, least_ratio);
                    runs.push(Row { run: label, passed, finding });
                }
                Err(error) => errors.push(format!("{label}: {error}")),
            }
        }
        errors.extend(baseline.map(|baseline| baseline.errors).unwrap_or_default());
        Self { failed: runs.iter().filter(|row| !row.passed).count(), runs, errors }
    }

    /// Whether no run could be judged.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// A run that was not judged might have failed, so it closes the gate too.
    pub fn passes(&self) -> bool {
        self.failed == 0 && self.errors.is_empty()
    }

    pub fn table(&self) -> Table {
        let mut table =
            Table::new(&["Run", "Measured", "Expected", "Throughput", "Verdict", "Gate"]);
        let time = |seconds: Option<f64>| seconds.map(format::seconds).unwrap_or_default();
        for Row { run, passed, finding } in &self.runs {
            table.row([
                run.clone(),
                time(finding.step_time_s),
                time(finding.expected_step_time_s),
                format::percent(finding.ratio),
                verdict_label(finding.verdict).into(),
                if *passed { "pass" } else { "FAIL" }.into(),
            ]);
        }
        table
    }

    pub fn tally(&self) -> String {
        let (failed, all) =
            (format::whole(self.failed as f64), format::counted(self.runs.len() as f64, "run"));
        match self.errors.len() {
            0 => format!("{failed} of {all} failed."),
            more => format!(
                "{failed} of {all} failed, and {} more could not be checked.",
                format::whole(more as f64)
            ),
        }
    }
}

fn against_forecast(run: &MeasuredRun, planner: Planner) -> Result<Finding, InputError> {
    let judged = run.judge(planner)?;
    Ok(Finding {
        verdict: judged.verdict,
        ratio: judged.ratio,
        step_time_s: Some(judged.timing.median_s),
        expected_step_time_s: Some(judged.plan.forecast.step_time_s),
    })
}

fn against_baseline(
    run: &MeasuredRun,
    baseline: Option<&MeasuredRun>,
) -> Result<Finding, InputError> {
    let unpaired = "none is left with its model, task, GPUs, sequence length and global batch. Give one for each run";
    let baseline = baseline.ok_or_else(|| InputError::new("baseline", unpaired))?;
    let comparison = compare(run, baseline)?;
    Ok(Finding {
        verdict: comparison.verdict,
        ratio: comparison.ratio,
        step_time_s: run.observed.step_time_s(),
        expected_step_time_s: baseline.observed.step_time_s(),
    })
}
