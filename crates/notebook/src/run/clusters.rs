//! A search over node types and counts.

use flopcast_charts::cost_against_days;
use flopcast_model::InputError;
use flopcast_model::planning::{ClusterSearch, USUAL_MOST_GPUS};
use flopcast_report::{clusters_table, clusters_verdict, clusters_warnings};

use super::{Context, Progress};
use crate::{Block, ClustersCell, Output};

pub(super) fn run(
    cell: &ClustersCell,
    context: &Context,
    progress: Progress,
    output: &mut Output,
) -> Result<bool, InputError> {
    let mut search = ClusterSearch::new(context.planner, &cell.request, USUAL_MOST_GPUS)?;
    while search.step() {
        progress(search.progress());
    }
    let (clusters, job) = (search.finish()?, &cell.request.job);
    clusters_verdict(&clusters, job).into_iter().for_each(|paragraph| output.text(paragraph));
    let plans = clusters.listed().map(|option| &option.plan);
    context.note_profile(&mut plans.filter(|plan| plan.forecast.calibrated), output);
    output.list("Warnings", clusters_warnings(&clusters, &cell.request));

    let has_prices = clusters.has_prices();
    if has_prices {
        let opens = clusters.options.iter().map(|option| option.request.clone()).collect();
        output
            .blocks
            .push(Block::Chart { chart: cost_against_days(&clusters, context.width), opens });
    }
    let title = if has_prices { "The cheapest option at each speed" } else { "Options" };
    output.table(
        title,
        clusters_table(clusters.listed(), job),
        clusters.listed().map(|option| option.request.clone()).collect(),
    );
    Ok(clusters.picked().is_some())
}
