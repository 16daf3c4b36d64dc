//! Streams a user's file into the reader that tells its kind.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flopcast_import::{FileSetup, Imported, Reader};
use flopcast_model::{Catalog, Request};

use crate::{files, output, tables};

const PIECE_BYTES: usize = 1 << 18;

/// The path `-` is standard input.
pub fn read(path: &Path, catalog: &Catalog) -> Result<Imported> {
    let ((source, length), refused) = (files::open(path)?, files::refusal(path));
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut reader = Reader::named(&name).of_length(length).map_err(&refused)?;
    let failed = || files::unreadable(path);
    let mut text =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut piece = Vec::with_capacity(PIECE_BYTES);
    while text.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut piece).with_context(failed)? > 0 {
        reader.feed(&piece).map_err(&refused)?;
        piece.clear();
    }
    let imported = reader.finish(catalog).map_err(refused)?;
    if let Imported::Runs(table) = &imported {
        tables::warn_of_ignored_columns(path, table);
    }
    Ok(imported)
}

/// A file of any kind that gives one setup, for `--from`.
pub fn read_setup(path: &Path, catalog: &Catalog) -> Result<Imported> {
    let imported = read(path, catalog)?;
    match &imported {
        Imported::Runs(table) if table.rows.len() != 1 => {
            bail!(
                "{} holds {} runs. Give a table of one, or use predict",
                path.display(),
                table.rows.len()
            )
        }
        Imported::Runs(table) => {
            drop(table.rows[0].value.clone().with_context(|| path.display().to_string())?)
        }
        Imported::Model(config) => config.assumptions.iter().for_each(output::note),
        _ => {}
    }
    Ok(imported)
}

/// Says on standard error what a file left open, unless `given` settles it.
pub fn report(path: &Path, setup: &FileSetup, given: &Request) {
    let file = path.display();
    setup.notes.iter().for_each(|note| output::note(format_args!("note: {file}: {note}")));
    let open = setup.left_open_by(given);
    if !open.is_empty() {
        output::note(format_args!("warning: {file}: could not resolve {}", open.join(", ")));
    }
}
