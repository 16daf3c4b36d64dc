//! The rows under a header, as cells with the names of their columns.

use std::borrow::Cow;

use csv::StringRecord;
use flopcast_model::fields::Kind;
use flopcast_model::{InputError, quoted};

use super::decimals::{DecimalMarks, has_doubtful_comma, version_with_point};
use super::header::{Column, Header, Schema, reader};
use super::{Row, Table, check_size, table_error};

/// Bounds memory, since a row that is read takes far more than its shortest text.
const MOST_ROWS: usize = 1_000_000;

/// One row.
pub(super) struct Cells<'a> {
    record: &'a StringRecord,
    columns: &'a [Column],
    marks: &'a DecimalMarks,
}

impl Cells<'_> {
    /// The name and text of each known column. A short row ends in empty cells.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.columns.iter().map(|column| {
            let cell = self.record.get(column.index).unwrap_or_default().trim();
            let text = match column.kind {
                // R writes this for an empty cell.
                _ if cell == "NA" => "".into(),
                Kind::Count | Kind::Amount => self.marks.with_point(cell),
                _ if column.name == "version" => version_with_point(cell),
                _ => cell.into(),
            };
            (column.name.as_str(), text)
        })
    }

    /// Refuses a cell of [`Self::iter`] whose comma the rest of the table did not explain.
    pub fn check_comma(&self, name: &str, text: &str) -> Result<(), InputError> {
        let is_amount = |column: &Column| column.name == name && column.kind == Kind::Amount;
        if has_doubtful_comma(text) && self.columns.iter().any(is_amount) {
            let message = format!(
                "the comma of {} may mark decimals or thousands. Write it with a point, or with no mark",
                quoted(text)
            );
            return Err(InputError::new(name, message));
        }
        Ok(())
    }
}

pub(super) fn read_table<T>(
    text: &str,
    schema: Schema,
    mut read_row: impl FnMut(&Cells) -> Result<T, InputError>,
) -> Result<Table<T>, InputError> {
    check_size(text.len())?;
    let mut header = Header::find(text, schema)?;
    (schema.settle_other_names)(&mut header)?;
    header.check_distinct()?;
    let sheet = Sheet::new(text, &header);
    let (mut marks, mut count) = (DecimalMarks::default(), 0);
    sheet.for_each_row(|_, record| {
        for (column, cell) in
            header.columns.iter().filter_map(|column| Some((column, record.get(column.index)?)))
        {
            match column.kind {
                Kind::Amount => marks.observe(cell.trim()),
                Kind::Count if header.separator == ';' => marks.observe_count(cell.trim()),
                _ => {}
            }
        }
        count += 1;
    })?;
    if count > MOST_ROWS {
        return Err(table_error(format!("it has more than {MOST_ROWS} rows. Split it")));
    }
    let mut rows = Vec::with_capacity(count);
    sheet.for_each_row(|line, record| {
        let cells = Cells { record, columns: &header.columns, marks: &marks };
        rows.push(Row {
            line,
            value: check_width(record, &header).and_then(|()| read_row(&cells)),
        });
    })?;
    let ignored_columns = header.ignored.into_iter().map(|(_, heading)| heading).collect();
    Ok(Table { rows, ignored_columns })
}

/// The text from the header on.
struct Sheet<'a> {
    text: Cow<'a, str>,
    separator: char,
    first_line: usize,
}

impl<'a> Sheet<'a> {
    fn new(text: &'a str, header: &Header) -> Self {
        let (above, table) = text.split_at(header.start);
        let separator = header.separator;
        // A quote opens a cell only straight after the separator.
        let text = if header.spaced {
            table.replace(&format!("{separator} \""), &format!("{separator}\"")).into()
        } else {
            table.into()
        };
        Self { text, separator, first_line: 1 + line_ends(above) }
    }

    fn for_each_row(&self, mut visit: impl FnMut(usize, &StringRecord)) -> Result<(), InputError> {
        let mut reader = reader(&self.text, self.separator);
        let mut record = StringRecord::new();
        let (mut line, mut start, mut end) = (self.first_line, 0, 0);
        while reader.read_record(&mut record).map_err(|error| table_error(error.to_string()))? {
            let is_header = end == 0;
            let previous_end = std::mem::replace(&mut end, reader.position().byte() as usize);
            let written = self.text[previous_end..end].trim_start_matches(['\r', '\n']);
            let previous_start = std::mem::replace(&mut start, end - written.len());
            line += line_ends(&self.text[previous_start..start]);
            if written.matches('"').count() % 2 == 1 && line_ends(written.trim_end()) > 0 {
                let message = format!("a quote on line {line} is never closed. Close or remove it");
                return Err(table_error(message));
            }
            if !is_header && !record.iter().all(is_blank) {
                visit(line, &record);
            }
        }
        Ok(())
    }
}

fn line_ends(text: &str) -> usize {
    let count = |end: u8| text.bytes().filter(|&byte| byte == end).count();
    count(b'\n').max(count(b'\r'))
}

/// A table copied from Markdown ends in a fence.
fn is_blank(cell: &str) -> bool {
    matches!(cell.trim(), "" | "```")
}

fn check_width(record: &StringRecord, header: &Header) -> Result<(), InputError> {
    if record.iter().skip(header.width).all(is_blank) {
        return Ok(());
    }
    let (cells, Header { width, separator, .. }) = (record.len(), header);
    let message = format!(
        "it has {cells} cells under {width} headings. Quote a cell that holds {separator:?}"
    );
    Err(InputError::new("row", message))
}
