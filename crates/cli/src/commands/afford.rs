//! `flopcast afford`

use anyhow::Result;
use flopcast_model::fields::{Kind, parse_amount};
use flopcast_model::planning::{Affordable, USUAL_TOKENS_PER_PARAMETER};
use flopcast_report::{self as report, PlanJson, format};
use serde::Serialize;

use super::Answer;
use crate::context::Context;
use crate::output;
use crate::setup::SetupArgs;

const EXAMPLES: &str = "Examples:
  flopcast afford --gpu h100-sxm --nodes 8 --deadline-days 30
  flopcast afford --node aws-p5.48xlarge --nodes 4 --budget-usd 100k --tokens-per-parameter 200

It ranks the catalog's decoders. With --model, it ranks the models of that one's kind.";

/// Find the largest models that a cluster can train within a deadline or a budget
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tokens that a model must reach for each of its parameters
    #[arg(long, value_name = "N", default_value_t = USUAL_TOKENS_PER_PARAMETER, value_parser = ratio)]
    tokens_per_parameter: f64,
    /// How many models to show
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    top: u8,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

fn ratio(text: &str) -> Result<f64, String> {
    let ratio = parse_amount(text).ok_or_else(|| Kind::Amount.expected(text))?;
    let is_likely = (0.001..=1e9).contains(&ratio);
    if is_likely { Ok(ratio) } else { Err("give a number from 0.001 to 1B, such as 20".into()) }
}

#[derive(Serialize)]
struct ModelJson {
    parameters: f64,
    tokens: f64,
    tokens_per_parameter: f64,
    #[serde(flatten)]
    plan: PlanJson,
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let request = args.setup.request(context)?;
    let models =
        context.planner().affordable(&request, args.tokens_per_parameter, args.top.into())?;
    let ratio = format::plain(args.tokens_per_parameter);
    if args.json {
        let as_json = |model: &Affordable| {
            Ok(ModelJson {
                parameters: model.parameters,
                tokens: model.reach.tokens.value,
                tokens_per_parameter: model.tokens_per_parameter,
                plan: PlanJson::new(&model.plan, &model.request.job, &context.catalog)?,
            })
        };
        let models = models.iter().map(as_json).collect::<Result<Vec<_>>>()?;
        output::print_json(&serde_json::json!({ "models": models }))?;
    } else if let Some(largest) = models.first() {
        let cluster = report::cluster_summary(&largest.plan.setup.cluster);
        let days = format::days(largest.reach.days);
        let title = format!(
            "The largest models that reach {ratio} tokens a parameter in {days} on {cluster}"
        );
        output::print(output::section(&title, &output::table(&report::afford_table(&models))))?;
    } else {
        output::print(format_args!(
            "No model in the catalog reaches {ratio} tokens a parameter on this cluster."
        ))?;
    }
    Ok((!models.is_empty()).into())
}
