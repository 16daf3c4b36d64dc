//! Cluster search, the scaling curve and what a budget buys.

use flopcast_model::Job;
use flopcast_model::planning::{Affordable, ClusterOption, Clusters, ScalingPoint};

use crate::assumptions::network;
use crate::calendar::{limits, with_range};
use crate::{Table, cluster_summary, fit_label, format, parallel_summary};

/// One row for each option, in order.
pub fn clusters_table<'a>(
    options: impl IntoIterator<Item = &'a ClusterOption>,
    job: &Job,
) -> Table {
    let mut table = Table::new(&[
        "Node",
        "GPU",
        "Nodes",
        "GPUs",
        "Time",
        "Cost",
        "$/GPU-h",
        "Priced",
        "MFU",
        "Fit",
        "In limits",
    ]);
    for option in options {
        let (cluster, forecast) = (&option.plan.setup.cluster, &option.plan.forecast);
        let price = cluster.price.as_ref();
        let priced = price.map_or("no price", |price| match &price.listed_for {
            None => "given",
            Some(node) if node.price_date.is_empty() => "undated",
            Some(node) => &node.price_date,
        });
        table.row([
            cluster.node.as_ref().map(|node| node.id.clone()).unwrap_or_default(),
            cluster.gpu.id.clone(),
            format::whole(cluster.nodes()),
            format::whole(cluster.gpus),
            format::days(option.days()),
            option.cost_usd().map(format::usd).unwrap_or_default(),
            price.map(|price| format::usd(price.usd_per_gpu_hour)).unwrap_or_default(),
            priced.into(),
            format::percent(forecast.mfu),
            fit_label(forecast.fit).into(),
            limits(job).map_or("", |_| if option.within_limits { "yes" } else { "no" }).into(),
        ]);
    }
    table.without_empty_columns()
}

/// The option to take, or why there is none.
pub fn clusters_verdict(clusters: &Clusters, job: &Job) -> String {
    let within = limits(job).map(|limits| format!(" within {limits}")).unwrap_or_default();
    if let Some(pick) = clusters.picked() {
        let best = match (pick.cost_usd(), job.deadline_days, job.budget_usd) {
            (None, ..) => "No price is known for the option with the fewest GPU-hours",
            (_, None, Some(_)) => "The fastest option",
            _ => "The cheapest option",
        };
        let cluster = &pick.plan.setup.cluster;
        let guess =
            network(cluster).filter(|_| cluster.network_assumed).map(|guess| format!(" {guess}"));
        return format!("{best}{within}: {}.{}", option_summary(pick), guess.unwrap_or_default());
    }
    let Some(fastest) = clusters.options.first() else {
        return "The job fits on none of the clusters that were tried.".into();
    };
    let cheapest = clusters.options.iter().rfind(|option| option.on_frontier);
    let cheapest = cheapest.map(|option| format!(" The cheapest is {}.", option_summary(option)));
    format!(
        "No option ends{within}. The fastest is {}.{}",
        option_summary(fastest),
        cheapest.unwrap_or_default()
    )
}

fn option_summary(option: &ClusterOption) -> String {
    let cluster = &option.plan.setup.cluster;
    let node = cluster.node.as_ref().map(|node| format!(" as {}", node.id)).unwrap_or_default();
    let cost = option.totals.cost_usd.map(|cost| format!(" for {}", with_range(cost, format::usd)));
    let days = with_range(option.totals.days, format::days);
    format!("{}{node}, in {days}{}", cluster_summary(cluster), cost.unwrap_or_default())
}

pub fn scaling_table(points: &[ScalingPoint]) -> Table {
    let mut table = Table::new(&[
        "Nodes",
        "GPUs",
        "Parallel sizes",
        "Batch",
        "Step",
        "Tokens/s",
        "Range",
        "Efficiency",
        "Fit",
        "Time",
        "Cost",
    ]);
    for point in points {
        let (setup, forecast) = (&point.plan.setup, &point.plan.forecast);
        let totals = point.calendar.totals.as_ref();
        let rate = point.plan.rate(forecast.tokens_per_s);
        table.row([
            format::whole(setup.cluster.nodes()),
            format::whole(setup.cluster.gpus),
            parallel_summary(setup),
            format::whole(setup.workload.global_batch),
            format::seconds(forecast.step_time_s),
            format::amount(rate.value),
            format::range(rate.low, rate.high, format::amount),
            format::percent(point.efficiency),
            fit_label(forecast.fit).into(),
            totals.map(|totals| format::days(totals.days.value)).unwrap_or_default(),
            totals
                .and_then(|totals| totals.cost_usd)
                .map(|cost| format::usd(cost.value))
                .unwrap_or_default(),
        ]);
    }
    table.without_empty_columns()
}

pub fn afford_table(models: &[Affordable]) -> Table {
    let mut table = Table::new(&[
        "Model",
        "Parameters",
        "Tokens",
        "Range",
        "Tokens/parameter",
        "Parallel sizes",
        "Fit",
    ]);
    for model in models {
        let tokens = model.reach.tokens;
        table.row([
            model.plan.setup.model.id.clone(),
            format::amount(model.parameters),
            format::amount(tokens.value),
            format::range(tokens.low, tokens.high, format::amount),
            format::number(model.tokens_per_parameter),
            parallel_summary(&model.plan.setup),
            fit_label(model.plan.forecast.fit).into(),
        ]);
    }
    table
}
