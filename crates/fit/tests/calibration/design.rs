use flopcast_fit::calibrate::{Design, Reason};
use flopcast_model::Setup;

use super::*;

const JOB: &str = "gpus=64 tp=2 global_batch=32 node_gbps=200";
/// Only the last two cross the network, as the job does.
const CANDIDATES: [&str; 7] = [
    "",
    "tp=2",
    "tp=2 global_batch=64",
    "tp=4",
    "tp=2 seq_len=2048",
    "gpus=16 tp=2 global_batch=8 node_gbps=200",
    "gpus=16 tp=2 global_batch=64 node_gbps=200",
];

fn setup(fields: &str) -> Setup {
    request(&format!("{LLAMA} {fields}")).as_run(catalog()).unwrap()
}

fn choose(job: &str, candidates: &[(&str, f64)], count: usize) -> Vec<(usize, Reason)> {
    let setups: Vec<_> = candidates.iter().map(|(fields, cost)| (setup(fields), *cost)).collect();
    let costed = setups.iter().map(|(setup, cost)| (setup, *cost));
    let chosen = Design::new([&setup(job)], constants()).choose(costed, count);
    assert!(chosen.is_sorted_by(|a, b| a.doubt_left > b.doubt_left), "{chosen:?}");
    chosen.into_iter().map(|choice| (choice.index, choice.reason)).collect()
}

#[test]
fn chosen_runs_find_a_slow_network_that_other_runs_miss() {
    let mut truth = constants().clone();
    truth.rdma_share /= 1.6;
    let error = |given: &[&str]| {
        let with = applied(&calibrated(&measured(given, &truth, 1.0)).profile, constants());
        (slowdown(JOB, &with) / slowdown(JOB, &truth) - 1.0).abs()
    };
    let chosen = choose(JOB, &CANDIDATES.map(|fields| (fields, 1.0)), 2);
    let chosen: Vec<_> = chosen.iter().map(|(index, _)| CANDIDATES[*index]).collect();
    let (by_design, first_five) = (error(&chosen), error(&CANDIDATES[..5]));
    assert!(by_design < 0.05 && first_five > 0.15, "{chosen:?}: {by_design} {first_five}");
}

#[test]
fn the_cheaper_of_two_like_runs_is_taken_and_the_other_comes_last() {
    let candidates = [("tp=2", 2.0), ("tp=2", 1.0), ("tp=8 seq_len=1024", 1.0)];
    let chosen = choose("tp=2", &candidates, 5);
    let [(1, Reason::Level), (2, Reason::More(_)), (0, Reason::Repeat)] = chosen[..] else {
        panic!("{chosen:?}")
    };
}
