//! One file a command. Each has `Args`, whose doc comment is its help, and `run`.

mod accuracy;
mod afford;
mod calibrate;
mod check;
mod clusters;
mod completions;
mod export;
mod inspect;
mod limits;
mod list;
mod measure;
mod notebook;
mod plan;
mod predict;
mod probe;
mod refit;
mod scaling;
mod summary;

use anyhow::Result;
use flopcast_questions::{Context, Outcome};

macro_rules! commands {
    ($($variant:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command { $($variant(Box<$module::Args>),)* }

        impl Command {
            pub fn run(self, context: Context) -> Result<Outcome> {
                match self { $(Self::$variant(args) => $module::run(*args, context),)* }
            }
        }
    };
}

// In the order of the help.
commands! {
    Plan => plan,
    Export => export,
    Clusters => clusters,
    Scaling => scaling,
    Limits => limits,
    Afford => afford,
    Inspect => inspect,
    Check => check,
    Summary => summary,
    Predict => predict,
    Notebook => notebook,
    List => list,
    Probe => probe,
    Measure => measure,
    Calibrate => calibrate,
    Accuracy => accuracy,
    Refit => refit,
    Completions => completions,
}
