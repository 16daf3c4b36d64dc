//! Scores as tables.

use flopcast_fit::accuracy::Grouping;
use flopcast_model::format::{change, percent, whole};
use flopcast_report::Table;

use super::{Accuracy, Scores};

impl Accuracy {
    pub(super) fn is_cross_validated(&self) -> bool {
        self.tables[0].series_out.is_some()
    }

    /// Each table under its title.
    pub(super) fn titled_tables(&self) -> Vec<(String, Table)> {
        let basis = if self.is_cross_validated() { ", series left out" } else { "" };
        let mut sections = vec![
            ("Mean step-time error".into(), time_table("Runs", &self.tables)),
            (format!("Memory and choice of layout{basis}"), memory_table(&self.tables)),
        ];
        if !self.ordinary_teams.is_empty() {
            let title = "Ordinary teams, with their publisher left out";
            sections.push((title.into(), strangers_table(&self.ordinary_teams)));
        }
        if let Some(gain) = self.schedule_gain {
            let mut table = Table::new(&["Pairs of runs", "Mean error", "Largest error"]);
            table.row([
                whole(gain.pairs as f64),
                percent(gain.mean_error),
                percent(gain.largest_error),
            ]);
            sections
                .push(("One pipeline schedule against another, publisher left out".into(), table));
        }
        for (grouping, scores) in
            Grouping::ALL.into_iter().zip([&self.by_architecture, &self.by_framework, &self.by_gpu])
        {
            sections.push((
                format!("{}: mean step-time error", grouping.title()),
                time_table(grouping.title(), scores),
            ));
        }
        let mut worst = Table::new(&["Source", "Model", "GPU", "Runs", "Forecast time"]);
        for series in &self.worst {
            let names = [&series.source, &series.model, &series.gpu].map(String::clone);
            worst.row(
                names.into_iter().chain([whole(series.runs as f64), change(1.0 + series.error)]),
            );
        }
        sections.push((format!("The worst cases{basis}"), worst));
        sections.into_iter().map(|(title, table)| (title, table.without_empty_columns())).collect()
    }
}

fn share(value: Option<f64>) -> String {
    value.map(percent).unwrap_or_default()
}

fn time_table(title: &str, all: &[Scores]) -> Table {
    let mut table = Table::new(&[
        title,
        "Timed",
        "Fitted",
        "Series out",
        "Publisher out",
        "Median",
        "In range",
        "In range, publisher out",
    ]);
    for scores in all {
        let honest = scores.series_out.unwrap_or(scores.fitted);
        let errors = [Some(scores.fitted), scores.series_out, scores.publisher_out]
            .map(|score| score?.mean_error);
        let strangers_in_range = scores.publisher_out.and_then(|score| score.inside_range);
        let rest = [honest.median_error, honest.inside_range, strangers_in_range];
        let shares = errors.into_iter().chain(rest).map(share);
        table.row([scores.name.clone(), whole(honest.timed_runs as f64)].into_iter().chain(shares));
    }
    if all.iter().all(|scores| scores.series_out.is_none()) {
        table.header[2] = "Mean".into();
    }
    table
}

fn strangers_table(all: &[Scores]) -> Table {
    let mut table = Table::new(&[
        "Architecture",
        "Timed",
        "Time error",
        "Median",
        "In range",
        "Memory error",
        "Ran, called OOM",
        "OOM called fits",
        "Bias",
    ]);
    for scores in all {
        let score = scores.publisher_out.unwrap_or(scores.fitted);
        let shares = [
            score.mean_error,
            score.median_error,
            score.inside_range,
            score.mean_memory_error,
            score.ran_called_oom,
            score.oom_called_fits,
        ];
        let bias = score.bias.map(|bias| change(1.0 + bias)).unwrap_or_default();
        let counted = [scores.name.clone(), whole(score.timed_runs as f64)];
        table.row(counted.into_iter().chain(shares.map(share)).chain([bias]));
    }
    table
}

fn memory_table(all: &[Scores]) -> Table {
    let mut table = Table::new(&[
        "Runs",
        "Memory error",
        "OOM called fits",
        "Ran, called OOM",
        "Called tight",
        "Pick slower by",
    ]);
    for scores in all {
        let score = scores.series_out.unwrap_or(scores.fitted);
        let of = |value: Option<f64>, runs: usize| {
            value
                .map(|value| format!("{} of {}", percent(value), whole(runs as f64)))
                .unwrap_or_default()
        };
        let counted = [
            scores.name.clone(),
            of(score.mean_memory_error, score.memory_runs),
            of(score.oom_called_fits, score.oom_runs),
        ];
        table.row(
            counted
                .into_iter()
                .chain([score.ran_called_oom, score.called_tight, score.pick_regret].map(share)),
        );
    }
    table
}
