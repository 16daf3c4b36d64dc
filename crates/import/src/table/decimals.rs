//! Numbers from spreadsheets that write 1.234,5.

use std::borrow::Cow;

/// What a table's numbers show about its decimal mark. `1,234` and `1.234` show nothing.
#[derive(Default)]
pub(super) struct DecimalMarks {
    comma: bool,
    point: bool,
}

impl DecimalMarks {
    pub fn observe(&mut self, number: &str) {
        let Some(at) = number.rfind([',', '.']).filter(|_| is_numeric(number)) else { return };
        let (whole, fraction) = (&number[..at], &number[at + 1..]);
        let is_comma = number[at..].starts_with(',');
        let follows_other_mark = whole.contains(if is_comma { '.' } else { ',' });
        let may_group = fraction.len() == 3
            && !whole.starts_with('0')
            && whole.rsplit([',', '.']).next().is_some_and(|group| group.len() <= 3);
        if follows_other_mark || !may_group {
            *(if is_comma { &mut self.comma } else { &mut self.point }) = true;
        }
    }

    /// A whole number such as `2.048` can only have a point between its thousands.
    pub fn observe_count(&mut self, count: &str) {
        self.comma |= is_grouped(count, '.') && !count.ends_with(".000");
    }

    /// The number as its field reads it. In a table that leaves its mark in doubt it is unchanged.
    pub fn with_point<'a>(&self, number: &'a str) -> Cow<'a, str> {
        match (self.comma, self.point) {
            (true, false) if is_numeric(number) => number.replace('.', "").replace(',', ".").into(),
            (false, true) if is_grouped(number, ',') => number.replace(',', "").into(),
            _ => number.into(),
        }
    }
}

/// Whether the comma of an amount could be either mark, as in `1,234`.
pub(super) fn has_doubtful_comma(amount: &str) -> bool {
    let amount = amount.trim_matches(|c: char| !c.is_ascii_digit());
    amount.matches(',').count() == 1 && is_grouped(amount, ',')
}

fn is_grouped(number: &str, mark: char) -> bool {
    number.split_once(mark).is_some_and(|(first, rest)| {
        first.len() <= 3
            && !first.starts_with('0')
            && is_numeric(number)
            && rest.split(mark).all(|group| group.len() == 3)
    })
}

/// A spreadsheet takes a version such as 24.07 for a number, and may write 24,07.
pub(super) fn version_with_point(version: &str) -> Cow<'_, str> {
    if is_numeric(version) { version.replace(',', ".").into() } else { version.into() }
}

fn is_numeric(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || ",.Ee+-".contains(c))
}
