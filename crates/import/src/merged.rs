//! The one setup that several files give together, such as a script and its DeepSpeed config.

use std::collections::BTreeMap;

use flopcast_model::fields::Value;
use flopcast_model::{Catalog, InputError, Request, Task};

use crate::hf::ModelConfig;
use crate::settings::Claim;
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
}

impl Merged {
    pub fn new(files: &[File]) -> Result<Self, InputError> {
        let mut merged = Self::default();
        let setups: Vec<_> = files.iter().map(|(name, file)| (*name, setup_of(file))).collect();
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
        if !is_stated("global_batch") && !is_stated("global_batch_tokens") {
            let is_config = |own: &FileSetup| {
                !own.awaits_config && own.claim_on("engine") == Some(Claim::Stated)
            };
            let has_config = setups.iter().any(|(_, own)| is_config(own));
            let whole = setups.iter().filter(|(_, own)| has_config || !own.awaits_config);
            merged.replica_batch = whole.filter_map(|(_, setup)| setup.replica_batch).next_back();
            if let Some(gpus) = merged.request.cluster.gpus {
                set_global_batch(&mut merged.request, merged.replica_batch, gpus)?;
            }
        }
        Ok(merged)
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
        let mut request = self.request.over(base)?;
        if self.replica_batch.is_some()
            && is_open(&request, "global_batch")
            && let Ok(scenario) = request.scenario(catalog)
        {
            set_global_batch(&mut request, self.replica_batch, scenario.cluster.gpus)?;
        }
        if self.loads_in_4_bits {
            if !matches!(request.workload.task, None | Some(Task::Lora | Task::Qlora)) {
                return Err(InputError::new(
                    "task",
                    "the config loads the weights in 4 bits, which cannot be trained. \
                     Give qlora, or the config of the 16-bit model",
                ));
            }
            request.workload.task = Some(Task::Qlora);
        }
        Ok(request)
    }

    /// The fields that a file sets and nothing settles. A default would plan another job.
    pub fn unsettled(&self, request: &Request) -> Vec<InputError> {
        let open = self.unknown_fields.iter().filter(|(field, _)| is_open(request, field));
        let error = |(field, file): &(&str, String)| {
            InputError::new(
                *field,
                format!("{file} takes it from outside the file. Give its value"),
            )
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
        if is_claimed("model") {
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

fn is_open(request: &Request, field: &str) -> bool {
    let in_tokens = field == "global_batch" && request.workload.global_batch_tokens.is_some();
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
    request.replace("global_batch", &(sequences * replicas.ceil()).to_string())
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
