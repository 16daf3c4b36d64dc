//! The measured runs, grouped as cross-validation leaves them out.

use std::collections::BTreeMap;

use flopcast_model::{Run, RunTable, Source};

/// A measured run and the groups that it belongs to.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub run: &'a Run,
    pub table: &'a RunTable,
    /// Its row in that table.
    pub row: usize,
    /// Publishers who share their software and people count as one.
    pub publisher: &'a str,
}

impl<'a> Entry<'a> {
    /// Its step time, unless its source gives reason to doubt that.
    pub fn trusted_step_time_s(&self) -> Option<f64> {
        let measured = self.run.measured();
        measured.step_time_s.filter(|_| measured.doubt.is_empty())
    }

    /// One publisher's runs of one model on one GPU.
    pub fn series(&self) -> (&'a str, &'a str, &'a str) {
        (self.publisher, &self.run.setup.model.id, &self.run.setup.cluster.gpu.id)
    }
}

/// Every run of `tables`. A source that is not among `sources` is its own publisher.
pub fn entries<'a>(tables: &[&'a RunTable], sources: &'a [Source]) -> Vec<Entry<'a>> {
    let groups: BTreeMap<&str, &str> =
        sources.iter().map(|source| (source.id.as_str(), source.group.as_str())).collect();
    let entry = |table: &'a RunTable, row: usize, run: &'a Run| {
        let source = run.measured().source.as_str();
        Entry { run, table, row, publisher: groups.get(source).copied().unwrap_or(source) }
    };
    let rows = |&table: &&'a RunTable| {
        table.runs.iter().enumerate().map(move |(row, run)| entry(table, row, run))
    };
    tables.iter().flat_map(rows).collect()
}
