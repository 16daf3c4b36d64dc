//! Every chart, on small and large jobs. To look at them, open `target/tmp/charts.html`.

use flopcast_charts::*;
use flopcast_data::{catalog, constants, runs};
use flopcast_model::planning::{ClusterSearch, Planner, Scaling};
use flopcast_model::{Plan, Request, SearchOptions, search};

fn request(fields: &str) -> Request {
    Request::from_pairs(fields.split(' ').map(|field| field.split_once('=').unwrap())).unwrap()
}

fn plans(fields: &str, top: usize) -> Vec<Plan> {
    let request = request(fields);
    let scenario = request.scenario(catalog()).unwrap();
    search(&scenario, &request.layout, constants(), &SearchOptions::top(top)).unwrap().plans
}

fn plan(fields: &str) -> Plan {
    plans(fields, 1).remove(0)
}

const PIPELINED: &str =
    "model=llama3-70b gpu=h100-sxm nodes=8 tp=4 pp=4 vp=2 cp=1 global_batch=32 micro_batch=1";
const MARKUP: &str = "</text><script>\"#1B1F27\"&\u{1}";

fn gallery(width: u32) -> Vec<Chart> {
    let planner = Planner::new(catalog(), constants());
    let jobs = [
        "model=esm2-650m gpu=a100-sxm-80gb gpus=1",
        PIPELINED,
        "model=deepseek-v3 gpu=h100-sxm gpus=2048 pp=16 ep=64 tp=1 cp=1 global_batch=8192",
        "model=llama3.1-405b gpu=h100-sxm gpus=8",
    ];
    let jobs = jobs.map(plan);
    let mut charts = Vec::new();
    for Plan { setup, forecast } in &jobs {
        charts.push(time_breakdown(&forecast.time, width));
        charts.push(memory_by_stage(setup, constants(), width));
        charts.extend(pipeline_schedule(setup, &forecast.time, width));
        charts.push(gpu_groups(setup, width));
    }
    let named: Vec<_> = ["One", MARKUP, "A name that is too long for a phone", "Four"]
        .into_iter()
        .zip(&jobs)
        .collect();
    let scaled = request("model=llama3-8b gpu=h100-sxm nodes=1 precision=fp8");
    let curve = planner.scaling_curve(&scaled, Scaling::Strong, None).unwrap();
    let open = request("model=esm2-3b tokens=100B deadline_days=20 global_batch=256");
    let clusters = ClusterSearch::new(planner, &open, 64).unwrap().finish().unwrap();
    let scored: Vec<_> =
        runs().iter().step_by(5).map(|run| (run, run.forecast(constants()).step_time_s)).collect();
    let step_s = jobs[1].forecast.step_time_s;
    let steps: Vec<_> = (1..2000)
        .map(|step| (step.into(), step_s * if step % 500 == 1 { 3.0 } else { 1.1 }))
        .collect();
    charts.extend([
        speed_against_memory(&plans("model=llama2-13b gpu=h100-sxm nodes=2", 200), width),
        comparison("Plan", &named, width),
        sweep("Sequence length", &named, Some(&[1024.0, 2048.0, 8192.0, 131_072.0]), width),
        scaling_curve(&curve, runs(), width),
        cost_against_days(&clusters, width),
        forecast_against_measurement(&scored, width),
        step_times(&steps, Some(&jobs[1].forecast), width),
        step_times(&steps[..1], None, width),
    ]);
    charts
}

#[test]
fn every_chart_keeps_its_marks_inside_it() {
    let mut page = String::from("<meta charset=utf-8><body style='font:13px system-ui'>");
    for width in [340, 560] {
        for chart in gallery(width) {
            let Chart { title, caption, svg, marks, .. } = &chart;
            assert_eq!(chart.width, width, "{title}");
            assert!(
                !marks.is_empty() && !svg.contains("NaN") && !svg.contains("width=\"-"),
                "{title}"
            );
            assert!(!svg.contains("<script") && !svg.contains('\u{1}'), "{title}");
            for mark in marks {
                let (x, y) = (mark.x + mark.w / 2, mark.y + mark.h / 2);
                assert!(
                    (0..=width as i32).contains(&x) && (0..=chart.height as i32).contains(&y),
                    "{title}: {mark:?}"
                );
            }
            page += &format!(
                "<figure class=w{width} style='display:inline-block;vertical-align:top;width:{width}px'><b>{title}</b><br>{svg}<br>{caption}</figure>"
            );
        }
    }
    let plan = plan(PIPELINED);
    let summary =
        summary_image(&plan, &plan.calendar(&request("tokens=1T").job).unwrap(), constants());
    assert!(summary.svg.contains("Cost"));
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/charts.html"), page + &summary.svg)
        .unwrap();
}

#[test]
fn the_page_knows_the_colour_of_a_charts_text() {
    let svg = step_times(&[(1.0, 1.0)], None, 560).svg;
    let text = svg.split_once("<text").unwrap().1;
    let colour = &text.split_once("fill=").unwrap().1[..9];
    let styles = include_str!("../../../public/styles/results.css");
    for paint in ["fill", "stroke"] {
        assert!(styles.contains(&format!("[{paint}={colour}] {{ {paint}: currentColor; }}")));
    }
}

#[test]
fn the_fullest_bar_is_the_memory_that_the_headline_gives() {
    let Plan { setup, forecast } = plan(PIPELINED);
    let chart = memory_by_stage(&setup, constants(), 560);
    let gib = |cell: &String| cell.trim_end_matches(" GiB").parse::<f64>().unwrap();
    let length = |row: &Vec<String>| row[1..row.len() - 1].iter().map(gib).sum::<f64>();
    let fullest = chart.table.rows.iter().map(length).fold(0.0, f64::max);
    let needed = forecast.memory.needed_gib();
    assert!((fullest - needed).abs() < 0.4, "{fullest} against {needed}");
    assert!(chart.title.ends_with(&format!("needs {needed:.1} GiB")), "{}", chart.title);
}

#[test]
fn a_click_finds_the_plan_under_it() {
    let plans = plans("model=llama2-13b gpu=h100-sxm nodes=2", 20);
    let chart = speed_against_memory(&plans, 560);
    let by_speed = |&a: &usize, &b: &usize| {
        plans[a].forecast.step_time_s.total_cmp(&plans[b].forecast.step_time_s)
    };
    let slowest = (0..plans.len()).max_by(by_speed).unwrap();
    let mark = &chart.marks[slowest];
    assert!(chart.marks.iter().all(|other| other.y <= mark.y));
    let hit = chart.mark_at((mark.x + mark.w / 2).into(), (mark.y + mark.h / 2).into()).unwrap();
    assert_eq!((hit.x, hit.y, mark.item), (mark.x, mark.y, Some(slowest)));
    assert_eq!(chart.mark_at(0.0, 0.0), None);
}

#[test]
fn a_published_point_names_its_run() {
    let job = request("model=llama3-8b gpu=h100-sxm nodes=1 precision=fp8");
    let curve = Planner::new(catalog(), constants())
        .scaling_curve(&job, Scaling::Strong, Some(16))
        .unwrap();
    let chart = scaling_curve(&curve, runs(), 560);
    assert!(chart.marks.len() > curve.len());
    assert!(chart.marks[..curve.len()].iter().all(|mark| !mark.published));
    for mark in &chart.marks[curve.len()..] {
        assert!(mark.published);
        let run = &runs()[mark.item.unwrap() - curve.len()];
        assert_eq!(run.setup.model.id, "llama3-8b");
        assert!(mark.label.ends_with(&run.measured().source));
    }
}

#[test]
fn groups_count_ranks_as_megatron_does() {
    let table = gpu_groups(&plan(PIPELINED).setup, 560).table;
    let expected = [
        ["Tensor", "4", "0, 1 … 3", "the GPUs' own links"],
        ["Data", "4", "0, 4 … 12", "the network"],
        ["Pipeline", "4", "0, 16 … 48", "the network"],
    ];
    assert_eq!(table.rows, expected);
}

#[test]
fn a_long_log_keeps_its_one_stall() {
    let steps: Vec<_> =
        (0..100_000).map(|step| (step.into(), if step == 54_321 { 90.0 } else { 1.0 })).collect();
    let table = step_times(&steps, None, 560).table;
    assert!(
        table.rows.len() <= 300 && table.rows.contains(&vec!["54,321".into(), "90.0 s".into()])
    );
}

#[test]
fn a_zero_bubble_schedule_is_drawn_with_its_weight_gradients_apart() {
    let fields = format!("{PIPELINED} framework=megatron-lm pp_schedule=zb-v");
    let setup = request(&fields).as_run(catalog()).unwrap();
    let chart = pipeline_schedule(&setup, &setup.forecast(constants()).time, 800).unwrap();
    assert!(chart.svg.contains("Weight gradient") && !chart.svg.contains("Backward"));
    // Three passes of eight micro-batches through eight chunks.
    assert_eq!(chart.marks.len(), 3 * 8 * 8);
}

#[test]
fn a_pair_of_passes_is_drawn_one_above_the_other() {
    let fields = format!("{PIPELINED} framework=megatron-lm pp_schedule=dualpipev");
    let setup = request(&fields).as_run(catalog()).unwrap();
    let chart = pipeline_schedule(&setup, &setup.forecast(constants()).time, 800).unwrap();
    let is_stacked = |two: &[flopcast_charts::Mark]| {
        two[0].label.starts_with("Forward")
            && two[1].label.starts_with("Backward")
            && two[0].x == two[1].x
    };
    // Each of four stages pairs 2 (m − 2p + stage + 1) + (p − 1 − stage), less one at the turn.
    assert_eq!(chart.marks.windows(2).filter(|two| is_stacked(two)).count(), 5 + 6 + 7 + 8 - 1);
}
