//! `flopcast check`

mod text;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use flopcast_fit::check::{MeasuredRun, Verdict};
use flopcast_import::Imported;
use flopcast_model::Request;
use flopcast_model::observed::{CollectiveTest, Observed};
use flopcast_report::{BaselineView, CheckView, Matrix, NetworkView, RunSet, verdict_cause};
use serde::Serialize;

use super::Answer;
use crate::context::Context;
use crate::setup::SetupArgs;
use crate::{imports, measured, output};

const EXAMPLES: &str = "Examples:
  flopcast check --model llama3-8b --gpu h100-sxm --nodes 4 --seq-len 8192 --global-batch 32 --step-time 1.1
  flopcast check --log train.log --gpu h100-sxm
  flopcast check --log train.log --baseline before.log --fail-below 0.95
  flopcast check --nccl all_reduce.txt --min-busbw 420

A log gives as much of the setup as it prints, and flags add to it. A run that is slow,
crashed or diverged exits with 1, and one that cannot be judged with 2.
--fail-below says what is slow.";

/// Say whether a run is as fast as it should be, and why not
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("measurement").required(true).args(["log", "step_time"]))]
pub struct Args {
    /// Training logs, CSV tables of runs or nccl-tests output. - is standard input
    #[arg(long, visible_aliases = ["runs", "nccl"], value_name = "FILE", num_args = 1..)]
    log: Vec<PathBuf>,
    /// Measured seconds for one optimizer step
    #[arg(long, value_name = "S", value_parser = positive, allow_negative_numbers = true)]
    step_time: Option<f64>,
    /// Compare with these earlier logs or tables instead of the forecast
    #[arg(long, value_name = "FILE", num_args = 1..)]
    baseline: Vec<PathBuf>,
    /// Fail when measured over expected throughput is below this, such as 0.95
    #[arg(long, value_name = "RATIO", value_parser = ratio, allow_negative_numbers = true)]
    fail_below: Option<f64>,
    /// For nccl-tests: the bus bandwidth that large messages must reach, in GB/s
    #[arg(long, value_name = "GBS", value_parser = positive, conflicts_with_all = ["fail_below", "baseline"])]
    min_busbw: Option<f64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|number| (1e-9..1e18).contains(number))
        .ok_or("give a number above 0 and of a likely size, such as 2.5")
}

/// Past 10 it is surely a percentage.
fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|ratio| (0.0..=10.0).contains(ratio))
        .ok_or("give a ratio from 0 to 10: 0.95 allows 5% less throughput")
}

#[derive(Serialize)]
struct Gated<T> {
    passed: bool,
    #[serde(flatten)]
    findings: T,
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let given = args.setup.read(context)?;
    let typed = |seconds| {
        let run = MeasuredRun { observed: Observed::from_step_time(seconds), ..Default::default() };
        given.over_run(run).map(|run| RunSet::of_one("--step-time", run))
    };
    let mut runs = args.step_time.map(typed).transpose()?.unwrap_or_default();
    let mut tests = Vec::new();
    for path in &args.log {
        match imports::read(path, &context.catalog)? {
            Imported::Nccl(found) => tests.extend(found),
            other => measured::add(&mut runs, path, other, &given)?,
        }
    }
    if !tests.is_empty() {
        ensure!(
            runs.runs.is_empty() && runs.errors.is_empty() && args.baseline.is_empty(),
            "check nccl-tests output on its own, without logs or --baseline"
        );
        return args.check_network(&tests, given.request(), context);
    }
    ensure!(
        args.min_busbw.is_none(),
        "--min-busbw is for nccl-tests output. For a run, give --fail-below"
    );
    let baseline = (!args.baseline.is_empty())
        .then(|| measured::read(&args.baseline, &given, context))
        .transpose()?;
    let timed = runs.only().filter(|run| run.early_failure().is_none());
    match (timed, &baseline) {
        (Some(run), None) => {
            let view = CheckView::new(run, context.planner())?;
            args.judge(view.verdict, view.ratio, &view, || text::run(&view))
        }
        (Some(run), Some(baseline)) if let Some(before) = baseline.only() => {
            let view = BaselineView::new(run, before, context.planner())?;
            args.judge(view.verdict, view.ratio, &view, || text::baseline(&view))
        }
        _ => args.check_many(Matrix::new(runs, baseline, args.fail_below, context.planner())),
    }
}

impl Args {
    /// A run that cannot be judged is shown, and is bad input.
    fn judge(
        &self,
        verdict: Verdict,
        ratio: f64,
        findings: &impl Serialize,
        sections: impl FnOnce() -> Vec<String>,
    ) -> Result<Answer> {
        let answer = self.answer(verdict.passes(ratio, self.fail_below), findings, sections)?;
        match verdict_cause(verdict) {
            Some(cause) if !verdict.is_judged() => bail!(cause),
            _ => Ok(answer),
        }
    }

    /// The runs that could be judged are shown, though any other makes the input bad.
    fn check_many(&self, matrix: Matrix) -> Result<Answer> {
        if !matrix.is_empty() {
            let sections = || vec![output::table(&matrix.table()), matrix.tally()];
            let answer = self.answer(matrix.passes(), &matrix, sections)?;
            if matrix.errors.is_empty() {
                return Ok(answer);
            }
        }
        Err(measured::unusable(matrix.errors))
    }

    fn check_network(
        &self,
        tests: &[CollectiveTest],
        request: &Request,
        context: &Context,
    ) -> Result<Answer> {
        // A file of many tests may hold some that training does not use.
        let priced = tests.iter().any(|test| test.program.collective().is_some())
            && self.min_busbw.is_none();
        let view = |test| match self.min_busbw {
            Some(least_gbs) => Ok(NetworkView::with_threshold(test, least_gbs)),
            None => NetworkView::new(test, request, context.planner()),
        };
        let (checked, skipped): (Vec<_>, Vec<_>) =
            tests.iter().partition(|test| !priced || test.program.collective().is_some());
        skipped.iter().for_each(|test| {
            output::note(format_args!(
                "warning: {} has no forecast, and is not checked",
                test.program
            ))
        });
        let views: Vec<_> = checked.into_iter().map(view).collect::<Result<_, _>>()?;
        let passed = views.iter().all(|view| view.passes(self.fail_below));
        self.answer(passed, &serde_json::json!({ "tests": views }), || {
            views.iter().flat_map(text::network).collect()
        })
    }

    fn answer(
        &self,
        passed: bool,
        findings: &impl Serialize,
        sections: impl FnOnce() -> Vec<String>,
    ) -> Result<Answer> {
        if self.json {
            output::print_json(&Gated { passed, findings })?;
        } else {
            let outcome = if passed { "Passes" } else { "Fails" };
            let gate = self.fail_below.map(|least| format!("{outcome} --fail-below {least}."));
            output::print_sections(sections().into_iter().chain(gate))?;
        }
        Ok(passed.into())
    }
}
