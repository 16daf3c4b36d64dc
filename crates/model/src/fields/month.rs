//! Calendar months, which date software releases.

use std::fmt;

use super::{FieldValue, Kind, Value};
use crate::error::quoted;

const NAMES: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Month {
    pub year: u16,
    /// From 1.
    pub month: u8,
}

impl Month {
    pub const fn new(year: u16, month: u8) -> Self {
        Self { year, month }
    }

    /// The middle of the month, as a year with a fraction.
    pub fn as_years(self) -> f64 {
        f64::from(self.year) + (f64::from(self.month) - 0.5) / 12.0
    }

    /// The month in an NVIDIA container's version, such as `24.07` or `pytorch 26.04.01`.
    pub fn in_version(version: &str) -> Option<Self> {
        version.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| {
            let mut parts = word.split('.');
            let (year, month) = (parts.next()?, parts.next()?);
            let year: u16 = year.parse().ok().filter(|year| (19..40).contains(year))?;
            Self::checked(2000 + year, month.parse().ok().filter(|_| month.len() == 2)?)
        })
    }

    fn checked(year: u16, month: u16) -> Option<Self> {
        ((2000..2100).contains(&year) && (1..=12).contains(&month))
            .then(|| Self::new(year, month as u8))
    }

    /// Reads the spellings that leave no doubt about the month: `01/02/2024` is not one.
    fn read(text: &str) -> Option<Self> {
        let lower = text.to_ascii_lowercase();
        let runs = lower.split(|c: char| !c.is_ascii_digit());
        let numbers: Vec<u16> = runs.filter_map(|run| run.parse().ok()).take(3).collect();
        let named = NAMES.iter().position(|name| lower.contains(name)).map(|at| at as u16 + 1);
        match (named, numbers.as_slice()) {
            (Some(month), &[year, ..] | &[_, year, ..]) if year >= 2000 => {
                Self::checked(year, month)
            }
            (Some(month), &[year] | &[_, year, ..]) if year < 100 => {
                Self::checked(year + 2000, month)
            }
            (None, &[year, month, ..]) if year >= 2000 => Self::checked(year, month),
            (None, &[month, year]) => Self::checked(year, month),
            (None, &[a, b, year]) if a == b || a.max(b) > 12 => Self::checked(year, a.min(b)),
            _ => None,
        }
    }
}

impl fmt::Display for Month {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:02}", self.year, self.month)
    }
}

impl FieldValue for Month {
    const KIND: Kind = Kind::Text;

    fn parse(text: &str) -> Result<Self, String> {
        let unclear = || format!("{} does not name one month. Write it as YYYY-MM", quoted(text));
        Self::read(text).ok_or_else(unclear)
    }

    fn value(&self) -> Option<Value> {
        Some(Value::Text(self.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_spellings_of_spreadsheets() {
        for text in ["2024-08", "2024/8/15", "08/2024", "Aug-24", "15 August 2024", "8/15/2024"] {
            assert_eq!(Month::parse(text), Ok(Month::new(2024, 8)), "{text}");
        }
        for text in ["2024-Aug-15", "Aug 15, 2024 10:30", "15-Aug-24 10:30"] {
            assert_eq!(Month::parse(text), Ok(Month::new(2024, 8)), "{text}");
        }
        assert!(Month::parse("01/02/2024").is_err());
    }

    #[test]
    fn finds_a_container_release_in_a_version() {
        assert_eq!(Month::in_version("dev; pytorch 26.03"), Some(Month::new(2026, 3)));
        assert_eq!(Month::in_version("25.04.rc2"), Some(Month::new(2025, 4)));
        assert_eq!(Month::in_version("core r0.8.0"), None);
    }
}
