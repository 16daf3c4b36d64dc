//! `flopcast clusters`

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, ensure};
use flopcast_model::fields::Record;
use flopcast_model::planning::{ClusterOption, ClusterSearch, Clusters, Planner, USUAL_MOST_GPUS};
use flopcast_model::{Catalog, InputError, Node, Request, quoted};
use flopcast_report::{self as report, PlanJson};
use serde::Serialize;

use super::Answer;
use crate::context::Context;
use crate::output;
use crate::setup::{self, SetupArgs};

const EXAMPLES: &str = "Examples:
  flopcast clusters --model llama3-8b --tokens 1T --deadline-days 30
  flopcast clusters --model llama3-8b --task sft --tokens 1B --budget-usd 500
  flopcast clusters --model llama3-8b --tokens 1T --gpu h100-sxm --price dgx-h100=2.10 --all

--gpu or --node narrows the node types, and --nodes or --gpus fixes the size.";

/// Compare node types and counts by days and cost, against a deadline or a budget
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The largest cluster to try
    #[arg(long, value_name = "N", default_value_t = USUAL_MOST_GPUS, value_parser = setup::gpu_count)]
    most_gpus: u32,
    /// Try only these providers' nodes, such as aws,gcp
    #[arg(long, value_name = "NAMES", value_delimiter = ',', conflicts_with = "node")]
    provider: Vec<String>,
    /// Your price for a GPU-hour on one node type. Repeat it for more
    #[arg(long, value_name = "NODE=USD")]
    price: Vec<String>,
    /// Also forecast and show the options off the frontier, which takes longer
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let request = args.setup.request(context)?;
    let mut catalog = context.catalog.clone();
    for price in &args.price {
        set_price(&mut catalog, price).context("--price")?;
    }
    keep_providers(&mut catalog, &args.provider, request.cluster.gpu.as_deref())?;
    let planner = Planner::new(&catalog, &context.constants);
    let search = ClusterSearch::new(planner, &request, args.most_gpus)?;
    let clusters = if args.all { search.exhaustive() } else { search }.finish()?;
    if args.json {
        output::print_json(&json(&clusters, &request, &catalog)?)?;
    } else {
        output::print_sections(sections(&clusters, &request, args.all))?;
    }
    Ok(clusters.picked().is_some().into())
}

fn keep_providers(catalog: &mut Catalog, providers: &[String], gpu: Option<&str>) -> Result<()> {
    if providers.is_empty() {
        return Ok(());
    }
    let known: BTreeSet<_> = catalog.nodes.iter().map(|node| node.provider.clone()).collect();
    let wanted: Vec<_> = providers.iter().map(|name| name.trim().to_lowercase()).collect();
    if let Some(unknown) = wanted.iter().find(|name| !known.contains(*name)) {
        return Err(
            InputError::unknown("--provider", unknown, known.iter().map(String::as_str)).into()
        );
    }
    catalog.nodes.retain(|node| wanted.contains(&node.provider));
    if let Some(gpu) = gpu.map(|id| catalog.gpu(id)).transpose()? {
        let sold = catalog.nodes.iter().any(|node| node.gpu == gpu.id);
        ensure!(
            sold,
            "--provider: none of them has {0}. `flopcast list nodes {0}` shows who does",
            gpu.id
        );
    }
    Ok(())
}

fn set_price(catalog: &mut Catalog, text: &str) -> Result<()> {
    let malformed = || anyhow!("{} is not NODE=USD, such as dgx-h100=2.10", quoted(text));
    let (id, usd) = text.split_once('=').ok_or_else(malformed)?;
    let mut priced = Request::default().cluster;
    priced.set("usd_per_gpu_hour", usd)?;
    let usd_per_gpu_hour = priced.usd_per_gpu_hour.ok_or_else(malformed)?;
    let id = catalog.node(id.trim())?.id.clone();
    for node in catalog.nodes.iter_mut().filter(|node| node.id == id).map(Arc::make_mut) {
        node.usd_per_hour = usd_per_gpu_hour * f64::from(node.gpus_per_node);
        node.price_date = Node::PRICE_GIVEN.into();
    }
    Ok(())
}

fn sections(clusters: &Clusters, request: &Request, all: bool) -> Vec<String> {
    let job = &request.job;
    let verdict = report::clusters_verdict(clusters, job);
    let mut sections: Vec<_> = verdict.iter().map(|text| output::paragraph(text)).collect();
    sections.push(output::bullets("Warnings", &report::clusters_warnings(clusters, request)));
    let Some(first) = clusters.picked().or(clusters.options.first()) else { return sections };
    let setup = &first.plan.setup;
    sections.insert(0, format!("{}\n{}", setup.model.title(), report::workload_summary(setup)));
    let all = all || !clusters.has_prices();
    let table = match all {
        true => report::clusters_table(&clusters.options, job),
        false => report::clusters_table(clusters.listed(), job),
    };
    let title = if all {
        "Every option, the fastest first"
    } else {
        "The frontier: no option is both faster and cheaper than one of these"
    };
    sections.push(output::section(title, &output::table(&table)));
    sections
}

#[derive(Serialize)]
struct Json {
    /// The index of the option to take.
    pick: Option<usize>,
    fastest: Option<usize>,
    cheapest: Option<usize>,
    options: Vec<OptionJson>,
    at_larger_batch: Option<OptionJson>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct OptionJson {
    node: Option<String>,
    nodes: u32,
    on_frontier: bool,
    within_limits: bool,
    price: Option<String>,
    #[serde(flatten)]
    plan: PlanJson,
}

fn json(clusters: &Clusters, request: &Request, catalog: &Catalog) -> Result<Json> {
    let as_json = |option: &ClusterOption| {
        let cluster = &option.plan.setup.cluster;
        Ok(OptionJson {
            node: cluster.node.as_ref().map(|node| node.id.clone()),
            nodes: cluster.nodes(),
            on_frontier: option.on_frontier,
            within_limits: option.within_limits,
            price: report::price(cluster),
            plan: PlanJson::new(&option.plan, &request.job, catalog)?,
        })
    };
    Ok(Json {
        pick: clusters.leads.pick,
        fastest: clusters.leads.fastest,
        cheapest: clusters.leads.cheapest,
        at_larger_batch: clusters.at_larger_batch.as_ref().map(as_json).transpose()?,
        warnings: report::clusters_warnings(clusters, request),
        options: clusters.options.iter().map(as_json).collect::<Result<_>>()?,
    })
}
