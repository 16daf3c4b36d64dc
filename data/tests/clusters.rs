//! No narrower cluster search beats a wider one. `FLOPCAST_SWEEP_JOBS` draws more jobs.

mod common;

use common::{one_of, request, seeded};
use flopcast_data::{catalog, constants};
use flopcast_model::Rental;
use flopcast_model::planning::{ClusterOption, ClusterSearch, Clusters, Planner};
use proptest::prelude::*;

const MOST_GPUS: u32 = 256;

fn search(pairs: &str) -> Option<Clusters> {
    let planner = Planner::new(catalog(), constants());
    ClusterSearch::new(planner, &request(pairs), MOST_GPUS).and_then(ClusterSearch::finish).ok()
}

fn any_job() -> impl Strategy<Value = String> {
    let models: Vec<_> = catalog().listed_models().iter().map(|model| model.id.clone()).collect();
    let limits = ["", "deadline_days=0.5", "deadline_days=10", "budget_usd=500", "budget_usd=50k"];
    let fields = vec![
        one_of("model", &models.join(" ")),
        one_of("task", "pretrain sft lora qlora dpo"),
        one_of("tokens", "100M 1B 30B"),
        proptest::sample::select(limits.map(String::from).to_vec()).boxed(),
    ];
    fields.prop_map(|pairs| pairs.concat())
}

fn any_narrowing() -> impl Strategy<Value = String> {
    let ids = |id: fn(&flopcast_model::Node) -> &str| {
        // A notebook's session is tried only where it is named.
        let rented = catalog().nodes.iter().filter(|node| node.rental != Some(Rental::Notebook));
        rented.map(|node| id(node)).collect::<Vec<_>>().join(" ")
    };
    prop_oneof![
        one_of("gpu", &ids(|node| &node.gpu)),
        one_of("node", &ids(|node| &node.id)),
        one_of("nodes", "1 2 3 4 6 8 16"),
    ]
}

fn check_narrower(job: &str, wide: &Clusters, narrowing: &str) {
    let Some(narrow) = search(&format!("{job} {narrowing}")) else { return };
    if !narrow.picked().is_some_and(ClusterOption::is_within_capacity) {
        return;
    }
    let context = format!("{job} {narrowing}");
    assert!(wide.picked().is_some_and(ClusterOption::is_within_capacity), "{context}");
    let cost = |found: &Clusters| found.cheapest().unwrap().cost_usd().unwrap_or(f64::INFINITY);
    assert!(cost(wide) <= cost(&narrow) * (1.0 + 1e-9), "{context}");
    if let Some((wide, narrow)) = wide.fastest().zip(narrow.fastest()) {
        assert!(wide.days() <= narrow.days() * (1.0 + 1e-9), "{context}");
    }
}

fn jobs() -> u32 {
    std::env::var("FLOPCAST_SWEEP_JOBS").map_or(16, |jobs| jobs.parse().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(jobs()) })]

    #[test]
    fn no_narrower_search_beats_a_wider_one(
        job in any_job(),
        narrowings in proptest::collection::vec(any_narrowing(), 4),
    ) {
        let wide = search(&job);
        prop_assume!(wide.is_some());
        for narrowing in narrowings {
            check_narrower(&job, wide.as_ref().unwrap(), &narrowing);
        }
    }
}

#[test]
fn the_fastest_within_a_small_budget_is_no_slower_than_any_one_size() {
    let job = "model=llama3-8b task=sft tokens=1B budget_usd=500";
    let wide = search(job).unwrap();
    for nodes in 1..=16 {
        check_narrower(job, &wide, &format!("nodes={nodes}"));
    }
    assert!(wide.fastest().unwrap().days() < 1.0 / 24.0);
}

#[test]
fn a_size_between_doublings_can_be_the_cheapest_within_a_budget() {
    let job = "model=nemotron4-340b tokens=1B budget_usd=50k";
    check_narrower(job, &search(job).unwrap(), "gpu=h100-sxm");
}

#[test]
fn a_cluster_over_capacity_is_listed_only_where_no_other_holds_the_job() {
    let found = search("model=gemma4-26b-a4b task=sft tokens=1B deadline_days=1").unwrap();
    assert!(found.picked().is_some());
    assert!(found.options.iter().all(ClusterOption::is_within_capacity));
}
