//! Flattens a config in JSON, YAML, TOML or Python into dotted keys.
//!
//! It reads the plain subset that launch configs use, a line at a time: a key belongs to the last
//! key that is indented less. Full parsers for the four would not fit in the page.

use flopcast_model::InputError;
use serde_json::Value;

use super::arithmetic::evaluate;
use super::shell::is_known;
use crate::file_error;
use crate::settings::{Settings, for_each_pair};

const LONGEST_PATH: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// YAML, TOML, and JSON with holes or comments in it.
    Data,
    Python,
}

pub struct Entry {
    pub path: String,
    /// With the lines under it that are not keys, such as a list's items or a script.
    pub text: String,
    /// Whether it is the first key of an item in a YAML list.
    pub opens_item: bool,
}

impl Entry {
    fn new(path: String, text: impl Into<String>) -> Self {
        Self { path, text: text.into(), opens_item: false }
    }
}

pub fn entries(text: &str, syntax: Syntax) -> Vec<Entry> {
    let mut all = Vec::new();
    if let Ok(json @ Value::Object(_)) = serde_json::from_str(text) {
        flatten_json(String::new(), &json, &mut all);
        return all;
    }
    // The open keys: each one's indent and its place in `all`.
    let (mut open, mut section): (Vec<(usize, usize)>, &str) = (Vec::new(), "");
    for whole in text.lines() {
        let line = without_comment(whole).trim_start_matches([' ', '\t']);
        let item = line.strip_prefix("- ").map(str::trim_start);
        let line = item.unwrap_or(line);
        if line.is_empty() {
            continue;
        }
        let indent = without_comment(whole).len() - line.len();
        open.truncate(open.partition_point(|&(depth, _)| depth < indent));
        let parent = open.last().map(|&(_, at)| at);
        let in_block = parent.is_some_and(|at| all[at].text.starts_with(['|', '>']));
        match (split_key(line, syntax).filter(|_| !in_block), parent) {
            (Some((keys, value)), _) => {
                let prefix = parent.map_or(section, |at| &all[at].path).to_owned();
                let at = all.len();
                open.push((indent, at));
                add(&prefix, keys, value, &mut all);
                all[at].opens_item = item.is_some();
            }
            (None, Some(at)) => all[at].text.extend([if in_block { "\n" } else { " " }, line]),
            (None, None) => {
                section = line
                    .strip_prefix('[')
                    .map_or(section, |name| name.trim_matches(['[', ']', ' ']))
            }
        }
    }
    all
}

/// A tab among spaces leaves it open which key a YAML line belongs to.
pub fn check_indents(text: &str) -> Result<(), InputError> {
    let first_under = |indent: char| {
        let is_key =
            |line: &str| line.starts_with(indent) && !line.contains('=') && line.contains(':');
        text.lines().position(is_key).filter(|_| !text.trim_start().starts_with('{'))
    };
    match first_under(' ').and(first_under('\t')) {
        Some(at) => Err(file_error(format!(
            "line {} is indented with a tab, which YAML does not allow. Use spaces",
            at + 1
        ))),
        None => Ok(()),
    }
}

fn flatten_json(path: String, value: &Value, all: &mut Vec<Entry>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| flatten_json(joined(&path, key), value, all))
        }
        Value::String(text) => all.push(Entry::new(path, text)),
        other => all.push(Entry::new(path, other.to_string())),
    }
}

fn joined(prefix: &str, key: &str) -> String {
    let prefix = if prefix.len() > LONGEST_PATH { "too.deep" } else { prefix };
    if prefix.is_empty() { key.into() } else { format!("{prefix}.{key}") }
}

fn without_comment(line: &str) -> &str {
    let is_comment = |at: usize| {
        at == 0
            || (line[..at].ends_with([' ', '\t'])
                && line[..at].matches('"').count().is_multiple_of(2))
    };
    line.match_indices('#')
        .take(8)
        .find(|&(at, _)| is_comment(at))
        .map_or(line, |(at, _)| &line[..at])
        .trim_end()
}

fn split_key(line: &str, syntax: Syntax) -> Option<(&str, &str)> {
    let at = line.find(if syntax == Syntax::Python { &['='][..] } else { &['=', ':'] })?;
    let (keys, value) = (line[..at].trim(), &line[at + 1..]);
    // Python may annotate a name, and assign to several at once.
    let keys = keys.split(':').next()?.trim_matches(['"', '\'']);
    let is_name = |key: &str| {
        !key.is_empty()
            && !key.starts_with('-')
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
    };
    (keys.split(", ").all(is_name) && !value.starts_with(['=', '/']))
        .then(|| (keys, value.trim().trim_end_matches(',')))
}

fn add(prefix: &str, keys: &str, value: &str, all: &mut Vec<Entry>) {
    if keys.contains(',') {
        let assigned = keys.split(", ").zip(value.split(", "));
        return all.extend(assigned.map(|(key, text)| Entry::new(joined(prefix, key), text)));
    }
    let path = joined(prefix, keys);
    // `a=1, b=2` are siblings, and in `a=Call(b=2)` or `a: {b: 2}` the rest belongs to the first.
    let first_end = value
        .find(['(', '{', '[', '"', '\'', ','])
        .filter(|&at| value[at..].starts_with(", ") && value.contains('='));
    all.push(Entry::new(path.clone(), &value[..first_end.unwrap_or(value.len())]));
    if !value.starts_with(['"', '\'']) && !value.contains("--") {
        let owner = if first_end.is_some() { prefix } else { &path };
        for_each_pair(value, |key, value| {
            let text = if value.quoted { format!("'{}'", value.text) } else { value.text.into() };
            all.push(Entry::new(joined(owner, key), text));
        });
    }
}

/// Sets each key, with references to others followed. In data, a key that recurs is in a list of
/// maps, whose first item counts.
pub fn settle(entries: &[Entry], syntax: Syntax, settings: &mut Settings) {
    let ordered: Vec<&Entry> = if syntax == Syntax::Data {
        entries.iter().rev().collect()
    } else {
        entries.iter().collect()
    };
    for Entry { path, text, .. } in &ordered {
        let value = if syntax == Syntax::Python {
            python_value(text, settings)
        } else {
            Some(unquoted(text).to_owned())
        };
        settings
            .set(path, value.as_deref().filter(|value| is_known(value) && !value.contains("${")));
    }
    // OmegaConf's `${model.size}`, and `${.size}` for a sibling.
    for Entry { path, text, .. } in ordered {
        let Some(target) =
            unquoted(text).strip_prefix("${").and_then(|rest| rest.strip_suffix('}'))
        else {
            continue;
        };
        let beside = path.rsplit_once('.').map_or("", |(parent, _)| parent);
        let places = [
            target.strip_prefix('.').map_or(target.into(), |name| joined(beside, name)),
            target.trim_start_matches("training.").into(),
        ];
        let value = places.iter().find_map(|place| settings.exact(place)).map(String::from);
        settings.note(path, value);
    }
}

pub fn unquoted(text: &str) -> &str {
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text)
}

fn python_value(text: &str, settings: &Settings) -> Option<String> {
    let variable = |name: &str| settings.exact(&name.to_ascii_lowercase());
    if let Some(number) = evaluate(text, &|name| variable(name)?.parse().ok()) {
        return Some(number.to_string());
    }
    let is_variable = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !["True", "False", "None"].contains(&text);
    match text {
        _ if is_variable => variable(text).map(String::from),
        _ if text.starts_with("args.") || text.starts_with("os.") || text.contains(" if ") => None,
        _ => Some(unquoted(text).into()),
    }
}
