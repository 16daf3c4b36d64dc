use flopcast_fit::calibrate::Errors;
use flopcast_fit::check::MeasuredRun;
use flopcast_model::MemoryKind;
use flopcast_model::observed::PeakMemory;
use flopcast_model::planning::Planner;

use super::*;

fn width(forecast: Forecast) -> f64 {
    (forecast.step_time_high_s / forecast.step_time_low_s).ln()
}

#[test]
fn five_runs_recover_a_known_cluster_and_earn_a_narrower_range() {
    let mut truth = constants().clone();
    truth.matmul_h100 /= 1.15;
    truth.link_share /= 1.3;
    let found = calibrated(&measured(&FIVE_SETUPS, &truth, 1.0));
    let (errors, factors) = (Errors::of(&found.runs).unwrap(), &found.profile.factors);
    assert!(errors.before > 0.08 && errors.after < 0.03, "{errors:?}");
    assert!((1.06..1.2).contains(&factors["matmul"]), "{factors:?}");
    let untouched = ["network", "experts", "low_precision", "activations", "context"];
    assert!(untouched.iter().all(|name| !factors.contains_key(*name)), "{factors:?}");

    let with = applied(&found.profile, constants());
    let unseen = "model=llama2-13b tp=4 pp=2";
    assert!((slowdown(unseen, &with) / slowdown(unseen, &truth) - 1.0).abs() < 0.04);
    let narrowing = |fields| width(forecast(fields, &with)) / width(forecast(fields, constants()));
    assert!(narrowing(unseen) < 0.7);
    assert!(narrowing("framework=torchtitan") > 0.9 && narrowing("gpus=128") > 0.9);
}

#[test]
fn runs_that_disagree_widen_the_range_and_repeats_count_as_one() {
    let mut scattered = measured(&FIVE_SETUPS, constants(), 1.0);
    for (run, factor) in scattered.runs.iter_mut().zip([1.3, 0.8, 1.25, 0.75, 1.0]) {
        run.observed = Observed::from_step_time(run.observed.step_time_s().unwrap() * factor);
    }
    assert!(calibrated(&scattered).profile.range.unwrap().factor > 1.0);

    let repeated = calibrated(&measured(&[""; 6], constants(), 1.1));
    let errors = Errors::of(&repeated.runs).unwrap();
    let once = calibrated(&measured(&[""], constants(), 1.1));
    assert_eq!((repeated.profile.range, errors.after), (once.profile.range, errors.before));
}

#[test]
fn one_or_two_runs_show_most_of_a_team_factor() {
    for (truth, count) in [(0.85, 1), (0.85, 2), (1.25, 1), (1.25, 2)] {
        let found = calibrated(&measured(&FIVE_SETUPS[..count], constants(), truth));
        let share = |factor: f64| factor.ln() / truth.ln();
        let shown = share(found.team_factor.unwrap());
        let unseen =
            share(slowdown("model=llama2-13b tp=4", &applied(&found.profile, constants())));
        assert!((0.75..1.0).contains(&shown), "{truth} from {count}: {shown}");
        assert!((0.65..1.2).contains(&unseen), "{truth} from {count}: {unseen}");
    }
}

#[test]
fn one_run_helps_and_never_wrecks_other_forecasts() {
    let others = [
        "model=llama3-70b gpus=512 tp=8 pp=4 global_batch=1024",
        "model=mixtral-8x7b gpus=64 ep=8",
        "model=esm2-650m seq_len=1024",
        "precision=fp8",
    ];
    // A gap of over 30% is more likely a fault in the run, so the robust loss follows it less.
    for (factor, least_share) in [(0.8, 0.6), (1.2, 0.6), (1.9, 0.3)] {
        let with =
            applied(&calibrated(&measured(&["tp=2"], constants(), factor)).profile, constants());
        // The share of the run's own gap by which a forecast moves.
        let moved = |fields| slowdown(fields, &with).ln() / factor.ln();
        assert!((least_share..1.0).contains(&moved("tp=2")), "{factor}: {}", moved("tp=2"));
        assert!(
            others.map(moved).iter().all(|share| (0.0..1.25).contains(share)),
            "{factor}: {:?}",
            others.map(moved)
        );
    }
}

#[test]
fn a_profile_leaves_other_gpus_alone() {
    let mut evidence = measured(&FIVE_SETUPS, constants(), 1.2);
    evidence.runs.push(run(&format!("{LLAMA} gpu=b200"), 1.0));
    let found = calibrated(&evidence);
    assert!(found.left_out[0].reason.message.contains("the profile is of h100-sxm"));
    let with = applied(&found.profile, constants());
    assert!(forecast("", &with).calibrated);
    assert_eq!(forecast("gpu=h200-sxm", &with), forecast("gpu=h200-sxm", constants()));
}

#[test]
fn a_broken_run_is_used_only_on_request_or_when_a_test_explains_it() {
    let mut evidence = Evidence { runs: vec![run(TITAN, 8192.0 / 1786.0)], ..Evidence::default() };
    let found = calibrated(&evidence);
    assert!(found.left_out[0].suspect && !found.has_evidence());

    let explained =
        Evidence { runs: evidence.runs.clone(), ..operations::all_gather("", "node_gbps=130") };
    assert_eq!(calibrated(&explained).left_out, []);

    evidence.include_suspect = true;
    let moved = slowdown(TITAN, &applied(&calibrated(&evidence).profile, constants()));
    assert!(moved > 2.0, "{moved}");
}

#[test]
fn peak_memory_moves_only_memory() {
    let mut evidence = measured(&FIVE_SETUPS, constants(), 1.0);
    let mut truth = constants().clone();
    truth.saved_megatron *= 1.2;
    for (run, fields) in evidence.runs.iter_mut().zip(FIVE_SETUPS) {
        let kind = MemoryKind::Allocated;
        run.observed.memory =
            Some(PeakMemory { gib: forecast(fields, &truth).memory.of_kind(kind), kind });
    }
    let found = calibrated(&evidence);
    let errors = Errors::of(&found.memories).unwrap();
    // Each run is scored by a fit to the other four, which the prior holds to about half the gap.
    assert!(errors.after < 0.6 * errors.before, "{errors:?}");
    assert!(
        found.profile.factors.contains_key("activations")
            && !found.profile.factors.contains_key("matmul")
    );
}

#[test]
fn a_long_table_is_thinned_for_the_fit_and_scored_whole() {
    let setups: Vec<_> =
        (1..=60).map(|multiple| format!("global_batch={}", 8 * multiple)).collect();
    let found = calibrated(&measured(
        &setups.iter().map(String::as_str).collect::<Vec<_>>(),
        constants(),
        1.2,
    ));
    assert_eq!((found.profile.evidence_counts(), found.runs.len()), ((40, 0), 60));
    assert!(Errors::of(&found.runs).unwrap().after < 0.02);
}

#[test]
fn a_checked_run_is_fitted_on_the_layout_that_its_check_shows() {
    let planner = Planner::new(catalog(), constants());
    for software in ["", "framework=nemo version=24.07 tp=2"] {
        let request = request(&format!("model=llama3-8b gpu=h100-sxm gpus=16 {software}"));
        let mut checked = MeasuredRun { request, ..MeasuredRun::default() };
        let shown_s = checked.expected(planner).unwrap().0.forecast.step_time_s;
        checked.observed = Observed::from_step_time(1.1 * shown_s);
        let runs = vec![RunEvidence::as_checked(String::new(), checked, planner).unwrap()];
        let found = calibrated(&Evidence { runs, ..Evidence::default() });
        assert_eq!(found.runs[0].before, shown_s, "{software}");
    }
}
