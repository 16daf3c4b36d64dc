//! Plans side by side. The form edits one of them at a time.

use flopcast_model::Request;
use flopcast_notebook::{Cell, ComparisonCell, PlanCell};
use leptos::prelude::*;

use super::{Handle, current_request};
use crate::state::document::Document;
use crate::views::controls::{Icon, button};
use crate::views::form::{Editor, Field, split};
use crate::views::html::{dynamic, el};

/// More columns than this cannot be read side by side.
const MOST_PLANS: usize = 8;

/// The notebook's plans. A lone one gets a rival on twice the GPUs.
pub fn start(document: &Document) -> Cell {
    let plans = document.cells.iter().filter_map(|(_, cell)| match &**cell {
        Cell::Plan(plan) => Some(plan.clone()),
        _ => None,
    });
    let mut plans: Vec<_> = plans.take(MOST_PLANS).collect();
    if plans.len() < 2 {
        let request = current_request(document);
        let mut doubled = request.clone();
        for size in [&mut doubled.cluster.nodes, &mut doubled.cluster.gpus] {
            *size = size.map(|size| (2 * size).min(flopcast_model::MOST_GPUS));
        }
        plans = vec![PlanCell::new(request), PlanCell::new(doubled)];
    }
    Cell::Comparison(ComparisonCell { title: String::new(), plans })
}

pub fn body(handle: Handle) -> AnyView {
    let plans = Memo::new(move |_| match &**handle.cell.read() {
        Cell::Comparison(comparison) => comparison.plans.clone(),
        _ => Vec::new(),
    });
    let count = Memo::new(move |_| plans.read().len());
    let picked = RwSignal::new(0usize);
    let place = move || picked.get().min(count.get().saturating_sub(1));
    let plan = move || plans.read().get(place()).cloned().unwrap_or_default();
    let edit = move |field: &str, change: &dyn Fn(&mut Vec<PlanCell>, usize)| {
        let place = untrack(place);
        handle.edit(field, &|cell| {
            if let Cell::Comparison(ComparisonCell { plans, .. }) = cell {
                if plans.is_empty() {
                    plans.push(PlanCell::default());
                }
                change(plans, place);
            }
        });
    };

    let change = Callback::new(move |(field, request): (String, Request)| {
        edit(&field, &|plans, place| {
            (plans[place].request, plans[place].shared) = (request.clone(), None)
        });
    });
    let rename = Callback::new(move |title: String| {
        edit("name", &|plans, place| plans[place].title.clone_from(&title));
        Ok(())
    });
    let add = move || {
        edit("", &|plans, place| plans.push(PlanCell::new(plans[place].request.clone())));
        picked.set(count.get_untracked() - 1);
    };
    let remove = move || edit("", &|plans, place| drop(plans.remove(place)));
    let tab = move |at: usize| {
        el("button.chip")
            .attr("aria-label", &format!("Edit plan {}", at + 1))
            .state("aria-pressed", move || place() == at)
            .on("click", move |_| picked.set(at))
            .text(&(at + 1).to_string())
    };
    let (has_room, has_spare) =
        (Signal::derive(move || count.get() < MOST_PLANS), Signal::derive(move || count.get() > 1));
    let name = Field::new("name", "Name", "", Signal::derive(move || plan().title), rename);
    let selector = el("div.row.selector")
        .child(dynamic(move || (0..count.get()).map(tab)))
        .child(button("Add a copy of this plan", add).only(Icon::Add).enabled(has_room).view())
        .child(
            button("Remove this plan", remove).only(Icon::Delete).once().enabled(has_spare).view(),
        );

    let request = Memo::new(move |_| plan().request);
    let refusal =
        Signal::derive(move || request.read().scenario(&crate::state::app().basis().catalog).err());
    let editor = Editor::new(request, change, Signal::stored(None), refusal);
    let selector = el("fieldset.wide").child(el("legend").text("Plan to edit")).child(selector);
    let mut choices = vec![selector.view(), el("div.wide").child(name.view()).view()];
    choices.extend(editor.main_choices());
    choices.extend(editor.job_choices());
    split(choices, editor, handle.panel().view())
}
