//! The list of cells, and the frame around each.

use std::sync::Arc;

use flopcast_notebook::Cell;
use leptos::prelude::*;

use super::cells::{self, Handle};
use super::controls::{Icon, button, icon_button, inline_input};
use super::toolbar::toolbar;
use crate::browser::{focus_soon, in_turn};
use crate::state::app;
use crate::state::document::Key;
use crate::views::html::{all, el};

pub fn notebook() -> AnyView {
    let app = app();
    let keys =
        Memo::new(move |_| app.document.read().cells.iter().map(|cell| cell.0).collect::<Vec<_>>());
    // Each task draws one new cell, so that a long notebook never blocks the page.
    let drawn = RwSignal::new(Vec::<Key>::new());
    Effect::new(move || {
        let (keys, so_far) = (keys.get(), drawn.get());
        if let Some(&next) = keys.iter().find(|key| !so_far.contains(key)) {
            in_turn(Box::new(move || {
                drawn.try_update(|drawn| {
                    drawn.retain(|key| keys.contains(key));
                    drawn.push(next);
                });
            }));
        }
    });
    let shown =
        move || keys.get().into_iter().filter(|key| drawn.read().contains(key)).collect::<Vec<_>>();
    let add = |(kind, make): (&'static str, cells::Maker)| {
        button(kind, move || app.insert(None, make(&app.document.get_untracked())))
            .icon(Icon::Add)
            .view()
    };
    let is_drawing = move || keys.read().iter().any(|key| !drawn.read().contains(key));
    let adder = el("div.adder.row")
        .state("aria-busy", is_drawing)
        .attr("role", "group")
        .attr("aria-label", "Add a cell");
    all([
        toolbar(),
        super::files::profile_banner(),
        view! { <For each=shown key=|key| *key children=frame /> }.into_any(),
        adder.children(cells::KINDS.map(add)).view(),
    ])
}

fn frame(key: Key) -> AnyView {
    let app = app();
    let Some(first) = app.document.read_untracked().cell(key).cloned() else {
        return ().into_any();
    };
    let kind = first.kind();
    // A deleted cell keeps its last content until its view is taken down.
    let cell = Memo::new(move |last: Option<&Arc<Cell>>| {
        app.document.read().cell(key).or(last).unwrap_or(&first).clone()
    });
    let title = Signal::derive(move || cell.read().title().to_string());
    let name = Signal::derive(move || cells::title(&cell.read()));
    let retitle = Callback::new(move |text: String| {
        app.edit_cell(key, "title", &|cell| cell.title_mut().clone_from(&text));
    });
    let mover = move |label: &'static str, icon: Icon, by: isize| {
        let neighbour = move || {
            let document = app.document.read();
            let from = document.place_of(key)?;
            Some((from, from.checked_add_signed(by).filter(|&to| to < document.cells.len())?))
        };
        let swap = move || {
            if let Some((from, to)) = untrack(neighbour) {
                app.edit("", &|document| document.cells.swap(from, to));
                let again = format!("#cell-{key} [title='{label}']:enabled");
                focus_soon(if untrack(neighbour).is_some() {
                    again
                } else {
                    format!("#cell-{key}")
                });
            }
        };
        button(label, swap).only(icon).enabled(Signal::derive(move || neighbour().is_some())).view()
    };
    let duplicate = move || app.insert(Some(key), Cell::clone(&cell.get_untracked()));
    let delete = move || {
        app.announced("Cell deleted.", &|| {
            app.edit("", &|document| document.cells.retain(|cell| cell.0 != key));
        });
        focus_soon(".notices button".into());
    };
    let heading = el("h2")
        .child(el("span.unseen").bind_text(move || name.get()))
        .child(inline_input("Cell title", title, name, retitle));
    let header = el("header").child(el("span.kind").text(kind)).child(heading).children([
        mover("Move up", Icon::Up, -1),
        mover("Move down", Icon::Down, 1),
        icon_button(Icon::Copy, "Duplicate", duplicate),
        icon_button(Icon::Delete, "Delete", delete),
    ]);
    el("section.cell.card")
        .attr("id", &format!("cell-{key}"))
        .attr("tabindex", "-1")
        .attr("data-kind", kind)
        .on("focusin", move |_| app.active.set_value(Some(key)))
        .child(header)
        .child(untrack(|| cells::body(Handle { key, cell })))
        .view()
}
