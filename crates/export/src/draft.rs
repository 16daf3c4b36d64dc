//! One set of files being written: its plan, its options and the notes for its header.

use std::ops::Deref;

use flopcast_model::fields::Record;
use flopcast_model::planning::Calendar;
use flopcast_model::{Architecture, Constants, InputError, Plan, Request, Setup};
use flopcast_report::format;

use crate::{ExportOptions, Launcher, Target, quote};

pub(crate) const USUAL_CHECKPOINT: &str = "./checkpoints/pretrained";
/// Enough for a steady step time, after compilation and warm-up.
const SMOKE_STEPS: u64 = 50;
/// The frameworks keep step counts in 32 bits.
const MOST_STEPS: f64 = 2e9;
const HOUR_S: f64 = 3600.0;
/// Slurm's time limit is this many times the slow end of the forecast, within these hours.
const TIME_LIMIT_MARGIN: f64 = 1.5;
const TIME_LIMIT_HOURS: (f64, f64) = (4.0, 365.0 * 24.0);
const CHECKPOINTS_IN_A_TIME_LIMIT: f64 = 4.0;

pub(crate) struct Draft<'a> {
    pub target: Target,
    pub launcher: Option<Launcher>,
    /// As the user gave it.
    pub request: &'a Request,
    pub options: &'a ExportOptions,
    pub constants: &'a Constants,
    /// The best comes first. Only a benchmark matrix has several.
    pub plans: &'a [Plan],
    /// Its place among layouts that are written side by side.
    pub rank: Option<usize>,
    /// The steps of the whole job, where its length is given.
    pub job_steps: Option<u64>,
    pub calendar: Calendar,
    pub extra_words: Vec<String>,
    pub notes: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(
        target: Target,
        launcher: Option<Launcher>,
        request: &'a Request,
        options: &'a ExportOptions,
        constants: &'a Constants,
        plans: &'a [Plan],
        rank: Option<usize>,
    ) -> Result<Self, InputError> {
        options.check()?;
        let job_steps = request.job.steps(&plans[0].setup.workload)?;
        let given = options.values().into_iter().map(|(option, _)| option);
        let unused: Vec<_> = given.filter(|option| !target.uses(option, launcher)).collect();
        let notes = (!unused.is_empty())
            .then(|| format!("These files have no use for: {}.", unused.join(", ")));
        Ok(Self {
            target,
            launcher,
            request,
            options,
            constants,
            plans,
            rank,
            job_steps: job_steps.map(|steps| steps.min(MOST_STEPS) as u64),
            calendar: plans[0].calendar(&request.job)?,
            extra_words: options.extra_words()?,
            notes: notes.into_iter().collect(),
        })
    }

    /// Unlike a dereference, this leaves the draft free to take notes.
    pub fn setup(&self) -> &'a Setup {
        &self.plans[0].setup
    }

    /// Adds a sentence to the header of every file that is rendered after it.
    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    pub fn name(&self) -> String {
        self.ranked(or(&self.options.name, &self.model.id))
    }

    /// The name for Slurm and Kubernetes.
    pub fn label(&self) -> String {
        self.ranked(&quote::label(or(&self.options.name, &self.model.id)))
    }

    /// Layouts that race must not resume each other's checkpoints.
    pub fn output_dir(&self) -> String {
        match self.options.output_dir.trim_end_matches('/') {
            "" if self.options.output_dir.is_empty() => format!("./results/{}", self.label()),
            folder if self.rank.is_some() => self.ranked(&format!("{folder}/layout")),
            _ => self.options.output_dir.clone(),
        }
    }

    pub fn tokenizer(&self) -> &str {
        or(&self.options.tokenizer, &self.model.hf_id)
    }

    /// A short test, unless both the data and the job's length are given.
    pub fn steps(&self) -> u64 {
        self.job_steps.filter(|_| !self.options.data.is_empty()).unwrap_or(SMOKE_STEPS)
    }

    pub fn steps_help(&self) -> String {
        match self.job_steps {
            Some(steps) => {
                format!("Optimizer steps. The whole job takes {}.", format::whole(steps as f64))
            }
            None => "Optimizer steps. This many are a short test.".into(),
        }
    }

    /// Steps between checkpoints, as the forecast of days and cost assumes. A Slurm job must also
    /// save well within its time limit, or it would start from nothing each time.
    pub fn save_interval(&self) -> u64 {
        let mut steps = self.calendar.checkpoints.interval_steps;
        if self.launcher == Some(Launcher::Slurm) {
            let longest_s = self.time_limit_hours() * HOUR_S / CHECKPOINTS_IN_A_TIME_LIMIT;
            steps = steps.min((longest_s / self.plans[0].forecast.step_time_high_s).round());
        }
        steps.clamp(1.0, MOST_STEPS) as u64
    }

    /// Slurm's time limit, as `days-hours:00:00`.
    pub fn time_limit(&self) -> String {
        let hours = self.time_limit_hours() as u32;
        format!("{}-{:02}:00:00", hours / 24, hours % 24)
    }

    /// It covers the steps that the files run, and a checkpoint interval that the user chose.
    fn time_limit_hours(&self) -> f64 {
        let hours_of = |steps: f64| steps * self.plans[0].forecast.step_time_high_s / HOUR_S;
        let work = match &self.calendar.totals {
            Some(totals) if !self.options.data.is_empty() => 24.0 * totals.days.high,
            _ => hours_of(SMOKE_STEPS as f64),
        };
        let interval = hours_of(self.calendar.checkpoints.interval_steps);
        let chosen = self.request.job.checkpoint_minutes.map_or(0.0, |_| interval);
        let hours = (TIME_LIMIT_MARGIN * work).max(CHECKPOINTS_IN_A_TIME_LIMIT * chosen);
        hours.ceil().clamp(TIME_LIMIT_HOURS.0, TIME_LIMIT_HOURS.1)
    }

    fn ranked(&self, name: &str) -> String {
        self.rank.map_or_else(|| name.into(), |rank| format!("{name}-{rank}"))
    }
}

impl Deref for Draft<'_> {
    type Target = Setup;

    fn deref(&self) -> &Setup {
        self.setup()
    }
}

/// The model's own, or else that of the paper that introduced rotary positions.
pub(crate) fn rope_base(model: &Architecture) -> f64 {
    if model.rope_base > 0.0 { model.rope_base } else { 10_000.0 }
}

/// `given`, unless it is empty.
pub(crate) fn or<'a>(given: &'a str, default: &'a str) -> &'a str {
    if given.is_empty() { default } else { given }
}
