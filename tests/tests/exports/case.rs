//! An export, with the plan that a checker compares it with.

use std::fs;
use std::path::Path;

use flopcast_data::{catalog, constants};
use flopcast_export::{Export, ExportOptions, Target, export};
use flopcast_model::fields::Record;
use flopcast_model::operators::Work;
use flopcast_model::{
    Architecture, InputError, Layout, Plan, Request, SearchOptions, Setup, search,
};
use serde_json::{Map, Value, json};

pub struct Case {
    target: Target,
    request: Request,
    options: ExportOptions,
    exported: Export,
}

impl Case {
    /// `Ok(None)` when nothing fits.
    pub fn new(target: Target, fields: &[(&str, &str)]) -> Result<Option<Self>, InputError> {
        let (mut request, mut options) = (Request::default(), ExportOptions::default());
        for (name, text) in fields {
            if ExportOptions::has_field(name) {
                options.set(name, text)
            } else {
                request.set(name, text)
            }?;
        }
        // A refused export would go on to search every other target, which a sample need not wait for.
        let constrained = target.constrain(&request, catalog())?;
        search(
            &constrained.scenario(catalog())?,
            &constrained.layout,
            constants(),
            &SearchOptions::top(1),
        )?;
        let exported = export(target, &request, catalog(), constants(), &options)?;
        Ok((!exported.files.is_empty()).then_some(Self { target, request, options, exported }))
    }

    /// From `name=value` words.
    pub fn parse(target: Target, text: &str) -> Self {
        let fields: Vec<_> = text.split(' ').map(|field| field.split_once('=').unwrap()).collect();
        match Self::new(target, &fields) {
            Ok(case) => case.unwrap_or_else(|| panic!("{text} does not fit")),
            Err(error) => panic!("{text}: {error}"),
        }
    }

    pub fn write(&self, folder: &Path) {
        for file in &self.exported.files {
            let path = folder.join("files").join(&file.path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, &file.text).unwrap();
        }
        let launcher = self.options.launcher.or(self.target.launchers().first().copied());
        let plans: Vec<_> = self.exported.plans.iter().map(describe).collect();
        let case = json!({
            "asked": self.request,
            "options": as_map(&self.options),
            "launcher": launcher,
            "plans": plans,
        });
        fs::write(folder.join("case.json"), case.to_string()).unwrap();
    }
}

fn describe(plan: &Plan) -> Value {
    let setup = &plan.setup;
    let (model, parameters) = (&*setup.model, setup.model.parameters());
    let text_only = Architecture {
        tower_layers: 0,
        tower_extra_params: 0.0,
        extra_params: 0.0,
        ..model.clone()
    };
    let mut described = json!(setup.to_request(catalog()));
    let derived = json!({
        "nodes": setup.cluster.nodes(),
        "dp": setup.dp(),
        "accumulation": setup.accumulation(),
        "chunk_layers": setup.chunk_layers(),
        "generation": setup.cluster.gpu.architecture,
        "shape": as_map(model),
        "parameters": text_only.parameters().total + parameters.prediction,
        "adapted_weights": adapted_weights(setup),
        "tokens_per_s_per_gpu": plan.forecast.tokens_per_s_per_gpu,
    });
    described.as_object_mut().unwrap().extend(derived.as_object().unwrap().clone());
    described
}

/// The frozen weights that the forecast gives adapters to.
fn adapted_weights(setup: &Setup) -> f64 {
    let (mut sum, mut inputs) = (0.0, 0.0);
    for (part, count) in setup.model.parts() {
        setup.for_each_operator(part, &Layout::UNSPLIT, &mut |operator| match (
            operator.name,
            operator.work,
        ) {
            ("adapter down", Work::Matmul(matmul)) => inputs = matmul.inputs,
            ("adapter up", Work::Matmul(matmul)) => {
                sum += f64::from(count) * inputs * matmul.outputs
            }
            _ => {}
        });
    }
    sum
}

fn as_map(record: &impl Record) -> Map<String, Value> {
    record.values().into_iter().map(|(name, value)| (name.into(), json!(value))).collect()
}
