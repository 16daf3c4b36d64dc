//! What every export promises. `tests/checkers` holds the files to the real frameworks.

use flopcast_data::{catalog, constants};
use flopcast_export::{Export, ExportOptions, Target, export};
use flopcast_model::fields::Record;
use flopcast_model::{InputError, Precision, Request, Routing, SearchOptions};

const LLAMA: &str = "model=llama3-8b gpu=h100-sxm nodes=2";

fn parse(text: &str) -> (Request, ExportOptions) {
    let (mut request, mut options) = (Request::default(), ExportOptions::default());
    for (name, text) in text.split(' ').map(|field| field.split_once('=').unwrap()) {
        let is_option = ExportOptions::has_field(name);
        if is_option { options.set(name, text) } else { request.set(name, text) }.unwrap();
    }
    (request, options)
}

fn try_export(target: Target, text: &str) -> Result<Export, InputError> {
    let (request, options) = parse(text);
    export(target, &request, catalog(), constants(), &options)
}

/// A job that the target is for.
fn usual_job(target: Target) -> &'static str {
    match target {
        Target::Bionemo | Target::BionemoJet => "model=esm2-650m gpu=h100-sxm nodes=2",
        Target::NebiusMlperf => "model=gpt3-175b gpu=h100-sxm nodes=16",
        Target::Gcsfuse => "model=dino-vit-s16 gpu=l4 gpus=2",
        _ => LLAMA,
    }
}

#[track_caller]
fn assert_refused(target: Target, text: &str, field: &str, ending: &str) {
    let error = try_export(target, text).unwrap_err();
    assert!(error.field == field && error.message.ends_with(ending), "{error}");
}

#[test]
fn the_files_are_for_the_plan_that_the_target_shows() {
    for &target in Target::ALL {
        let (request, _) = parse(usual_job(target));
        let found = target.search(&request, catalog(), constants(), &SearchOptions::default());
        let exported = try_export(target, usual_job(target)).unwrap();
        let plan = &exported.plans[0];
        assert_eq!(plan, found.unwrap().best());
        assert_eq!(plan.setup.check_rules(), Ok(()));
        let step =
            format!("step time:  {}", flopcast_report::format::seconds(plan.forecast.step_time_s));
        let text = &exported.files[0].text;
        assert!(text.contains(&step) && text.contains(&format!("--target {target} ")), "{text}");
    }
}

#[test]
fn nothing_is_forced_or_lowered_unasked() {
    for target in [Target::Megatron, Target::Bridge, Target::Torchtitan, Target::Deepspeed] {
        let exported = try_export(target, "model=qwen3-30b-a3b gpu=b200 nodes=4").unwrap();
        let workload = exported.plans[0].setup.workload;
        assert_eq!((workload.precision, workload.moe_routing), (Precision::Bf16, Routing::Real));
    }
}

#[test]
fn a_refusal_names_a_target_that_can() {
    let can = |target: &str| format!("The {target} target can run this");
    assert_refused(Target::Megatron, &format!("{LLAMA} task=lora"), "task", &can("bridge"));
    assert_refused(Target::Deepspeed, &format!("{LLAMA} pp=2"), "pp", &can("megatron"));
    assert_refused(
        Target::Megatron,
        "model=esm2-650m gpu=h100-sxm nodes=1",
        "model",
        &can("bionemo"),
    );
    assert_refused(
        Target::Torchtitan,
        "model=gemma3-27b gpu=b200 nodes=4",
        "model",
        &can("deepspeed"),
    );
    assert_refused(Target::NebiusMlperf, "gpu=h100-sxm nodes=16 cp=2", "cp", &can("megatron"));
    assert_refused(
        Target::Megatron,
        &format!("{LLAMA} framework=torchtitan"),
        "framework",
        &can("torchtitan"),
    );
}

#[test]
fn no_setting_is_dropped_silently() {
    for setting in
        ["loss=chunked", "compile=true", "tuned=true", "version=0.15", "attention=flash1"]
    {
        let error = try_export(Target::Megatron, &format!("{LLAMA} {setting}")).unwrap_err();
        assert!(setting.starts_with(&error.field), "{setting}: {error}");
    }
    let exported = try_export(Target::Megatron, &format!("{LLAMA} account=lab")).unwrap();
    assert_eq!(exported.notes[0], "These files have no use for: account.");
}

#[test]
fn text_that_cannot_be_quoted_is_refused() {
    let plain = "_ - + @ . / : ,";
    assert_refused(
        Target::Megatron,
        &format!("{LLAMA} launcher=slurm account=a\nb"),
        "account",
        plain,
    );
    assert_refused(Target::NemoLauncher, &format!("{LLAMA} data=$(x)"), "data", plain);
    assert_refused(Target::NebiusTerraform, &format!("{LLAMA} region=${{x}}"), "region", plain);
    assert_refused(Target::Megatron, &format!("{LLAMA} name=a\0b"), "name", "Remove it");
}

#[test]
fn a_models_name_cannot_leave_its_comment() {
    for &target in Target::ALL {
        let name = "model.name=x\nINJECTED\rINJECTED\u{2028}INJECTED name=y\nINJECTED";
        for file in try_export(target, &format!("{} {name}", usual_job(target))).unwrap().files {
            let mut lines = file.text.split(['\n', '\r', '\u{2028}']);
            assert!(lines.all(|line| !line.starts_with("INJECTED")), "{}", file.text);
        }
    }
}

#[test]
fn racing_layouts_differ_in_folder_name_and_output() {
    let exported =
        try_export(Target::Megatron, &format!("{LLAMA} top=2 launcher=slurm output_dir=/runs/"))
            .unwrap();
    for (rank, file) in (1..).zip(&exported.files) {
        assert_eq!(file.path, format!("{rank}/train.sbatch"));
        assert!(file.text.contains(&format!("--job-name=llama3-8b-{rank}\n")));
        assert!(file.text.contains(&format!(":-/runs/layout-{rank}}}")));
    }
    assert_eq!(exported.files.len(), 2);
}

/// The text that follows `start` in the first file, up to a space.
fn word_after<'a>(exported: &'a Export, start: &str) -> &'a str {
    exported.files[0].text.split_once(start).unwrap().1.split_whitespace().next().unwrap()
}

#[test]
fn a_slurm_job_saves_within_its_time_limit_and_can_end_within_it() {
    // Failures alone would have one node save about twice a day.
    let job = "model=llama3-8b gpu=h100-sxm nodes=1 launcher=slurm";
    for more in ["", " tokens=100B", " tokens=100B data=/d", " checkpoint_minutes=600"] {
        let exported = try_export(Target::Megatron, &format!("{job}{more}")).unwrap();
        let number = |text: &str| text.trim_end_matches('}').parse::<f64>().unwrap();
        let (days, time) = word_after(&exported, "--time=").split_once('-').unwrap();
        let limit_s = 3600.0 * (24.0 * number(days) + number(&time[..2]));
        let forecast = &exported.plans[0].forecast;
        let interval = number(word_after(&exported, "--save-interval "));
        let steps = number(word_after(&exported, "STEPS=${STEPS:-"));
        assert!(interval * forecast.step_time_high_s < limit_s / 3.0, "{more}");
        assert!(steps * forecast.step_time_high_s < limit_s, "{more}");
        let is_as_chosen = (interval * forecast.step_time_s / 36_000.0 - 1.0).abs() < 0.01;
        assert!(is_as_chosen || !more.contains("minutes"));
    }
}

#[test]
fn a_bucket_may_be_given_by_its_url() {
    let exported = try_export(Target::Gcsfuse, &format!("{LLAMA} bucket=gs://images/")).unwrap();
    assert!(exported.files[2].text.contains("volumeHandle: \"images\"\n"));
    assert_refused(Target::Gcsfuse, &format!("{LLAMA} bucket=gs://a/b"), "bucket", "name alone");
}

#[test]
fn a_fine_tune_on_real_data_never_starts_from_random_weights() {
    let exported = try_export(Target::Torchtitan, &format!("{LLAMA} task=sft data=/d")).unwrap();
    assert_eq!(word_after(&exported, "\nCHECKPOINT = "), "\"./checkpoints/pretrained\"");
}

#[test]
fn a_job_that_does_not_fit_gets_no_files() {
    let exported = try_export(Target::Megatron, "model=llama3-70b gpu=l4 gpus=1").unwrap();
    assert!(exported.files.is_empty() && !exported.plans[0].runs());
}

#[test]
fn the_default_target_follows_the_framework() {
    let default = |text: &str| Target::for_request(&parse(text).0, catalog());
    assert_eq!(default(LLAMA), Some(Target::Megatron));
    assert_eq!(default(&format!("{LLAMA} task=qlora engine=fsdp")), Some(Target::Accelerate));
    assert_eq!(default(usual_job(Target::Bionemo)), Some(Target::Bionemo));
    assert_eq!(default(usual_job(Target::Gcsfuse)), Some(Target::Gcsfuse));
}
