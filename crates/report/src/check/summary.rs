//! Runs as a performance summary, in the columns of NeMo's.

use flopcast_fit::check::{SummaryRow, Verdict};
use flopcast_model::Setup;
use flopcast_model::planning::Planner;

use crate::{RunSet, Table, format, markdown};

const PRE_TRAINING: [&str; 12] = [
    "Model",
    "#-GPUs",
    "GBS",
    "MBS",
    "Sequence Length",
    "TP",
    "PP",
    "CP",
    "VP",
    "Tokens / sec / GPU",
    "Model TFLOP / sec / GPU",
    "Est. time to train in days (10T tokens, 1K GPUs)",
];
const FINE_TUNING: [&str; 11] = [
    "Model",
    "Task",
    "#-GPUs",
    "GBS",
    "MBS",
    "Packed Sequence Length",
    "TP",
    "PP",
    "Tokens / sec / GPU",
    "Model TFLOP / sec / GPU",
    "Est. time to finetune in mins (10M tokens)",
];

#[derive(Default)]
pub struct Summary {
    /// The precision, software and GPU, where all rows share them. Otherwise they are columns.
    pub conditions: Vec<String>,
    /// Pre-training and fine-tuning, each under its title.
    pub tables: Vec<(String, Table)>,
    /// A line for each run that is slower than its forecast.
    pub slow: Vec<String>,
    /// A line for each run or baseline that is not in the tables, with the cause.
    pub left_out: Vec<String>,
}

/// A run, with its baseline's tokens a second on each GPU.
type Entry = (SummaryRow, Option<f64>);
type Condition = (&'static str, fn(&SummaryRow) -> String);

const CONDITIONS: [Condition; 4] = [
    ("Precision", |row| row.setup.workload.precision.to_string()),
    ("Software", |row| {
        format!("{} {}", row.setup.software.framework, row.setup.software.version).trim().into()
    }),
    ("GPU", |row| row.setup.cluster.gpu.name.clone()),
    ("Step time", |row| {
        if row.against_forecast.is_some() { "measured" } else { "forecast" }.into()
    }),
];

impl Summary {
    /// With `for_spreadsheets`, numbers have no separators and every condition is a column.
    pub fn new(
        measured: RunSet,
        baseline: RunSet,
        planner: Planner,
        for_spreadsheets: bool,
    ) -> Self {
        let partners = measured.partners(&baseline);
        let (mut entries, mut slow) = (Vec::with_capacity(partners.len()), Vec::new());
        let mut left_out = measured.errors;
        left_out.extend(baseline.errors);
        let mut row = |label: &String, run| {
            SummaryRow::new(run, planner)
                .map_err(|error| left_out.push(format!("{label}: {error}")))
                .ok()
        };
        for ((label, run), partner) in measured.labels.iter().zip(&measured.runs).zip(partners) {
            let Some(now) = row(label, run) else { continue };
            if let Some((Verdict::Slow, ratio)) = now.against_forecast {
                let share = format::percent(ratio);
                slow.push(format!("{label}: slow, at {share} of its forecast throughput"));
            }
            let before = partner.and_then(|at| row(&baseline.labels[at], &baseline.runs[at]));
            entries.push((now, before.map(|before| before.tokens_per_s_per_gpu)));
        }
        left_out.extend(measured.unfinished.into_iter().chain(baseline.unfinished));
        // The runs of a long table take as much memory as its cells are about to.
        drop((measured.runs, baseline.runs));
        Self { slow, left_out, ..Self::of_entries(&entries, for_spreadsheets) }
    }

    fn of_entries(entries: &[Entry], for_spreadsheets: bool) -> Self {
        let Some((first, _)) = entries.first() else { return Self::default() };
        let is_shared = |(_, of): &Condition| {
            let usual = of(first);
            !for_spreadsheets && entries.iter().all(|(row, _)| of(row) == usual)
        };
        let (shared, columns): (Vec<Condition>, Vec<Condition>) =
            CONDITIONS.into_iter().partition(is_shared);
        let table = |(title, header, fine_tuning): (&str, &[&str], bool)| {
            let names = columns
                .iter()
                .map(|&(name, _)| name)
                .chain(["Baseline tokens / sec / GPU", "Change"]);
            let mut table = Table::new(&header.iter().copied().chain(names).collect::<Vec<_>>());
            for (row, before) in
                entries.iter().filter(|(row, _)| row.is_fine_tuning() == fine_tuning)
            {
                let whole = |number: f64| {
                    if for_spreadsheets { format!("{number:.0}") } else { format::whole(number) }
                };
                let change = before.map(|before| {
                    [whole(before), format::change(row.tokens_per_s_per_gpu / before)]
                });
                table.row(
                    cells(row, whole)
                        .into_iter()
                        .chain(columns.iter().map(|(_, of)| of(row)))
                        .chain(change.unwrap_or_default()),
                );
            }
            (!table.rows.is_empty()).then(|| (title.into(), table.without_empty_columns()))
        };
        Self {
            conditions: shared.iter().map(|(name, of)| format!("{name}: {}", of(first))).collect(),
            tables: [
                ("Pre-training", &PRE_TRAINING[..], false),
                ("Fine-tuning", &FINE_TUNING[..], true),
            ]
            .into_iter()
            .filter_map(table)
            .collect(),
            ..Self::default()
        }
    }

    pub fn to_markdown(&self) -> String {
        let bullets: String =
            self.conditions.iter().map(|text| format!("- {}\n", markdown::inline(text))).collect();
        let tables = self
            .tables
            .iter()
            .map(|(title, table)| format!("\n### {title}\n\n{}\n", markdown::table(table, &[])));
        (bullets + &tables.collect::<String>()).trim_start().into()
    }

    /// Both kinds of run in one table, with the columns of each.
    pub fn into_one_table(self) -> Table {
        let mut all = Table::default();
        for name in self.tables.iter().flat_map(|(_, table)| &table.header) {
            if !all.header.contains(name) {
                all.header.push(name.clone());
            }
        }
        for (_, table) in self.tables {
            let columns: Vec<_> = all
                .header
                .iter()
                .map(|name| table.header.iter().position(|own| own == name))
                .collect();
            for mut row in table.rows {
                all.row(
                    columns
                        .iter()
                        .map(|at| at.map(|at| std::mem::take(&mut row[at])).unwrap_or_default()),
                );
            }
        }
        all
    }
}

fn cells(row: &SummaryRow, whole: impl Fn(f64) -> String) -> Vec<String> {
    let Setup { scenario, layout } = &row.setup;
    let mut cells = vec![scenario.model.title().to_owned()];
    let mut sizes = vec![
        scenario.cluster.gpus,
        scenario.workload.global_batch,
        layout.micro_batch,
        scenario.workload.seq_len,
        layout.tp,
        layout.pp,
    ];
    let length = if row.is_fine_tuning() {
        cells.push(scenario.workload.task.name().to_ascii_uppercase().replace("LORA", "LoRA"));
        format!("{:.1}", row.minutes_to_fine_tune())
    } else {
        sizes.extend([layout.cp, layout.vp]);
        whole(row.days_to_pre_train())
    };
    cells.extend(sizes.iter().map(u32::to_string));
    cells.extend([whole(row.tokens_per_s_per_gpu), whole(row.model_tflops_per_gpu()), length]);
    cells
}
