//! Reads the bundled CSV files, which are known to be well formed.

use csv::StringRecord;
use flopcast_model::InputError;
use flopcast_model::fields::Record;

pub struct Row<'a> {
    columns: &'a StringRecord,
    cells: &'a StringRecord,
}

impl Row<'_> {
    pub fn text(&self, column: &str) -> &str {
        let at = self.columns.iter().position(|name| name == column);
        &self.cells[at.expect("a bundled table has its columns")]
    }

    pub fn number(&self, column: &str) -> f64 {
        self.text(column).parse().expect("a bundled table holds numbers")
    }
}

pub fn for_each_row(csv: &str, mut visit: impl FnMut(&Row)) {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let columns = reader.headers().expect("a bundled table has a header").clone();
    let mut cells = StringRecord::new();
    while reader.read_record(&mut cells).expect("a bundled table is valid CSV") {
        visit(&Row { columns: &columns, cells: &cells });
    }
}

/// One value for each row, with `set` given each cell that is not empty.
pub fn read<T: Default>(
    csv: &str,
    set: impl Fn(&mut T, &str, &str) -> Result<(), InputError>,
) -> Vec<T> {
    let mut values = Vec::new();
    for_each_row(csv, |row| {
        let mut value = T::default();
        for (column, text) in row.columns.iter().zip(row.cells).filter(|(_, text)| !text.is_empty())
        {
            if let Err(error) = set(&mut value, column, text) {
                panic!("the bundled row of {} is not valid. {error}", &row.cells[0]);
            }
        }
        values.push(value);
    });
    values
}

pub fn records<T: Record>(csv: &str) -> Vec<T> {
    read(csv, T::set)
}
