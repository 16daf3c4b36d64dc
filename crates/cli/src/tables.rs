//! Users' CSV tables of runs and of models.

use std::path::Path;

use anyhow::Result;
use flopcast_import::table::{self, LARGEST_TABLE_BYTES, Table};
use flopcast_model::{Catalog, InputError};
use flopcast_report::format;

use crate::{files, output};

/// Reads a table with `parse`, and warns of the columns that it does not know.
pub fn read<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<Table<T>, InputError>,
) -> Result<Table<T>> {
    let text = files::read_text(path, LARGEST_TABLE_BYTES as u64 >> 20)?;
    let table = parse(&text).map_err(files::refusal(path))?;
    warn_of_ignored_columns(path, &table);
    Ok(table)
}

pub fn warn_of_ignored_columns<T>(path: &Path, table: &Table<T>) {
    if !table.ignored_columns.is_empty() {
        let columns = format::shortened(table.ignored_columns.clone()).join(", ");
        output::note(format_args!("warning: {}: ignoring the columns {columns}", path.display()));
    }
}

/// Warns of a bad row.
pub fn usable<T>(path: &Path, line: usize, row: Result<T, InputError>) -> Option<T> {
    let warn =
        |error| output::note(format_args!("warning: {}, line {line}: {error}", path.display()));
    row.map_err(warn).ok()
}

/// `catalog` with the models of a `--models` file. A bad row is a warning, and its model is left out.
pub fn with_models(catalog: &Catalog, path: Option<&Path>) -> Result<Catalog> {
    let mut catalog = catalog.clone();
    let Some(path) = path else { return Ok(catalog) };
    for row in read(path, |text| table::add_models(text, &mut catalog))?.rows {
        usable(path, row.line, row.value);
    }
    Ok(catalog)
}
