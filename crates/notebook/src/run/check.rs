//! A measured run against its forecast.

use flopcast_charts::step_times;
use flopcast_fit::check::MeasuredRun;
use flopcast_model::fields::Record;
use flopcast_model::observed::Observed;
use flopcast_model::{InputError, Measurement};
use flopcast_report::{CheckView, Offer, nearest_table, offers_table};

use super::Context;
use crate::{Block, CheckCell, Output};

pub(super) fn run(
    cell: &CheckCell,
    context: &Context,
    output: &mut Output,
) -> Result<bool, InputError> {
    let view = CheckView::new(&cell.measured_run()?, context.planner)?;
    output.text(view.headline);
    output.table(&view.title, view.figures, Vec::new());
    output.list("Warnings", view.warnings);
    let steps: Vec<_> = view.steps.iter().map(|point| (point.step, point.seconds)).collect();
    if !steps.is_empty() {
        let chart = step_times(&steps, Some(&view.forecast), context.width);
        output.blocks.push(Block::Chart { chart, opens: Vec::new() });
    }
    let causes =
        view.causes.iter().map(|cause| format!("{} To confirm: {}", cause.text, cause.confirm));
    output.list("Causes that would explain the gap", causes.collect());
    for (changes_training, title) in
        [(false, "Changes that leave the training as it is"), (true, "Changes to the training")]
    {
        let of_kind =
            view.suggestions.iter().filter(|offer| offer.changes_training == changes_training);
        let offers: Vec<Offer> = of_kind.cloned().collect();
        output.table(
            title,
            offers_table(&offers, edits),
            offers.into_iter().map(|offer| offer.request).collect(),
        );
    }
    output.table("Nearest published runs", nearest_table(&view.nearest_runs), Vec::new());
    output.list("MFU", view.mfu_notes);
    output.list("Assumptions", view.assumptions);
    Ok(view.verdict.passes(view.ratio, None))
}

impl CheckCell {
    /// The run that this cell checks, and that a calibration to it fits.
    pub fn measured_run(&self) -> Result<MeasuredRun, InputError> {
        Ok(MeasuredRun {
            request: self.request.clone(),
            observed: observed(self)?,
            is_record: self.log.is_some(),
            borrowed: Vec::new(),
        })
    }
}

fn observed(cell: &CheckCell) -> Result<Observed, InputError> {
    let mut observed = cell.log.as_deref().cloned().unwrap_or_default();
    if let Some(seconds) = cell.step_time_s {
        observed.timing = Observed::from_step_time(seconds).timing;
    }
    let Some(timing) = &observed.timing else {
        return Err(InputError::new("step_time_s", "give the run's step time, or its log"));
    };
    // A file can hold any number, so it is held to the field's limits. A token's share of a step
    // may be far shorter than a step.
    for seconds in [timing.median_s, timing.mean_s] {
        let seconds = if timing.per_token { seconds * 1e3 } else { seconds };
        Measurement::default().set("step_time_s", &seconds.to_string())?;
    }
    Ok(observed)
}

/// `tp 2, recompute left open`
fn edits(offer: &Offer) -> String {
    let edits = offer.edits.iter().map(|(field, value)| match value {
        Some(value) => format!("{field} {value}"),
        None => format!("{field} left open"),
    });
    edits.collect::<Vec<_>>().join(", ")
}
