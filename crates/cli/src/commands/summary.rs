//! `flopcast summary`

use std::path::PathBuf;

use anyhow::Result;
use flopcast_fit::check::MeasuredRun;
use flopcast_report::{RunSet, Summary};

use super::Answer;
use crate::context::Context;
use crate::setup::SetupArgs;
use crate::{measured, output};

const EXAMPLES: &str = "Examples:
  flopcast summary --model llama2-13b --gpu h100-sxm --gpus 16 --precision fp8

A run without a step time gets its forecast. SETUP flags apply to every log, and fill what a
table's rows leave empty.";

/// Print runs as a performance summary table, like NeMo's
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Training logs, or CSV tables of runs
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The same jobs before a change, to show the gain
    #[arg(long, value_name = "FILE", num_args = 1..)]
    baseline: Vec<PathBuf>,
    /// Print CSV instead of Markdown
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let given = args.setup.read(context)?;
    let baseline = measured::read(&args.baseline, &given, context)?;
    let runs = if args.files.is_empty() {
        RunSet::of_one("the setup", given.over_run(MeasuredRun::default())?)
    } else {
        measured::read(&args.files, &given, context)?
    };
    let mut summary = Summary::new(runs, baseline, context.planner(), args.csv);
    let left_out = std::mem::take(&mut summary.left_out);
    if summary.tables.is_empty() {
        return Err(measured::unusable(left_out));
    }
    measured::warn([left_out, std::mem::take(&mut summary.warnings)].concat());
    if !args.csv {
        output::print(summary.to_markdown())?;
        return Ok(Answer::Yes);
    }
    let table = summary.into_one_table();
    output::stream(|out| {
        let mut writer = csv::Writer::from_writer(out);
        for row in [&table.header].into_iter().chain(&table.rows) {
            writer.write_record(row.iter().map(|cell| as_text(cell)))?;
        }
        writer.flush()
    })?;
    Ok(Answer::Yes)
}

/// A spreadsheet would run a model's name that starts like a formula.
fn as_text(cell: &str) -> String {
    let is_number = cell.trim_end_matches('%').parse::<f64>().is_ok();
    if !is_number && cell.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{cell}")
    } else {
        cell.into()
    }
}
