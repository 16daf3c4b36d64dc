//! The committed constants belong to today's model, and its errors do not grow.

use flopcast_data::{
    catalog, constants, constants_csv, held_out, held_out_sweeps, runs, source, sweeps,
};
use flopcast_fit::accuracy::{Grouping, Score, Scored};
use flopcast_model::{HeldOut, Prediction, Run};

const REFIT: &str = "run `cargo run -- refit --out data`";

fn score(keep: impl Fn(&Run) -> bool, fit: fn(&HeldOut) -> Prediction) -> Score {
    let kept = runs().iter().zip(held_out()).filter(|(run, _)| keep(run));
    Score::of(&kept.map(|(run, fits)| Scored { run, prediction: fit(fits) }).collect::<Vec<_>>())
}

#[track_caller]
fn assert_at_most(figure: Option<f64>, limit: f64) {
    assert!(figure.is_some_and(|figure| figure <= limit), "{figure:?} is over {limit}");
}

#[test]
fn the_constants_are_not_stale() {
    assert!(
        constants_csv(constants()) == include_str!("../../../../data/constants.csv"),
        "{REFIT}"
    );
    let of_sweeps = held_out_sweeps();
    let all_runs: Vec<&Run> =
        runs().iter().chain(sweeps().iter().flat_map(|sweep| &sweep.runs)).collect();
    assert_eq!(all_runs.len(), held_out().len() + of_sweeps.len(), "{REFIT}");
    for (run, stored) in all_runs.into_iter().zip(held_out().iter().chain(&of_sweeps)) {
        let (now, then) = (Prediction::of(run, constants()), stored.fitted);
        let same_time = (now.step_time_s / then.step_time_s - 1.0).abs() < 1e-3;
        let same_memory = (now.peak_memory_gib - then.peak_memory_gib).abs() < 0.06;
        assert!(same_time && same_memory && now.fit == then.fit, "{REFIT}: {now:?} was {then:?}");
    }
}

fn is_ordinary(run: &Run) -> bool {
    source(&run.measured().source).unwrap().ordinary
}

/// Lower a limit when the model improves.
#[test]
fn errors_on_benchmarks_do_not_grow() {
    let of = |architecture: &str| {
        let keep = |run: &Run| Grouping::Architecture.group_of(run) == architecture;
        score(|run| keep(run) && !is_ordinary(run), |fits| fits.series_out)
    };
    let all = score(|run| !is_ordinary(run), |fits| fits.series_out);
    let strangers = score(|run| !is_ordinary(run), |fits| fits.publisher_out);
    assert_at_most(all.mean_error, 0.075);
    assert_at_most(of("dense pre-training").mean_error, 0.064);
    assert_at_most(of("mixture of experts").mean_error, 0.122);
    assert_at_most(of("hybrid").mean_error, 0.06);
    assert_at_most(strangers.mean_error, 0.099);
    assert_at_most(all.mean_memory_error, 0.05);
    assert_at_most(all.ran_called_oom, 0.025);
    assert_at_most(all.called_tight, 0.17);
    assert!((0.7..=0.9).contains(&strangers.inside_range.unwrap()));
}

#[test]
fn errors_on_ordinary_teams_do_not_grow() {
    let keep = |run: &Run| is_ordinary(run) && run.measured().doubt.is_empty();
    let strangers = score(keep, |fits| fits.publisher_out);
    assert_at_most(strangers.mean_error, 0.138);
    assert_at_most(strangers.mean_memory_error, 0.095);
    assert_at_most(strangers.ran_called_oom, 0.025);
    assert!((0.72..=0.9).contains(&strangers.inside_range.unwrap()));
}

/// The sweeps have nearly all the runs that are known to have run out of memory.
#[test]
fn few_runs_that_ran_out_of_memory_are_said_to_fit() {
    let of_sweeps = held_out_sweeps();
    let all_runs = runs().iter().chain(sweeps().iter().flat_map(|sweep| &sweep.runs));
    let scored = (all_runs.zip(held_out().iter().chain(&of_sweeps)))
        .map(|(run, fits)| Scored { run, prediction: fits.series_out })
        .filter(|scored| !scored.looks_like_a_crash());
    let all = Score::of(&scored.collect::<Vec<_>>());
    assert!(all.oom_runs > 2000, "{}", all.oom_runs);
    assert_at_most(all.oom_called_fits, 0.043);
    assert_at_most(score(|run| !is_ordinary(run), |fits| fits.series_out).oom_called_fits, 0.0);
}

/// Each has a limit as fitted, and one for a fit that has not seen its series.
#[test]
fn well_known_results_are_reproduced() {
    let check = |sources: &[&str], model: Option<&str>, fitted: f64, unseen: f64| {
        let keep = |run: &Run| {
            let (source, setup) = (&run.measured().source, &run.setup);
            sources.iter().any(|start| source.starts_with(start))
                && model
                    .is_none_or(|model| setup.model.id == model && !setup.workload.uses_adapters())
        };
        assert_at_most(score(keep, |fits| fits.fitted).mean_error, fitted);
        assert_at_most(score(keep, |fits| fits.series_out).mean_error, unseen);
    };
    check(&["nemo-24.07-pr10221"], None, 0.08, 0.09);
    check(&["launcher-24.01", "launcher-24.03"], Some("llama2-13b"), 0.08, 0.08);
    check(&["mlperf"], Some("gpt3-175b"), 0.08, 0.08);
    check(&["gcsfuse-1610"], None, 0.08, 0.08);
    check(&["bionemo-esm2-card"], None, 0.08, 0.08);
}

#[test]
fn dino_is_slower_on_l4_than_on_a100() {
    let published = runs().iter().find(|run| run.measured().source == "gcsfuse-1610").unwrap();
    let mut request = published.row.request.clone();
    request.set("gpu", "l4").unwrap();
    let on_l4 = request.as_run(catalog()).unwrap().forecast(constants());
    let slowdown = on_l4.step_time_s / published.forecast(constants()).step_time_s;
    assert!((1.5..4.0).contains(&slowdown) && on_l4.fit.runs(), "{slowdown}");
}
