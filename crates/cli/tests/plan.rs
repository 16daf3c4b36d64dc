//! `flopcast plan`: its fixed JSON, its exit statuses, and its advice.

mod common;

use common::{flopcast, number, rows};
use serde_json::Value;

const LLAMA: &str = "plan --model llama3-8b --gpu h100-sxm --nodes 2";

/// An offer's request, or a plan's setup, as flags.
fn flags(fields: &Value) -> String {
    let flag = |(name, value): (&String, &Value)| format!("--set {name}={value}");
    fields.as_object().unwrap().iter().map(flag).collect::<Vec<_>>().join(" ")
}

#[test]
fn json_has_the_fixed_fields_and_they_agree() {
    let job = "--seq-len 8k --global-batch-tokens 4M --tokens 100B --usd-per-gpu-hour 2";
    let json = flopcast(&format!("{LLAMA} {job} --top 3 --json")).exits(0).json();
    assert_eq!(rows(&json["plans"]).len(), 3);
    assert!(number(&json["layouts_evaluated"]) >= 3.0 && number(&json["search_time_s"]) > 0.0);
    for plan in rows(&json["plans"]) {
        let figure = |name: &str| number(&plan[name]);
        assert_eq!(
            (&plan["setup"]["seq_len"], &plan["setup"]["global_batch"]),
            (&8192.into(), &512.into())
        );
        assert!(figure("step_time_low_s") < figure("step_time_s"));
        assert!(figure("step_time_s") < figure("step_time_high_s"));
        assert!((0.1..0.8).contains(&figure("mfu")) && figure("peak_memory_gib") < 85.0);
        assert!(plan["fit"] == "fits" || plan["fit"] == "tight");
        let tokens_per_s = 512.0 * 8192.0 / figure("step_time_s");
        assert!((figure("tokens_per_s_per_gpu") * 16.0 / tokens_per_s - 1.0).abs() < 1e-9);
        assert!((figure("training_days") * 86_400.0 * tokens_per_s / 100e9 - 1.0).abs() < 1e-4);
        assert!((1.0..1.05).contains(&(figure("days") / figure("training_days"))));
        assert!((figure("cost_usd") / (figure("days") * 24.0 * 16.0 * 2.0) - 1.0).abs() < 1e-9);
    }
}

#[test]
fn days_and_cost_are_left_out_where_they_are_not_known() {
    assert!(flopcast(&format!("{LLAMA} --json")).json()["plans"][0].get("days").is_none());
    let unpriced =
        flopcast("plan --model llama3-8b --node dgx-h100 --nodes 2 --tokens 1B --json").json();
    assert!(
        unpriced["plans"][0]["days"].is_number() && unpriced["plans"][0].get("cost_usd").is_none()
    );
}

#[test]
fn a_plans_setup_plans_again_to_the_same_forecast() {
    let first = flopcast(&format!("{LLAMA} --set gpu.memory_gbs=2000 --json")).json();
    let again = flopcast(&format!("plan {} --json", flags(&first["plans"][0]["setup"]))).json();
    assert_eq!(first["plans"][0], again["plans"][0]);
    let unchanged = flopcast(&format!("{LLAMA} --json")).json();
    assert!(
        number(&unchanged["plans"][0]["step_time_s"]) < number(&first["plans"][0]["step_time_s"])
    );
}

#[test]
fn a_slow_pin_is_explained() {
    let ran = flopcast(&format!("{LLAMA} --recompute full")).exits(0);
    ran.prints("The pinned layout's step is").prints("without --recompute");
    let json = flopcast(&format!("{LLAMA} --recompute full --json")).json();
    assert!(json["reason"].as_str().unwrap().contains("more on recomputation"));
}

#[test]
fn each_suggestion_delivers_its_gain() {
    let slow = "plan --model llama3-8b --gpu h100-sxm --nodes 7 --global-batch 128 --tp 8 \
                --real-token-share 0.5 --checkpoint-minutes 2 --json";
    let before = flopcast(slow).exits(0).json();
    let speed = |json: &Value| number(&json["plans"][0]["calendar"]["sustained_tokens_per_s"]);
    let suggestions = rows(&before["suggestions"]);
    for remedy in ["open-layout", "packing", "fp8", "best-interval", "nearest-batch"] {
        assert!(suggestions.iter().any(|each| each["remedy"] == remedy), "{remedy}");
    }
    for suggestion in suggestions {
        let after = flopcast(&format!("plan {} --json", flags(&suggestion["request"]))).exits(0);
        // A new search may trade a little speed for a simpler layout, or more for a safer fit.
        let kept = if suggestion["fit"] == "fits" { 0.97 } else { 0.7 };
        let gain = speed(&after.json()) / speed(&before);
        assert!(gain > kept * number(&suggestion["speedup"]), "{suggestion}");
    }
}

#[test]
fn the_ladder_keeps_changes_to_the_training_apart_and_each_rung_holds() {
    let request = "plan --model llama3-8b --task sft --gpu a100-sxm-40gb --gpus 1 --micro-batch 8";
    flopcast(request)
        .exits(1)
        .prints("It does not fit")
        .prints("Ways to fit that change the training");
    let json = flopcast(&format!("{request} --json")).exits(1).json();
    assert_eq!(
        (&json["plans"][0]["fit"], &json["plans"][0]["setup"]["task"]),
        (&"oom".into(), &"sft".into())
    );
    let ladder = rows(&json["ladder"]);
    for remedy in ["open-micro-batch", "offload-optimizer", "more-gpus", "lora", "qlora"] {
        assert!(ladder.iter().any(|rung| rung["remedy"] == remedy), "{remedy}");
    }
    for rung in ladder {
        let applied =
            &flopcast(&format!("plan {} --json", flags(&rung["request"]))).json()["plans"][0];
        assert_eq!(
            (&applied["fit"], &applied["step_time_s"]),
            (&rung["fit"], &rung["step_time_s"])
        );
        let training = ["task", "seq_len", "global_batch", "optimizer", "precision"];
        let changed = training
            .iter()
            .any(|field| applied["setup"][field] != json["plans"][0]["setup"][field]);
        assert_eq!(rung["changes_training"], changed, "{rung}");
    }
}

#[test]
fn mistakes_name_the_flag_and_the_fix() {
    flopcast("plan --model lama3-8b --gpu h100-sxm --nodes 1").refuses("llama3-8b");
    flopcast("plan --model llama3-8b --gpu h100-sxm").refuses("--nodes: give the number");
    flopcast(&format!("{LLAMA} --tp 3")).refuses("--tp:");
    flopcast(&format!("{LLAMA} --tp 1 --pp 1 --cp 1 --global-batch 100")).refuses("96 or 112");
    flopcast(&format!("{LLAMA} --tokens 1T --samples 5")).refuses("not both");
    flopcast(&format!("{LLAMA} --epochs 3")).refuses("--epochs: also give");
    flopcast(&format!("{LLAMA} --set gpu.memory_gb")).refuses("NAME=VALUE");
    flopcast(&format!("{LLAMA} --set gpu.memry_gbs=1")).refuses("memory_gbs");
}

#[test]
fn a_target_narrows_the_plan_to_what_it_can_write() {
    let json = flopcast(&format!("{LLAMA} --target deepspeed --json")).exits(0).json();
    for plan in rows(&json["plans"]) {
        assert_eq!(
            (&plan["setup"]["framework"], &plan["setup"]["tp"]),
            (&"hf-trainer".into(), &1.into())
        );
    }
    for suggestion in rows(&json["suggestions"]) {
        flopcast(&format!("plan --target deepspeed {}", flags(&suggestion["request"]))).exits(0);
    }
    flopcast(&format!("{LLAMA} --target deepspeed --tp 2")).refuses("--tp");
    flopcast(&format!("{LLAMA} --target megatorn")).refuses("megatron");
}

#[test]
fn qlora_says_that_experts_stay_in_16_bits() {
    flopcast("plan --model gpt-oss-20b --gpu h100-sxm --gpus 1 --task qlora")
        .exits(0)
        .prints("Routed experts stay in 16 bits");
}
