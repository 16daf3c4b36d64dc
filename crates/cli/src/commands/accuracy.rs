//! `flopcast accuracy`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flopcast_import::table::read_runs;
use flopcast_model::{Catalog, Run};
use flopcast_report::{Accuracy, markdown};

use super::Answer;
use crate::context::Context;
use crate::{output, tables};

const EXAMPLES: &str = "Examples:
  flopcast accuracy
  flopcast accuracy runs.csv --json

A series is one publisher, model and GPU. \"Series out\" and \"Publisher out\" come from fits that
saw no run of that series or publisher, and are the figures to trust.";

/// Compare forecasts with measured runs, the published ones by default
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Your own runs, with their step_time_s, or - for standard input
    #[arg(value_name = "RUNS.csv")]
    runs: Option<PathBuf>,
    /// More models, which win over the catalog's where an id is in both
    #[arg(long, value_name = "MODELS.csv", requires = "runs")]
    models: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let accuracy = match &args.runs {
        None => Accuracy::bundled(&context.constants),
        Some(path) => {
            let catalog = tables::with_models(&context.catalog, args.models.as_deref())?;
            Accuracy::of(&measured_runs(path, &catalog)?, &context.constants)
        }
    };
    if args.json {
        output::print_json(&accuracy)?;
    } else {
        output::print_sections(accuracy.sections().iter().map(
            |(title, table)| match args.markdown {
                true => format!("### {title}\n\n{}", markdown::table(table, &[])),
                false => output::section(title, &output::table(table)),
            },
        ))?;
    }
    Ok(Answer::Yes)
}

/// A bad row is a warning, and is left out.
fn measured_runs(path: &Path, catalog: &Catalog) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    for row in tables::read(path, read_runs)?.rows {
        let run = row.value.and_then(|row| Run::new(row, catalog));
        runs.extend(tables::usable(path, row.line, run));
    }
    let is_measured = |run: &Run| {
        run.measured().step_time_s.is_some() || run.stated_memory().is_some() || !run.ran()
    };
    ensure!(
        runs.iter().any(is_measured),
        "{} has no usable row with a measurement. Add a step_time_s column, or use predict",
        path.display()
    );
    Ok(runs)
}
