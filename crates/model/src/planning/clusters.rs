//! Cluster search: the options across node types and sizes.

use std::collections::VecDeque;

use super::node_types::sizes_by_type;
use super::searched::Searched;
use super::{ClusterOption, Clusters, Planner, RANKING_MARGIN};
use crate::{InputError, Plan, Request, Scenario};

/// The largest cluster that is tried, unless the caller says otherwise.
pub const USUAL_MOST_GPUS: u32 = 16_384;
/// A node type stops growing once twice the nodes are less than this much faster.
const LEAST_GAIN_FROM_DOUBLING: f64 = 1.25;
/// Or once the job takes under an hour, which renting and starting a larger cluster would outlast.
const SHORTEST_DAYS: f64 = 1.0 / 24.0;
/// The sizes that are tried between the two doublings around a deadline or a budget.
const SIZES_AROUND_THE_LIMIT: u32 = 8;

/// A cluster this many doublings above the smallest has memory to spare.
const DOUBLINGS_TO_SPARE: usize = 3;

/// A cluster to try.
struct Trial {
    node_type: usize,
    request: Request,
}

/// A search that runs a step at a time, so that its caller can show progress or give up.
pub struct ClusterSearch<'a> {
    planner: Planner<'a>,
    request: Request,
    queue: VecDeque<Trial>,
    done: usize,
    /// Whether the sizes around the limit are still to be queued.
    refines: bool,
    /// Whether clusters that cannot reach the frontier are searched too.
    exhaustive: bool,
    searched: Searched<'a>,
    options: Vec<(usize, ClusterOption)>,
    /// Every cluster that gave no option, in case none does.
    failed: Vec<Request>,
    /// Why a cluster that runs still had no calendar.
    calendar_error: Option<InputError>,
}

impl<'a> ClusterSearch<'a> {
    /// A GPU, a node or a size in `request` narrows the search to it.
    pub fn new(
        planner: Planner<'a>,
        request: &Request,
        most_gpus: u32,
    ) -> Result<Self, InputError> {
        let types = sizes_by_type(planner, request, most_gpus)?.into_iter().enumerate();
        let trials = |(node_type, sizes): (usize, Vec<Request>)| {
            sizes.into_iter().map(move |request| Trial { node_type, request })
        };
        let mut queue: VecDeque<_> = types.flat_map(trials).collect();
        // Search is slowest where memory is short, so a roomy size goes first and sets a bar.
        if queue.get(DOUBLINGS_TO_SPARE).is_some_and(|roomy| roomy.node_type == 0) {
            queue.make_contiguous()[..=DOUBLINGS_TO_SPARE].rotate_right(1);
        }
        let has_limit = request.job.deadline_days.or(request.job.budget_usd).is_some();
        Ok(Self {
            planner,
            request: request.clone(),
            queue,
            done: 0,
            refines: has_limit && !request.has_size(),
            exhaustive: false,
            searched: Searched::default(),
            options: Vec::new(),
            failed: Vec::new(),
            calendar_error: None,
        })
    }

    /// Also forecasts the clusters that a bound keeps off the frontier, which takes far longer.
    pub fn exhaustive(self) -> Self {
        Self { exhaustive: true, ..self }
    }

    /// Tries one cluster, with at most one layout search. Returns whether there is more to do.
    pub fn step(&mut self) -> bool {
        if let Some(trial) = self.queue.pop_front() {
            self.done += 1;
            match self.option(&trial.request) {
                Some(option) => self.keep(trial.node_type, option),
                None if self.options.is_empty() => self.failed.push(trial.request),
                None => {}
            }
        }
        if self.queue.is_empty() && std::mem::take(&mut self.refines) {
            self.queue_sizes_around_the_limit();
        }
        !self.queue.is_empty()
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        let refinements = if self.refines { SIZES_AROUND_THE_LIMIT as usize } else { 0 };
        self.done as f64 / (self.done + self.queue.len() + refinements).max(1) as f64
    }

    /// The options found so far.
    pub fn found(&self) -> Clusters {
        let options = self.options.iter().map(|(_, option)| option.clone());
        Clusters::new(options.collect(), &self.request.job)
    }

    /// Takes the remaining steps. A request that is wrong on every cluster is an error.
    pub fn finish(mut self) -> Result<Clusters, InputError> {
        while self.step() {}
        if self.options.is_empty() {
            self.calendar_error.take().map_or(Ok(()), Err)?;
            self.planner.check_any_is_valid(self.failed.drain(..))?;
        }
        Ok(self.found())
    }

    fn option(&mut self, request: &Request) -> Option<ClusterOption> {
        let scenario = request.scenario(self.planner.catalog).ok()?;
        let most_s = self.longest_useful_step_s(&scenario) * RANKING_MARGIN;
        let layout =
            self.searched.layout(&scenario, &request.layout, self.planner.constants, most_s)?;
        let setup = scenario.with_layout(layout);
        let plan = Some(Plan::new(setup, self.planner.constants)).filter(Plan::runs)?;
        let calendar =
            plan.calendar(&request.job).map_err(|error| self.calendar_error = Some(error)).ok()?;
        Some(ClusterOption {
            request: request.clone(),
            plan,
            totals: calendar.totals.clone()?,
            within_limits: calendar.within_limits(&request.job),
            on_frontier: false,
            calendar,
        })
    }

    /// Adds an option, and drops its type's larger sizes if they are not worth trying.
    fn keep(&mut self, node_type: usize, option: ClusterOption) {
        let gpus = |option: &ClusterOption| option.plan.setup.cluster.gpus;
        let half = self.of_type(node_type).find(|smaller| 2 * gpus(smaller) == gpus(&option));
        let stalls =
            half.is_some_and(|half| half.days() < LEAST_GAIN_FROM_DOUBLING * option.days());
        let is_late = self.request.job.deadline_days.is_some_and(|days| option.days() > days);
        if stalls || (option.days() < SHORTEST_DAYS && !is_late) {
            let queued = self.queue.len();
            let nodes = option.request.cluster.nodes;
            self.queue.retain(|trial| {
                trial.node_type != node_type || trial.request.cluster.nodes < nodes
            });
            self.done += queued - self.queue.len();
        }
        self.options.push((node_type, option));
    }

    /// With a longer step, some option already found is both faster and cheaper. A cluster without
    /// a price can only beat a priced one on days, and has no rival among its own kind.
    fn longest_useful_step_s(&self, scenario: &Scenario) -> f64 {
        let usd_per_day = scenario.cluster.usd_per_day().unwrap_or(f64::INFINITY);
        // A default batch can differ between clusters, and so can the number of steps.
        let steps = self.request.job.steps(&scenario.workload).ok().flatten();
        let step_s_to_beat = |(_, rival): &(usize, ClusterOption)| {
            let days = rival.days().max(rival.cost_usd()? / usd_per_day);
            Some(days * 86_400.0 / steps?)
        };
        let rivals = self.options.iter().filter(|_| !self.exhaustive);
        rivals.filter_map(step_s_to_beat).fold(f64::INFINITY, f64::min)
    }

    fn of_type(&self, node_type: usize) -> impl Iterator<Item = &ClusterOption> {
        self.options.iter().filter(move |(other, _)| *other == node_type).map(|(_, option)| option)
    }

    /// Doubling overshoots a deadline and undershoots a budget, so the pick's type gets finer steps.
    fn queue_sizes_around_the_limit(&mut self) {
        let found = self.found();
        let Some(pick) = found.picked() else { return };
        let picked = self.options.iter().find(|(_, option)| option.request == pick.request);
        let Some(&(node_type, _)) = picked else { return };
        let nodes = pick.plan.setup.cluster.nodes();
        let from = if self.request.job.deadline_days.is_some() { nodes / 2 } else { nodes };
        let largest = self.of_type(node_type).map(|option| option.plan.setup.cluster.nodes()).max();
        let stride = (from / SIZES_AROUND_THE_LIMIT).max(1);
        let between =
            (from + stride..(2 * from).min(largest.unwrap_or(0))).step_by(stride as usize);
        let trials =
            between.map(|nodes| Trial { node_type, request: pick.request.on_nodes(nodes) });
        self.queue.extend(trials);
    }
}
