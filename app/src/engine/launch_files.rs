//! Launch scripts and configs as plans: one for all the files of a job.

use flopcast_import::{Imported, Merged};
use flopcast_model::{InputError, Request};
use flopcast_notebook::{Cell, PlanCell};

use super::files::borrowed_note;
use super::{Basis, Reading, Section, answer};

type File<'a> = (&'a str, &'a Imported);

/// Files that contradict each other are of different jobs, and get a plan each.
#[inline(never)]
pub fn describe(
    files: &[File],
    plan: &Request,
    basis: &Basis,
    reading: &mut Reading,
) -> Result<(), InputError> {
    let of_kind = |kind| files.iter().copied().filter(move |(_, file)| file.kind() == kind);
    let launches: Vec<_> = of_kind("launch").collect();
    let conflicts = Merged::new(&launches)?.conflicts;
    let together = if conflicts.is_empty() { launches.len().max(1) } else { 1 };
    let mut notes = Vec::new();
    if let Some(conflict) = conflicts.first() {
        notes.push(format!("The files differ, so each gets a plan of its own: {conflict}."));
    } else if together > 1 {
        notes.push("The files are parts of one job, and get one plan.".into());
    }
    for job in launches.chunks(together) {
        let merged = Merged::new(&job.iter().copied().chain(of_kind("model")).collect::<Vec<_>>())?;
        let mut request = merged.request.clone();
        notes.extend(borrowed_note(&mut request, plan));
        let request = merged.completed(request, &basis.catalog)?;
        notes.extend(
            merged.unsettled(&request).iter().map(|error| format!("{error} in the new cell.")),
        );
        reading.cells.push(Cell::Plan(PlanCell::new(request)));
    }
    notes.dedup();
    if !notes.is_empty() {
        reading.sections.push(Section::new("The setup", vec![answer::list(notes)]));
    }
    Ok(())
}
