//! The values of a sweep, as people type them.

use flopcast_model::fields::parse_amount;

/// Commas, semicolons and spaces all part values. A comma groups digits instead, as in
/// `8,192, 16,384`, where something else parts the values or no value could start as the group does.
pub fn split_values(typed: &str) -> Vec<String> {
    let words = typed.split([';', ' ', '\t']).map(|word| word.trim_matches(','));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let mut values = Vec::new();
    for &word in &words {
        let is_one_value = words.len() > 1 || word.contains(",0") || word.starts_with('$');
        if is_one_value && parse_amount(word).is_some() {
            values.push(word.replace(',', ""));
        } else {
            values.extend(word.split(',').filter(|value| !value.is_empty()).map(String::from));
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_parts_values_unless_it_groups_digits() {
        for (typed, values) in [
            ("1,2, 4;8k ", "1 2 4 8k"),
            ("128,256,512", "128 256 512"),
            ("8,192, 16,384", "8192 16384"),
            ("1,024", "1024"),
            ("$50,000, $2,500.50", "$50000 $2500.50"),
            ("$2,500", "$2500"),
            ("0.5,0.25", "0.5 0.25"),
            ("bf16,fp8", "bf16 fp8"),
            (" , ", ""),
        ] {
            assert_eq!(split_values(typed).join(" "), values, "{typed}");
        }
    }
}
