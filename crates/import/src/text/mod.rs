//! Lines, numbers and clock times in the text that programs print.

pub mod clock;
mod lines;

pub use lines::{Lines, without_colours};

/// What follows the first `label`.
pub fn after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let at = memchr::memmem::find(text.as_bytes(), label.as_bytes())?;
    Some(&text[at + label.len()..])
}

/// The number after `label`, past any `:`, `=`, quotes and spaces.
pub fn number_after(text: &str, label: &str) -> Option<f64> {
    number_at(after(text, label)?)
}

/// The number that opens `text`, past any `:`, `=`, quotes and spaces.
pub fn number_at(text: &str) -> Option<f64> {
    split_number(text.trim_start_matches([' ', '\t', ':', '=', '"', '\'']))
        .map(|(number, _)| number)
}

/// The unsigned number that opens `text`, and the rest. Python's thousands commas are part of it.
pub fn split_number(text: &str) -> Option<(f64, &str)> {
    let bytes = text.as_bytes();
    let digits_from =
        |at: usize| bytes.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits_from(0);
    let plain_end = end;
    while (1..=3).contains(&plain_end) && bytes.get(end) == Some(&b',') && digits_from(end + 1) == 3
    {
        end += 4;
    }
    let grouped = end > plain_end;
    if bytes.get(end) == Some(&b'.') && digits_from(end + 1) > 0 {
        end += 1 + digits_from(end + 1);
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if digits_from(exponent) > 0 {
            end = exponent + digits_from(exponent);
        }
    }
    let (digits, rest) = text.split_at(end);
    let number: f64 =
        if grouped { digits.replace(',', "").parse() } else { digits.parse() }.ok()?;
    number.is_finite().then_some((number, rest))
}

/// The number that ends `text`, and what comes before it.
pub fn split_last_number(text: &str) -> Option<(&str, f64)> {
    let before = text.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    Some((before, split_number(&text[before.len()..])?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_numbers_as_python_prints_them() {
        assert_eq!(number_after("tps: 30,768  mfu", "tps"), Some(30_768.0));
        assert_eq!(number_after("samples=2.56e+5, x", "samples"), Some(256_000.0));
        assert_eq!(number_after("size 1, global", "size"), Some(1.0));
        assert_eq!(number_after("loss: nan", "loss"), None);
        assert_eq!(number_after("x=1e999", "x"), None);
    }
}
