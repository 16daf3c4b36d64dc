//! Rows of a CSV file whose first line names the columns.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use flopcast_model::InputError;

use super::row::{Column, Row, Size};
use super::{Dataset, tokens};
use crate::file_error;
use crate::table::{SEPARATORS, csv_reader};

/// A longer cell is estimated in parts.
const PART_BYTES: usize = 1 << 16;

pub struct CsvRows {
    reader: Reader,
    columns: Vec<Option<Column>>,
    /// The row so far, with the count of its finished cells and whether any holds text.
    row: Row,
    cells: usize,
    is_filled: bool,
    /// The rows before it, the header too.
    rows: u64,
}

impl CsvRows {
    pub fn for_start(start: &str) -> Option<Self> {
        let header = start.lines().find(|line| !line.is_empty())?;
        SEPARATORS.into_iter().find_map(|separator| {
            let headings = csv_reader(header, separator).into_records().next()?.ok()?;
            // A cell holds only text, so a list of ids in one cannot be counted.
            let named = |heading| {
                Column::named(heading).filter(|column| !matches!(column, Column::TokenIds))
            };
            let columns: Vec<_> = headings.iter().map(named).collect();
            let mut row = Row::default();
            columns.iter().flatten().for_each(|&column| row.add(column, Size::default()));
            row.has_keys_of_sample().then(|| Self {
                reader: ReaderBuilder::new().delimiter(separator as u8).build(),
                columns,
                row: Row::default(),
                cells: 0,
                is_filled: false,
                rows: 0,
            })
        })
    }

    pub fn feed(&mut self, mut bytes: &[u8], dataset: &mut Dataset) -> Result<(), InputError> {
        let mut part = [0; PART_BYTES];
        while !bytes.is_empty() {
            let (result, read, written) = self.reader.read_field(bytes, &mut part);
            bytes = &bytes[read..];
            self.is_filled |= !part[..written].trim_ascii().is_empty();
            if let Some(&Some(column)) = self.columns.get(self.cells) {
                self.row.add(column, Size::of(tokens::estimate(&part[..written])));
            }
            if let ReadFieldResult::Field { record_end } = result {
                self.cells += 1;
                if record_end {
                    self.end_row(dataset)?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(mut self, dataset: &mut Dataset) -> Result<(), InputError> {
        self.feed(b"\n", dataset)?;
        if self.is_filled { Err(self.fault("opens a quote and never closes it")) } else { Ok(()) }
    }

    fn end_row(&mut self, dataset: &mut Dataset) -> Result<(), InputError> {
        if self.is_filled && self.rows > 0 {
            if self.cells != self.columns.len() {
                return Err(self.fault("has other columns than the header"));
            }
            dataset.add(&self.row);
        }
        (self.row, self.cells, self.is_filled) = Default::default();
        self.rows += 1;
        Ok(())
    }

    fn fault(&self, fault: &str) -> InputError {
        file_error(format!("row {} {fault}. Mend its quotes, or remove it", self.rows + 1))
    }
}
