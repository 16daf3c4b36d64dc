//! A calibration in words: what moved, how much it helps, and what was left out.

use flopcast_fit::calibrate::{Calibration, Comparison, Errors, FACTORS, LeftOut, Profile};
use flopcast_model::format::{self, MOST_LISTED};
use flopcast_report::{Table, network_name};

use super::CalibrateAnswer;
use crate::{Answer, Context, Document, Medium, Outcome, Section, profile_summary};

impl CalibrateAnswer {
    /// Whether `include_suspect` would use more runs.
    pub fn has_suspects(&self) -> bool {
        self.calibration.left_out.iter().any(|each| each.suspect)
    }

    pub(super) fn left_out(&self) -> Vec<String> {
        let line = |LeftOut { label, reason, suspect }: &LeftOut| match suspect {
            true => format!("{label}: {}", reason.message),
            false => format!("{label}: {reason}"),
        };
        let mut lines = format::shortened(self.calibration.left_out.iter().map(line).collect());
        if self.has_suspects() {
            lines
                .push("`flopcast calibrate --include-suspect` fits such runs all the same.".into());
        }
        lines
    }

    /// Its forecast without the new profile, and with it.
    fn job_table(&self) -> Table {
        let mut table = Table::new(&["Forecast", "Step", "80% range", "Memory"]);
        let Some(job) = &self.job else { return table };
        let calibrated = self.profile().and_then(|text| Context::calibrated(&text).ok());
        for (label, context) in [("Published", Some(Context::published())), ("Yours", calibrated)] {
            let Some(forecast) = context.map(|with| job.forecast(&with.constants)) else {
                continue;
            };
            table.row([
                label.into(),
                format::seconds(forecast.step_time_s),
                format::range(forecast.step_time_low_s, forecast.step_time_high_s, format::seconds),
                format::gib(forecast.memory.needed_gib()),
            ]);
        }
        table
    }
}

fn team(factor: f64) -> String {
    format!(
        "Your team factor is {factor:.2}: the time of your steps over a typical team's, on setups like these."
    )
}

impl Answer for CalibrateAnswer {
    fn document(&self, _: &Context, _: Medium) -> Document {
        let calibration = &self.calibration;
        let left_out = Section::new("Left out").list(self.left_out());
        if !calibration.has_evidence() {
            let none = Section::untitled().text("No profile was written.".to_owned());
            return Document::new([none, left_out]);
        }
        let place = self.written_to.as_ref().map(|path| format!(", written to {path}"));
        let title = profile_summary(&calibration.profile) + &place.unwrap_or_default();
        Document::new([
            Section::untitled().lines([title]).text(calibration.team_factor.map(team)),
            Section::new("What moved").table(changes(&calibration.profile)),
            Section::untitled().table(errors(calibration)),
            Section::untitled().table(runs(calibration)),
            Section::new("The planned job").table(self.job_table()),
            left_out,
            Section::new("Notes").list(notes(calibration)),
        ])
    }

    fn outcome(&self) -> Outcome {
        self.calibration.has_evidence().into()
    }
}

/// Mean errors before and after.
fn errors(calibration: &Calibration) -> Table {
    let mut table = Table::new(&["Mean error", "Count", "Before", "After"]);
    for (label, comparisons) in [
        ("Step time, each run left out in turn", &calibration.runs),
        ("Peak memory, each run left out in turn", &calibration.memories),
        ("Timed operations, as fitted", &calibration.operations),
    ] {
        if let Some(Errors { before, after }) = Errors::of(comparisons) {
            let count = comparisons.len().to_string();
            table.row([label.into(), count, format::percent(before), format::percent(after)]);
        }
    }
    table
}

fn runs(calibration: &Calibration) -> Table {
    let mut table = Table::new(&["Run", "Measured", "Forecast before", "After, without this run"]);
    for Comparison { label, measured, before, after } in calibration.runs.iter().take(MOST_LISTED) {
        table.row([
            label.clone(),
            format::seconds(*measured),
            format::change(before / measured),
            format::change(after / measured),
        ]);
    }
    table
}

/// The factors that moved, and what a probe changed in the data sheet.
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
    if let Some(range) = &profile.range {
        let frameworks: Vec<_> =
            range.frameworks.iter().map(|framework| framework.name()).collect();
        let most = format::counted(range.most_gpus, "GPU");
        notes.push(format!(
            "The new range applies to {} on up to {most}.",
            frameworks.join(" and ")
        ));
    }
    if profile.evidence_counts().0 < 3 {
        let more = "More runs would narrow the range. `flopcast measure` chooses those that tell most about a planned job.";
        notes.push(more.into());
    }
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
