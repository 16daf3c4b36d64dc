//! The step times that one kind of line gives, in bounded memory.

/// Beyond this many, readings are thinned evenly.
const MOST_READINGS: usize = 1 << 14;
/// No optimizer step is shorter or longer, nor a token's share of one.
const BELIEVABLE_S: std::ops::Range<f64> = 1e-9..1e7;
/// Far past any real job, and still exact in an `f64`.
pub const MOST_STEPS: f64 = 1e15;
const BUFFERED_READINGS: usize = 4;

/// One line's report: the mean time of the steps since the last such line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub step: f64,
    pub seconds: f64,
    pub batch: Option<f64>,
    /// Whether the optimizer skipped an update, which shortens the step.
    pub skipped: bool,
    pub tflops: Option<f64>,
    pub mfu: Option<f64>,
    pub tokens_per_s: Option<f64>,
    /// The events that the log had shown by then.
    pub events: Events,
}

/// Running counts, so that two readings tell what lay between them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Events {
    /// Lines that announce the start of training.
    pub starts: u64,
    /// Lines about an evaluation or a checkpoint.
    pub pauses: u64,
    /// Lines that say that GPU memory ran out.
    pub out_of_memory: u64,
    /// Lines about any other error that can end a job.
    pub errors: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Kept {
    pub reading: Reading,
    /// Counts restarts.
    pub attempt: u64,
    pub paused: bool,
    /// The steps of this reading, and of those after it that were thinned out.
    pub steps: f64,
    /// The time of those steps.
    pub total_s: f64,
}

impl Kept {
    /// Takes in a later reading's time, so that thinning loses no stall.
    fn absorb(&mut self, later: &Self) {
        let is_alike = later.attempt == self.attempt && later.reading.batch == self.reading.batch;
        if is_alike && !later.paused && !later.reading.skipped {
            self.steps += later.steps;
            self.total_s += later.total_s;
        }
    }
}

/// Who prints a kind of line, which decides what a step number that falls back means.
#[derive(Clone, Copy, PartialEq)]
pub enum Printer {
    /// The job was restarted.
    OneRank,
    /// A slower rank's output arrived, unless the log announced a start.
    EveryRank,
}

#[derive(Default)]
pub struct Series {
    pub kept: Vec<Kept>,
    last: Option<Kept>,
    seen: u64,
    /// Every 2^n-th reading is kept.
    thinnings: u32,
    /// The step and time of the last line, for formats that print only a clock.
    last_tick: Option<(Reading, f64)>,
}

impl Series {
    pub fn push(&mut self, reading: Reading, printer: Printer) {
        if !BELIEVABLE_S.contains(&reading.seconds)
            || self.last.is_some_and(|last| repeats(&last.reading, &reading, printer))
        {
            return;
        }
        let mut kept =
            Kept { reading, attempt: 0, paused: false, steps: 1.0, total_s: reading.seconds };
        if let Some(last) = self.last {
            kept.paused = reading.events.pauses > last.reading.events.pauses;
            kept.attempt = last.attempt + u64::from(restarts(&last.reading, &reading));
            if kept.attempt == last.attempt {
                kept.steps = (reading.step - last.reading.step).min(MOST_STEPS);
                kept.total_s *= kept.steps;
            }
        }
        match self.kept.last_mut() {
            Some(last) if self.seen.trailing_zeros() < self.thinnings => last.absorb(&kept),
            _ => self.kept.push(kept),
        }
        self.last = Some(kept);
        self.seen += 1;
        if self.kept.len() > MOST_READINGS {
            let joined = |pair: &[Kept]| {
                let mut first = pair[0];
                pair[1..].iter().for_each(|second| first.absorb(second));
                first
            };
            self.kept = self.kept.chunks(2).map(joined).collect();
            self.thinnings += 1;
        }
    }

    /// The events that the job outlived. Output is buffered, so an error may be printed before the
    /// last few steps that preceded it.
    pub fn outlived(&self) -> Events {
        let early = self.kept.get(self.kept.len().saturating_sub(BUFFERED_READINGS + 1));
        early.map(|kept| kept.reading.events).unwrap_or_default()
    }

    /// Takes the time from the clock: `reading` was printed at `clock_s`.
    pub fn tick(&mut self, reading: Reading, clock_s: f64, printer: Printer) {
        if let Some((last, last_s)) = self.last_tick {
            if repeats(&last, &reading, printer) {
                return;
            }
            if !restarts(&last, &reading) {
                self.push(
                    Reading { seconds: (clock_s - last_s) / (reading.step - last.step), ..reading },
                    Printer::OneRank,
                );
            }
        }
        self.last_tick = Some((reading, clock_s));
    }

    /// A step number for a line that has none.
    pub fn next_step(&self) -> f64 {
        self.last.map_or(1.0, |last| last.reading.step + 1.0)
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }
}

fn repeats(last: &Reading, next: &Reading, printer: Printer) -> bool {
    let late = next.step < last.step && printer == Printer::EveryRank;
    (late || next.step == last.step) && next.events.starts == last.events.starts
}

fn restarts(last: &Reading, next: &Reading) -> bool {
    next.step <= last.step || next.events.starts > last.events.starts
}
