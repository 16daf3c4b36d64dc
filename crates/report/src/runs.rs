//! The measured runs in logs and tables, each under a label that says where it is.

use flopcast_fit::check::{MeasuredRun, pair};
use flopcast_import::Imported;
use flopcast_model::InputError;

#[derive(Default)]
pub struct RunSet {
    /// One for each run.
    pub labels: Vec<String>,
    pub runs: Vec<MeasuredRun>,
    /// A line for each run that cannot be read, with the cause.
    pub errors: Vec<String>,
}

impl RunSet {
    /// Adds a log or a table. `complete` gives a run what the user says of it besides.
    pub fn add(
        &mut self,
        file: &str,
        imported: Imported,
        complete: &dyn Fn(MeasuredRun) -> Result<MeasuredRun, InputError>,
    ) -> Result<(), InputError> {
        let mut add =
            |label: String, run: Result<MeasuredRun, InputError>| match run.and_then(complete) {
                Ok(run) => {
                    self.labels.push(label);
                    self.runs.push(run);
                }
                Err(error) => self.errors.push(format!("{label}: {error}")),
            };
        match imported {
            Imported::Log(log) => {
                let (request, observed) = (log.setup.request, log.observed);
                let run = MeasuredRun { request, observed, is_record: true, borrowed: Vec::new() };
                add(file.into(), Ok(run));
            }
            Imported::Runs(table) => {
                for row in table.rows {
                    add(format!("{file}, line {}", row.line), row.value.map(MeasuredRun::of_row));
                }
            }
            _ => {
                let message = "it holds no measured run. Give a training log or a CSV of runs";
                return Err(InputError::new("file", message));
            }
        }
        Ok(())
    }

    pub fn of_one(label: &str, run: MeasuredRun) -> Self {
        Self { labels: vec![label.into()], runs: vec![run], ..Self::default() }
    }

    /// Its run, if it was given no other, not even one that was left out.
    pub fn only(&self) -> Option<&MeasuredRun> {
        let given = self.runs.len() + self.errors.len();
        self.runs.first().filter(|_| given == 1)
    }

    /// For each run, its place in `baseline`. One run is held against one whatever they state.
    pub(crate) fn partners(&self, baseline: &Self) -> Vec<Option<usize>> {
        match self.only().and(baseline.only()) {
            Some(_) => vec![Some(0)],
            None => pair(&self.runs, &baseline.runs),
        }
    }
}
