//! The `flopcast` command.

// `println!` panics on a closed pipe. `output` reports it instead.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod commands;
mod context;
mod destination;
mod files;
mod imports;
mod measured;
mod offers;
mod output;
mod setup;
mod staged;
mod tables;

use std::process::ExitCode;

use clap::Parser;
use flopcast_model::{InputError, Request};

use commands::{Answer, Command};
use context::{Context, ContextArgs};

const EXIT_NO: u8 = 1;
const EXIT_BAD_INPUT: u8 = 2;

const AFTER_HELP: &str = "Examples:
  flopcast plan --model llama3-70b --gpu h100-sxm --nodes 8 --tokens 1T
  flopcast list models

Exit status: 0 for an answer, 1 for a \"no\" (nothing fits, a check fails), 2 for bad input.";

/// Plans distributed GPU training: fit, throughput, days, cost and a launch config.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: ContextArgs,
}

fn main() -> ExitCode {
    match run() {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(EXIT_NO),
        Err(error) => {
            output::note(format_args!("error: {}", describe(&error)));
            ExitCode::from(EXIT_BAD_INPUT)
        }
    }
}

fn run() -> anyhow::Result<Answer> {
    match Cli::try_parse() {
        Ok(cli) => cli.command.run(&Context::load(&cli.context)?),
        Err(error) if error.use_stderr() => error.exit(),
        // The help or the version. Clap's own exit would ignore a failure to print it.
        Err(text) => output::stream(|_| text.print()).map(|()| Answer::Yes),
    }
}

/// An error about one of the request's fields names its flag.
fn describe(error: &anyhow::Error) -> String {
    let outermost = error.chain().next().and_then(|cause| cause.downcast_ref::<InputError>());
    match outermost {
        Some(input) if Request::fields().any(|field| field.name == input.field) => {
            format!("--{}: {}", setup::flag(&input.field), input.message)
        }
        _ => format!("{error:#}"),
    }
}
