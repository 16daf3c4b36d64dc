//! A job whose `--model` is a folder on this machine starts from that folder.

use std::path::Path;

use flopcast_export::Launcher;
use flopcast_model::{Catalog, Framework};

use super::cannot;
use crate::Result;
use crate::export::ExportQuestion;

/// `given` is the folder or its config.json. What the user named in another flag stays.
pub fn start_from(given: &Path, question: &mut ExportQuestion, catalog: &Catalog) -> Result<()> {
    let ExportQuestion { request, target, options, .. } = question;
    let mut folder = std::path::absolute(given).map_err(cannot("read", given))?;
    if folder.ends_with("config.json") {
        folder.pop();
    }
    // A pod or a rented node does not see this machine's folders.
    let is_remote = matches!(options.launcher, Some(Launcher::Kubernetes | Launcher::Skypilot));
    if !folder.is_dir() || is_remote || !options.checkpoint.is_empty() {
        return Ok(());
    }
    // The export itself says best why a job is refused.
    let Ok(job) = target.constrain(request, catalog).and_then(|job| job.scenario(catalog)) else {
        return Ok(());
    };
    let path = folder.to_string_lossy();
    if !job.workload.pre_trains() {
        if holds_weights(&folder) && target.uses("checkpoint", options.launcher) {
            options.checkpoint = path.into();
        }
    } else if job.software.framework == Framework::HfTrainer && job.model.hf_id.is_empty() {
        // Pre-training takes the folder's shape and tokenizer, and not its weights.
        request.set("model.hf_id", &path)?;
    }
    Ok(())
}

fn holds_weights(folder: &Path) -> bool {
    let is_weights =
        |name: &str| name.ends_with(".safetensors") || name.starts_with("pytorch_model");
    let mut entries = folder.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| is_weights(&entry.file_name().to_string_lossy()))
}
