//! One plan for each value of a field.

use flopcast_charts::sweep;
use flopcast_model::InputError;
use flopcast_model::fields::parse_amount;
use flopcast_report::{self as report, Table, format};

use super::{Answer, Context, Progress, any_runs, named_plans, requests};
use crate::{Block, Output, SweepCell, tie_price_to_gpu};

pub(super) fn run(
    cell: &SweepCell,
    context: &Context,
    progress: Progress,
    output: &mut Output,
) -> Result<bool, InputError> {
    // An unknown field is one mistake, however many values it has.
    cell.request.clone().set(&cell.field, "")?;
    let mut base = cell.request.clone();
    if matches!(cell.field.as_str(), "gpu" | "node") {
        tie_price_to_gpu(&mut base, context.planner.catalog);
    }
    let mut asked = cell.values.iter().map(|value| {
        let mut request = base.clone();
        (value.clone(), request.replace(&cell.field, value).map(|()| request))
    });
    let answers = context.answer_all("values", &mut asked, progress, output)?;
    if answers.is_empty() {
        return Ok(false);
    }
    let number = |answer: &Answer| parse_amount(&answer.request.get(&cell.field)?.to_string());
    let numbers: Option<Vec<f64>> = answers.iter().map(number).collect();
    let label = report::field_label(&cell.field);
    let chart = sweep(&label, &named_plans(&answers), numbers.as_deref(), context.width);
    output.blocks.push(Block::Chart { chart, opens: requests(&answers) });
    output.table("", table(&label, &answers), requests(&answers));
    Ok(any_runs(&answers))
}

fn table(label: &str, answers: &[Answer]) -> Table {
    let header =
        [label, "Parallel sizes", "Tokens/s/GPU", "Step", "MFU", "Memory", "Fit", "Time", "Cost"];
    let mut table = Table::new(&header);
    for Answer { name, plan, calendar, .. } in answers {
        let (forecast, totals) = (&plan.forecast, calendar.totals.as_ref());
        table.row([
            name.clone(),
            report::parallel_summary(&plan.setup),
            format::number(forecast.tokens_per_s_per_gpu),
            format::seconds(forecast.step_time_s),
            format::percent(forecast.mfu),
            format::gib(forecast.memory.needed_gib()),
            report::fit_label(forecast.fit).into(),
            totals.map(|totals| format::days(totals.days.value)).unwrap_or_default(),
            totals.and_then(|totals| Some(format::usd(totals.cost_usd?.value))).unwrap_or_default(),
        ]);
    }
    table.without_empty_columns()
}
