//! A plan for the terminal: the answer first, then the evidence.

use anyhow::Result;
use flopcast_model::Plan;
use flopcast_model::planning::Calendar;
use flopcast_report::{self as report, Table, format};

use super::Planned;
use crate::context::Context;
use crate::offers;
use crate::output::{bullets, paragraph, section, table};

pub(super) fn sections(planned: &Planned, details: bool, context: &Context) -> Result<Vec<String>> {
    let (request, found) = (&planned.request, &planned.found);
    let (best, job) = (found.best(), &request.job);
    let calendar = best.calendar(job)?;
    let reason = planned.reason().map(|reason| paragraph(&reason)).unwrap_or_default();
    let mut all =
        vec![format!("{}\n{}", report::title(&best.setup), report::workload_summary(&best.setup))];
    if found.fits() {
        all.push(headline(best, &calendar));
        all.extend(report::limits_verdict(&calendar, job).map(|verdict| paragraph(&verdict)));
        all.push(bullets("Warnings", &planned.warnings(&calendar, context)));
        all.extend(offers::sections("Ways to fit", &planned.ladder));
        let title = format!(
            "The best of {} evaluated",
            format::counted(found.layouts_evaluated as f64, "layout")
        );
        all.push(section(
            &title,
            &format!("{}\n{reason}", table(&report::layouts_table(&found.plans))),
        ));
        all.extend(offers::sections("Suggestions", &planned.suggested()));
    } else {
        all.push(reason);
        all.extend(offers::sections("Ways to fit", &planned.ladder));
        all.push(section(
            "The layout that needs least memory, if it could run",
            &headline(best, &calendar),
        ));
    }
    all.push(side_by_side(
        &report::time_table(&best.forecast),
        &report::memory_table(&best.forecast),
    ));
    if details {
        let operators = report::operators_table(&best.setup, &context.constants);
        all.push(section("Operators of one micro-batch on one GPU", &table(&operators)));
    }
    if found.fits() {
        all.push(section("Calendar", &table(&report::calendar_table(&calendar))));
        let stages =
            if details { table(&report::input_table(&calendar.input)) } else { String::new() };
        let verdict = paragraph(&report::input_verdict(&calendar.input));
        all.push(section("Input pipeline", &format!("{verdict}\n{stages}")));
        let nearest = report::nearest_table(&planned.nearest_runs);
        all.push(section("Step times of the nearest published runs", &table(&nearest)));
    }
    all.push(bullets("Assumptions", &report::assumptions(request, best, &calendar)));
    Ok(all)
}

fn headline(plan: &Plan, calendar: &Calendar) -> String {
    let mut figures = Table::default();
    for figure in report::headline(plan, calendar) {
        figures.row([figure.label, figure.value, format!("({})", figure.detail)]);
    }
    format!(
        "{}\n{}",
        table(&figures),
        paragraph(&format!("Layout: {}", report::layout_summary(&plan.setup)))
    )
}

fn side_by_side(left: &Table, right: &Table) -> String {
    let (left, right) = (table(left), table(right));
    let width = left.lines().map(|line| line.chars().count()).max().unwrap_or(0);
    let height = left.lines().count().max(right.lines().count());
    let (mut left, mut right) = (left.lines(), right.lines());
    let line = |_| {
        let both =
            format!("{:width$}      {}", left.next().unwrap_or(""), right.next().unwrap_or(""));
        both.trim_end().to_string()
    };
    (0..height).map(line).collect::<Vec<_>>().join("\n")
}
