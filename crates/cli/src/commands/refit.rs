//! `flopcast refit`: sets the bundled constants from the bundled measurements.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use flopcast_data::{
    constants_csv, coverage_csv, held_out_csv, kernel_timings, run_table, sources, sweeps,
};
use flopcast_fit::corpus::entries;
use flopcast_fit::refit::refit;
use flopcast_questions::disk::{NewFile, write_all};
use flopcast_questions::{Context, Outcome};

use crate::output;

/// Fit and cross-validate the model's constants, for work on flopcast itself
///
/// Build again afterwards. To fit your own cluster, use `calibrate`.
#[derive(clap::Args)]
pub struct Args {
    /// The data folder of a checkout, whose constants, coverage.csv and held-out/ are replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: Args, _: Context) -> Result<Outcome> {
    let held_out = args.out.join("held-out");
    ensure!(
        held_out.is_dir(),
        "{} has no held-out folder. Give the data folder of a checkout",
        args.out.display()
    );
    let tables: Vec<_> = [run_table()].into_iter().chain(sweeps()).collect();
    output::note("Fitting, then again without each fold of series and each publisher");
    let fitted = refit(&entries(&tables, sources()), &kernel_timings());
    let (runs, sweeps) = fitted.held_out.split_at(run_table().runs.len());
    let mut texts = vec![
        (args.out.join("constants.csv"), constants_csv(&fitted.constants)),
        (held_out.join("runs.csv"), held_out_csv(runs)),
        (held_out.join("sweeps.csv"), held_out_csv(sweeps)),
    ];
    if let Some(from_kernels) = &fitted.constants.from_kernels {
        texts.push((args.out.join("kernel-constants.csv"), constants_csv(from_kernels)));
    }
    if let Some(coverage) = &fitted.constants.coverage {
        texts.push((args.out.join("coverage.csv"), coverage_csv(coverage)));
    }
    // The held-out forecasts are true only of these constants, so all are replaced or none.
    let new_files = texts.iter().map(|(path, text)| NewFile {
        path,
        contents: text.as_bytes(),
        executable: false,
    });
    write_all(&new_files.collect::<Vec<_>>())?;
    output::note("Constants at a bound, or that one publisher alone sets:");
    fitted.suspects.iter().for_each(output::note);
    Ok(Outcome::Yes)
}
