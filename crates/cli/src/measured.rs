//! Measured runs from logs and tables, with the SETUP flags on top of what each says.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use flopcast_import::Imported;
use flopcast_report::{RunSet, format};

use crate::context::Context;
use crate::setup::Given;
use crate::{files, imports, output};

pub fn read(paths: &[PathBuf], given: &Given, context: &Context) -> Result<RunSet> {
    let mut set = RunSet::default();
    for path in paths {
        add(&mut set, path, imports::read(path, &context.catalog)?, given)?;
    }
    Ok(set)
}

pub fn add(set: &mut RunSet, path: &Path, imported: Imported, given: &Given) -> Result<()> {
    if let Imported::Log(log) = &imported {
        imports::report(path, &log.setup, given.request());
    }
    set.add(&path.display().to_string(), imported, &|run| given.over_run(run))
        .map_err(files::refusal(path))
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
