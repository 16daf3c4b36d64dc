//! Tables in the format of `data/runs.csv`.

use std::cell::Cell;

use flopcast_model::fields::{Field, Kind, Record};
use flopcast_model::{Architecture, Gpu, InputError, Measurement, Node, Request, RunRow};

use super::header::{Header, Schema};
use super::sheet::{Cells, read_table};
use super::{Table, other_names};

const RUNS: Schema = Schema {
    key: "model",
    example: "model,gpu,gpus,seq_len",
    kind_of,
    settle_other_names: other_names::settle,
};

/// Whether the text starts like a table of runs.
pub fn is_runs_table(text: &str) -> bool {
    Header::find(text, RUNS).is_ok_and(|header| header.columns.len() > 2)
}

/// Runs with their measurements.
pub fn read_runs(text: &str) -> Result<Table<RunRow>, InputError> {
    read_rows(text, |_| true)
}

/// Runs to forecast. A measured cell that cannot be read, such as `n/a`, is left empty.
pub fn read_setups(text: &str) -> Result<Table<RunRow>, InputError> {
    let needed = |column: &str| column == "memory_kind" || !Measurement::has_field(column);
    read_rows(text, needed)
}

/// Each stack has its own words for its modules. Such a cell is left empty, and the table says so.
fn read_rows(text: &str, needed: fn(&str) -> bool) -> Result<Table<RunRow>, InputError> {
    let lists = [("recompute_modules", "Megatron's"), ("lora_modules", "q k v o gate up down")];
    let has_own_words = lists.map(|_| Cell::new(false));
    let needed = |column: &str| {
        let list = lists.iter().position(|&(name, _)| name == column);
        list.map(|list| has_own_words[list].set(true)).is_none() && needed(column)
    };
    let mut table = read_table(text, RUNS, |cells| read_row(cells, needed))?;
    for ((name, words), _) in lists.iter().zip(&has_own_words).filter(|(_, seen)| seen.get()) {
        table.ignored_columns.push(format!("{name} in other words than {words}"));
    }
    Ok(table)
}

/// `needed` is asked about each cell that cannot be read.
fn read_row(cells: &Cells, needed: impl Fn(&str) -> bool) -> Result<RunRow, InputError> {
    let mut row = RunRow::default();
    for (column, text) in cells.iter().filter(|(_, text)| !text.is_empty()) {
        let read = cells.check_comma(column, &text).and_then(|()| row.set(column, &text));
        read.or_else(|error| if needed(column) { Err(error) } else { Ok(()) })?;
    }
    Ok(row)
}

fn kind_of(column: &str) -> Option<Kind> {
    match column.split_once('.') {
        Some(("model", name)) => kind_among(Architecture::FIELDS, name),
        Some(("gpu", name)) => kind_among(Gpu::FIELDS, name),
        Some(("node", name)) => kind_among(Node::FIELDS, name),
        _ => kind_among(Request::fields().chain(Measurement::FIELDS), column),
    }
}

pub(super) fn kind_among<'a>(
    fields: impl IntoIterator<Item = &'a Field>,
    name: &str,
) -> Option<Kind> {
    fields.into_iter().find(|field| field.name == name).map(|field| field.kind)
}
