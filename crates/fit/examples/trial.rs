//! One round of modelling: a quick refit, its errors with publishers left out, and each run's
//! forecast in the folder that is given.

use std::fmt::Write;
use std::path::PathBuf;

use flopcast_data::{constants, constants_csv, run_table, source, sources, sweeps};
use flopcast_fit::accuracy::{Grouping, Score, Scored};
use flopcast_fit::corpus::{Entry, entries};
use flopcast_fit::refit::trial;
use flopcast_fit::schedule_gain::ScheduleGain;
use flopcast_model::statistics::grouped;
use flopcast_model::{HeldOut, Routing, StepTime, TableKind};

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args().nth(1).expect("give a folder for the results"));
    let tables: Vec<_> = [run_table()].into_iter().chain(sweeps()).collect();
    let entries = entries(&tables, sources());
    let from_kernels = constants().from_kernels.as_ref().expect("they are bundled");
    let fitted = trial(&entries, from_kernels, constants());
    let runs: Vec<_> = entries.iter().zip(&fitted.held_out).collect();
    print_scores(&runs);
    let left_out = |(entry, held): &(&Entry<'static>, &HeldOut)| Scored {
        run: entry.run,
        prediction: held.publisher_out,
    };
    println!("{:?}", ScheduleGain::of(&runs.iter().map(left_out).collect::<Vec<_>>()));

    let mut rows = String::from("table,row,fitted_s,series_out_s,publisher_out_s,low_s,high_s");
    rows += ",fitted_gib,publisher_out_gib,fit,needed_share";
    StepTime::default().parts().iter().for_each(|(part, _)| rows += &format!(",{part}"));
    for (entry, HeldOut { fitted: all, series_out, publisher_out: out }) in runs {
        let forecast = entry.run.forecast(&fitted.constants);
        let _ = write!(rows, "\n{},{}", entry.table.name, entry.row);
        let times = [all, series_out, out].map(|prediction| prediction.step_time_s);
        let rest = [out.step_time_low_s, out.step_time_high_s, all.peak_memory_gib];
        for value in times.into_iter().chain(rest).chain([out.peak_memory_gib]) {
            let _ = write!(rows, ",{value:.5}");
        }
        let _ = write!(
            rows,
            ",{},{:.3}",
            out.fit,
            forecast.memory.needed_gib() / forecast.capacity_gib
        );
        for (_, seconds) in forecast.time.parts() {
            let _ = write!(rows, ",{:.3}", seconds / forecast.step_time_s);
        }
    }
    std::fs::create_dir_all(&folder)?;
    let suspects = fitted.suspects.iter().map(|suspect| format!("{suspect}\n"));
    std::fs::write(folder.join("suspects.txt"), suspects.collect::<String>())?;
    if let Some(coverage) = &fitted.constants.coverage {
        std::fs::write(folder.join("coverage.csv"), flopcast_data::coverage_csv(coverage))?;
    }
    std::fs::write(folder.join("forecasts.csv"), rows)?;
    std::fs::write(folder.join("constants.csv"), constants_csv(&fitted.constants))
}

fn print_scores(runs: &[(&Entry, &HeldOut)]) {
    let groups_of = |entry: &Entry| {
        let (run, setup) = (entry.run, &entry.run.setup);
        let is_ordinary = source(&run.measured().source).is_some_and(|source| source.ordinary);
        let mut groups = vec![match entry.table.kind {
            TableKind::Runs if is_ordinary => "ordinary".to_owned(),
            TableKind::Runs => "benchmarks".to_owned(),
            _ => format!("sweep: {}", entry.table.name),
        }];
        if is_ordinary {
            groups.push(format!("ordinary: {}", Grouping::Architecture.group_of(run)));
        }
        if setup.model.is_moe() && setup.workload.moe_routing == Routing::Real {
            groups.push("experts, real routing".into());
        }
        groups
    };
    let trusted = runs.iter().filter(|(entry, _)| entry.run.measured().doubt.is_empty());
    let members = trusted.flat_map(|run| groups_of(run.0).into_iter().map(move |name| (name, run)));
    println!("{:30} runs fitted series publisher ratio range | memory ran-oom oom-fits pick", "");
    for (name, members) in grouped(members, |(name, _)| name.clone()) {
        let scored = |fit: fn(&HeldOut) -> _| -> Vec<Scored> {
            members
                .iter()
                .map(|(_, (entry, held))| Scored { run: entry.run, prediction: fit(held) })
                .collect()
        };
        let left_out = scored(|held| held.publisher_out);
        let (all, series) =
            (Score::of(&scored(|held| held.fitted)), Score::of(&scored(|held| held.series_out)));
        let out = Score::of(&left_out);
        let ratio = out.bias.map(|bias| 1.0 + bias);
        let times = [all.mean_error, series.mean_error, out.mean_error, ratio, out.inside_range];
        let rest =
            [out.mean_memory_error, out.ran_called_oom, out.oom_called_fits, out.pick_regret];
        let cell = |share: Option<f64>| {
            share.map_or("      -".into(), |share| format!("{:7.2}", 100.0 * share))
        };
        println!(
            "{name:30}{:5}{} |{}",
            out.timed_runs,
            times.map(cell).concat(),
            rest.map(cell).concat()
        );
    }
}
