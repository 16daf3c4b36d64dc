//! `flopcast export`

mod local_model;
mod stale;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ArgMatches, Command, error::ErrorKind};
use flopcast_export::{Export, ExportOptions, Target, export_under};
use flopcast_model::fields::Record;
use flopcast_report::{self as report, format};

use super::Answer;
use crate::context::Context;
use crate::files::{self, NewFile};
use crate::output;
use crate::setup::{SetupArgs, argument};

const EXAMPLES: &str = "Examples:
  flopcast export --target megatron --model llama3-70b --gpu h100-sxm --nodes 8 --launcher slurm --out llama
  flopcast export --target deepspeed --model qwen3-8b --task lora --gpu l40s --gpus 2 --out lora
  flopcast export --target torchtitan --model llama3-8b --gpu h100-sxm --nodes 2 --top 3 --out race -- --debug.seed 1

`flopcast list targets` describes the targets, and `flopcast plan --target` shows what they write.";

/// Write the launch files for the best layout
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(long, value_name = "WORD", help = target_help())]
    target: Target,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace files that exist, and remove the rest of an earlier export
    #[arg(long)]
    force: bool,
    /// More arguments for the framework
    #[arg(last = true, value_name = "ARGS")]
    passed: Vec<String>,
    #[command(flatten)]
    options: OptionArgs,
    #[command(flatten)]
    setup: SetupArgs,
}

fn target_help() -> String {
    let names: Vec<_> = Target::ALL.iter().map(|target| target.name()).collect();
    format!("What to write [{}]", names.join(", "))
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let mut request = args.setup.request(context)?;
    let mut options = args.options.0;
    options.pass_through(&args.passed);
    let (catalog, constants) = (&context.catalog, &context.constants);
    if let Some(path) = args.setup.model_path(catalog) {
        local_model::start_from(path, args.target, catalog, &mut request, &mut options)?;
    }
    let profile = context.profile_path.as_ref().map(std::path::absolute).transpose()?;
    let profile = profile.as_ref().map(|path| path.to_string_lossy());
    let exported =
        export_under(profile.as_deref(), args.target, &request, catalog, constants, &options)?;
    if exported.files.is_empty() {
        let reason = report::why_no_fit(&exported.plans[0]);
        let next = format!("`flopcast plan --target {}` shows ways to make it fit.", args.target);
        output::print(output::paragraph(&format!("{reason} Nothing was written. {next}")))?;
        return Ok(Answer::No);
    }

    for field in args.setup.changes_to_config(&context.catalog) {
        args.target.check_change(field, &exported.plans[0].setup)?;
    }

    let paths: Vec<_> = exported.files.iter().map(|file| args.out.join(&file.path)).collect();
    for path in &paths {
        let is_free = args.force || path.symlink_metadata().is_err();
        ensure!(is_free, "{} exists. Give --force to replace it, or another --out", path.display());
    }
    let new_files = exported.files.iter().zip(&paths).map(|(file, path)| NewFile {
        path,
        contents: file.text.as_bytes(),
        executable: file.executable,
    });
    let stale = if args.force { stale::find(&args.out, &paths) } else { Vec::new() };
    files::write_all(&new_files.collect::<Vec<_>>())?;
    stale::remove(&stale)?;
    output::print_sections(summary(&exported, &paths, &stale))?;
    Ok(Answer::Yes)
}

fn summary(exported: &Export, written: &[PathBuf], removed: &[PathBuf]) -> [String; 4] {
    let layouts = exported.plans.iter().map(|plan| {
        let forecast = &plan.forecast;
        format!(
            "{}: {} a step, needs {} ({})\n",
            report::layout_summary(&plan.setup),
            format::seconds(forecast.step_time_s),
            format::gib(forecast.memory.needed_gib()),
            report::fit_label(forecast.fit),
        )
    });
    let listed = |title: &str, paths: &[PathBuf]| {
        let lines: String = paths.iter().map(|path| format!("{}\n", path.display())).collect();
        if paths.is_empty() { lines } else { output::section(title, &lines) }
    };
    [
        output::section(&report::title(&exported.plans[0].setup), &layouts.collect::<String>()),
        listed("Written", written),
        listed("Removed, from an earlier export", removed),
        output::bullets("Next", &exported.notes),
    ]
}

/// One flag for each field of [`ExportOptions`].
struct OptionArgs(ExportOptions);

impl clap::Args for OptionArgs {
    fn augment_args(command: Command) -> Command {
        command.args(
            ExportOptions::FIELDS.iter().map(|field| {
                argument(field, "Files").allow_hyphen_values(field.name == "extra_args")
            }),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for OptionArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut options = ExportOptions::default();
        for field in ExportOptions::FIELDS {
            let text = matches.get_one::<String>(field.name).map_or("", String::as_str);
            let invalid = |error| clap::Error::raw(ErrorKind::InvalidValue, error);
            options.set(field.name, text).map_err(invalid)?;
        }
        Ok(Self(options))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
