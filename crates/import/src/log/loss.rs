//! Whether the training loss is still a number, in any framework's lines.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::text::{after, number_after, number_at};

static LOSS: LazyLock<Finder> = LazyLock::new(|| Finder::new("loss"));
/// What may stand between a name and its value.
const PADDING: [char; 4] = [' ', '\t', '"', '\''];
/// A loss whose name has one of these is not that of the latest steps.
const OTHER_LOSSES: [&str; 6] = ["val", "test", "best", "min", "max", "avg"];

/// `None` for a line that reports no training loss.
pub fn is_finite(line: &str) -> Option<bool> {
    // Most lines of a long log end here.
    LOSS.find(line.as_bytes())?;
    let own = LOSS.find_iter(line.as_bytes()).find_map(|at| {
        let name = line[..at].rsplit([' ', ',', '|', '{']).next().unwrap_or("");
        let value = value_of(line[at + "loss".len()..].trim_start_matches("/train/total"))?;
        let is_other = OTHER_LOSSES.iter().any(|word| name.contains(word));
        Some(value).filter(|_| !is_other)
    });
    match own {
        // The Trainer's closing line has the whole run's mean.
        Some(_) if line.contains("train_runtime") => None,
        Some(value) if is_not_a_number(value) => Some(false),
        // The Trainer prints such a loss as 0.
        Some(value) if number_at(value) == Some(0.0) => {
            Some(!after(line, "grad_norm").and_then(value_of).is_some_and(is_not_a_number))
        }
        Some(value) => number_at(value.trim_start_matches('-')).map(|_| true),
        // Megatron prints no loss for an interval in which it skipped every step.
        None => number_after(line, "nan iterations").filter(|&count| count > 0.0).map(|_| false),
    }
}

/// What follows the `:` or `=` after a name.
fn value_of(rest: &str) -> Option<&str> {
    Some(rest.trim_start_matches(PADDING).strip_prefix([':', '='])?.trim_start_matches(PADDING))
}

fn is_not_a_number(value: &str) -> bool {
    let word = value.trim_start_matches('-').split(|c: char| !c.is_alphanumeric()).next();
    ["nan", "inf"].iter().any(|name| word.is_some_and(|word| word.eq_ignore_ascii_case(name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_frameworks_loss() {
        for (line, finite) in [
            ("| lm loss: 2.5E+00 | loss scale: 1.0 | number of nan iterations:   1 |", Some(true)),
            ("| lm loss: NAN | loss scale: 1.0 |", Some(false)),
            ("| loss scale: 1.0 | number of nan iterations:  10 |", Some(false)),
            ("| loss scale: 65536.0 | number of nan iterations:   0 |", None),
            ("step: 10  loss:     nan  memory: 49.59GiB", Some(false)),
            ("reduced_train_loss=inf, global_step=3", Some(false)),
            ("Train loss/train/total: nan", Some(false)),
            ("{'loss': 0.0, 'grad_norm': nan}", Some(false)),
            ("{'loss': '1.2', 'grad_norm': 'inf'}", Some(true)),
            ("{'train_runtime': 9.0, 'train_loss': 1.2}", None),
            ("{'eval_loss': nan} best_loss=inf", None),
            ("loss: infonce", None),
        ] {
            assert_eq!(is_finite(line), finite, "{line}");
        }
    }
}
