//! The short runs in words: what each is, why it is there, what they cost, and what to do.

use flopcast_export::Launcher;
use flopcast_fit::calibrate::{Choice, Reason, START_UP_S, ShortRun};
use flopcast_model::{Setup, format};
use flopcast_report::{self as report, Table};
use serde::Serialize;
use serde_json::json;

use super::{MeasureAnswer, RunList};
use crate::{Answer, Context, Document, Json, Medium, Outcome, Result, Section};

impl Answer for MeasureAnswer {
    fn document(&self, context: &Context, _: Medium) -> Document {
        if self.runs.is_empty() {
            let reason = report::why_no_fit(&self.job);
            let text = format!("{reason} `flopcast plan` shows ways to make it fit.");
            return Document::new([Section::untitled().text(text)]);
        }
        let job = &self.job.setup;
        let reason = |(number, (run, choice)): (usize, &(ShortRun, Choice))| {
            format!("Run {number} is {}. {}", against_job(&run.plan.setup, job), why(choice.reason))
        };
        Document::new([
            Section::new(report::title(job))
                .lines([report::workload_summary(job), report::layout_summary(job)]),
            Section::new("Runs to measure").table(self.table()).text(self.cost()),
            Section::new("Why these").list((1..).zip(&self.runs).map(reason)),
            Section::new("Next").list(self.next(context)),
        ])
    }

    fn outcome(&self) -> Outcome {
        (!self.runs.is_empty()).into()
    }
}

impl MeasureAnswer {
    fn gpu_hours(&self) -> f64 {
        self.runs.iter().map(|(run, _)| run.gpu_hours()).sum()
    }

    fn cost_usd(&self) -> Option<f64> {
        self.job.setup.cluster.price.as_ref().map(|price| price.usd_per_gpu_hour * self.gpu_hours())
    }

    fn table(&self) -> Table {
        let mut table =
            Table::new(&["Run", "GPUs", "Batch", "Steps", "Step", "GPU-hours", "Doubt left"]);
        for (number, (run, choice)) in (1..).zip(&self.runs) {
            let (setup, workload) = (&run.plan.setup, &run.plan.setup.workload);
            table.row([
                format::whole(number),
                format::whole(setup.cluster.gpus),
                [workload.global_batch, workload.seq_len].map(format::whole).join(" × "),
                format::whole(run.steps),
                format::seconds(run.plan.forecast.step_time_s),
                format!("{:.2}", run.gpu_hours()),
                format!("{:.0}%", 100.0 * choice.doubt_left),
            ]);
        }
        table
    }

    fn cost(&self) -> String {
        let price = self.cost_usd().map(|usd| format!(" ({})", format::usd(usd)));
        format!(
            "In all {} GPU-hours{}, and {} one after another, if each takes {} to start. \
             Doubt left is that of the job's step time, after this run and those above it.",
            format::plain(self.gpu_hours()),
            price.unwrap_or_default(),
            format::duration(self.runs.iter().map(|(run, _)| run.seconds()).sum()),
            format::duration(START_UP_S),
        )
    }

    fn next(&self, context: &Context) -> Vec<String> {
        let Some(folder) = &self.written_to else {
            return vec!["Give --out DIR to write these runs.".into()];
        };
        let spans_nodes = self.runs.iter().any(|(run, _)| run.plan.setup.cluster.nodes() > 1);
        let save = format!("Save the output of run N, from all its nodes, as {folder}/N.log.");
        let start = match (self.target, self.script) {
            (_, Some(Launcher::Slurm)) => format!(
                "Submit them with {folder}/run.sh. Each starts in its own folder, so give paths in full."
            ),
            (_, Some(_)) if spans_nodes => format!(
                "Run {folder}/run.sh on every node, with MASTER_ADDR and NODE_RANK set. \
                 Then gather the nodes' logs in one copy of the folder."
            ),
            (_, Some(_)) => format!("Run {folder}/run.sh."),
            (Some(_), None) => format!("Start each as the top of its files says. {save}"),
            (None, None) => format!(
                "No export target writes this job, so start the runs with your own scripts. \
                 {folder}/{} gives every setting. {save}",
                RunList::FILE
            ),
        };
        let needs = self.target.map(|target| {
            format!(
                "Each run is an export for {target}. The top of the script in {folder}/1 says what it \
                 needs, and what you can set in the environment."
            )
        });
        let earlier =
            context.profile_path.as_ref().map(|path| format!(" --profile {}", path.display()));
        let earlier = earlier.unwrap_or_default();
        let back = format!("`flopcast calibrate {folder}{earlier}` makes a profile of their logs.");
        needs.into_iter().chain([start, back]).collect()
    }
}

/// `the job's layout on 16 GPUs, with a smaller batch`
fn against_job(run: &Setup, job: &Setup) -> String {
    let mut text = match run.layout == job.layout {
        true => "the job's layout".into(),
        false => format!("another layout ({})", report::layout_summary(run)),
    };
    if run.cluster.gpus != job.cluster.gpus {
        text += &format!(" on {}", format::counted(run.cluster.gpus, "GPU"));
    }
    let passes = format!("gradient accumulation {}", run.accumulation());
    let changes = [
        (run.workload.seq_len < job.workload.seq_len).then_some("shorter sequences"),
        (run.accumulation() != job.accumulation()).then_some(&passes),
    ];
    let changes: Vec<_> = changes.into_iter().flatten().collect();
    if changes.is_empty() { text } else { format!("{text}, with {}", changes.join(" and ")) }
}

fn why(reason: Reason) -> String {
    let (amount, label) = match reason {
        Reason::Level => {
            return "It sets the level of the whole forecast: your team factor.".into();
        }
        Reason::Repeat => return "It is close to an earlier run, and evens out the noise.".into(),
        Reason::More(label) => ("more", label),
        Reason::Less(label) => ("less", label),
    };
    // A label may say what it is counted against, and may open with an acronym.
    let label = label.split_once(", against").map_or(label, |(subject, _)| subject);
    let (first, rest) = label.split_at(1);
    let first =
        if rest.starts_with(char::is_uppercase) { first.into() } else { first.to_lowercase() };
    format!(
        "It depends {amount} on {first}{rest} than the nearest run before it, which tells that cost from the rest."
    )
}

impl Json for MeasureAnswer {
    fn json(&self, context: &Context) -> Result<impl Serialize> {
        let run = |(run, choice): &(ShortRun, Choice)| {
            json!({
                "setup": run.plan.setup.to_request(&context.catalog),
                "steps": run.steps,
                "step_time_s": run.plan.forecast.step_time_s,
                "gpu_hours": run.gpu_hours(),
                "why": why(choice.reason),
                "doubt_left": choice.doubt_left,
            })
        };
        Ok(json!({
            "job": self.job.setup.to_request(&context.catalog),
            "target": self.target,
            "runs": self.runs.iter().map(run).collect::<Vec<_>>(),
            "gpu_hours": self.gpu_hours(),
            "cost_usd": self.cost_usd(),
        }))
    }
}
