//! Each schedule's closed forms and bounds, against the simulator.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::PipelineSchedule::*;
use super::*;

const EQUAL: PassTimes = times(1, 1, 1);

const fn times(forward: u32, input_gradient: u32, weight_gradient: u32) -> PassTimes {
    PassTimes {
        forward: Seconds(forward as f64),
        input_gradient: Seconds(input_gradient as f64),
        weight_gradient: Seconds(weight_gradient as f64),
    }
}

/// With `chunks` a stage, where the schedule leaves that open.
fn sized(schedule: PipelineSchedule, stages: u32, chunks: u32, micro_batches: u32) -> Pipeline {
    let (overlaps_experts, keeps_scores) = (false, false);
    let pipeline =
        Pipeline { schedule, stages, chunks, micro_batches, overlaps_experts, keeps_scores };
    Pipeline { chunks: pipeline.required_chunks().unwrap_or(chunks), ..pipeline }
}

/// Every schedule, with one to four rounds of micro-batches, or fewer than a round.
fn any_pipeline() -> impl Strategy<Value = Pipeline> {
    let sizes = (select(PipelineSchedule::ALL), 2..=9_u32, 1..=4_u32, 0..=4_u32, any::<bool>());
    sizes.prop_map(|(schedule, stages, chunks, rounds, overlaps_experts)| {
        let micro_batches = if rounds == 0 { stages / 2 } else { rounds * stages };
        let pipeline =
            Pipeline { overlaps_experts, ..sized(schedule, stages, chunks, micro_batches) };
        Pipeline { micro_batches: micro_batches.max(pipeline.fewest_micro_batches()), ..pipeline }
    })
}

/// Interleaving takes at least a round of micro-batches.
fn plain_pipeline() -> impl Strategy<Value = Pipeline> {
    any_pipeline()
        .prop_filter("under a round", |it| !it.interleaves() || it.micro_batches >= it.stages)
        .prop_map(|pipeline| Pipeline { overlaps_experts: false, ..pipeline })
}

fn any_passes() -> impl Strategy<Value = PassTimes> {
    (1..20_u32, 1..20_u32, 0..20_u32).prop_map(|(f, b, w)| times(f, b, w))
}

/// W ≤ F ≤ B, as in a transformer, whose attention has no weights and a longer backward pass.
fn transformer_passes() -> impl Strategy<Value = PassTimes> {
    (1..10_u32, 0..5_u32, 0..5_u32).prop_map(|(w, more, most)| times(w + more, w + more + most, w))
}

/// The longest that a stage is idle between its first action and its last (Qi et al. 2023).
fn simulated_bubble(pipeline: &Pipeline, chunk: PassTimes) -> Seconds {
    let gaps = |stage: &Vec<TimedAction>| {
        stage.windows(2).map(|two| two[1].start.beyond(two[0].end)).sum()
    };
    pipeline.simulate(chunk).unwrap().stages.iter().map(gaps).fold(Seconds::ZERO, Seconds::max)
}

fn closed_bubble(pipeline: &Pipeline, chunk: PassTimes) -> Seconds {
    pipeline.bubble(chunk * f64::from(pipeline.chunks), Seconds::ZERO, Seconds::ZERO)
}

const ROUNDING: Seconds = Seconds(1e-9);

fn is_same(a: Seconds, b: Seconds) -> bool {
    a.beyond(b) + b.beyond(a) < ROUNDING
}

proptest! {
    #![proptest_config(Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn each_stage_does_all_its_work_once(pipeline in any_pipeline(), chunk in any_passes()) {
        let work = f64::from(pipeline.micro_batches * pipeline.chunks) * chunk.total();
        for mut stage in pipeline.simulate(chunk).unwrap().stages {
            stage.dedup_by(|b, a| a.action.paired && b.action.paired && a.start == b.start);
            prop_assert_eq!(stage.iter().map(|timed| timed.end - timed.start).sum::<Seconds>(), work);
            prop_assert!(stage.is_sorted_by(|a, b| a.end <= b.start));
        }
    }

    #[test]
    fn the_bubble_is_the_simulated_one(pipeline in plain_pipeline(), chunk in transformer_passes()) {
        let (closed, simulated) = (closed_bubble(&pipeline, chunk), simulated_bubble(&pipeline, chunk));
        let leeway = match pipeline.schedule {
            // Our order closes up some of the stalls in the authors' own, which has a test below.
            VHalf if 2.0 * chunk.input_gradient > 2.0 * chunk.forward + chunk.weight_gradient => closed,
            // The pattern leaves other gaps where it never reaches its steady state.
            VHalf if pipeline.micro_batches < 2 * pipeline.stages => 0.3 * simulated + 2.0 * chunk.input_gradient,
            // With equal passes, it is idle for 3p − 7 with an even p, and 3p − 4 with an odd one.
            VHalf => 5.0 * chunk.input_gradient,
            // The published formula is exact where F and B are equal.
            DualPipeV => f64::from(pipeline.stages) * (chunk.input_gradient - chunk.forward),
            _ => Seconds::ZERO,
        };
        prop_assert!((closed - simulated).0.abs() <= (leeway + ROUNDING).0, "{closed:?} against {simulated:?}");
    }

    #[test]
    fn no_bubble_is_under_the_bound(pipeline in any_pipeline(), chunk in any_passes()) {
        let least = pipeline.least_bubble() * f64::from(pipeline.chunks) * chunk.total();
        prop_assert!(least <= simulated_bubble(&pipeline, chunk) + ROUNDING);
        prop_assert!(least <= closed_bubble(&pipeline, chunk) + ROUNDING);
    }

    #[test]
    fn in_flight_is_what_each_stage_holds_at_most(pipeline in any_pipeline()) {
        for (stage, order) in (0..).zip(pipeline.order()) {
            let held = order.iter().scan(0, |held, action| {
                *held += action.held_change();
                Some(*held)
            });
            let most = f64::from(held.max().unwrap()) / f64::from(pipeline.chunks);
            prop_assert!(most <= pipeline.in_flight(stage));
            prop_assert!(pipeline.in_flight(stage) <= pipeline.in_flight(stage.saturating_sub(1)));
            if pipeline.micro_batches >= 2 * pipeline.stages {
                prop_assert_eq!(most, pipeline.in_flight(stage));
            }
        }
    }

    #[test]
    fn sends_are_those_of_a_stage_in_the_middle(pipeline in any_pipeline()) {
        let (placement, stages) = (pipeline.placement(), pipeline.stages.max(3));
        let path: Vec<u32> = (0..stages * pipeline.chunks).map(|at| placement.stage(at, stages)).collect();
        // A micro-batch crosses each boundary once in each direction.
        let sent = path.windows(2).filter(|hop| hop[0] != hop[1] && hop.contains(&1)).count();
        prop_assert_eq!(sent as f64, pipeline.sends().count);
    }

    /// The last chunk's weights are not needed before its first pass, nor its gradients after its last.
    #[test]
    fn interleaving_leaves_its_window_around_the_last_chunk(
        (stages, chunks, rounds) in (2..=9_u32, 2..=4_u32, 1..=3_u32),
        chunk in any_passes(),
    ) {
        let pipeline = sized(OneForwardOneBackward, stages, chunks, rounds * stages);
        for stage in pipeline.simulate(chunk).unwrap().stages {
            let is_earlier = |timed: &&TimedAction| timed.action.chunk + 1 < chunks;
            let around = stage.iter().take_while(is_earlier).chain(stage.iter().rev().take_while(is_earlier));
            let window = pipeline.overlap_window() * f64::from(chunks) * chunk.total();
            prop_assert!(is_same(around.map(|timed| timed.end - timed.start).sum(), window));
        }
    }
}

/// The table in the README of sail-sg/zero-bubble-pipeline-parallelism, whose passes are equal.
#[test]
fn bubble_and_memory_beside_1f1b_are_as_published() {
    let sized = |schedule, chunks| sized(schedule, 64, chunks, 256);
    let idle = |it: &Pipeline| it.bubble(EQUAL, Seconds::ZERO, Seconds::ZERO);
    let plain = sized(OneForwardOneBackward, 1);
    for (pipeline, bubble, memory, sends) in [
        (sized(ZeroBubble1p, 1), 1.0 / 3.0, 1.0, 1.0),
        (sized(ZeroBubble2p, 1), 0.0, 2.0, 1.0),
        (sized(ZeroBubbleV, 2), 0.0, 1.0, 2.0),
        (sized(VHalf, 2), 0.5, 0.5, 2.0),
    ] {
        assert_eq!(idle(&pipeline) / idle(&plain), bubble);
        assert!((pipeline.in_flight(0) - memory * plain.in_flight(0)).abs() <= 1.0);
        assert_eq!(pipeline.sends().count / plain.sends().count, sends);
    }
}

/// What the search of sail-sg/zero-bubble-pipeline-parallelism finds in the memory of 2p
/// micro-batches, where a weight's gradient holds 40% of one.
#[test]
fn zb_2p_without_its_scores_is_as_idle_as_the_authors_search_leaves_it() {
    for (stages, micro_batches, chunk, found) in [
        (8, 16, times(10, 10, 5), 65.0),
        (8, 32, times(10, 10, 5), 0.0),
        (16, 32, times(10, 22, 8), 232.0),
        (16, 64, times(10, 13, 9), 35.0),
    ] {
        let pipeline =
            Pipeline { keeps_scores: true, ..sized(ZeroBubble2p, stages, 1, micro_batches) };
        assert_eq!(closed_bubble(&pipeline, chunk), Seconds(found));
    }
}

/// The idle time of the order that the same repository's `zbv_greedy.py` writes.
#[test]
fn v_half_is_as_idle_as_its_authors_order() {
    for (stages, micro_batches, chunk, found) in [
        (9, 36, times(10, 10, 5), 275.0),
        (9, 36, times(10, 22, 8), 1032.0),
        (16, 64, times(10, 13, 9), 567.0),
        (16, 64, times(10, 22, 8), 1860.0),
    ] {
        let closed = closed_bubble(&sized(VHalf, stages, 2, micro_batches), chunk);
        assert!((closed.0 / found - 1.0).abs() < 0.06, "{closed:?} against {found}");
    }
}

/// From PyTorch 2.13's `ScheduleDualPipeV`. A stands for a whole backward pass, and & joins a pair.
#[test]
fn dualpipev_has_pytorchs_order() {
    let written = |order: &Vec<Action>| -> String {
        let word = |Action { kind, chunk, paired, .. }: &Action| {
            let joins = *paired && *kind == ActionKind::Forward;
            format!(
                "{}{chunk}{}",
                ["F", "A", "B", "W"][*kind as usize],
                if joins { "&" } else { " " }
            )
        };
        order.iter().map(word).collect::<String>().trim_end().into()
    };
    let orders: Vec<_> = sized(DualPipeV, 3, 2, 6).order().iter().map(written).collect();
    assert_eq!(
        orders,
        [
            "F0 F0 F0 F0 F0 F1 B1 W1 F1 B1 W1 F1 F0&A1 F1&A0 A1 F1&A0 A1 F1&A0 A1 B0 W0 B0 W0 B0 W0",
            "F0 F0 F0 F1 F0 F1 B1 W1 F1 F0&A1 F1&A0 F0&A1 F1&A0 A1 F1&A0 A1 A0 B1 B0 W1 B0 W0 W0",
            "F0 F1 F0 F1 F0 F1 F0 A1 F1&A0 F0&A1 F1&A0 F0&A1 F1&A0 A1 A0 A1 B0 B1 B0 W0 W1 W0"
        ]
    );
}
