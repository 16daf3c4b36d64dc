//! The SETUP flags: one for each field of a [`Request`].

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::{Arg, ArgAction, ArgMatches, Command};
use flopcast_fit::check::MeasuredRun;
use flopcast_import::Merged;
use flopcast_import::hf::{self, ModelConfig};
use flopcast_model::fields::{Field, Kind};
use flopcast_model::{Catalog, InputError, Request, quoted};

use crate::context::Context;
use crate::{files, imports, output};

const SET: &str = "set";
const FROM: &str = "from";

/// Add it to a command with `#[command(flatten)]`, after the command's own flags.
#[derive(Default)]
pub struct SetupArgs {
    /// The flags that were given, under their fields' names.
    fields: Vec<(&'static str, String)>,
    /// Each `--set NAME=VALUE`.
    changes: Vec<String>,
    /// Files that give a setup together.
    files: Vec<PathBuf>,
}

impl SetupArgs {
    /// Whether no SETUP flag was given.
    pub fn is_empty(&self) -> bool {
        self.fields.is_empty() && self.changes.is_empty() && self.files.is_empty()
    }

    /// The config.json or folder that `--model` names.
    pub fn model_path(&self, catalog: &Catalog) -> Option<&Path> {
        let (_, text) = self.fields.iter().find(|(name, _)| *name == "model")?;
        (text != flopcast_model::CUSTOM && catalog.model(text).is_err()).then(|| Path::new(text))
    }

    /// The fields that `--set` changes in a model that a config.json describes.
    pub fn changes_to_config(&self, catalog: &Catalog) -> impl Iterator<Item = &str> {
        let has_config = self.model_path(catalog).is_some();
        let changes = self.changes.iter().filter(move |_| has_config);
        changes.filter_map(|change| change.split_once('=')?.0.trim().strip_prefix("model."))
    }

    pub fn request(&self, context: &Context) -> Result<Request> {
        Ok(self.read(context)?.over(Request::default())?)
    }

    /// Reads the files, and pins every flag on top of them.
    pub fn read<'a>(&self, context: &'a Context) -> Result<Given<'a>> {
        let catalog = &context.catalog;
        let names: Vec<_> = self.files.iter().map(|path| path.display().to_string()).collect();
        let read = self.files.iter().map(|path| imports::read_setup(path, catalog));
        let read = read.collect::<Result<Vec<_>>>()?;
        let mut files =
            Merged::new(&names.iter().map(String::as_str).zip(&read).collect::<Vec<_>>())?;
        for conflict in &files.conflicts {
            output::note(format_args!("warning: {conflict}. The later file wins"));
        }
        let (models, fields): (Vec<_>, Vec<_>) =
            self.fields.iter().partition(|(name, _)| *name == "model");
        for (_, text) in models {
            let config = config_named(text, catalog)?;
            files.set_model(config.as_ref());
            if config.is_none() {
                files.request.set("model", text)?;
            }
        }
        let changed =
            self.changes.iter().filter_map(|change| Some(change.split_once('=')?.0.trim()));
        fields.iter().map(|(name, _)| *name).chain(changed).for_each(|name| files.yield_to(name));
        let request = &mut files.request;
        // A flag first drops what the file says another way, as --nodes does its GPUs.
        fields.iter().try_for_each(|(name, text)| request.replace(name, text))?;
        fields.iter().try_for_each(|(name, text)| request.set(name, text))?;
        for change in &self.changes {
            let Some((name, text)) = change.split_once('=') else {
                bail!("--set: {} is not NAME=VALUE, such as gpu.memory_gbs=4000", quoted(change));
            };
            request.set(name.trim(), text)?;
        }
        let completed = files.over(Request::default(), catalog)?;
        for (path, file) in self.files.iter().zip(&read) {
            file.setup().into_iter().for_each(|setup| imports::report(path, setup, &completed));
        }
        Ok(Given { merged: files, catalog })
    }
}

/// What the SETUP flags and their files say, which a measured run's own file may complete.
pub struct Given<'a> {
    merged: Merged,
    pub catalog: &'a Catalog,
}

impl Given<'_> {
    pub fn request(&self) -> &Request {
        &self.merged.request
    }

    /// `own`, such as a log's setup, with all of this on top.
    pub fn over(&self, own: Request) -> Result<Request, InputError> {
        self.settled(self.merged.over(own, self.catalog)?)
    }

    /// A row of a table, with as much of this as the row leaves open.
    pub fn under(&self, row: Request) -> Result<Request, InputError> {
        self.settled(self.merged.under(row, self.catalog)?)
    }

    fn settled(&self, request: Request) -> Result<Request, InputError> {
        self.merged.unsettled(&request).into_iter().next().map_or(Ok(request), Err)
    }

    pub fn over_run(&self, run: MeasuredRun) -> Result<MeasuredRun, InputError> {
        Ok(MeasuredRun { request: self.over(run.request)?, ..run })
    }
}

/// The config that `--model` names. A catalog id wins over a file of the same name.
fn config_named(text: &str, catalog: &Catalog) -> Result<Option<ModelConfig>> {
    let path = Path::new(text);
    let names_a_file = path.exists() || text.to_ascii_lowercase().ends_with(".json");
    if catalog.model(text).is_ok() || !names_a_file {
        return Ok(None);
    }
    let file = if path.is_dir() { path.join("config.json") } else { path.into() };
    let text = files::read_text(&file, hf::LARGEST_CONFIG_MIB as u64)?;
    let config = hf::read_config(&text)
        .map_err(|error| anyhow!("--model: {}: {}", file.display(), error.message))?;
    config.assumptions.iter().for_each(output::note);
    Ok(Some(config))
}

/// A field's flag, without its leading dashes.
pub fn flag(field: &str) -> String {
    field.replace('_', "-")
}

pub fn argument(field: &Field, section: &'static str) -> Arg {
    let argument = Arg::new(field.name)
        .long(flag(field.name))
        .help_heading(section)
        .help(field.help())
        // So that `--tp -1` gets the field's own message.
        .allow_negative_numbers(true);
    // The CSV's spelling works too.
    let argument = if field.name.contains('_') { argument.alias(field.name) } else { argument };
    match field.kind {
        Kind::Text if field.name == "model" => argument
            .value_name("ID|FILE")
            .help("The model to train: a catalog id, or a Hugging Face config.json or its folder."),
        Kind::Text => argument.value_name("TEXT"),
        Kind::Count | Kind::Amount => argument.value_name("N"),
        Kind::Switch => argument.value_name("BOOL").num_args(0..=1).default_missing_value("true"),
        Kind::Choice(words) => {
            argument.value_name("WORD").help(format!("{} [{}]", field.help(), words.join(", ")))
        }
    }
}

impl clap::Args for SetupArgs {
    fn augment_args(command: Command) -> Command {
        let fields = Request::SECTIONS
            .into_iter()
            .flat_map(|(section, fields)| fields.iter().map(move |field| argument(field, section)));
        let set = Arg::new(SET)
            .long(SET)
            .value_name("NAME=VALUE")
            .action(ArgAction::Append)
            .help_heading("Custom hardware and models")
            .help(
                "Change a field of the model, GPU or node, such as gpu.memory_gbs=4000. \
                 `flopcast list fields` names them all.",
            );
        let from = Arg::new(FROM)
            .long(FROM)
            .value_name("FILE")
            .value_parser(clap::value_parser!(PathBuf))
            .action(ArgAction::Append)
            .help("Start from the setup in a launch script, config or log. Repeat it for each file of a job");
        // The last of a repeated flag wins, so a command can be recalled and added to.
        command.arg(from).args(fields).arg(set).args_override_self(true)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SetupArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |field: &Field| Some((field.name, matches.get_one::<String>(field.name)?.clone()));
        Ok(Self {
            fields: Request::fields().filter_map(given).collect(),
            files: matches.get_many(FROM).into_iter().flatten().cloned().collect(),
            changes: matches.get_many(SET).into_iter().flatten().cloned().collect(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Reads a command's own flag as `--gpus` is read.
pub fn gpu_count(text: &str) -> Result<u32, String> {
    let request = Request::from_pairs([("gpus", text)]).map_err(|error| error.message)?;
    request.cluster.gpus.ok_or_else(|| Kind::Count.expected(text))
}
