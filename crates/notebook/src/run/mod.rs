//! Works out a cell's result. One file for each kind of cell.

mod check;
mod clusters;
mod comparison;
mod plan;
mod sweep;

use flopcast_model::planning::{Calendar, Planner};
use flopcast_model::{InputError, Plan, Request};
use flopcast_report::calibration::profile_note;

use crate::{Block, Cell, Output};

/// For a comparison or a sweep. Each plan is a whole search.
pub const MOST_PLANS_IN_A_CELL: usize = 64;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub planner: Planner<'a>,
    /// Of a chart, in pixels.
    pub width: u32,
}

/// Hears the share of the work that is done.
type Progress<'a> = &'a mut dyn FnMut(f64);

/// Bad input becomes a [`Block::Problem`], so that the other cells of a notebook still run.
pub fn run(cell: &Cell, context: &Context, progress: Progress) -> Output {
    let mut output = Output::default();
    let passed = match cell {
        Cell::Plan(cell) => plan::run(cell, context, &mut output),
        Cell::Comparison(cell) => comparison::run(cell, context, progress, &mut output),
        Cell::Sweep(cell) => sweep::run(cell, context, progress, &mut output),
        Cell::Clusters(cell) => clusters::run(cell, context, progress, &mut output),
        Cell::Check(cell) => check::run(cell, context, &mut output),
        Cell::Note(cell) => {
            output.text(cell.text.clone());
            Ok(true)
        }
    };
    match passed {
        Ok(passed) => output.passed = passed && output.problems().next().is_none(),
        Err(error) => output.blocks.push(Block::Problem(error)),
    }
    output
}

/// A named request with its best plan.
struct Answer {
    name: String,
    request: Request,
    plan: Plan,
    calendar: Calendar,
}

impl Context<'_> {
    fn answer(&self, name: &str, request: Request) -> Result<Answer, InputError> {
        let plan = self.planner.best(&request)?;
        Ok(Answer { name: name.into(), calendar: plan.calendar(&request.job)?, request, plan })
    }

    /// Answers each named request of the list `field`. One that fails is reported, and left out.
    fn answer_all(
        &self,
        field: &str,
        requests: &mut dyn ExactSizeIterator<Item = (String, Result<Request, InputError>)>,
        progress: Progress,
        output: &mut Output,
    ) -> Result<Vec<Answer>, InputError> {
        let count = requests.len();
        if !(1..=MOST_PLANS_IN_A_CELL).contains(&count) {
            let message = format!("there are {count}. Give 1 to {MOST_PLANS_IN_A_CELL}");
            return Err(InputError::new(field, message));
        }
        let mut answers = Vec::new();
        for (done, (name, request)) in requests.enumerate() {
            progress(done as f64 / count as f64);
            match request.and_then(|request| self.answer(&name, request)) {
                Ok(answer) => answers.push(answer),
                Err(error) => output.problem(&name, error),
            }
        }
        self.note_profile(&mut answers.iter().map(|answer| &answer.plan), output);
        Ok(answers)
    }

    /// Says how a profile bears on the plans, since a report is read far from the profile.
    fn note_profile(&self, plans: &mut dyn Iterator<Item = &Plan>, output: &mut Output) {
        let mut notes = Vec::new();
        for note in plans.filter_map(|plan| profile_note(&plan.setup, self.planner.constants)) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        output.text(notes.join(" "));
    }
}

fn named_plans(answers: &[Answer]) -> Vec<(&str, &Plan)> {
    answers.iter().map(|answer| (answer.name.as_str(), &answer.plan)).collect()
}

fn requests(answers: &[Answer]) -> Vec<Request> {
    answers.iter().map(|answer| answer.request.clone()).collect()
}

fn any_runs(answers: &[Answer]) -> bool {
    answers.iter().any(|answer| answer.plan.runs())
}
