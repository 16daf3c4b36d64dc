//! Numbers as people type them.

/// A whole number. Suffixes are binary, as sequence lengths and batches are: `8k` is 8,192.
/// One too large to hold reads as the largest, which every field's limit refuses.
pub fn parse_count(text: &str) -> Option<u32> {
    let number = parse_scaled(text, 1024.0)?;
    (number >= 0.0 && libm::trunc(number) == number).then_some(number as u32)
}

/// Any finite number. Suffixes are decimal: `15T` is 15 × 10¹², and `B` is a billion.
pub fn parse_amount(text: &str) -> Option<f64> {
    parse_scaled(text.strip_prefix('$').unwrap_or(text), 1000.0)
}

fn parse_scaled(text: &str, thousand: f64) -> Option<f64> {
    let text = text.trim();
    let power = match text.bytes().last()?.to_ascii_lowercase() {
        b'k' => 1,
        b'm' => 2,
        b'b' | b'g' => 3,
        b't' => 4,
        _ => 0,
    };
    let digits = if power == 0 { text } else { text[..text.len() - 1].trim_end() };
    let plain = digits.parse().ok().or_else(|| ungrouped(digits)?.parse().ok());
    let number = (0..power).fold(plain?, |number: f64, _| number * thousand);
    number.is_finite().then_some(number)
}

/// Drops separators between groups of three digits. No thousand starts with a zero, so the comma
/// of `0,125` is a decimal one, and is refused as that of `1,5` is.
fn ungrouped(text: &str) -> Option<String> {
    let (integer, fraction) = text.split_once('.').unwrap_or((text, ""));
    let groups: Vec<&str> = integer.split([',', '_', ' ', '\'', '\u{a0}', '\u{202f}']).collect();
    let leads = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
    let grouped = leads && groups[1..].iter().all(|group| group.len() == 3);
    grouped.then(|| format!("{}.{fraction}", groups.concat()))
}

/// Whether the text would be a number but for a comma that does not group thousands.
pub(super) fn has_stray_comma(text: &str) -> bool {
    parse_amount(text).is_none() && parse_amount(&text.replace(',', "")).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::FieldValue;

    #[test]
    fn counts_take_binary_suffixes_and_separators() {
        for text in ["8192", "8k", "8K", "8,192", "8_192", "8192.0", "8 192"] {
            assert_eq!(parse_count(text), Some(8192), "{text}");
        }
        for text in ["1.5", "-1", "nan", "inf", "k", "1,5", "0,125", "é"] {
            assert_eq!(parse_count(text), None, "{text}");
        }
    }

    #[test]
    fn amounts_take_decimal_suffixes_and_separators() {
        assert_eq!(parse_amount("15T"), Some(15e12));
        for text in ["50,000", "$50,000", "$ 50,000.00", "50 000", "$50k"] {
            assert_eq!(parse_amount(text), Some(50_000.0), "{text}");
        }
        assert_eq!(parse_amount("$1,000,000"), Some(1e6));
        assert_eq!(parse_amount("1,500B"), Some(1.5e12));
        assert_eq!(parse_amount("1,234.5"), Some(1234.5));
        assert_eq!(parse_amount("1e999"), None);
    }

    #[test]
    fn a_comma_that_does_not_group_thousands_is_named_as_the_cause() {
        for text in ["1,5", "$2,95", "0,125", "50,00", "1,5T", "1234,567", "1.234,56"] {
            let message = f64::parse(text).unwrap_err();
            assert!(message.contains("a comma that does not group thousands"), "{message}");
        }
        assert!(u32::parse("81,92").unwrap_err().contains("comma"));
        assert!(!f64::parse("a,b").unwrap_err().contains("comma"));
    }
}
