//! Chooses the runs whose times would leave least doubt about some jobs.
//!
//! A log step time is taken as linear in the logarithms of the factors, whose priors are normal. The
//! doubt that a run leaves is then known before it is timed. Each choice is greedy on the jobs'
//! variance: Bayesian A-optimality (Chaloner and Verdinelli 1995).

use flopcast_model::{Constants, Forecaster, Setup};

use super::factors::{FACTORS, Factor, Scope, TEAM_SPREAD, scaled};
use super::fitting::RUN_NOISE;
use super::profile::published;

/// A cheaper run may gain less than the best one, by this share of that gain or of the variance left.
const GIVEN_UP_FOR_COST: f64 = 0.1;
/// Runs whose slopes are this close share the model's errors too, so the second is a last resort.
const REPEAT_DISTANCE: f64 = RUN_NOISE / 3.0;

/// What the runs so far leave unknown.
pub struct Design {
    unknowns: Vec<Unknown>,
    /// Of the unknowns, each in units of its prior's deviation.
    covariance: Vec<Vec<f64>>,
    /// The slopes of each job.
    jobs: Vec<Vec<f64>>,
    /// The same of the runs so far.
    runs: Vec<Vec<f64>>,
    variance_at_first: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    /// Its place among the candidates.
    pub index: usize,
    pub reason: Reason,
    /// The deviation of the jobs' forecasts after this run, over that with no run.
    pub doubt_left: f64,
}

/// What a run adds to the nearest one before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// There is none before it.
    Level,
    /// It depends more on the factor of this label, which bears on the jobs.
    More(&'static str),
    Less(&'static str),
    Repeat,
}

struct Unknown {
    label: &'static str,
    /// A deviation below the published fit, and one above.
    ends: [Constants; 2],
}

struct Candidate {
    index: usize,
    slopes: Vec<f64>,
    cost: f64,
}

impl Unknown {
    fn new(
        label: &'static str,
        spread: f64,
        moves: impl Fn(&Factor) -> bool,
        base: &Constants,
    ) -> Self {
        let at = |log: f64| {
            let value = |index| if moves(&FACTORS[index]) { libm::exp(log) } else { 1.0 };
            scaled(base, &std::array::from_fn(value))
        };
        Self { label, ends: [-spread, spread].map(at) }
    }
}

impl Design {
    /// The jobs count alike. One that is given twice counts double.
    pub fn new<'a>(jobs: impl IntoIterator<Item = &'a Setup>, constants: &Constants) -> Self {
        let base = &published(constants);
        let of_time = |factor: &&Factor| factor.scope != Scope::Memory && factor.by_runs > 0.0;
        let own = |factor: &Factor| {
            Unknown::new(factor.label, factor.by_runs, |other| other.name == factor.name, base)
        };
        let team = Unknown::new("Your team factor", TEAM_SPREAD, Factor::follows_team, base);
        let unknowns: Vec<_> = FACTORS.iter().filter(of_time).map(own).chain([team]).collect();
        let places = 0..unknowns.len();
        let unit_row = |row| places.clone().map(|column| f64::from(row == column)).collect();
        let covariance = places.clone().map(unit_row).collect();
        let (none, variance_at_first) = (Vec::new(), 0.0);
        let mut design =
            Self { unknowns, covariance, jobs: none.clone(), runs: none, variance_at_first };
        design.jobs = jobs.into_iter().map(|job| design.slopes(job)).collect();
        design.variance_at_first = design.variance();
        design
    }

    /// Takes a run as measured already.
    pub fn add(&mut self, setup: &Setup) {
        self.learn(self.slopes(setup));
    }

    /// Up to `count` of the candidates, each of which comes with its cost. The most telling is first.
    pub fn choose<'a>(
        &mut self,
        candidates: impl IntoIterator<Item = (&'a Setup, f64)>,
        count: usize,
    ) -> Vec<Choice> {
        let described =
            |(index, (setup, cost))| Candidate { index, slopes: self.slopes(setup), cost };
        let mut left: Vec<_> = candidates.into_iter().enumerate().map(described).collect();
        let mut chosen = Vec::new();
        while let Some(at) = self.next(&left).filter(|_| chosen.len() < count) {
            let Candidate { index, slopes, .. } = left.remove(at);
            let reason = self.reason(&slopes);
            self.learn(slopes);
            let doubt_left = (self.variance() / self.variance_at_first).sqrt();
            chosen.push(Choice { index, reason, doubt_left });
        }
        chosen
    }

    /// The cheapest of those that tell nearly most.
    fn next(&self, left: &[Candidate]) -> Option<usize> {
        let is_new = |run: &Candidate| self.reason(&run.slopes) != Reason::Repeat;
        let has_new = left.iter().any(is_new);
        let open = left.iter().enumerate().filter(|(_, run)| !has_new || is_new(run));
        let gains: Vec<_> = open.map(|(at, run)| (at, run.cost, self.gain(&run.slopes))).collect();
        let best = gains.iter().map(|(.., gain)| *gain).reduce(f64::max)?;
        let enough = best - GIVEN_UP_FOR_COST * best.min(self.variance() - best);
        let telling = gains.into_iter().filter(|(.., gain)| *gain >= enough);
        telling.min_by(|a, b| a.1.total_cmp(&b.1).then(b.2.total_cmp(&a.2))).map(|(at, ..)| at)
    }

    /// The change in log step time for a deviation of each unknown. Secants also see a cost that is
    /// hidden at first, as a slow host's is.
    fn slopes(&self, setup: &Setup) -> Vec<f64> {
        let forecaster = Forecaster::new(setup);
        let seconds = |constants| forecaster.time_and_memory(constants).0.total_s();
        let slope = |[below, above]: [f64; 2]| libm::log(above / below) / 2.0;
        self.unknowns.iter().map(|unknown| slope(unknown.ends.each_ref().map(seconds))).collect()
    }

    fn covariance_with(&self, slopes: &[f64]) -> Vec<f64> {
        self.covariance.iter().map(|row| dot(row, slopes)).collect()
    }

    /// Timing a run lowers the covariance by this vector times itself, as in a Kalman filter.
    fn lesson(&self, slopes: &[f64]) -> Vec<f64> {
        let shared = self.covariance_with(slopes);
        let deviation = (dot(slopes, &shared) + RUN_NOISE * RUN_NOISE).sqrt();
        shared.into_iter().map(|part| part / deviation).collect()
    }

    fn learn(&mut self, slopes: Vec<f64>) {
        let lesson = self.lesson(&slopes);
        for (row, of_row) in self.covariance.iter_mut().zip(&lesson) {
            row.iter_mut().zip(&lesson).for_each(|(cell, of_column)| *cell -= of_row * of_column);
        }
        self.runs.push(slopes);
    }

    fn gain(&self, slopes: &[f64]) -> f64 {
        let lesson = self.lesson(slopes);
        self.jobs.iter().map(|job| dot(job, &lesson).powi(2)).sum()
    }

    /// Summed over the jobs, with the noise that no factor explains.
    fn variance(&self) -> f64 {
        let of_job = |job: &Vec<f64>| dot(job, &self.covariance_with(job)) + RUN_NOISE * RUN_NOISE;
        self.jobs.iter().map(of_job).sum()
    }

    fn reason(&self, slopes: &[f64]) -> Reason {
        let from = |run: &Vec<f64>| slopes.iter().zip(run).map(|(own, its)| own - its).collect();
        let differences = self.runs.iter().map(from);
        let nearest = differences.min_by(|a: &Vec<f64>, b| dot(a, a).total_cmp(&dot(b, b)));
        let Some(change) = nearest else { return Reason::Level };
        let bearing = |at: usize| self.jobs.iter().map(|job| (job[at] * change[at]).abs()).sum();
        let most = (0..change.len()).max_by(|&a, &b| f64::total_cmp(&bearing(a), &bearing(b)));
        match most.filter(|_| dot(&change, &change).sqrt() >= REPEAT_DISTANCE) {
            Some(at) if change[at] > 0.0 => Reason::More(self.unknowns[at].label),
            Some(at) => Reason::Less(self.unknowns[at].label),
            None => Reason::Repeat,
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(x, y)| x * y).sum()
}
