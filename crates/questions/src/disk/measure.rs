//! A folder of short runs: written for a job, and read back with their logs.

use std::path::{Path, PathBuf};

use flopcast_export::{ExportOptions, Target};
use flopcast_fit::calibrate::{LeftOut, Profile, RunEvidence};
use flopcast_import::{Imported, TrainingLog};
use flopcast_model::Request;
use flopcast_model::observed::Observed;
use flopcast_model::stored::LARGEST_FILE_BYTES;

use super::export::write_export;
use super::{TypedSetup, read_file, read_stored, read_text};
use crate::calibrate::CalibrateQuestion;
use crate::measure::{Launch, MeasureAnswer, RunList};
use crate::{Context, Listener, Result, refusal};

/// A log that differs in these is of another run. A layout may be only guessed from a log.
const TELLING_FIELDS: [&str; 2] = ["global_batch", "seq_len"];

impl Launch {
    pub fn from_typed(
        setup: &TypedSetup,
        target: Option<Target>,
        options: ExportOptions,
        context: &Context,
        listener: &mut dyn Listener,
    ) -> Result<Self> {
        let request = setup.request_on(&options.data, context, listener)?;
        match Self::new(request, target, options, context)? {
            Self::Exported(export) => export.with_model_of(setup, context).map(Self::Exported),
            own => Ok(own),
        }
    }
}

impl MeasureAnswer {
    pub fn write_to(&mut self, folder: &Path, force: bool) -> Result<()> {
        // They would pass for the logs of the new runs.
        if let Some((_, log)) = logs_in(folder).first() {
            let fix = "Move the logs away, or give another --out";
            return Err(refusal(format!("{} is of an earlier run. {fix}", log.display())));
        }
        write_export(&self.files, folder, force)?;
        self.written_to = Some(folder.components().as_path().display().to_string());
        Ok(())
    }
}

/// `N.log` and `N.node1.log` are of run N.
fn logs_in(folder: &Path) -> Vec<(usize, PathBuf)> {
    let numbered = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".log")?;
        Some((name.split('.').next()?.parse().ok()?, path))
    };
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut logs: Vec<_> = entries.filter_map(|entry| numbered(entry.path())).collect();
    logs.sort();
    logs
}

pub struct RunFolder {
    path: PathBuf,
    list: RunList,
}

impl RunFolder {
    pub fn open(path: &Path) -> Result<Self> {
        let file = path.join(RunList::FILE);
        if !file.is_file() {
            return Err(refusal(format!(
                "{} is not a folder with a {}. Give one that `flopcast measure` wrote, \
                 or give files with --log, --runs, --nccl or --probe",
                path.display(),
                RunList::FILE
            )));
        }
        Ok(Self { path: path.into(), list: read_stored(&file, RunList::from_json)? })
    }

    pub fn profile_path(&self) -> PathBuf {
        self.path.join("profile.json")
    }

    /// Whether this is its own profile and holds nothing else, so that a new one loses nothing.
    pub fn alone_gave(&self, profile: &Path) -> bool {
        let labels: Vec<_> = (1..=self.list.runs.len()).map(label).collect();
        profile == self.profile_path()
            && read_stored(profile, Profile::from_json).is_ok_and(|old| old.rests_only_on(&labels))
    }

    pub fn add_to(self, question: &mut CalibrateQuestion, context: &Context) {
        let logs = logs_in(&self.path);
        for (number, request) in (1..).zip(self.list.runs) {
            let own = logs.iter().filter(|(of, _)| *of == number);
            let read = own.map(|(_, path)| observe(path, &request, context));
            // Any of its nodes may print its steps, or the cause of its end.
            let telling =
                read.reduce(|best, next| if worth(&next) > worth(&best) { next } else { best });
            let log = self.path.join(format!("{number}.log"));
            let missing = || Err(refusal(format!("it has no log at {}", log.display())));
            let label = label(number);
            question.short_runs.push(match telling.unwrap_or_else(missing) {
                Ok(observed) => Ok(RunEvidence { label, request, observed }),
                Err(reason) => Err(LeftOut { label, reason, suspect: false }),
            });
        }
        question.job = Some(self.list.job);
    }
}

fn label(number: usize) -> String {
    format!("Run {number}")
}

fn worth(read: &Result<Observed>) -> Option<(u64, bool)> {
    let observed = read.as_ref().ok()?;
    let steps = observed.timing.as_ref().and_then(|timing| timing.steps).unwrap_or(0.0);
    Some((steps as u64, observed.clues.out_of_memory))
}

fn observe(path: &Path, run: &Request, context: &Context) -> Result<Observed> {
    let Ok(Imported::Log(log)) = read_file(path, context, &mut ()).map(|file| file.contents) else {
        let is_full = read_text(path, LARGEST_FILE_BYTES)?.contains("out of memory");
        let end = if is_full { "ran out of memory" } else { "ended" };
        return Err(refusal(format!("it {end} before its first step. See {}", path.display())));
    };
    let TrainingLog { setup, observed, .. } = *log;
    for field in TELLING_FIELDS {
        let both = setup.request.get(field).zip(run.get(field));
        if let Some((logged, planned)) = both.filter(|(logged, planned)| logged != planned) {
            return Err(refusal(format!(
                "{} has {field} {logged}, and the run has {planned}. Give another run's log with --log",
                path.display()
            )));
        }
    }
    Ok(observed)
}
