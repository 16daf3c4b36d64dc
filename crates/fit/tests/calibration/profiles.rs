use flopcast_fit::calibrate::Errors;

use super::*;

/// It names every factor and every kind of operation. Never change it.
const FIXTURE: &str = include_str!("profile-v1.json");

#[test]
fn the_matmul_factor_reaches_every_gpu() {
    for gpu in &catalog().gpus {
        let text = format!(
            r#"{{"format": "flopcast-profile", "version": 1, "gpu": "{}", "factors": {{"matmul": 2}}}}"#,
            gpu.id
        );
        let with = applied(&Profile::from_json(&text).unwrap(), constants());
        let matmul_s = |constants| forecast(&format!("gpu={}", gpu.id), constants).time.matmul_s;
        assert!(matmul_s(&with) > 1.5 * matmul_s(constants()), "{}", gpu.id);
    }
}

#[test]
fn a_release_with_other_constants_fits_the_profile_again() {
    let mut evidence = measured(&FIVE_SETUPS, constants(), 1.2);
    // The model travels in the profile, as the catalog that opens it lacks this one.
    let mut own = catalog().model("llama3-8b").unwrap().as_ref().clone();
    own.id = "ours".into();
    evidence.runs.iter_mut().for_each(|run| run.request.workload.model = Some("ours".into()));
    evidence.models = Some(vec![own.into()]);
    let profile = calibrated(&evidence).profile;

    // That release has learnt most of what the profile had to correct.
    let mut later = constants().clone();
    later.matmul_h100 /= 1.2;
    assert!((slowdown("", &applied(&profile, &later)) / 1.2 - 1.0).abs() < 0.03);
}

#[test]
fn an_earlier_profile_adds_its_measurements() {
    let earlier = calibrated(&measured(&FIVE_SETUPS[..2], constants(), 1.2)).profile;
    let extended = calibrated(&Evidence {
        earlier: Some(earlier),
        ..measured(&FIVE_SETUPS[2..], constants(), 1.2)
    });
    let at_once = calibrated(&measured(&FIVE_SETUPS, constants(), 1.2));
    assert_eq!(
        (extended.profile.factors, extended.profile.range),
        (at_once.profile.factors, at_once.profile.range)
    );
}

#[test]
fn the_first_version_of_the_format_still_opens() {
    let profile = Profile::from_json(FIXTURE).unwrap();
    assert!(forecast("", &applied(&profile, constants())).calibrated);
    let readable = calibrated(&Evidence { earlier: Some(profile), ..Evidence::default() });
    assert_eq!(readable.profile.evidence_counts(), (3, 8));
    assert!(Errors::of(&readable.runs).unwrap().after < 0.3);
}

#[test]
fn a_damaged_or_newer_profile_is_refused_with_its_cause() {
    let refusal = |from: &str, to: &str| {
        assert!(FIXTURE.contains(from), "{from}");
        let opened = Profile::from_json(&FIXTURE.replacen(from, to, 1));
        opened
            .and_then(|profile| profile.apply(&mut catalog().clone(), &mut constants().clone()))
            .unwrap_err()
            .message
    };
    assert!(
        refusal("\"version\": 1", "\"version\": 2, \"factors\": []").contains("Update flopcast")
    );
    assert!(refusal("flopcast-profile", "flopcast-probe").starts_with("this is not a profile"));
    assert!(refusal("\"matmul\": ", "\"matmul\": -").contains("Give 0.01 to 100"));
    assert!(refusal("\"matmul\": ", "\"matmuls\": ").contains("The nearest are: matmul"));
    assert!(refusal("\"step_time_s\":", "\"step_time_s\":-").contains("damaged"));
    assert!(refusal("\"gpu\": \"h100-sxm\"", "\"gpu\": \"h900\"").contains("h900"));
    assert!(refusal("\"host_gbs\": ", "\"host_gbs\": -").contains("host_gbs"));
    for length in (0..FIXTURE.len() - 2).step_by(97) {
        assert!(Profile::from_json(&FIXTURE[..length]).is_err());
    }
}

#[test]
fn the_first_version_of_an_added_gpu_still_opens() {
    let (mut catalog, mut constants) = (catalog().clone(), constants().clone());
    let profile = Profile::from_json(include_str!("profile-v1-added-gpu.json")).unwrap();
    profile.apply(&mut catalog, &mut constants).unwrap();
    let setup = request(&format!("{LLAMA} gpu={}", profile.gpu)).as_run(&catalog).unwrap();
    let against_h100 =
        setup.forecast(&constants).step_time_s / forecast("", &constants).step_time_s;
    assert!((0.8..1.6).contains(&against_h100), "{against_h100}");
}

#[test]
fn a_profile_is_known_with_its_keys_in_any_order() {
    let mut sorted: serde_json::Value = serde_json::from_str(FIXTURE).unwrap();
    sorted.sort_all_objects();
    let text = format!("{sorted:#}");
    assert!(Profile::is_claimed_by(&text));
    assert_eq!(Profile::from_json(&text), Profile::from_json(FIXTURE));
    assert!(!Profile::is_claimed_by(r#"{"title": "flopcast-profile"}"#));
}
