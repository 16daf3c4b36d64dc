//! Headings of a runs table that mean a field without being its name. To ignore one would forecast
//! that field's default.

use flopcast_model::fields::Record;
use flopcast_model::{InputError, Job, Request, quoted};

use super::header::{Column, Header};
use super::table_error;

/// The frameworks' and NeMo's tables' own names, as [`bare`] leaves them.
const SYNONYMS: [(&str, &[&str]); 11] = [
    ("seq_len", &["sequencelength", "seqlength", "maxseqlen", "maxseqlength", "contextlength"]),
    ("global_batch", &["gbs", "totalbatch"]),
    ("micro_batch", &["mbs", "perdevicetrainbatch", "perdevicebatch"]),
    ("tp", &["tensorparallel", "tensormodelparallel"]),
    ("pp", &["pipelineparallel", "pipelinemodelparallel"]),
    ("cp", &["contextparallel"]),
    ("ep", &["expertparallel", "expertmodelparallel"]),
    ("etp", &["experttensorparallel"]),
    ("vp", &["vpp", "virtualpipelineparallel", "virtualpipelinemodelparallel"]),
    ("gpus", &["numgpus", "ngpus", "gpucount", "world"]),
    ("nodes", &["numnodes", "nnodes"]),
];

/// Headings that may mean either of two fields, or whose values are not the field's.
const UNCLEAR: [(&[&str], &[&str]); 4] = [
    (&["global_batch", "micro_batch"], &["batch", "bs", "trainbatch"]),
    (&["recompute"], &["gradientcheckpointing", "activationcheckpointing"]),
    (&["sharding"], &["zero", "zerostage", "fsdp"]),
    (&["precision"], &["dtype"]),
];

/// Shorter names differ from other words by one letter.
const SHORTEST_MISSPELT: usize = 6;

/// Reads each synonym as its field, and refuses a heading that is unclear or misspelt. Beside the
/// field's own column, such a heading is ignored.
pub(super) fn settle(header: &mut Header) -> Result<(), InputError> {
    let stated: Vec<String> = header.columns.iter().map(|column| column.name.clone()).collect();
    let mut others = std::mem::take(&mut header.ignored);
    let fields = || Request::fields().filter(|field| !stated.iter().any(|name| name == field.name));
    others.retain(|(index, heading)| {
        let heading = bare(heading);
        let Some(field) = fields().find(|field| is_name_of(field.name, &heading)) else {
            return true;
        };
        header.columns.push(Column { index: *index, name: field.name.into(), kind: field.kind });
        false
    });
    let lacks = |field: &str| header.columns.iter().all(|column| column.name != field);
    for (_, heading) in &others {
        if let Some(meant) = likely_meaning(&bare(heading), lacks) {
            return Err(table_error(format!(
                "the column {} is not known. Name it {meant}, or take it out",
                quoted(heading)
            )));
        }
    }
    header.ignored = others;
    Ok(())
}

fn is_name_of(field: &str, heading: &str) -> bool {
    let is_synonym = |(name, others): &(&str, &[&str])| *name == field && others.contains(&heading);
    bare(field) == heading || SYNONYMS.iter().any(is_synonym)
}

fn likely_meaning(heading: &str, lacks: impl Fn(&str) -> bool) -> Option<String> {
    if let Some((fields, _)) = UNCLEAR.iter().find(|(_, headings)| headings.contains(&heading)) {
        return lacks(fields[0]).then(|| fields.join(" or "));
    }
    // A log's export may count an `epoch`, and a job's length bears on no step.
    let of_step = Request::fields().map(|field| field.name).filter(|name| !Job::has_field(name));
    of_step
        .filter(|name| name.len() >= SHORTEST_MISSPELT && name.len().abs_diff(heading.len()) < 5)
        .find(|name| lacks(name) && strsim::osa_distance(&bare(name), heading) == 1)
        .map(String::from)
}

/// `Tensor parallel size` is `tensorparallel`.
fn bare(heading: &str) -> String {
    let letters = heading.replace(|c: char| !c.is_alphanumeric(), "").to_ascii_lowercase();
    letters.trim_end_matches("size").trim_end_matches("degree").into()
}
