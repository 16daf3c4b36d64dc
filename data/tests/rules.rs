//! One set of rules: what `predict` says of a run, `plan` says too.

mod common;

use common::request;
use flopcast_data::{catalog, constants, runs};
use flopcast_model::planning::Planner;
use flopcast_model::{Fit, InputError, Plan, Request, Run, RunRow, SearchOptions, search};

fn planned(request: &Request) -> Result<Plan, InputError> {
    let scenario = request.scenario(catalog())?;
    Ok(search(&scenario, &request.layout, constants(), &SearchOptions::top(1))?.best().clone())
}

fn predicted(request: &Request) -> Fit {
    request.as_run(catalog()).unwrap().forecast(constants()).fit
}

const LLAMA: &str = "model=llama3-8b gpu=h100-sxm gpus=16";

#[test]
fn a_published_run_is_planned_with_the_forecast_that_it_is_predicted() {
    let mut wrong = Vec::new();
    for run in runs().iter().filter(|run| run.ran()) {
        let expected = run.setup.forecast(constants());
        match (planned(&run.to_request(catalog())), run.setup.check_rules()) {
            (Ok(plan), Ok(())) if plan.forecast == expected => {}
            (plan, rules) => {
                wrong.push(format!("{}: {:?} {rules:?}", run.measured().source, plan.err()))
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn what_cannot_run_is_refused_by_plan_and_invalid_in_predict() {
    for (job, field) in [
        ("framework=torchtitan tp=16", "tp"),
        ("framework=torchtitan tp=16 date=2024-10", "tp"),
        ("framework=megatron-lm tp=16 version=0.12", "tp"),
        ("framework=deepspeed pp=2 sharding=zero2 date=2022-05", "sharding"),
        ("framework=hf-trainer pp=2", "pp"),
        ("framework=megatron-lm pp=4 vp=4 pp_schedule=zb-v", "vp"),
        ("framework=megatron-lm pp=8 tp=1 global_batch=8 pp_schedule=dualpipev", "pp_schedule"),
        ("framework=megatron-lm attention=flash3 gpu=b200", "attention"),
        ("framework=torchtitan cp=2 sharding=none", "sharding"),
        ("framework=hf-trainer task=sft optimizer=adamw8bit offload=optimizer", "offload"),
    ] {
        let request = request(&format!("{LLAMA} {job}"));
        assert_eq!(planned(&request).err().map(|error| error.field), Some(field.into()), "{job}");
        assert_eq!(predicted(&request), Fit::Invalid, "{job}");
    }
}

#[test]
fn a_pin_stands_against_an_older_release_but_opens_nothing_else() {
    let plan = planned(&request(&format!("{LLAMA} framework=nemo version=23.08 sharding=none")));
    let setup = plan.unwrap().setup;
    assert_eq!(setup.check_stock_rules().unwrap_err().field, "sharding");
    let mut stock = setup.clone();
    stock.layout.sharding = flopcast_model::Sharding::Zero1;
    assert_eq!(stock.check_stock_rules(), Ok(()));
}

#[test]
fn a_default_never_makes_a_run_invalid() {
    for job in [
        "framework=megatron-lm tp=2 gpu=l40s",
        "framework=megatron-lm pp=4 global_batch=24",
        "framework=megatron-lm pp=4 pp_schedule=zb-v",
        "framework=torchtitan tp=4 tp_overlap=true",
        "framework=nemo pp=2 global_batch=24",
        "framework=hf-trainer task=lora offload=activations",
        "framework=megatron-lm offload=optimizer+activations",
    ] {
        assert_ne!(predicted(&request(&format!("{LLAMA} {job}"))), Fit::Invalid, "{job}");
    }
}

#[test]
fn a_run_that_cannot_recompute_stays_out_of_memory() {
    let job = request("model=esm2-15b gpu=h100-sxm gpus=1 global_batch=64 framework=bionemo");
    let run = Run::new(RunRow { request: job, ..RunRow::default() }, catalog()).unwrap();
    assert_eq!(run.forecast(constants()).fit, Fit::Oom);
}

#[test]
fn an_own_script_may_have_any_pipeline() {
    for pp in [4, 3] {
        let job = format!("{LLAMA} framework=pytorch gpus=24 global_batch=96 pp={pp}");
        assert_eq!(planned(&request(&job)).unwrap().setup.layout.pp, pp);
    }
}

#[test]
fn an_open_vp_interleaves_only_as_the_schedule_can() {
    for (schedule, vp) in [("1f1b", 4), ("zb-1p", 1), ("zb-v", 2), ("dualpipev", 2)] {
        let job = request(&format!("{LLAMA} framework=megatron-lm pp=4 pp_schedule={schedule}"));
        assert_eq!(job.as_run(catalog()).unwrap().layout.vp, vp, "{schedule}");
    }
}

#[test]
fn no_offer_rests_on_a_rule_that_the_user_did_not_break() {
    let planner = Planner { catalog: catalog(), constants: constants() };
    for job in [
        "model=esm2-15b gpu=h100-pcie nodes=4 task=qlora",
        "model=llama3-8b gpu=h100-sxm gpus=16 framework=nemo version=23.08",
    ] {
        let request = request(job);
        for offer in planner.suggestions(&request, &planned(&request).unwrap()).unwrap() {
            assert_eq!(offer.change.plan.setup.check_stock_rules(), Ok(()), "{job}");
        }
    }
}
