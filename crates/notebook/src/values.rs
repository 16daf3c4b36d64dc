//! The values of a sweep, as people type them.

use flopcast_model::fields::parse_amount;
use flopcast_model::{InputError, Request};

/// Commas, semicolons and spaces all part values. A comma groups digits instead, as in
/// `8,192, 16,384`, where something else parts the values or no value could start as the group does.
/// Text that `field` would take in two ways is refused.
pub fn split_values(field: &str, typed: &str) -> Result<Vec<String>, InputError> {
    let check = |value: &str| Request::default().set(field, value);
    let is_number = |value: &str| parse_amount(value).is_some() && check(value).is_ok();
    let words = typed.split([';', ' ', '\t']).map(|word| word.trim_matches(','));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let mut values = Vec::new();
    for &word in &words {
        let parts: Vec<_> = word.split(',').filter(|part| !part.is_empty()).collect();
        let is_one_value = words.len() > 1 || word.contains(",0") || word.starts_with('$');
        if is_one_value && parse_amount(word).is_some() {
            values.push(parts.concat());
            continue;
        }
        let grouped = (parts.len() > 1 && is_number(word)).then(|| (parts.concat(), &parts[..]));
        let mut decimals = parts.windows(2).map(|pair| (pair.join("."), pair));
        if let Some((one, many)) = grouped.or_else(|| decimals.find(|(one, _)| is_number(one))) {
            let (typed, many) = (many.join(","), many.join(", "));
            let message =
                format!("\"{typed}\" could be one value or several. Write \"{one}\" or \"{many}\"");
            return Err(InputError::new(field, message));
        }
        values.extend(parts.into_iter().map(String::from));
    }
    if let Some(group) = values.iter().find(|value| is_group_of_digits(value)) {
        let message = format!("\"{group}\" looks like part of a number. Write that without spaces");
        return Err(InputError::new(field, message));
    }
    values.iter().try_for_each(|value| check(value))?;
    Ok(values)
}

fn is_group_of_digits(value: &str) -> bool {
    matches!(value.as_bytes(), [b'0', b'0'..=b'9', b'0'..=b'9', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_parts_values_unless_it_groups_digits() {
        for (field, typed, values) in [
            ("seq_len", "1,2, 4;8k ", "1 2 4 8k"),
            ("seq_len", "128,256,512", "128 256 512"),
            ("seq_len", "8,192, 16,384", "8192 16384"),
            ("seq_len", "1,024", "1024"),
            ("nodes", "2,50", "2 50"),
            ("tokens", "1T,5T", "1T 5T"),
            ("budget_usd", "$50,000, $2,500.50", "$50000 $2500.50"),
            ("budget_usd", "$2,500", "$2500"),
            ("usd_per_gpu_hour", "0.5,0.25", "0.5 0.25"),
            ("usd_per_gpu_hour", "2, 50", "2 50"),
            ("precision", "bf16,fp8", "bf16 fp8"),
            ("tp", " , ", ""),
        ] {
            assert_eq!(split_values(field, typed).unwrap().join(" "), values, "{typed}");
        }
    }

    #[test]
    fn what_reads_in_two_ways_is_refused_with_both() {
        for (field, typed, fix) in [
            ("tokens", "1,5T", r#""1.5T" or "1, 5T""#),
            ("tokens", "1T,1,5T 2T", r#""1.5T" or "1, 5T""#),
            ("usd_per_gpu_hour", "2,50", r#""2.50" or "2, 50""#),
            ("usd_per_gpu_hour", "$2,50; 3", r#""$2.50" or "$2, 50""#),
            ("seq_len", "8,192", r#""8192" or "8, 192""#),
            ("seq_len", "1 024", "without spaces"),
        ] {
            let message = split_values(field, typed).unwrap_err().message;
            assert!(message.ends_with(fix), "{message}");
        }
    }
}
