//! The modal dialogs.

use flopcast_notebook::Notebook;
use flopcast_report::format::counted;
use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{HtmlDialogElement, HtmlInputElement};

use super::controls::{Icon, button, icon_button};
use super::{cells, files};
use crate::state::library::{self, Saved};
use crate::state::{Dialog, address, app};
use crate::views::html::{ElementRef, all, dynamic, el};

pub fn dialog() -> AnyView {
    let app = app();
    let frame = ElementRef::new();
    let element = move || frame.get().map(JsCast::unchecked_into::<HtmlDialogElement>);
    let closed = move |_| {
        if untrack(element).is_some_and(|element| !element.open()) {
            app.dialog.set(None);
        }
    };
    Effect::new(move || match (element(), app.dialog.read().is_some()) {
        (Some(element), true) => drop(element.show_modal()),
        (Some(element), false) => element.close(),
        (None, _) => {}
    });
    let content = move |dialog| {
        let (title, body) = match dialog {
            Dialog::Files => ("Open a file", files::opener()),
            Dialog::Library => ("Saved in this browser", saved_notebooks()),
            Dialog::Share(fragment) => ("Share a link", link(address::with_fragment(&fragment))),
        };
        let close = icon_button(Icon::Close, "Close", move || app.dialog.set(None));
        let top = el("div.row")
            .child(el("h2").attr("id", "dialog-title").text(title))
            .child(el("span.push").child(close));
        el("div.stack.padded").child(top).child(body)
    };
    el("dialog")
        .node_ref(frame)
        .attr("aria-labelledby", "dialog-title")
        .on("close", closed)
        .child(dynamic(move || app.dialog.get().map(content)))
        .view()
}

fn link(address: String) -> AnyView {
    let select = |event: web_sys::Event| event_target::<HtmlInputElement>(&event).select();
    let copied = address.clone();
    let copy = move || {
        app().copy(copied.clone());
        app().dialog.set(None);
    };
    let about = "The link holds everything itself, with each plan's layout, price and forecast as \
        they are today. Nothing is uploaded.";
    all([
        el("p").text(about),
        el("input")
            .attr("readonly", "")
            .attr("aria-label", "Link")
            .attr("value", &address)
            .on("focus", select),
        el("div.row").child(button("Copy link", copy).icon(Icon::Copy).class("primary").view()),
    ])
}

fn saved_notebooks() -> AnyView {
    let saved = RwSignal::new(library::saved());
    let row = move |one: Saved| {
        let notebook = one.notebook();
        let title = notebook.as_ref().map_or("Damaged, or from a newer flopcast".into(), title_of);
        let date = js_sys::Date::new(&JsValue::from_f64(one.when));
        let mut detail = String::from(date.to_locale_string("default", &JsValue::UNDEFINED));
        if let Some(notebook) = &notebook {
            detail = format!("{} · {detail}", counted(notebook.cells.len() as u32, "cell"));
        }
        let (readable, question) = (notebook.is_some(), format!("Delete \"{title}\" for good?"));
        let open = move || {
            app().dialog.set(None);
            notebook.iter().for_each(|notebook| app().open(notebook.clone()));
        };
        let delete = move || {
            if window().confirm_with_message(&question).unwrap_or(false) {
                library::remove(&one.key);
                saved.set(library::saved());
            }
        };
        el("li")
            .child(
                el("p")
                    .child(el("strong").text(&title))
                    .child(el("br"))
                    .child(el("small").text(&detail)),
            )
            .child(button("Open", open).class("small").enabled(readable.into()).view())
            .child(icon_button(Icon::Delete, "Delete", delete))
    };
    all([
        el("p.muted").text("A notebook is saved here from its first edit."),
        el("ul.offers").child(dynamic(move || saved.get().into_iter().map(row))),
    ])
}

fn title_of(notebook: &Notebook) -> String {
    match notebook.cells.first() {
        _ if !notebook.title.is_empty() => notebook.title.clone(),
        Some(first) => cells::title(first),
        None => "Empty notebook".into(),
    }
}
