//! The paths that a job reads and writes.

use flopcast_model::{InputError, quoted};

use crate::launch::kubernetes::WORKSPACE;
use crate::options::texts;
use crate::{Draft, Launcher, quote};

/// One word for bash, in which a leading `~` and each `$NAME` mean what they do at a prompt.
pub(crate) fn shell(path: &str) -> String {
    let parts = path.split('/').enumerate().map(|(at, part)| match part {
        "~" if at == 0 => "\"$HOME\"".into(),
        "" => String::new(),
        _ => with_variables(part).unwrap_or_else(|| quote::shell(part)),
    });
    if is_literal(path) { quote::shell(path) } else { parts.collect::<Vec<_>>().join("/") }
}

fn is_literal(path: &str) -> bool {
    !path.starts_with('~') && path.split('/').all(|part| with_variables(part).is_none())
}

/// A part of a path that holds variables among plain characters, with a stop for any that is unset.
/// A `$` in other company is text.
fn with_variables(part: &str) -> Option<String> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_plain = |text: &str| text.chars().all(|c| in_name(c) || "-+.".contains(c));
    let (before, rest) = part.split_once('$').filter(|(before, _)| is_plain(before))?;
    let mut word = String::from(before);
    for piece in rest.split('$') {
        let (name, after) = match piece.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => piece.split_at(piece.find(|c| !in_name(c)).unwrap_or(piece.len())),
        };
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(in_name);
        if !(is_name && is_plain(after)) {
            return None;
        }
        word += &format!("${{{name}:?}}{after}");
    }
    Some(format!("\"{word}\""))
}

/// The parts of a path, without `.` and with each `..` taken. An absolute path starts with `/`.
fn parts(path: &str) -> Vec<&str> {
    let mut parts = if path.starts_with('/') { vec!["/"] } else { Vec::new() };
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        match (part, parts.last()) {
            ("..", Some(&"/")) => {}
            ("..", Some(&last)) if last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts
}

fn is_on_volume(path: &str) -> bool {
    let found = parts(path);
    let leaves = matches!(found.first(), Some(&"/" | &".."));
    is_literal(path) && (!leaves || found.starts_with(&parts(WORKSPACE)))
}

/// Refuses a path that the job could not use, or whose contents it would write over.
pub(crate) fn check(draft: &Draft) -> Result<(), InputError> {
    let output_dir = draft.output_dir();
    let options = draft.options;
    let inputs = texts!(options: data, tokenizer, checkpoint);
    let all = inputs.into_iter().chain(texts!(options: output_dir, container));
    for (field, path) in all.filter(|(_, path)| !path.is_empty()) {
        let in_pod = draft.launcher == Some(Launcher::Kubernetes);
        let is_rented = draft.launcher == Some(Launcher::Skypilot);
        let in_bucket = parts(path).starts_with(&parts(WORKSPACE));
        let is_reached = is_on_volume(path) && (!in_bucket || draft.rents_with_bucket());
        let in_output =
            !parts(&output_dir).is_empty() && parts(path).starts_with(&parts(&output_dir));
        let fault = if path.starts_with('-') {
            "would be read as a flag. Put ./ before it".into()
        } else if path.starts_with('~') && path.split('/').next() != Some("~") {
            "names another user's home. Give the whole path".into()
        } else if in_pod && !is_on_volume(path) && field != "container" {
            format!("is not on the pod's volume. Give a path under {WORKSPACE}")
        } else if is_rented && !is_reached && field != "container" {
            format!(
                "is not on the rented node. Give a path within the export's folder, or a bucket and a path under {WORKSPACE}"
            )
        } else if field == "output_dir" && draft.outlives_rented_disk() && !in_bucket {
            format!(
                "would be on one node's disk. Give a path under {WORKSPACE}, where the bucket is mounted"
            )
        } else if (in_pod || is_rented) && !is_literal(path) {
            "is not an image's name. Give it in full".into()
        } else if in_output && inputs.contains(&(field, path)) {
            format!("lies in the output folder {}. Give another output_dir", quoted(&output_dir))
        } else {
            continue;
        };
        return Err(InputError::new(field, format!("{} {fault}", quoted(path))));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_home_and_whole_variables_are_expanded() {
        assert_eq!(shell("~/my runs/"), r#""$HOME"/'my runs'/"#);
        assert_eq!(shell("/s/$USER/${RUN}-2"), r#"/s/"${USER:?}"/"${RUN:?}-2""#);
        for text in ["/a/~/b", "$(x)", "a ${HOME}", "${x:-$(y)}", "$1", "a$", "${a}`b`"] {
            assert_eq!(shell(text), quote::shell(text));
        }
    }

    #[test]
    fn a_path_that_climbs_out_is_off_the_volume() {
        assert!(["runs", "./a/../b", "/workspace", "/workspace//a"].into_iter().all(is_on_volume));
        let outside = ["../a", "a/../..", "/workspace/../a", "/workspaces", "~/a", "$SCRATCH/a"];
        assert!(!outside.into_iter().any(is_on_volume));
    }
}
