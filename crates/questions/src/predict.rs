//! A forecast for every row of a table of runs. Nothing is searched.

use std::num::NonZero;
use std::thread;

use flopcast_import::table::{Row, Table};
use flopcast_model::{
    Constants, Fit, Forecast, InputError, MemoryKind, Run, RunRow, Setup, format,
};
use serde::Serialize;

use crate::{Context, Listener, Question, Result};

const COLUMNS: &str =
    "row,step_time_s,step_time_low_s,step_time_high_s,peak_memory_gib,fit,error,note";

#[derive(Clone, Debug)]
pub struct PredictQuestion {
    pub table: Table<RunRow>,
}

/// One for each row, in order.
pub struct Predictions(pub Vec<Predicted>);

/// In the order of the CSV's columns, after the row's number.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Predicted {
    pub step_time_s: Option<f64>,
    pub step_time_low_s: Option<f64>,
    pub step_time_high_s: Option<f64>,
    pub peak_memory_gib: Option<f64>,
    pub fit: Fit,
    pub error: Option<String>,
    pub note: Option<String>,
}

impl Question for PredictQuestion {
    type Answer = Predictions;

    fn answer(self, context: &Context, _: &mut dyn Listener) -> Result<Predictions> {
        let of_row = |row: &Row<RunRow>| {
            let run = row.value.clone().and_then(|row| Run::new(row, &context.catalog));
            run.map_or_else(unreadable, |run| predict(&run, &context.constants))
        };
        Ok(Predictions(on_every_core(&self.table.rows, of_row)))
    }
}

/// `work` of each item, in order.
fn on_every_core<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let shares = items.chunks(items.len().div_ceil(cores).max(1));
    thread::scope(|scope| {
        let workers: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>()))
            .collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined
            .flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

impl Predictions {
    pub fn write_csv(&self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        writeln!(out, "{COLUMNS}")?;
        let mut file = csv::WriterBuilder::new().has_headers(false).from_writer(out);
        self.0.iter().enumerate().try_for_each(|row| file.serialize(row))?;
        file.flush()
    }
}

/// A layout that breaks a rule keeps its forecast, since reports of real runs have slips too.
fn predict(run: &Run, constants: &Constants) -> Predicted {
    let forecast = run.forecast(constants);
    let kind = run.measured().memory_kind.unwrap_or(MemoryKind::Device);
    let broken_rule = (forecast.fit == Fit::Invalid).then(|| run.setup.check_rules().err());
    Predicted {
        step_time_s: Some(forecast.step_time_s),
        step_time_low_s: Some(forecast.step_time_low_s),
        step_time_high_s: Some(forecast.step_time_high_s),
        peak_memory_gib: Some(forecast.memory.of_kind(kind)),
        fit: forecast.fit,
        error: broken_rule.flatten().map(|error| error.to_string()),
        note: taken_as_leaner(run, &forecast, constants)
            .or_else(|| over_capacity(run, &forecast, kind)),
    }
}

/// Which settings the memory is that of, where the defaults of a row's empty cells would not fit.
fn taken_as_leaner(run: &Run, forecast: &Forecast, constants: &Constants) -> Option<String> {
    let is_leaner = forecast.fit == Fit::Tight && !run.setup.forecast(constants).fit.runs();
    let Setup { layout, scenario } = is_leaner.then(|| run.leaner_setup(constants))??;
    Some(format!(
        "out of memory with the defaults of its empty cells, so the memory is that of \
         recompute {}, loss {} and state_precision {}",
        layout.recompute, scenario.software.loss, scenario.workload.state_precision
    ))
}

/// Why a row is not called out of memory, though a figure of it is over the GPU's capacity.
fn over_capacity(run: &Run, forecast: &Forecast, kind: MemoryKind) -> Option<String> {
    let (needed, capacity) = (forecast.memory.needed_gib(), run.setup.cluster.gpu.cuda_total_gib);
    if !forecast.fit.runs() || needed.max(forecast.memory.of_kind(kind)) <= capacity {
        return None;
    }
    let reason = if needed <= capacity {
        "the excess is cache that PyTorch frees under pressure"
    } else {
        "the excess is within the memory forecast's error"
    };
    Some(format!("over the GPU's {}: {reason}", format::gib(capacity)))
}

fn unreadable(error: InputError) -> Predicted {
    Predicted {
        step_time_s: None,
        step_time_low_s: None,
        step_time_high_s: None,
        peak_memory_gib: None,
        fit: Fit::Invalid,
        error: Some(error.to_string()),
        note: None,
    }
}
