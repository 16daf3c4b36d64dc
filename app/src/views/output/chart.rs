//! A chart, with its values on hover and its table behind it.

use flopcast_charts::{Chart, Mark};
use flopcast_model::Request;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Event, MouseEvent};

use super::{Opener, Rows};
use crate::views::controls::fold;
use crate::views::html::{ElementRef, dynamic, el, text};

/// `opens` holds the plan of each item that was drawn, or nothing.
pub fn chart(mut chart: Chart, opens: Vec<Request>, opener: Opener) -> AnyView {
    let svg = std::mem::take(&mut chart.svg);
    let (title, caption) = (chart.title.clone(), chart.caption.clone());
    let (width, height) = (f64::from(chart.width), f64::from(chart.height));
    let (chart, opens) = (StoredValue::new(chart), StoredValue::new(opens));
    let frame = ElementRef::new();
    let hovered = RwSignal::new(None::<Mark>);

    let mark_under = move |event: &Event| {
        let event: &MouseEvent = event.unchecked_ref();
        let place = frame.get_untracked()?.get_bounding_client_rect();
        let (x, y) =
            (f64::from(event.client_x()) - place.x(), f64::from(event.client_y()) - place.y());
        let scale = width / place.width();
        chart.read_value().mark_at(x * scale, y * scale).cloned()
    };
    let plan_of = move |mark: &Mark| opens.read_value().get(mark.item?).cloned();
    let hover = move |event: Event| {
        let mark = mark_under(&event);
        if mark != hovered.get_untracked() {
            hovered.set(mark);
        }
    };
    let click = move |event: Event| {
        let Some(mark) = mark_under(&event) else { return };
        let opener = if mark.published { opener.for_others() } else { opener };
        plan_of(&mark).into_iter().for_each(|request| opener.open(request));
    };
    let tip = move |mark: Mark| {
        // The tip slides across its point as that crosses the chart, and so stays inside it.
        let across = 100.0 * f64::from(mark.x + mark.w / 2) / width;
        let down = 100.0 * f64::from(mark.y) / height;
        let style =
            format!("left:{across:.1}%;top:{down:.1}%;translate:-{across:.1}% calc(-100% - 6px)");
        let hint = match mark.published {
            true => "Click to open this run in a new cell",
            false => "Click to open this plan",
        };
        let hint = plan_of(&mark).map(|_| el("b").text(hint));
        el("div.tip").attr("role", "tooltip").attr("style", &style).text(&mark.label).children(hint)
    };
    let figures = move || {
        let chart = chart.read_value();
        let published = chart.marks.iter().filter(|mark| mark.published);
        let published = published.filter_map(|mark| mark.item).collect();
        Rows { published, ..Rows::new(chart.table.clone(), opens.get_value()) }.view(opener)
    };
    let description = format!("Chart: {title}. Its figures are in the table that follows.");
    let plot = el("div.plot")
        .node_ref(frame)
        .flag("data-opens", move || hovered.read().as_ref().and_then(plan_of).is_some())
        .on("mousemove", hover)
        .on("mouseleave", move |_| {
            hovered.try_set(None);
        })
        .on("click", click)
        .child(el("div").attr("role", "img").attr("aria-label", &description).markup(svg))
        .child(dynamic(move || hovered.get().map(tip)));
    el("figure.chart")
        .child(el("figcaption").child(el("h3").text(&title)))
        .child(plot)
        .child(el("small").text(&caption))
        .child(fold("behind", text("Table"), RwSignal::new(false), Box::new(figures)))
        .view()
}
