//! The one setup that several files give together, such as a script and its DeepSpeed config.

use std::collections::BTreeMap;

use flopcast_model::fields::Value;
use flopcast_model::{Catalog, InputError, Offload, Request, Task};

use crate::hf::ModelConfig;
use crate::launch::Length;
use crate::precedence::filled;
use crate::settings::Claim;
use crate::settings::SCHEDULE_FIELD;
use crate::slot::field;
use crate::{FileSetup, Imported};

/// A file's name, and what it holds.
type File<'a> = (&'a str, &'a Imported);

/// The order of the files matters only where two of them state different values.
#[derive(Clone, Debug, Default)]
pub struct Merged {
    /// The user's own fields go on top of this.
    pub request: Request,
    /// A sentence for each field that two files state differently. The later file's is taken.
    pub conflicts: Vec<String>,
    /// Each field that a file sets to a value that it does not hold, with that file.
    unknown_fields: Vec<(&'static str, String)>,
    replica_batch: Option<f64>,
    loads_in_4_bits: bool,
    /// The length that a script runs for, with the files' own setup, which sizes its steps.
    length: Option<(Length, Request)>,
    /// The setup of the file that gave the price.
    quote: Option<Request>,
}

impl Merged {
    pub fn new(files: &[File]) -> Result<Self, InputError> {
        let mut merged = Self::default();
        let mut setups: Vec<_> = files.iter().map(|(name, file)| (*name, setup_of(file))).collect();
        join_offloads(&mut setups);
        for claim in [Claim::Header, Claim::Implied, Claim::Stated] {
            setups.iter().try_for_each(|(_, setup)| merged.lay(setup, claim))?;
        }
        // A config describes its model more fully than any script does.
        for (_, file) in files {
            if let Imported::Model(config) = file {
                merged.set_model(Some(config));
            }
        }
        merged.conflicts = conflicts(&setups);
        for (name, setup) in &setups {
            let of_file = setup.unknown_fields.iter().map(|&field| (field, name.to_string()));
            merged.unknown_fields.extend(of_file);
        }
        let is_stated =
            |field| setups.iter().any(|(_, setup)| setup.claim_on(field) == Some(Claim::Stated));
        if !is_stated(field!(workload.global_batch).name)
            && !is_stated(field!(workload.global_batch_tokens).name)
        {
            let is_config = |own: &FileSetup| {
                !own.awaits_config
                    && own.claim_on(field!(software.engine).name) == Some(Claim::Stated)
            };
            let has_config = setups.iter().any(|(_, own)| is_config(own));
            let whole = setups.iter().filter(|(_, own)| has_config || !own.awaits_config);
            merged.replica_batch = whole.filter_map(|(_, setup)| setup.replica_batch).next_back();
            if let Some(gpus) = merged.request.cluster.gpus {
                set_global_batch(&mut merged.request, merged.replica_batch, gpus)?;
            }
        }
        let last_first = || setups.iter().rev().map(|(_, setup)| setup);
        let length = last_first().find_map(|setup| setup.length);
        merged.length = length.map(|length| (length, merged.request.clone()));
        let price = merged.request.cluster.usd_per_gpu_hour;
        let mut requests = last_first().map(|setup| &setup.request);
        merged.quote =
            requests.find(|own| price.is_some() && own.cluster.usd_per_gpu_hour == price).cloned();
        Ok(merged)
    }

    /// Drops what the files say of a field that the user is about to give.
    pub fn yield_to(&mut self, field: &str) {
        match (field, &self.length) {
            ("usd_per_gpu_hour", _) => (self.quote, self.request.cluster.priced_gpu) = (None, None),
            ("epochs", _) | ("tokens" | "samples", Some((Length::Steps(_), _))) => {
                self.length = None
            }
            _ => {}
        }
    }

    /// Takes the model of a config. `None` is for a model that the request will name instead.
    pub fn set_model(&mut self, config: Option<&ModelConfig>) {
        self.loads_in_4_bits = config.is_some_and(|config| config.loads_in_4_bits);
        match config {
            Some(config) => self.request.set_custom_model(&config.model),
            None => self.request.clear_changes("model"),
        }
    }

    /// `base`, such as a log's setup, with this one on top. The batch and the task may follow only
    /// from the whole.
    pub fn over(&self, base: Request, catalog: &Catalog) -> Result<Request, InputError> {
        self.completed(self.request.over(base), catalog)
    }

    /// A row of a table, with this setup only where the row leaves a field open.
    pub fn under(&self, row: Request, catalog: &Catalog) -> Result<Request, InputError> {
        self.completed(filled(row, &self.request, catalog)?, catalog)
    }

    fn completed(&self, request: Request, catalog: &Catalog) -> Result<Request, InputError> {
        let mut request = self.with_batch(request, catalog)?;
        if self.loads_in_4_bits && request.workload.model == self.request.workload.model {
            if !matches!(request.workload.task, None | Some(Task::Lora | Task::Qlora)) {
                return Err(InputError::new(
                    "task",
                    "the config loads the weights in 4 bits, which cannot be trained. \
                     Give qlora, or the config of the 16-bit model",
                ));
            }
            request.workload.task = Some(Task::Qlora);
        }
        if let Some((length, own)) = &self.length {
            let own = self.with_batch(own.clone(), catalog)?;
            let scenario = own.scenario(catalog).or_else(|_| request.scenario(catalog));
            // A setup that does not resolve gets its own error later.
            if let Ok(scenario) = scenario {
                length.apply(&mut request, &scenario.workload)?;
            }
        }
        if let Some(quote) = &self.quote {
            request.keep_price_with(quote, catalog);
        }
        Ok(request)
    }

    fn with_batch(&self, mut request: Request, catalog: &Catalog) -> Result<Request, InputError> {
        if self.replica_batch.is_some()
            && is_open(&request, field!(workload.global_batch).name)
            && let Ok(scenario) = request.scenario(catalog)
        {
            set_global_batch(&mut request, self.replica_batch, scenario.cluster.gpus)?;
        }
        Ok(request)
    }

    /// The fields that a file sets and nothing settles. A default would plan another job.
    pub fn unsettled(&self, request: &Request) -> Vec<InputError> {
        let open = self.unknown_fields.iter().filter(|(field, _)| is_open(request, field));
        let error = |(field, file): &(&str, String)| {
            let problem = match *field {
                SCHEDULE_FIELD => "has a schedule that flopcast cannot forecast. Give the nearest",
                _ => "takes it from outside the file. Give its value",
            };
            InputError::new(*field, format!("{file} {problem}"))
        };
        open.map(error).collect()
    }

    /// Pins the fields on which `setup` has this claim.
    fn lay(&mut self, setup: &FileSetup, claim: Claim) -> Result<(), InputError> {
        let is_claimed = |name: &str| setup.claim_on(name) == Some(claim);
        let mut fields = setup.request.values();
        // A field replaces its alternative, as a GPU does a node, unless one file has both.
        fields.retain(|(name, value)| {
            is_claimed(name) || self.request.get(name).as_ref() == Some(value)
        });
        if is_claimed(field!(workload.model).name) {
            self.request.clear_changes("model");
        }
        for (name, value) in fields.iter().filter(|(name, _)| is_claimed(name)) {
            self.request.replace(name, &value.to_string())?;
        }
        fields.iter().try_for_each(|(name, value)| self.request.set(name, &value.to_string()))
    }
}

fn setup_of(file: &Imported) -> FileSetup {
    match (file, file.setup()) {
        (_, Some(setup)) => setup.clone(),
        (Imported::Model(_), _) => FileSetup::default(),
        _ => FileSetup { request: file.request(), ..FileSetup::default() },
    }
}

/// A script offloads activations and its engine's config the state, so each may state one member.
fn join_offloads(setups: &mut [(&str, FileSetup)]) {
    let states =
        |setup: &FileSetup| setup.claim_on(field!(layout.offload).name) == Some(Claim::Stated);
    let stating = setups.iter_mut().filter(|(_, setup)| states(setup));
    let stated: Vec<_> =
        stating.filter_map(|(_, setup)| setup.request.layout.offload.as_mut()).collect();
    let all = stated.iter().fold(Offload::NONE, |all, own| all.union(**own));
    let is_part = |own: Offload| {
        own != Offload::NONE && own.members().all(|member| all.members().any(|kept| kept == member))
    };
    if stated.iter().all(|own| is_part(**own)) {
        stated.into_iter().for_each(|own| *own = all);
    }
}

fn is_open(request: &Request, field: &str) -> bool {
    let in_tokens = field == field!(workload.global_batch).name
        && request.workload.global_batch_tokens.is_some();
    request.get(field).is_none() && !in_tokens
}

fn set_global_batch(
    request: &mut Request,
    replica_batch: Option<f64>,
    gpus: u32,
) -> Result<(), InputError> {
    let Some(sequences) = replica_batch else { return Ok(()) };
    let sizes = [request.layout.tp, request.layout.pp, request.layout.cp];
    let replicas = f64::from(gpus) / sizes.into_iter().flatten().map(f64::from).product::<f64>();
    // Sizes that do not divide the GPUs get their own error later.
    request.workload.global_batch = Some((sequences * replicas.ceil()) as u32);
    request.workload.global_batch_tokens = None;
    request.check()
}

fn conflicts(setups: &[(&str, FileSetup)]) -> Vec<String> {
    let (mut stated, mut all) = (BTreeMap::<String, (&str, Value)>::new(), Vec::new());
    for (file, setup) in setups {
        let is_stated = |(name, _): &(String, Value)| setup.claim_on(name) == Some(Claim::Stated);
        for (name, value) in setup.request.values().into_iter().filter(is_stated) {
            let earlier = stated.insert(name.clone(), (file, value.clone()));
            if let Some((other, before)) = earlier.filter(|(_, before)| *before != value) {
                all.push(format!("{name} is {before} in {other}, and {value} in {file}"));
            }
        }
    }
    all
}
