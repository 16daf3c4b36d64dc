//! A table of formatted cells, which each front end draws in its own way.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// Empty for a list of labels and values.
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        Self { header: header.iter().map(|&title| title.into()).collect(), rows: Vec::new() }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<String>>) {
        self.rows.push(cells.into_iter().map(Into::into).collect());
    }

    /// Whether a column holds single quantities, and so is aligned to the right.
    pub fn is_numeric(&self, column: usize) -> bool {
        let is_quantity = |cell: &String| {
            let digits = cell.trim_start_matches(['$', '+', '-']);
            digits.starts_with(|c: char| c.is_ascii_digit()) && cell.split(' ').count() <= 2
        };
        let cells = self.rows.iter().filter_map(|row| row.get(column));
        let mut filled = cells.filter(|cell| !cell.is_empty()).peekable();
        filled.peek().is_some() && filled.all(is_quantity)
    }

    /// Drops the columns in which every cell is empty.
    pub fn without_empty_columns(self) -> Self {
        self.without_empty_columns_from(0)
    }

    /// The columns before `first` stay, even empty.
    pub fn without_empty_columns_from(mut self, first: usize) -> Self {
        for column in (first..self.header.len()).rev() {
            if self.rows.iter().all(|row| row[column].is_empty()) {
                self.header.remove(column);
                self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            }
        }
        self
    }
}
