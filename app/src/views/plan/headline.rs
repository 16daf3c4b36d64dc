//! The top of a plan: whether it fits, its figures and its layout.

use flopcast_model::fields::Record;
use flopcast_model::{LayoutRequest, Plan, Request};
use flopcast_report::{self as report, Figure, field_label};
use leptos::prelude::*;

use super::Shown;
use crate::state::app;
use crate::views::controls::{Icon, button, callout};
use crate::views::form::Editor;
use crate::views::html::{all, dynamic, el};

const TERMS: &str = "Under a figure is its 80% range. \
    MFU is the share of the GPU's peak arithmetic that goes to the model.";
/// The layout's main fields, each with the value at which it is not worth showing.
const CHIPS: [(&str, &str); 9] = [
    ("tp", ""),
    ("pp", ""),
    ("cp", "1"),
    ("ep", "1"),
    ("vp", "1"),
    ("micro_batch", ""),
    ("sharding", ""),
    ("recompute", "none"),
    ("offload", "none"),
];

pub fn headline(plan: Shown, planned: Memo<Request>, editor: Editor) -> AnyView {
    let chips = CHIPS.into_iter().map(|(name, dull)| chip(name, dull, plan, editor));
    let is_pinned = Memo::new(move |_| editor.request.read().layout != LayoutRequest::default());
    let unpin = move || editor.unpin_layout();
    let replicas =
        move || plan.get().map(|plan| report::format::whole(plan.setup.dp())).unwrap_or_default();
    let replicas = el("span.chip")
        .attr("title", "Copies of the model, each with its own share of the batch.")
        .text("Data parallel ")
        .child(el("b").bind_text(replicas));
    let layout = el("div.row.chips")
        .attr("role", "group")
        .attr("aria-label", "Layout")
        .child(el("h3").text("Layout"))
        .child(replicas)
        .children(chips)
        .child(dynamic(move || {
            is_pinned.get().then(|| button("Unpin all", unpin).class("small").view())
        }));
    let figures = dynamic(move || plan.get().map(|plan| figures(&plan, &planned.read())));
    all([el("div.stack").attr("aria-live", "polite").child(figures), layout])
}

fn figures(plan: &Plan, request: &Request) -> AnyView {
    let Ok(calendar) = plan.calendar(&request.job) else { return ().into_any() };
    let mut figures = report::headline(plan, &calendar);
    let fit = figures.remove(0);
    let workload = format!(" · {}", report::workload_summary(&plan.setup));
    let verdict = el("div.verdict")
        .child(el("span").attr("class", &format!("badge {}", plan.forecast.fit)).text(&fit.value))
        .child(el("p").child(el("b").text(&fit.detail)).child(el("span.muted").text(&workload)))
        .children(
            plan.forecast.calibrated.then(|| el("span.badge.calibrated.push").text("calibrated")),
        )
        .view();
    if !plan.runs() {
        return all([verdict, callout("bad", report::why_no_fit(plan), Vec::new())]);
    }
    let unknown = |key: &str, label: &str, detail: &str| Figure {
        key: key.into(),
        label: label.into(),
        value: "–".into(),
        detail: detail.into(),
    };
    match &calendar.totals {
        None => figures.push(unknown("days", "Time and cost", "Give the tokens or the samples")),
        Some(totals) if totals.cost_usd.is_none() => {
            figures.push(unknown("cost", "Cost", "Give a price, under Cluster"))
        }
        Some(_) => {}
    }
    let figure = |Figure { key, label, value, detail }: Figure| {
        let figure = el("dd").child(el("strong").text(&value)).child(el("small").text(&detail));
        el("div").attr("data-figure", &key).child(el("dt").text(&label)).child(figure)
    };
    let mut warnings = report::warnings(plan, &calendar);
    let calibration = report::calibration::profile_note(&plan.setup, &app().basis().constants);
    warnings.retain(|warning| Some(warning) != calibration.as_ref());
    let limits = report::limits_verdict(&calendar, &request.job);
    let tone = if calendar.within_limits(&request.job) { "info" } else { "warn" };
    let figures = el("div.stack.tight")
        .child(el("dl.figures").children(figures.into_iter().map(figure)))
        .child(el("small").text(TERMS));
    let warnings = (!warnings.is_empty()).then(|| warnings.join(" "));
    let notes = [("info", calibration), (tone, limits), ("warn", warnings)];
    let notes = notes.into_iter().filter_map(|(tone, text)| Some(callout(tone, text?, Vec::new())));
    all([verdict, figures.view(), all(notes)])
}

/// A field of the layout. A click pins it at this value, or opens it again.
fn chip(name: &'static str, dull: &'static str, plan: Shown, editor: Editor) -> AnyView {
    let value = Memo::new(move |_| {
        let value = plan.get().and_then(|plan| plan.setup.layout.pinned().get(name));
        value.map(|value| value.to_string()).unwrap_or_default()
    });
    let pinned = Memo::new(move |_| editor.request.read().get(name).is_some());
    let declared = LayoutRequest::FIELDS.iter().find(|field| field.name == name);
    let tip = move || {
        let state = match pinned.get() {
            true => "You pinned this. Click to let the search choose.",
            false => "The search chose this. Click to pin it.",
        };
        format!("{}\n{state}", declared.map_or("", |field| field.help()))
    };
    let toggle = move |_| {
        let text = if pinned.get_untracked() { String::new() } else { value.get_untracked() };
        let _ = editor.set(name, &text);
    };
    el("button.chip")
        .attr("data-field", name)
        .bind("title", move || Some(tip()))
        .on("click", toggle)
        .state("aria-pressed", move || pinned.get())
        .flag("hidden", move || !pinned.get() && *value.read() == dull)
        .child(Icon::Pin.view())
        .text(&format!("{} ", field_label(name)))
        .child(el("b").bind_text(move || value.get()))
        .view()
}
