//! Rewrites the tables in `docs/calibration.md`: how well a few of a publisher's runs calibrate the
//! forecasts of its others, when the fit has seen none of them.
//!
//!     cargo run --release -p flopcast-fit --example calibration_table

use flopcast_data::{catalog, kernel_timings, run_table, sources, sweeps};
use flopcast_fit::calibrate::{Design, Evidence, RunEvidence, calibrate};
use flopcast_fit::corpus::{Entry, entries};
use flopcast_fit::refit::{fit_kernels, fit_runs, support};
use flopcast_model::format::percent;
use flopcast_model::observed::Observed;
use flopcast_model::statistics::{grouped, mean, median};
use flopcast_model::{Constants, Run, TableKind};

/// Five to calibrate with, and three to judge by.
const FEWEST_RUNS: usize = 8;
const DRAWS: usize = 8;
const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/calibration.md");
const BY_METHOD: &str =
    "| calibrated on | median publisher | all runs | inside the range | range's width |";
const BY_PUBLISHER: &str = "| publisher | clusters | runs | no profile | five at random | five for the cluster | five for the job |";
/// The places in [`METHODS`] of that table's columns.
const SHOWN_BY_PUBLISHER: [usize; 4] = [0, 3, 4, 7];

const METHODS: [(&str, Method); 8] = [
    ("nothing", Method::AtRandom(0)),
    ("one run at random", Method::AtRandom(1)),
    ("two at random", Method::AtRandom(2)),
    ("five at random", Method::AtRandom(5)),
    ("five chosen for the cluster", Method::ForCluster(5)),
    ("one chosen for the job", Method::ForJob(1)),
    ("two chosen for the job", Method::ForJob(2)),
    ("five chosen for the job", Method::ForJob(5)),
];

/// How so many of a cluster's runs are picked. None looks at a measured time.
#[derive(Clone, Copy)]
enum Method {
    AtRandom(usize),
    /// To tell most about all its runs.
    ForCluster(usize),
    /// To tell most about one run, from among those of other setups.
    ForJob(usize),
}

/// A run that is scored, and the share of its cluster's runs that it stands for.
struct Miss {
    error: f64,
    inside: f64,
    width: f64,
    weight: f64,
}

fn main() -> std::io::Result<()> {
    let tables: Vec<_> = [run_table()].into_iter().chain(sweeps()).collect();
    let all = entries(&tables, sources());
    let from_kernels = fit_kernels(&kernel_timings());
    let is_scored = |entry: &&Entry| {
        let measured = entry.run.measured();
        entry.table.kind == TableKind::Runs
            && measured.step_time_s.is_some()
            && measured.doubt.is_empty()
    };
    let (mut by_publisher, mut misses) = (Vec::new(), Vec::new());
    for (publisher, own) in grouped(all.iter().filter(is_scored), |entry| entry.publisher) {
        let runs = own.iter().map(|entry| entry.run);
        let clusters = grouped(runs, |&run| (&run.measured().source, &run.setup.cluster.gpu.id));
        let clusters: Vec<_> =
            clusters.into_values().filter(|runs| runs.len() >= FEWEST_RUNS).collect();
        if clusters.is_empty() {
            continue;
        }
        let others: Vec<_> =
            all.iter().copied().filter(|entry| entry.publisher != publisher).collect();
        let coverage = Some(support::coverage(others.iter()).into());
        let constants =
            with_published_range(Constants { coverage, ..fit_runs(&others, &from_kernels) });
        let own = METHODS.map(|(_, method)| -> Vec<_> {
            clusters.iter().flat_map(|cluster| method.misses(cluster, &constants)).collect()
        });
        let errors = SHOWN_BY_PUBLISHER.map(|at| percent(average(&own[at], |miss| miss.error)));
        let (count, runs) = (clusters.len(), clusters.concat().len());
        by_publisher.push(format!("| {publisher} | {count} | {runs} | {} |", errors.join(" | ")));
        misses.push(own);
    }
    let by_method = METHODS.iter().enumerate().map(|(at, (name, _))| {
        let pooled = |at: usize| misses.iter().flat_map(move |own| &own[at]);
        let width = |at| average(pooled(at), |miss| miss.width);
        let errors = misses.iter().map(|own| average(&own[at], |miss| miss.error));
        let cells = [
            median(errors).expect("a publisher has a cluster"),
            average(pooled(at), |miss| miss.error),
            average(pooled(at), |miss| miss.inside),
            width(at) / width(0),
        ];
        format!("| {name} | {} |", cells.map(percent).join(" | "))
    });
    rewrite(BY_METHOD, by_method.collect())?;
    rewrite(BY_PUBLISHER, by_publisher)
}

fn rewrite(header: &str, rows: Vec<String>) -> std::io::Result<()> {
    let rule = " --- |".repeat(header.matches('|').count() - 1);
    let table = format!("{header}\n|{rule}\n{}", rows.join("\n"));
    println!("{table}");
    let page = std::fs::read_to_string(PAGE)?;
    let (before, rest) = page.split_once(header).expect("the page has the table");
    let (_, after) = rest.split_once("\n\n").expect("text follows the table");
    std::fs::write(PAGE, format!("{before}{table}\n\n{after}"))
}

fn average<'a>(misses: impl IntoIterator<Item = &'a Miss> + Clone, of: fn(&Miss) -> f64) -> f64 {
    let weighted = mean(misses.clone().into_iter().map(|miss| miss.weight * of(miss)));
    let weights = mean(misses.into_iter().map(|miss| miss.weight));
    weighted.zip(weights).map(|(sum, weight)| sum / weight).expect("a cluster has runs")
}

fn with_published_range(mut constants: Constants) -> Constants {
    let published = Constants::SPECS.iter().zip(flopcast_data::constants().values());
    for ((spec, value), field) in published.zip(constants.values_mut()) {
        if spec.evidence == flopcast_model::Evidence::Errors {
            *field = value;
        }
    }
    constants
}

impl Method {
    /// The runs to calibrate on and those to score, once for each draw.
    fn splits<'a>(self, cluster: &[&'a Run], constants: &Constants) -> Vec<[Vec<&'a Run>; 2]> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut shuffled = || {
            let mut runs = cluster.to_vec();
            random.shuffle(&mut runs);
            runs
        };
        let others = |given: &[&Run]| -> Vec<_> {
            let is_new = |run: &&Run| given.iter().all(|other| other.setup != run.setup);
            cluster.iter().copied().filter(is_new).collect()
        };
        let with_others = |given: Vec<_>| [given.clone(), others(&given)];
        match self {
            Self::AtRandom(count) => {
                (0..DRAWS).map(|_| with_others(shuffled()[..count].to_vec())).collect()
            }
            Self::ForCluster(count) => {
                vec![with_others(chosen(cluster, cluster, count, constants))]
            }
            Self::ForJob(count) => {
                let split = |job| [chosen(&[job], &others(&[job]), count, constants), vec![job]];
                shuffled().into_iter().take(2 * DRAWS).map(split).collect()
            }
        }
    }

    /// Runs that look broken are scored too.
    fn misses(self, cluster: &[&Run], constants: &Constants) -> Vec<Miss> {
        let mut scored = Vec::new();
        for [given, others] in self.splits(cluster, constants) {
            let calibrated = calibrated(&given, constants);
            scored.extend(others.into_iter().map(|run| (run, run.forecast(&calibrated))));
        }
        let weight = cluster.len() as f64 / scored.len() as f64;
        let miss = |(run, forecast): (&Run, flopcast_model::Forecast)| {
            let measured = run.measured().step_time_s.expect("only timed runs are scored");
            let (low, high) = (forecast.step_time_low_s, forecast.step_time_high_s);
            let error = (forecast.step_time_s / measured - 1.0).abs();
            Miss {
                error,
                inside: (low..=high).contains(&measured).into(),
                width: (high / low).ln(),
                weight,
            }
        };
        scored.into_iter().map(miss).collect()
    }
}

fn chosen<'a>(
    jobs: &[&Run],
    from: &[&'a Run],
    count: usize,
    constants: &Constants,
) -> Vec<&'a Run> {
    let candidates = from.iter().map(|run| (&run.setup, f64::from(run.setup.cluster.gpus)));
    let choices =
        Design::new(jobs.iter().map(|run| &run.setup), constants).choose(candidates, count);
    choices.into_iter().map(|choice| from[choice.index]).collect()
}

fn calibrated(runs: &[&Run], constants: &Constants) -> Constants {
    let mut constants = constants.clone();
    if !runs.is_empty() {
        let evidence = |run: &&Run| RunEvidence {
            label: String::new(),
            request: run.row.request.clone(),
            observed: Observed::from_measurement(run.measured()),
        };
        let runs = runs.iter().map(evidence).collect();
        let found = calibrate(&Evidence { runs, ..Evidence::default() }, catalog(), &constants)
            .expect("bundled runs name their GPU");
        found.profile.apply(&mut catalog().clone(), &mut constants).expect("a new profile applies");
    }
    constants
}
