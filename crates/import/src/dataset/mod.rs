//! Training data as JSONL, JSON or CSV: how many samples, and about how long. No text is kept.

mod csv_rows;
mod json_rows;
mod lengths;
mod row;
mod tokens;

use flopcast_model::{InputError, format};

use csv_rows::CsvRows;
use json_rows::JsonRows;
pub use lengths::Lengths;
pub use row::Form;
use row::Row;

use crate::file_error;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dataset {
    /// That of the first sample.
    pub form: Form,
    pub lengths: Lengths,
    /// Rows that hold no sample.
    pub skipped_rows: f64,
}

/// What a dataset comes to in sequences of a limited length.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limited {
    pub samples: f64,
    pub mean_tokens: f64,
    /// The samples that were over the limit.
    pub too_long: f64,
}

impl Dataset {
    /// Plain text that is too long goes on in further samples, as in the exported trainer. Any other
    /// sample loses its end.
    pub fn limited_to(&self, limit: Option<u32>) -> Limited {
        let limit = limit.map_or(f64::MAX, f64::from);
        let (mut samples, mut tokens, mut too_long) = (0.0, 0.0, 0.0);
        for (count, length) in self.lengths.groups() {
            let kept = if self.form == Form::Text { length } else { length.min(limit) };
            samples += count * (kept / limit).ceil();
            tokens += count * kept;
            too_long += if length > limit { count } else { 0.0 };
        }
        Limited { samples, mean_tokens: (tokens / samples).round(), too_long }
    }

    /// A sentence on the rows that were left out, if there are any.
    pub fn skipped(&self) -> Option<String> {
        let rows = format::counted(self.skipped_rows, "row");
        (self.skipped_rows > 0.0)
            .then(|| format!("Not counted: {rows} with a needed key missing or empty."))
    }

    fn add(&mut self, row: &Row) {
        let Some((form, tokens)) = row.sample() else {
            self.skipped_rows += 1.0;
            return;
        };
        if self.lengths.is_empty() {
            self.form = form;
        }
        self.lengths.add(tokens);
    }
}

/// Reads a dataset in pieces of any size, in bounded memory.
pub(crate) struct DatasetReader {
    rows: Rows,
    dataset: Dataset,
}

enum Rows {
    Json(JsonRows),
    Csv(Box<CsvRows>),
}

impl DatasetReader {
    /// `None` unless the file's first row, or its header, has the keys of a sample.
    pub fn for_start(start: &str) -> Option<Self> {
        let rows = match JsonRows::for_start(start) {
            Some(rows) => Rows::Json(rows),
            None => Rows::Csv(CsvRows::for_start(start)?.into()),
        };
        Some(Self { rows, dataset: Dataset::default() })
    }

    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), InputError> {
        match &mut self.rows {
            Rows::Json(rows) => rows.feed(bytes, &mut self.dataset),
            Rows::Csv(rows) => rows.feed(bytes, &mut self.dataset),
        }
    }

    pub fn finish(mut self) -> Result<Dataset, InputError> {
        match self.rows {
            Rows::Json(rows) => rows.finish(&mut self.dataset),
            Rows::Csv(rows) => rows.finish(&mut self.dataset),
        }?;
        if self.dataset.lengths.is_empty() {
            return Err(file_error("it has a dataset's columns, and no text in them"));
        }
        Ok(self.dataset)
    }
}
