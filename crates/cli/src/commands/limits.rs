//! `flopcast limits`

use anyhow::Result;
use flopcast_model::Plan;
use flopcast_model::planning::Limit;
use flopcast_report::{self as report, PlanJson, Table, format};

use super::Answer;
use crate::context::Context;
use crate::output;
use crate::setup::SetupArgs;

const EXAMPLES: &str = "Examples:
  flopcast limits --model llama3-70b --gpu h100-sxm
  flopcast limits --model llama3-8b --task qlora --gpu l4 --gpus 1

The longest sequence is for the given --nodes or --gpus, or else for the fewest GPUs.";

/// Find the fewest GPUs and the longest sequence that fit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let (request, planner) = (args.setup.request(context)?, context.planner());
    let fewest = planner.fewest_gpus(&request)?;
    let elsewhere = planner.fewest_gpus_elsewhere(&request, &fewest)?;
    let sized = if request.has_size() {
        Some(&request)
    } else {
        fewest.first().map(|found| &found.request)
    };
    let longest =
        sized.map(|sized| planner.longest_sequence(sized)).transpose()?.unwrap_or_default();
    if args.json {
        let as_json = |found: &[Limit]| -> Result<Vec<_>, _> {
            found
                .iter()
                .map(|found| PlanJson::new(&found.plan, &request.job, &context.catalog))
                .collect()
        };
        output::print_json(&serde_json::json!({
            "fewest_gpus": as_json(&fewest)?,
            "other_frameworks": as_json(&elsewhere)?,
            "longest_sequence": as_json(&longest)?,
        }))?;
    } else {
        let first =
            fewest.iter().chain(&longest).next().map(|found| found.plan.setup.scenario.clone());
        let scenario = first.map_or_else(|| request.on_nodes(1).scenario(&context.catalog), Ok)?;
        let clusters = [fewest.as_slice(), &elsewhere].concat();
        output::print_sections([
            format!("{}\n{}", scenario.model.title(), report::workload_summary(&scenario)),
            described(&report::fewest_gpus(&fewest, &elsewhere), &clusters),
            described(&report::longest_sequence(&longest), &longest),
        ])?;
    }
    Ok([fewest, elsewhere, longest].iter().any(|found| !found.is_empty()).into())
}

fn described(sentence: &str, found: &[Limit]) -> String {
    let mut table =
        Table::new(&["GPUs", "Framework", "Batch", "Sequence", "Needs", "Fit", "Layout"]);
    for Plan { setup, forecast } in found.iter().map(|limit| &limit.plan) {
        table.row([
            format::whole(setup.cluster.gpus),
            report::framework_summary(&setup.software),
            format::whole(setup.workload.global_batch),
            format::whole(setup.workload.seq_len),
            format::gib(forecast.memory.needed_gib()),
            report::fit_label(forecast.fit).into(),
            report::layout_summary(setup),
        ]);
    }
    let sentence = output::paragraph(sentence);
    if found.is_empty() { sentence } else { output::section(&sentence, &output::table(&table)) }
}
