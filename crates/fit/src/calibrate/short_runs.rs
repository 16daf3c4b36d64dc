//! The few short runs that tell most about a planned job, from among its smaller versions.

use std::iter::successors;

use flopcast_model::planning::Planner;
use flopcast_model::{Cluster, Fit, InputError, Job, ModelKind, Plan, Request, Setup};

use super::design::{Choice, Design};
use super::profile::RANGE_REACH;

/// What a run is taken to need before its first step: loading, compiling and meeting.
pub const START_UP_S: f64 = 120.0;
/// A run aims at a minute of steps, so that its GPUs are warm. Up to ten steps are not yet steady.
const STEPS_S: f64 = 60.0;
const STEPS: (f64, f64) = (20.0, 50.0);
/// A longer step is cut down by accumulating fewer micro-batches.
const LONGEST_STEP_S: f64 = 10.0;
/// The layouts that are tried for each size, and that the job may turn to once it is calibrated.
const LAYOUTS: usize = 4;
/// Sequences this many times shorter tell attention and the host's time from the matmuls'.
const SHORTENINGS: [u32; 2] = [2, 4];
const SHORTEST_SEQUENCE: u32 = 128;
const TWINS_DIFFER_BY: f64 = 0.002;
/// The largest size is halved at most this often.
const MOST_HALVINGS: usize = 4;

/// Gives up to so many of a request's best plans that can be launched, and none if none fits.
pub type Search<'a> = &'a dyn Fn(&Request, usize) -> Vec<Plan>;

#[derive(Clone, Debug)]
pub struct ShortRun {
    /// With its layout and its length pinned.
    pub request: Request,
    pub plan: Plan,
    pub steps: u32,
}

impl ShortRun {
    fn new(mut request: Request, plan: Plan) -> Self {
        let steps = (STEPS_S / plan.forecast.step_time_s).ceil().clamp(STEPS.0, STEPS.1);
        // Steps are rounded up, which half a step less is safe from.
        let tokens = (steps - 0.5) * plan.setup.workload.real_tokens_per_step();
        request.job.tokens = Some(tokens.ceil());
        Self { request, plan, steps: steps as u32 }
    }

    /// From its launch to its end.
    pub fn seconds(&self) -> f64 {
        START_UP_S + f64::from(self.steps) * self.plan.forecast.step_time_s
    }

    pub fn gpu_hours(&self) -> f64 {
        f64::from(self.plan.setup.cluster.gpus) * self.seconds() / 3600.0
    }
}

/// Up to `count` runs on at most `most_gpus`, the most telling first. They keep the job's model,
/// software and pinned fields. The setups in `measured` count as known.
pub fn short_runs(
    request: &Request,
    (count, most_gpus): (usize, u32),
    measured: &[Setup],
    search: Search,
    planner: Planner,
) -> Result<Vec<(ShortRun, Choice)>, InputError> {
    let plans = search(request, LAYOUTS);
    let Some(job) = plans.first().map(|plan| &plan.setup) else { return Ok(Vec::new()) };
    let candidates = candidates(&alike(request, job, planner), job, most_gpus, search);
    if candidates.is_empty() {
        let message =
            format!("this job has no layout that fits on {most_gpus} or fewer. Give more");
        return Err(InputError::new("--most-gpus", message));
    }
    // The best layout counts as much as the others together.
    let jobs = plans.iter().skip(1).flat_map(|other| [job, &other.setup]).chain([job]);
    let mut design = Design::new(jobs, planner.constants);
    measured.iter().for_each(|setup| design.add(setup));
    let mut take = |from: &mut Vec<ShortRun>, count| {
        let chosen =
            design.choose(from.iter().map(|run| (&run.plan.setup, run.gpu_hours())), count);
        let runs: Vec<_> =
            chosen.into_iter().map(|each| (from[each.index].clone(), each)).collect();
        from.retain(|run| runs.iter().all(|(taken, _)| taken.plan.setup != run.plan.setup));
        runs
    };
    let (mut own, mut others): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|run| stands_for(&run.plan.setup, job));
    let mut runs = take(&mut own, count.min(1));
    others.append(&mut own);
    runs.extend(take(&mut others, count - runs.len()));
    Ok(runs)
}

/// Such a run also shares the errors that no factor explains, and would show a faulty network.
fn stands_for(run: &Setup, job: &Setup) -> bool {
    let kind = |setup: &Setup| {
        (setup.layout, setup.workload.seq_len, setup.cluster.gpus > setup.cluster.domain())
    };
    kind(run) == kind(job) && RANGE_REACH * run.cluster.gpus >= job.cluster.gpus
}

/// `request` with no length, and with the defaults pinned that another size might move.
fn alike(request: &Request, job: &Setup, planner: Planner) -> Request {
    let (mut request, pinned) = (request.clone(), job.to_request(planner.catalog));
    request.job = Job { loader_workers: request.job.loader_workers, ..Job::default() };
    request.software = pinned.software;
    let workload = &mut request.workload;
    (workload.precision, workload.packing) = (pinned.workload.precision, pinned.workload.packing);
    workload.global_batch_tokens = None;
    if job.cluster.nodes() > 1 {
        request.cluster.gpus_per_node = pinned.cluster.gpus_per_node;
    }
    request
}

fn candidates(alike: &Request, job: &Setup, most_gpus: u32, search: Search) -> Vec<ShortRun> {
    let mut all: Vec<ShortRun> = Vec::new();
    for (gpus, seq_len) in sizes(&job.cluster, most_gpus).flat_map(|gpus| with_lengths(gpus, job)) {
        let mut request = alike.on_gpus(gpus);
        request.workload.seq_len = Some(seq_len);
        request.workload.global_batch = Some(batch_on(gpus, job));
        for plan in search(&request, LAYOUTS) {
            // A run that may not fit is worth its risk only as the job's own layout.
            if plan.forecast.fit != Fit::Fits && plan.setup.layout != job.layout {
                continue;
            }
            let mut request = Request::clone(&request);
            request.layout = plan.setup.layout.pinned();
            for batch in short_batches(&plan) {
                request.workload.global_batch = Some(batch);
                let is_new = |plan: &Plan| all.iter().all(|run| !is_twin(&run.plan, plan));
                let found = search(&request, 1).pop().filter(is_new);
                all.extend(found.map(|plan| ShortRun::new(request.clone(), plan)));
            }
        }
    }
    all
}

/// Layouts can differ in name alone, as with sharding over one GPU.
fn is_twin(one: &Plan, other: &Plan) -> bool {
    let (setup, seconds) = (&one.setup, one.forecast.step_time_s);
    setup.scenario == other.setup.scenario
        && setup.layout.micro_batch == other.setup.layout.micro_batch
        && (seconds / other.forecast.step_time_s - 1.0).abs() < TWINS_DIFFER_BY
}

/// From the most GPUs allowed, by halves: first of the nodes, then of one node.
fn sizes(cluster: &Cluster, most_gpus: u32) -> impl Iterator<Item = u32> {
    let node = cluster.gpus_per_node;
    let in_nodes = move |gpus: u32| if gpus > node { gpus / node * node } else { gpus };
    let largest = in_nodes(cluster.gpus.min(most_gpus));
    let halved = move |&gpus: &u32| (gpus > 1).then(|| in_nodes(gpus / 2));
    successors(Some(largest), halved).take(1 + MOST_HALVINGS)
}

fn with_lengths(gpus: u32, job: &Setup) -> impl Iterator<Item = (u32, u32)> {
    let (own, is_text) = (job.workload.seq_len, job.model.kind != ModelKind::Vit);
    let shorter = SHORTENINGS.map(|times| own / times).into_iter();
    let shorter = shorter.filter(move |&length| is_text && length >= SHORTEST_SEQUENCE);
    [own].into_iter().chain(shorter).map(move |length| (gpus, length))
}

/// The batch that gives each GPU the job's own share, or a whole replica's if that is more.
fn batch_on(gpus: u32, job: &Setup) -> u32 {
    let replicas = u64::from(gpus).div_ceil(job.layout.replica_gpus()) as u32;
    replicas * job.accumulation() * job.layout.micro_batch
}

/// The largest batch whose step is short, and the least that fills the pipeline. The second shows
/// what a step costs whatever its batch.
fn short_batches(Plan { setup, forecast }: &Plan) -> [u32; 2] {
    let (own, least) = (setup.accumulation(), setup.layout.pp.min(setup.accumulation()));
    let in_time = (f64::from(own) * LONGEST_STEP_S / forecast.step_time_s) as u32;
    let most = if in_time >= own { own } else { (in_time / least).max(1) * least };
    [most, least].map(|micro_batches| micro_batches * setup.dp() * setup.layout.micro_batch)
}
