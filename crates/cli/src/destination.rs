//! The one file that a command's `--out` names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::files;

pub struct Destination {
    path: PathBuf,
    may_replace: bool,
}

impl Destination {
    /// Refuses now, before any work, what could not be written later.
    pub fn new(path: &Path, may_replace: bool) -> Result<Self> {
        ensure!(path != Path::new("-"), "--out: give a file. Standard output takes the report");
        // A link stays, and the file that it points to is written.
        let target = path.is_symlink().then(|| path.canonicalize().ok()).flatten();
        let destination = Self { path: target.unwrap_or_else(|| path.into()), may_replace };
        files::check_writable(&destination.path)?;
        destination.check_is_free()?;
        Ok(destination)
    }

    pub fn write(&self, contents: impl AsRef<[u8]>) -> Result<()> {
        self.check_is_free()?;
        let earlier = fs::metadata(&self.path);
        files::write(&self.path, contents)?;
        let Ok(earlier) = earlier else { return Ok(()) };
        fs::set_permissions(&self.path, earlier.permissions())
            .with_context(|| format!("cannot keep the permissions of {}", self.path.display()))
    }

    fn check_is_free(&self) -> Result<()> {
        ensure!(
            self.may_replace || self.path.symlink_metadata().is_err(),
            "{} exists. Give --force to replace it, or another --out",
            self.path.display()
        );
        Ok(())
    }
}
