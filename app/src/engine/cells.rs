//! Cells and whole notebooks: their results, their shared form and their report.

use flopcast_model::planning::Calendar;
use flopcast_model::{InputError, Plan};
use flopcast_notebook::{Cell, Context, Notebook, PlanCell, markdown, run};

use super::{Basis, Section};

/// The report leaves charts out, so any width will do.
const REPORT_WIDTH: u32 = 640;

#[inline(never)]
pub fn sections(
    cell: &Cell,
    basis: &Basis,
    width: u32,
    progress: &mut dyn FnMut(f64),
) -> Vec<Section> {
    let output = run(cell, &Context { planner: basis.planner(), width }, progress);
    output.blocks.into_iter().map(Section::of).collect()
}

#[inline(never)]
pub fn report(notebook: &Notebook, basis: &Basis) -> String {
    let context = Context { planner: basis.planner(), width: REPORT_WIDTH };
    let outputs: Vec<_> =
        notebook.cells.iter().map(|cell| run(cell, &context, &mut |_| {})).collect();
    markdown(notebook, &outputs)
}

fn planned(cell: &PlanCell, basis: &Basis) -> Result<(Plan, Calendar), InputError> {
    let plan = basis.planner().best(&cell.planned_request()?)?;
    let calendar = plan.calendar(&cell.request.job)?;
    Ok((plan, calendar))
}

#[inline(never)]
pub fn image(cell: &PlanCell, basis: &Basis) -> Result<String, InputError> {
    let (plan, calendar) = planned(cell, basis)?;
    Ok(flopcast_charts::summary_image(&plan, &calendar, &basis.constants).svg)
}

/// The notebook with each plan held to what it shows today. One that does not run stays open.
#[inline(never)]
pub fn shared(mut notebook: Notebook, basis: &Basis) -> Notebook {
    let plans = notebook.cells.iter_mut().flat_map(|cell| match cell {
        Cell::Plan(plan) => std::slice::from_mut(plan),
        Cell::Comparison(comparison) => comparison.plans.as_mut_slice(),
        _ => &mut [],
    });
    for cell in plans {
        if let Some((plan, calendar)) = planned(cell, basis).ok().filter(|(plan, _)| plan.runs()) {
            *cell = cell.shared_as(&plan, &calendar, &basis.catalog);
        }
    }
    notebook
}
