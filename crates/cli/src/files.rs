//! Reading within a limit, and writing that leaves no half-written file.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow, ensure};
use flopcast_model::InputError;

use crate::staged::Staged;

/// A file, and its length where it has one. The path `-` is standard input.
pub fn open(path: &Path) -> Result<(Box<dyn Read>, u64)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), 0));
    }
    let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
    let (length, file) = opened.with_context(|| unreadable(path))?;
    Ok((Box::new(file), length))
}

pub fn unreadable(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// Words a reader's objection to a file as a whole.
pub fn refusal(path: &Path) -> impl Fn(InputError) -> Error {
    move |error| anyhow!("{}: {}", path.display(), error.message)
}

/// Reads at most `limit_mib` MiB of text: UTF-8, or what its byte order mark says.
pub fn read_text(path: &Path, limit_mib: u64) -> Result<String> {
    let too_large = || format!("{} is too large. The limit is {limit_mib} MiB", path.display());
    let ((source, length), limit) = (open(path)?, limit_mib << 20);
    ensure!(length <= limit, too_large());
    // A pipe has no length, so the read itself is bounded too.
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).with_context(|| unreadable(path))?;
    ensure!(bytes.len() as u64 <= limit, too_large());
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// A file to write.
pub struct NewFile<'a> {
    pub path: &'a Path,
    pub contents: &'a [u8],
    pub executable: bool,
}

/// Writes one file whole, or leaves its path as it was.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_all(&[NewFile { path, contents: contents.as_ref(), executable: false }])
}

/// Writes files, and makes their folders. None is replaced until all are on disk. Scripts go first
/// and come back last, so that a kill leaves none to start a mix of old and new files.
pub fn write_all(files: &[NewFile]) -> Result<()> {
    let failed = |file: &NewFile| format!("cannot write {}", file.path.display());
    let staged = files.iter().map(|file| Ok((file, stage(file).with_context(|| failed(file))?)));
    let mut staged = staged.collect::<Result<Vec<_>>>()?;
    let is_old_script = |file: &&NewFile| file.executable && files.len() > 1 && file.path.exists();
    for file in files.iter().filter(is_old_script) {
        fs::remove_file(file.path).with_context(|| failed(file))?;
    }
    staged.sort_by_key(|(file, _)| file.executable);
    for (file, staged) in staged {
        staged.place(file.path).with_context(|| failed(file))?;
    }
    Ok(())
}

/// Whether two paths lead to one file that exists.
pub fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// Fails where [`write`] would, but for a full disk, and leaves nothing behind.
pub fn check_writable(path: &Path) -> Result<()> {
    let check = || {
        let existing = folder_of(path)?.ancestors().find(|folder| folder.exists());
        anyhow::Ok(tempfile::tempfile_in(existing.unwrap_or(Path::new(".")))?)
    };
    check().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// The folder of a file that is about to be written.
fn folder_of(path: &Path) -> Result<&Path> {
    let replaceable = fs::metadata(path).map_or(true, |found| found.is_file());
    ensure!(replaceable, "it exists and is not a regular file. Give another path");
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let folder = folder.unwrap_or(Path::new("."));
    ensure!(!folder.is_file(), "{} is a file, not a folder. Give another path", folder.display());
    Ok(folder)
}

fn stage(file: &NewFile) -> Result<Staged> {
    let folder = folder_of(file.path)?;
    fs::create_dir_all(folder)?;
    Ok(Staged::new(folder, file.contents, file.executable)?)
}

#[cfg(test)]
mod tests {
    use tempfile::NamedTempFile;

    use super::*;

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let file = NamedTempFile::new().unwrap();
        file.as_file().set_len(1 << 20).unwrap();
        assert_eq!(read_text(file.path(), 1).unwrap().len(), 1 << 20);
        file.as_file().set_len((1 << 20) + 1).unwrap();
        assert!(read_text(file.path(), 1).unwrap_err().to_string().contains("The limit is 1 MiB"));
    }

    #[test]
    fn one_failure_leaves_every_file_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        let kept = folder.path().join("kept");
        write(&kept, "old").unwrap();
        let under_a_file = kept.join("inner");
        let files = [&kept, &under_a_file].map(|path| NewFile {
            path,
            contents: b"new",
            executable: false,
        });
        assert!(write_all(&files).is_err());
        assert_eq!(fs::read(&kept).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
