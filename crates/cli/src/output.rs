//! Results go to standard output; progress and errors go to standard error.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use comfy_table::{CellAlignment, presets};
use flopcast_report::Table;
use serde::Serialize;

const LINE_WIDTH: usize = 96;

/// Gives `write` a buffered standard output, and flushes it.
pub fn stream(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).context("cannot write to standard output")
}

/// Prints a result, ending it with exactly one newline.
pub fn print(text: impl Display) -> Result<()> {
    stream(|out| writeln!(out, "{}", text.to_string().trim_end()))
}

/// Prints the parts that are not empty, with a blank line between them.
pub fn print_sections(sections: impl IntoIterator<Item = String>) -> Result<()> {
    let filled: Vec<_> = sections.into_iter().filter(|section| !section.is_empty()).collect();
    print(harmless(&filled.join("\n\n")))
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)?)
}

/// Progress or a warning. One that cannot be shown is no reason to stop.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", harmless(&text.to_string()));
}

/// A file may come from anyone, and its control characters would command the terminal.
fn harmless(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}

/// A table as aligned text, with columns of numbers to the right.
pub fn table(table: &Table) -> String {
    let mut text = comfy_table::Table::new();
    text.load_preset(presets::NOTHING).add_rows(&table.rows);
    if table.rows.is_empty() {
        return String::new();
    }
    if !table.header.is_empty() {
        text.set_header(&table.header);
    }
    for (index, column) in text.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if table.is_numeric(index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    text.trim_fmt()
}

/// `body` indented under `title`, or nothing when `body` is empty.
pub fn section(title: &str, body: &str) -> String {
    let lines: String = body.lines().map(|line| format!("\n  {line}")).collect();
    if lines.is_empty() { lines } else { format!("{title}{lines}") }
}

/// Sentences as a list under `title`, or nothing when there are none.
pub fn bullets(title: &str, sentences: &[String]) -> String {
    let item = |sentence: &String| format!("- {}\n", paragraph(sentence).replace('\n', "\n  "));
    section(title, &sentences.iter().map(item).collect::<String>())
}

/// Prose, broken into lines that are easy to read.
pub fn paragraph(text: &str) -> String {
    let whole_words = textwrap::Options::new(LINE_WIDTH).break_words(false);
    textwrap::fill(text, whole_words.word_splitter(textwrap::WordSplitter::NoHyphenation))
}
