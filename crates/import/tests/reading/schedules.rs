use flopcast_import::Merged;

use crate::launch::setup;
use crate::read;

fn titan(schedule: &str) -> String {
    format!(
        "[training]\nseq_len = 4096\n[parallelism]\ntensor_parallel_degree = 1\n\
        pipeline_parallel_degree = 4\npipeline_parallel_schedule = \"{schedule}\"\n"
    )
}

fn megatron(flags: &str) -> String {
    format!("python pretrain_gpt.py --micro-batch-size 1 --pipeline-model-parallel-size 4 {flags}")
}

#[test]
fn a_schedule_is_read_by_its_name() {
    let pending = "--enable-zero-bubble --zero-bubble-max-pending-backward";
    let v = "--zero-bubble-v-schedule";
    for (text, expected) in [
        (titan("1F1B"), "pp_schedule=1f1b vp=1"),
        (titan("Interleaved1F1B"), "pp_schedule=1f1b vp=2"),
        (titan("ZBVZeroBubble"), "pp_schedule=zb-v vp=2"),
        (titan("DualPipeV"), "pp_schedule=dualpipev vp=2"),
        (titan("GPipe").replace("degree = 4", "degree = 1"), "pp=1 pp_schedule="),
        (megatron(&format!("{pending} 4")), "pp_schedule=zb-1p vp=1"),
        (megatron(&format!("{pending} 8")), "pp_schedule=zb-2p vp=1"),
        (megatron(v), "pp_schedule=zb-v vp=2"),
        (megatron(&format!("{v} {v}-mem-setup half")), "pp_schedule=v-half vp=2"),
    ] {
        assert!(!setup(&text, expected).unresolved.contains(&"pp_schedule".into()), "{text}");
    }
}

#[test]
fn a_schedule_that_has_no_forecast_is_refused_until_one_is_given() {
    for text in [
        titan("GPipe"),
        titan("InterleavedZeroBubble"),
        titan("1F1B") + "pipeline_parallel_schedule_csv = \"own.csv\"\n",
        megatron("--enable-zero-bubble"),
        megatron("--enable-1f1b-v"),
        megatron("--zero-bubble-v-schedule --zero-bubble-v-schedule-mem-setup min"),
    ] {
        let merged = Merged::new(&[("job", &read(&text))]).unwrap();
        let mut request = merged.request.clone();
        assert_eq!(merged.unsettled(&request)[0].field, "pp_schedule", "{text}");
        request.set("pp_schedule", "1f1b").unwrap();
        assert!(merged.unsettled(&request).is_empty());
    }
}
