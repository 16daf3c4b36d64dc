//! `flopcast plan`

mod text;

use std::time::Instant;

use anyhow::Result;
use flopcast_export::Target;
use flopcast_model::planning::{Calendar, Change, Remedy, Suggestion};
use flopcast_model::{Found, Request, SearchOptions, search};
use flopcast_report::{self as report, NearestRun, Offer, PlanJson};
use serde::Serialize;

use super::Answer;
use crate::context::Context;
use crate::output;
use crate::setup::SetupArgs;

const MOST_PLANS: i64 = 10_000;
const NEAREST_RUNS: usize = 3;

const EXAMPLES: &str = "Examples:
  flopcast plan --model llama3-70b --gpu h100-sxm --nodes 8 --tokens 1T
  flopcast plan --model llama3-8b --node aws-p5.48xlarge --nodes 2 --precision fp8 --tp 2 --json
  flopcast plan --model llama3-8b --task lora --gpu l40s --gpus 1 --samples 50k --epochs 3
  flopcast plan --model llama3-8b --gpu h100-sxm --gpus 8 --set gpu.memory_gbs=4000

Give --model, --gpu or --node, and --nodes or --gpus. Any other flag that you give is pinned.";

/// Find the best layouts, with their fit, speed, days and cost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How many layouts to show
    #[arg(long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=MOST_PLANS))]
    top: u16,
    /// Plan only what this export target can write. `flopcast list targets` names them
    #[arg(long, value_name = "T")]
    target: Option<Target>,
    /// Also show each operator and each stage of the input pipeline
    #[arg(long)]
    details: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    setup: SetupArgs,
}

/// All that `plan` works out.
struct Planned {
    request: Request,
    found: Found,
    search_time_s: f64,
    /// What the offers change: the request, with what its target decides.
    constrained: Request,
    suggestions: Vec<Suggestion>,
    ladder: Vec<Offer>,
    missing_export: Option<String>,
    nearest_runs: Vec<NearestRun>,
}

pub fn run(args: Args, context: &Context) -> Result<Answer> {
    let planned = Planned::new(&args, context)?;
    if args.json {
        output::print_json(&Json::new(&planned, context)?)?;
    } else {
        output::print_sections(text::sections(&planned, args.details, context)?)?;
    }
    Ok(planned.found.fits().into())
}

impl Planned {
    fn new(args: &Args, context: &Context) -> Result<Self> {
        let (catalog, constants) = (&context.catalog, &context.constants);
        let request = args.setup.request(context)?;
        let find = |request: &Request, top: u16| {
            let options = SearchOptions::top(top.into());
            match args.target {
                Some(target) => target.search(request, catalog, constants, &options),
                None => search(&request.scenario(catalog)?, &request.layout, constants, &options),
            }
        };
        let started = Instant::now();
        let found = find(&request, args.top)?;
        let search_time_s = started.elapsed().as_secs_f64();

        let constrain = |target: Target| target.constrain(&request, catalog);
        let constrained =
            args.target.map(constrain).transpose()?.unwrap_or_else(|| request.clone());
        // A target writes less than its framework runs, so each change is planned again under it.
        let best = found.best();
        let delivered = |change: Change| {
            let Some(target) = args.target else { return Some(change) };
            target.constrain(&change.request, catalog).ok()?;
            let plan = find(&change.request, 1).ok()?.plans.swap_remove(0);
            let fits = plan.forecast.is_within_capacity();
            fits.then(|| Change::new(change.remedy, change.request, plan, &best.setup))
        };
        let (planner, calendar) = (context.planner(), best.calendar(&request.job)?);
        let (mut suggestions, mut ladder) = (Vec::new(), Vec::new());
        if best.forecast.is_within_capacity() {
            let changes = planner.suggestions(&constrained, best)?.into_iter();
            let changes = changes.filter_map(|each| delivered(each.change));
            suggestions.extend(changes.filter_map(|change| Suggestion::new(change, &calendar)));
        } else {
            let rungs = planner.ladder(&constrained, best)?.into_iter().filter_map(delivered);
            ladder.extend(rungs.map(|rung| Offer::new(&constrained, &rung)));
        }
        let missing_export = Target::missing_for(&best.setup).filter(|_| args.target.is_none());
        let nearest_runs = report::nearest_runs(&best.setup, constants, NEAREST_RUNS);
        Ok(Self {
            request,
            found,
            search_time_s,
            constrained,
            suggestions,
            ladder,
            missing_export,
            nearest_runs,
        })
    }

    fn suggested(&self) -> Vec<Offer> {
        self.suggestions.iter().map(|each| Offer::suggested(&self.constrained, each)).collect()
    }

    fn warnings(&self, calendar: &Calendar, context: &Context) -> Vec<String> {
        let best = self.found.best();
        let profile = report::calibration::profile_note(&best.setup, &context.constants);
        profile
            .into_iter()
            .chain(self.missing_export.clone())
            .chain(report::warnings(best, calendar))
            .collect()
    }

    /// Why the first layout won, is slower than it could be, or does not fit.
    fn reason(&self) -> Option<String> {
        let best = self.found.best();
        let open = self.suggestions.iter().find(|each| each.change.remedy == Remedy::OpenLayout);
        match open {
            _ if !self.found.fits() => Some(report::why_no_fit(best)),
            Some(open) => Some(report::why_slower(best, &open.change.plan)),
            None => report::why_best(&self.found),
        }
    }
}

#[derive(Serialize)]
struct Json<'a> {
    plans: Vec<PlanJson>,
    layouts_evaluated: u64,
    search_time_s: f64,
    reason: Option<String>,
    warnings: Vec<String>,
    assumptions: Vec<String>,
    suggestions: Vec<Offer>,
    ladder: &'a [Offer],
    nearest_runs: &'a [NearestRun],
}

impl<'a> Json<'a> {
    fn new(planned: &'a Planned, context: &Context) -> Result<Self> {
        let (request, found) = (&planned.request, &planned.found);
        let plans =
            found.plans.iter().map(|plan| PlanJson::new(plan, &request.job, &context.catalog));
        let plans = plans.collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            layouts_evaluated: found.layouts_evaluated,
            search_time_s: planned.search_time_s,
            reason: planned.reason(),
            warnings: planned.warnings(&plans[0].calendar, context),
            assumptions: report::assumptions(request, found.best(), &plans[0].calendar),
            suggestions: planned.suggested(),
            ladder: &planned.ladder,
            nearest_runs: &planned.nearest_runs,
            plans,
        })
    }
}
