//! The modal dialogs.

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlDialogElement, HtmlInputElement};

use super::controls::{Icon, button, icon_button};
use super::{files, saved};
use crate::state::{Dialog, address, app};
use crate::views::html::{ElementRef, all, dynamic, el};

const NO_PROFILE: &str = " Your profile is not in it. Send that too, by Save profile, \
    for others to get your calibrated figures.";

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
            Dialog::Log(_) => ("Read a log", files::opener()),
            Dialog::Library => ("Saved in this browser", saved::saved()),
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
        el("p").text(about).text(if app().profile.read_untracked().is_empty() {
            ""
        } else {
            NO_PROFILE
        }),
        el("input")
            .attr("readonly", "")
            .attr("aria-label", "Link")
            .attr("value", &address)
            .on("focus", select),
        el("div.row").child(button("Copy link", copy).icon(Icon::Copy).class("primary").view()),
    ])
}
