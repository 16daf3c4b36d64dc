//! Models in the local Hugging Face cache, found as `huggingface_hub` finds them (its
//! `constants.py` and `try_to_load_from_cache`). Nothing is downloaded.

use std::path::PathBuf;
use std::{env, fs};

/// The `config.json` of a repository's main branch.
pub fn config_of(id: &str) -> Option<PathBuf> {
    let repository = folder()?.join(format!("models--{}", id.replace('/', "--")));
    let commit = fs::read_to_string(repository.join("refs/main")).ok()?;
    let config = repository.join("snapshots").join(commit.trim()).join("config.json");
    config.is_file().then_some(config)
}

fn folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let folder = variable("HF_HUB_CACHE")
        .or_else(|| variable("HUGGINGFACE_HUB_CACHE"))
        .or_else(|| Some(variable("HF_HOME")?.join("hub")))
        .unwrap_or_else(|| {
            variable("XDG_CACHE_HOME").unwrap_or("~/.cache".into()).join("huggingface/hub")
        });
    match folder.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(folder),
    }
}
