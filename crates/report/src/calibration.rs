//! Calibration in words: what goes in, what moved, and where a profile applies.

use flopcast_fit::calibrate::{
    Calibration, Comparison, Errors, Evidence, FACTORS, LeftOut, Profile, RunEvidence,
};
use flopcast_fit::check::MeasuredRun;
use flopcast_import::Imported;
use flopcast_model::{Constants, InputError, NetworkKind, Scenario};
use serde::{Deserialize, Serialize};

use crate::format::{self, MOST_LISTED, shortened};
use crate::{RunSet, Table};

/// Adds a log, nccl-tests output or a runs table, and returns a warning for each row left out.
/// `complete` is as for [`RunSet::add`].
pub fn add_evidence(
    evidence: &mut Evidence,
    file: &str,
    imported: Imported,
    complete: &dyn Fn(MeasuredRun) -> Result<MeasuredRun, InputError>,
) -> Result<Vec<String>, InputError> {
    let mut set = RunSet::default();
    match imported {
        Imported::Nccl(tests) => {
            let labelled =
                tests.into_iter().map(|test| (format!("{file}, {}", test.program), test));
            evidence.collective_tests.extend(labelled);
        }
        other => set.add(file, other, complete)?,
    }
    for (mut label, run) in set.labels.into_iter().zip(set.runs) {
        let MeasuredRun { request, observed, borrowed, .. } = run;
        if !borrowed.is_empty() {
            let parts: Vec<_> = borrowed.iter().map(|part| part.name).collect();
            label += &format!(" ({} taken from your plan)", parts.join(" and "));
        }
        evidence.runs.push(RunEvidence { label, request, observed });
    }
    Ok(shortened(set.errors))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CalibrationView {
    pub title: String,
    /// The factors that moved, and what a probe changed in the data sheet.
    pub changes: Table,
    /// Mean errors before and after.
    pub errors: Table,
    pub runs: Table,
    pub left_out: Vec<String>,
    /// Whether [`Evidence::include_suspect`] would use more runs.
    pub has_suspects: bool,
    pub notes: Vec<String>,
}

impl CalibrationView {
    pub fn new(calibration: &Calibration) -> Self {
        let Calibration { profile, left_out, .. } = calibration;
        let mut errors = Table::new(&["Mean error", "Count", "Before", "After"]);
        for (label, comparisons) in [
            ("Step time, each run left out in turn", &calibration.runs),
            ("Peak memory, each run left out in turn", &calibration.memories),
            ("Timed operations, as fitted", &calibration.operations),
        ] {
            if let Some(Errors { before, after }) = Errors::of(comparisons) {
                errors.row([
                    label.into(),
                    comparisons.len().to_string(),
                    format::percent(before),
                    format::percent(after),
                ]);
            }
        }
        let mut runs =
            Table::new(&["Run", "Measured", "Forecast before", "After, without this run"]);
        for Comparison { label, measured, before, after } in
            calibration.runs.iter().take(MOST_LISTED)
        {
            runs.row([
                label.clone(),
                format::seconds(*measured),
                format::change(before / measured),
                format::change(after / measured),
            ]);
        }
        let reason = |each: &LeftOut| {
            format!(
                "{}: {}",
                each.label,
                if each.suspect { each.reason.message.clone() } else { each.reason.to_string() }
            )
        };
        Self {
            title: profile_summary(profile),
            changes: changes(profile),
            errors,
            runs,
            left_out: shortened(left_out.iter().map(reason).collect()),
            has_suspects: left_out.iter().any(|each| each.suspect),
            notes: notes(calibration),
        }
    }
}

/// `Profile of h100-sxm, from 5 runs and 60 timed operations`
pub fn profile_summary(profile: &Profile) -> String {
    let (runs, operations) = profile.evidence_counts();
    let counts = [(runs, "run"), (operations, "timed operation")]
        .into_iter()
        .filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, noun)| format::counted(count as f64, noun)).collect();
    let from =
        if counts.is_empty() { String::new() } else { format!(", from {}", counts.join(" and ")) };
    format!("Profile of {}{from}", profile.gpu)
}

/// Whether a loaded profile bears on this scenario. `None` where no profile is loaded.
pub fn profile_note(scenario: &Scenario, constants: &Constants) -> Option<String> {
    let (gpu, cluster) = (&constants.calibrated.first()?.gpu, &scenario.cluster);
    if !constants.is_calibrated_for(scenario) {
        let other = &cluster.gpu.id;
        return Some(format!(
            "The profile is of {gpu}, so forecasts for {other} are not calibrated."
        ));
    }
    let own = constants.calibrated.iter().filter(|calibrated| calibrated.gpu == cluster.gpu.id);
    let network = own.filter_map(|calibrated| calibrated.network).next();
    let other_network =
        network.filter(|network| cluster.gpus > cluster.domain() && !network.is_that_of(cluster));
    let exception = other_network
        .map(|network| format!(", but for the network: it measured {}", network_name(network)));
    Some(format!(
        "Calibrated by the profile of {}{}.",
        cluster.gpu.id,
        exception.unwrap_or_default()
    ))
}

fn network_name(network: NetworkKind) -> String {
    format!("{} at {} Gbit/s for each GPU", network.fabric, format::plain(network.gbps_per_gpu))
}

fn changes(profile: &Profile) -> Table {
    let mut table = Table::default();
    for factor in FACTORS {
        if let Some(&value) = profile.factors.get(factor.name) {
            table.row([factor.label.into(), format::change(value)]);
        }
    }
    if let Some(range) = &profile.range {
        table.row(["Width of the range".into(), format::change(range.factor)]);
    }
    for (field, label, unit) in
        [("cuda_total_gib", "GPU memory", "GiB"), ("host_gbs", "Copies from the host", "GB/s")]
    {
        if let Some(value) = profile.data_sheet.get(field) {
            table.row([label.into(), format!("{value} {unit}")]);
        }
    }
    table
}

fn notes(calibration: &Calibration) -> Vec<String> {
    let profile = &calibration.profile;
    let mut notes = Vec::new();
    if calibration.repeated > 0 {
        let repeated = format::counted(calibration.repeated as f64, "measurement");
        notes.push(format!("{repeated} came more than once. Each counts once."));
    }
    if calibration.adds_gpu {
        notes.push(format!(
            "The catalog lacks this GPU, so the profile adds it as {}. Its peak rates, and so its MFU, are inferred from the timings.",
            profile.gpu
        ));
    }
    if let Some(network) = profile.network {
        notes
            .push(format!("What was measured between nodes applies to {}.", network_name(network)));
    }
    match profile.factors.get("network") {
        Some(2.0..) => notes.push(
            "The network is far slower than that. Check its speed, and that NCCL uses RDMA.".into(),
        ),
        Some(..0.5) => notes
            .push("The network is far faster than that. Give its real fabric and speed.".into()),
        _ => {}
    }
    notes.push(match &profile.range {
        Some(range) => {
            let frameworks: Vec<_> =
                range.frameworks.iter().map(|framework| framework.name()).collect();
            format!(
                "The new range applies to {} on up to {}.",
                frameworks.join(" and "),
                format::counted(range.most_gpus, "GPU")
            )
        }
        None => "The range keeps its width. Runs of three different setups can narrow it.".into(),
    });
    if calibration.runs.len() == 1 {
        notes.push(
            "One run cannot test its own calibration, so its error after owes nothing to it."
                .into(),
        );
    }
    if Errors::of(&calibration.runs).is_some_and(|errors| errors.after > errors.before + 0.005) {
        notes.push("These runs do not forecast each other better than the published fit does. Check that they come from one cluster and one software stack.".into());
    }
    notes
}
