//! Several measured runs at once: their summary, and one file's runs against another's.

use flopcast_fit::check::MeasuredRun;
use flopcast_import::Imported;
use flopcast_import::table::Table;
use flopcast_model::{InputError, Request};
use flopcast_notebook::Block;
use flopcast_report::{BaselineView, RunSet, Summary};

use super::{Basis, Reading, Section, answer};

/// Of each file. A run may need a search of its own, and the command line takes any number.
const MOST_RUNS: usize = 200;

type File<'a> = (&'a str, &'a Imported);

/// Of exactly two files of runs, the first is the baseline. One log alone is left to a check cell.
#[inline(never)]
pub fn describe(mut files: Vec<File>, plan: &Request, basis: &Basis, reading: &mut Reading) {
    files.retain(|(_, imported)| matches!(imported, Imported::Log(_) | Imported::Runs(_)));
    let (title, baselines) = match files[..] {
        [] | [(_, Imported::Log(_))] => return,
        [(before, _), (now, _)] => (format!("{now} against {before}"), 1),
        _ => ("Performance summary".into(), 0),
    };
    let (baseline, measured) =
        (runs_in(&files[..baselines], plan, basis), runs_in(&files[baselines..], plan, basis));
    let mut blocks = match measured.only().zip(baseline.only()) {
        Some((run, before)) => {
            comparison(run, before, basis).unwrap_or_else(|error| vec![Block::Problem(error)])
        }
        None => Vec::new(),
    };
    let summary = Summary::new(measured, baseline, basis.planner(), false);
    reading.summary = (!summary.tables.is_empty()).then(|| summary.to_markdown());
    reading.has_baseline = baselines > 0;
    let Summary { tables, conditions, slow, warnings, left_out } = summary;
    blocks.extend(tables.into_iter().map(|(_, table)| answer::table(table)));
    let lists =
        [("", conditions), ("Slow runs", slow), ("Warnings", warnings), ("Left out", left_out)];
    for (title, items) in lists {
        blocks.extend((!items.is_empty()).then(|| Block::List { title: title.into(), items }));
    }
    reading.sections.push(Section::new(&title, blocks));
}

fn runs_in(files: &[File], plan: &Request, basis: &Basis) -> RunSet {
    let mut set = RunSet::default();
    for &(name, imported) in files {
        let shown = match imported {
            Imported::Runs(table) if table.rows.len() > MOST_RUNS => {
                set.errors.push(format!(
                    "{name}: all after its first {MOST_RUNS} runs. `flopcast summary` takes them all"
                ));
                let rows = table.rows[..MOST_RUNS].to_vec();
                Imported::Runs(Table { rows, ignored_columns: Vec::new() })
            }
            whole => whole.clone(),
        };
        if let Err(error) =
            set.add(name, shown, &|run| Ok(run.borrowing_from(plan, &basis.catalog)))
        {
            set.errors.push(format!("{name}: {}", error.message));
        }
    }
    set
}

fn comparison(
    run: &MeasuredRun,
    baseline: &MeasuredRun,
    basis: &Basis,
) -> Result<Vec<Block>, InputError> {
    let view = BaselineView::new(run, baseline, basis.planner())?;
    Ok(vec![Block::Text(view.headline), answer::table(view.figures)])
}
