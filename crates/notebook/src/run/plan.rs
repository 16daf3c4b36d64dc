//! A plan, as a report gives it.

use flopcast_export::Target;
use flopcast_model::{InputError, Plan, Request};
use flopcast_report::{self as report, Offer, Table};

use super::{Answer, Context};
use crate::{Output, PlanCell};

pub(super) fn run(
    cell: &PlanCell,
    context: &Context,
    output: &mut Output,
) -> Result<bool, InputError> {
    let Answer { request, plan, calendar, .. } = context.answer("", cell.planned_request()?)?;
    output.text(format!(
        "{}: {}.",
        report::title(&plan.setup),
        report::workload_summary(&plan.setup)
    ));
    context.note_profile(&mut [&plan].into_iter(), output);
    if !plan.runs() {
        output.text(report::why_no_fit(&plan));
        ways_to_fit(&request, &plan, context, output)?;
        return Ok(false);
    }
    output.text(format!("Layout: {}.", report::layout_summary(&plan.setup)));
    let mut figures = Table::new(&["", "Forecast", "80% range, or basis"]);
    for figure in report::headline(&plan, &calendar) {
        figures.row([figure.label, figure.value, figure.detail]);
    }
    output.table("", figures, Vec::new());
    output.text(report::limits_verdict(&calendar, &request.job));
    if let Some(table) = cell.then_and_now(&plan, &calendar) {
        output.table("The forecast has changed since this plan was shared", table, Vec::new());
        output.text(cell.profiles_then_and_now(&plan).map(String::from));
    }
    let mut warnings = Vec::from_iter(Target::missing_for(&plan.setup));
    warnings.extend(report::warnings(&plan, &calendar));
    output.list("Warnings", warnings);
    if !plan.forecast.is_within_capacity() {
        ways_to_fit(&request, &plan, context, output)?;
    }
    output.table("", report::time_table(&plan.forecast), Vec::new());
    output.table("", report::memory_table(&plan.forecast), Vec::new());
    output.text(report::input_verdict(&calendar.input));
    output.list("Assumptions", report::assumptions(&request, &plan, &calendar));
    Ok(true)
}

fn ways_to_fit(
    request: &Request,
    failed: &Plan,
    context: &Context,
    output: &mut Output,
) -> Result<(), InputError> {
    let rungs = context.planner.ladder(request, failed)?;
    let offers: Vec<_> = rungs.iter().map(|rung| Offer::new(request, rung)).collect();
    for (title, offers) in report::offers_by_effect("Ways to fit", &offers) {
        output.table(&title, report::offers_table(&offers, Offer::edits_summary), Vec::new());
    }
    Ok(())
}
