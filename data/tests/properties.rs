//! What must hold of every forecast.

mod common;

use common::{any_run, forecast, seeded, setup};
use flopcast_data::catalog;
use flopcast_model::Layout;
use proptest::prelude::*;

/// Rounding may move a sum by this share.
const SLACK: f64 = 1.0 + 1e-9;

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn every_figure_is_a_number(run in any_run()) {
        let forecast = forecast(&run);
        let (time, memory) = (forecast.time.parts(), forecast.memory.parts());
        for (label, figure) in time.iter().chain(&memory) {
            prop_assert!(figure.is_finite() && *figure >= 0.0, "{label} is {figure}");
        }
        prop_assert!(0.0 < forecast.step_time_low_s && forecast.step_time_low_s <= forecast.step_time_s);
        prop_assert!(forecast.step_time_s < forecast.step_time_high_s && forecast.step_time_high_s.is_finite());
    }

    #[test]
    fn no_forecast_beats_the_peak(run in any_run()) {
        let forecast = forecast(&run);
        prop_assert!(forecast.mfu * forecast.step_time_s / forecast.step_time_low_s <= SLACK);
    }

    #[test]
    fn faster_hardware_never_slows_a_run(run in any_run()) {
        let cluster = setup(&run).scenario.cluster;
        let gpu = &cluster.gpu;
        let before_s = forecast(&run).step_time_s;
        for (field, value) in [
            ("node_gbps", cluster.node_gbps),
            ("gpu.link_gbs", gpu.link_gbs),
            ("gpu.host_gbs", gpu.host_gbs),
            ("gpu.memory_gbs", gpu.memory_gbs),
            ("gpu.fp16_tflops", gpu.fp16_tflops),
            ("gpu.fp32_tflops", gpu.fp32_tflops),
        ] {
            let after_s = forecast(&format!("{run} {field}={}", value * 1.5)).step_time_s;
            prop_assert!(after_s <= before_s * SLACK, "{field}: {before_s} became {after_s}");
        }
    }

    #[test]
    fn more_sharding_never_needs_more_state(run in any_run()) {
        let state = ["none", "zero1", "zero2", "zero3"].map(|sharding| {
            // With accumulation, every engine has its gradients at the peak.
            forecast(&format!("{run} pp=1 global_batch=4194304 sharding={sharding}")).memory.state_gib()
        });
        prop_assert!(state.is_sorted_by(|less, more| *more <= less * SLACK), "{state:?}");
    }

    #[test]
    fn more_recomputation_never_needs_more(run in any_run()) {
        for ladder in [["none", "selective", "full"], ["none", "per-op", "full"], ["layers:1", "layers:3", "full"]] {
            let saved = ladder.map(|recompute| forecast(&format!("{run} pp=1 recompute={recompute}")).memory.allocated_gib());
            prop_assert!(saved.is_sorted_by(|less, more| *more <= less * SLACK), "{ladder:?}: {saved:?}");
        }
    }

    #[test]
    fn stages_hold_every_layer_once(run in any_run(), pp in 1..12_u32, vp in 1..6_u32) {
        for stages in ["even", "counted", "balanced", "first:3"] {
            let setup = setup(&format!("{run} pp={pp} vp={vp} stages={stages}"));
            let Layout { pp, vp, .. } = setup.layout;
            let chunks = setup.chunk_layers();
            prop_assert_eq!((chunks.len() as u32, chunks.iter().sum::<u32>()), (pp * vp, setup.model.layers));
        }
    }

    #[test]
    fn a_pinned_setup_reads_back_to_the_same_forecast(run in any_run()) {
        let again = setup(&run).to_request(catalog()).as_run(catalog()).unwrap();
        prop_assert_eq!(again.forecast(flopcast_data::constants()).time, forecast(&run).time);
    }
}
