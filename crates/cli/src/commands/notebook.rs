//! `flopcast notebook`

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use flopcast_model::InputError;
use flopcast_notebook::{
    self as notebook, Block, Cell, LARGEST_FILE_BYTES, Link, Notebook, Output,
};
use serde_json::json;

use super::Answer;
use crate::context::Context;
use crate::{files, output};

const EXAMPLES: &str = "\
Examples:
  flopcast notebook --example llama2-13b-fix
  flopcast notebook --example nebius-gpt3 --markdown
  flopcast notebook --link '#model=llama3-70b&gpu=h100-sxm&nodes=8'

The exit status is 1 when a cell's answer is no, and 2 when a cell cannot be run.";

/// Charts are not printed, so any width will do.
const CHART_WIDTH: u32 = 640;

/// Run a notebook that the page saved, a shared link or an example
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Print a Markdown report
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print each cell's text and tables as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Source {
    /// A notebook file, or - for standard input
    file: Option<PathBuf>,
    /// A link to a plan or a notebook. Nothing is fetched: the link holds it all
    #[arg(long)]
    link: Option<String>,
    /// A bundled example
    #[arg(long, value_parser = clap::builder::PossibleValuesParser::new(notebook::EXAMPLES.iter().map(|example| example.id)))]
    example: Option<String>,
}

impl Source {
    fn open(&self) -> Result<Notebook> {
        if let Some(path) = &self.file {
            let text = files::read_text(path, LARGEST_FILE_BYTES as u64 >> 20)?;
            return Notebook::from_json(&text).with_context(|| path.display().to_string());
        }
        if let Some(example) =
            notebook::EXAMPLES.iter().find(|example| Some(example.id) == self.example.as_deref())
        {
            return Ok(example.notebook());
        }
        match Link::parse(self.link.as_deref().unwrap_or_default())? {
            Some(link) => Ok(link.into()),
            None => bail!(InputError::new("link", "it holds no plan. Give all of it, in quotes")),
        }
    }
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let notebook = args.source.open()?;
    let planner = context.planner();
    let without_charts = |cell| {
        let mut result =
            notebook::run(cell, &notebook::Context { planner, width: CHART_WIDTH }, &mut |_| {});
        result.blocks.retain(|block| !matches!(block, Block::Chart { .. }));
        result
    };
    let results: Vec<Output> = notebook.cells.iter().map(without_charts).collect();
    let cells = || notebook.cells.iter().zip(&results);
    if args.markdown {
        output::print(notebook::markdown(&notebook, &results))?;
    } else if args.json {
        let cell = |(cell, result): (&Cell, &Output)| json!({"title": cell.heading(), "passed": result.passed, "blocks": result.blocks});
        output::print_json(
            &json!({"title": notebook.title, "cells": cells().map(cell).collect::<Vec<_>>()}),
        )?;
    } else {
        let sections = cells().map(|(cell, result)| {
            let blocks: Vec<_> = result.blocks.iter().map(text).collect();
            output::section(cell.heading(), &blocks.join("\n\n"))
        });
        output::print_sections([notebook.title.clone()].into_iter().chain(sections))?;
    }
    let problem =
        (1..).zip(&results).find_map(|(number, result)| Some((number, result.problems().next()?)));
    match problem {
        Some((number, error)) => bail!("cell {number}: {error}"),
        None => Ok(results.iter().all(|result| result.passed).into()),
    }
}

fn text(block: &Block) -> String {
    match block {
        Block::Text(text) => output::paragraph(text),
        Block::Problem(error) => format!("Problem: {error}"),
        Block::List { title, items } => output::bullets(title, items),
        Block::Table { title, table, .. } if title.is_empty() => output::table(table),
        Block::Table { title, table, .. } => output::section(title, &output::table(table)),
        Block::Chart { .. } => String::new(),
    }
}
