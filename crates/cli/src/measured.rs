//! Measured runs from logs and tables, with the SETUP flags on top of what each says.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use flopcast_fit::check::MeasuredRun;
use flopcast_import::Imported;
use flopcast_model::Request;
use flopcast_report::{RunSet, format};

use crate::context::Context;
use crate::{files, imports, output};

pub fn read(paths: &[PathBuf], given: &Request, context: &Context) -> Result<RunSet> {
    let mut set = RunSet::default();
    for path in paths {
        add(&mut set, path, imports::read(path, &context.catalog)?, given)?;
    }
    Ok(set)
}

pub fn add(set: &mut RunSet, path: &Path, imported: Imported, given: &Request) -> Result<()> {
    if let Imported::Log(log) = &imported {
        imports::report(path, &log.setup, given);
    }
    let complete = |run: MeasuredRun| Ok(MeasuredRun { request: given.over(run.request)?, ..run });
    set.add(&path.display().to_string(), imported, &complete).map_err(files::refusal(path))
}

pub fn warn(lines: Vec<String>) {
    format::shortened(lines).iter().for_each(|line| output::note(format_args!("warning: {line}")));
}

/// The error for runs that could not be used, or for having none.
pub fn unusable(lines: Vec<String>) -> Error {
    if lines.is_empty() {
        return anyhow!("the table holds no run. Give one with a step time");
    }
    anyhow!(format::shortened(lines).join("\n       "))
}
