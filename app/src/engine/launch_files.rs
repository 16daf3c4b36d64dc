//! Launch scripts and configs as plans: one for all the files of a job.

use flopcast_import::{Imported, Merged};
use flopcast_model::{InputError, Request};
use flopcast_notebook::{Cell, PlanCell};

use super::files::borrowed_note;
use super::{Basis, Reading, Section, answer};

type File<'a> = (&'a str, &'a Imported);

/// The job of the launch files, if they are all parts of one.
pub fn only_job(files: &[File]) -> Option<Merged> {
    let launches = of_kind(files, "launch");
    let job = with_models(&launches, files).ok()?;
    (!launches.is_empty() && job.conflicts.is_empty()).then_some(job)
}

/// Whether a log beside the files gets all that they say.
pub fn are_one_job(files: &[File]) -> bool {
    of_kind(files, "launch").is_empty() || only_job(files).is_some()
}

/// Files that contradict each other are of different jobs, and get a plan each.
#[inline(never)]
pub fn describe(
    files: &[File],
    plan: &Request,
    basis: &Basis,
    reading: &mut Reading,
) -> Result<(), InputError> {
    let launches = of_kind(files, "launch");
    let conflicts = Merged::new(&launches)?.conflicts;
    let together = if conflicts.is_empty() { launches.len().max(1) } else { 1 };
    let mut notes = Vec::new();
    if let Some(conflict) = conflicts.first() {
        notes.push(format!("The files differ, so each gets a plan of its own: {conflict}."));
    } else if together > 1 {
        notes.push("The files are parts of one job, and get one plan.".into());
    }
    for parts in launches.chunks(together) {
        let mut job = with_models(parts, files)?;
        notes.extend(borrowed_note(&mut job.request, plan, basis));
        let request = job.over(Request::default(), &basis.catalog)?;
        notes.extend(
            job.unsettled(&request).iter().map(|error| format!("{error} in the new cell.")),
        );
        reading.cells.push(Cell::Plan(PlanCell::new(request)));
    }
    notes.dedup();
    if !notes.is_empty() {
        reading.sections.push(Section::new("The setup", vec![answer::list(notes)]));
    }
    Ok(())
}

fn with_models<'a>(launches: &[File<'a>], files: &[File<'a>]) -> Result<Merged, InputError> {
    Merged::new(&[launches, &of_kind(files, "model")].concat())
}

fn of_kind<'a>(files: &[File<'a>], kind: &str) -> Vec<File<'a>> {
    files.iter().copied().filter(|(_, file)| file.kind() == kind).collect()
}
