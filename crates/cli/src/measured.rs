//! Measured runs from logs and tables, completed by the SETUP flags.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use flopcast_fit::check::MeasuredRun;
use flopcast_import::{Imported, overruled};
use flopcast_model::InputError;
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
    let completer = Completer::new(&imported, given);
    set.add(&path.display().to_string(), imported, &|run| completer.complete(run))
        .map_err(files::refusal(path))?;
    completer.warn(path);
    Ok(())
}

/// Completes one file's runs. Flags correct a log, but only fill a table, whose rows differ.
pub struct Completer<'a> {
    given: &'a Given<'a>,
    is_table: bool,
    /// The fields on which the file and the flags differ.
    disputed: RefCell<BTreeSet<String>>,
}

impl<'a> Completer<'a> {
    pub fn new(file: &Imported, given: &'a Given<'a>) -> Self {
        Self { given, is_table: matches!(file, Imported::Runs(_)), disputed: RefCell::default() }
    }

    pub fn complete(&self, run: MeasuredRun) -> Result<MeasuredRun, InputError> {
        let Self { given, is_table, disputed } = self;
        let (request, weaker) = match is_table {
            true => (given.under(run.request)?, given.request()),
            false => (given.over(run.request.clone())?, &run.request),
        };
        disputed.borrow_mut().extend(overruled(weaker, &request, given.catalog));
        Ok(MeasuredRun { request, ..run })
    }

    pub fn warn(self, path: &Path) {
        let fields = Vec::from_iter(self.disputed.into_inner()).join(", ");
        let outcome = match self.is_table {
            true => "Each row keeps its own. Empty a cell for the flag to fill it",
            false => "The flags win",
        };
        if !fields.is_empty() {
            let file = path.display();
            output::note(format_args!(
                "warning: {file} and the flags differ in {fields}. {outcome}"
            ));
        }
    }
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
