//! `flopcast measure`

use std::path::PathBuf;

use anyhow::Result;
use flopcast_export::Target;
use flopcast_questions::measure::{Launch, MeasureQuestion, USUAL_COUNT};
use flopcast_questions::{Context, Outcome, Question};

use super::export::OptionArgs;
use crate::output::{self, Stderr};
use crate::setup::{SetupArgs, gpu_count};

const EXAMPLES: &str = "Examples:
  flopcast measure --model qwen3-8b --task lora --gpu l40s --gpus 1 --out lora-runs
  flopcast measure --model llama3-70b --gpu h100-sxm --nodes 32 --most-gpus 64 --launcher slurm --out runs

Describe the job as for `flopcast plan`. Start the runs with DIR/run.sh. Then `flopcast calibrate DIR`
reads their logs and writes a profile. With --profile, that profile's runs count as measured.";

/// Choose the few short runs that calibrate a job best, and write them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("top", |top| top.hide(true)))]
pub struct Args {
    /// How many runs to choose
    #[arg(long, value_name = "N", default_value_t = USUAL_COUNT)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=20))]
    count: u8,
    /// The most GPUs that a run may take [default: the job's]
    #[arg(long, value_name = "N", value_parser = gpu_count)]
    most_gpus: Option<u32>,
    /// What to write them for [default: the target of the job's framework]
    #[arg(long, value_name = "T")]
    target: Option<Target>,
    /// The folder to write to. Without it they are only listed
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace files that exist
    #[arg(long, requires = "out")]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// More arguments for the framework
    #[arg(last = true, value_name = "ARGS")]
    passed: Vec<String>,
    #[command(flatten)]
    options: OptionArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

pub fn run(args: Args, context: Context) -> Result<Outcome> {
    let (setup, mut options) = (args.setup.typed()?, args.options.0);
    options.pass_through(&args.passed);
    let job = Launch::from_typed(&setup, args.target, options, &context, &mut Stderr)?;
    let question = MeasureQuestion { job, count: args.count.into(), most_gpus: args.most_gpus };
    let mut answer = question.answer(&context, &mut Stderr)?;
    if let Some(folder) = &args.out {
        answer.write_to(folder, args.force)?;
    }
    output::show(&answer, args.json, &context)
}
