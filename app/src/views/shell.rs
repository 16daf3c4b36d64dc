//! The frame around every page, and the keys and events of the whole window.

use gloo::timers::callback::Timeout;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::KeyboardEvent;

use super::controls::{Icon, button, callout, icon_button};
use super::{dialogs, files, notebook, pages, toolbar};
use crate::browser::{is_in_text, keep_double_clicks_on_one_control, listen, matches_media};
use crate::state::address::Page;
use crate::state::notice::Notice;
use crate::state::{Dialog, app, library};
use crate::views::html::{all, dynamic, el};

const NOTICE_MS: u32 = 8000;
const PRIVACY: &str =
    "Everything is worked out in this browser. Nothing that you type or open leaves it.";

pub fn shell() -> AnyView {
    let app = app();
    listen("resize", move |_| app.resized.notify());
    listen("keydown", |event| undo_key(event.unchecked_ref()));
    listen("beforeunload", move |event| {
        if app.has_unsaved_work() {
            event.prevent_default();
        }
    });
    keep_double_clicks_on_one_control();
    files::accept_drops_and_pastes();
    Effect::new(move || {
        document().set_title(&match app.document.read().title.as_str() {
            "" => "flopcast: plan a GPU training run".into(),
            title => format!("{title} · flopcast"),
        });
    });

    let page = Memo::new(move |_| app.page.get());
    let link = move |(to, label): (Page, &'static str)| {
        el("button")
            .bind("aria-current", move || (page.get() == to).then(|| "page".into()))
            .on("click", move |_| app.go_to(to))
            .text(label)
    };
    let content = move || {
        let page = page.get();
        untrack(|| match page {
            Page::Notebook => notebook::notebook(),
            Page::Examples => pages::examples(),
            Page::Runs => pages::runs(),
            Page::Accuracy => pages::accuracy(),
        })
    };
    let logo = el("img").attr("src", "icon.svg").attr("alt", "");
    let masthead = el("div")
        .child(el("span.brand").child(logo).text("flopcast"))
        .child(el("nav").attr("aria-label", "Pages").children(Page::ALL.map(link)))
        .child(el("span.push").child(icon_button(Icon::Theme, "Switch theme", switch_theme)));
    all([
        el("header.masthead").child(masthead).view(),
        alerts(),
        el("main.stack").child(dynamic(move || [content()])).view(),
        el("footer").text(PRIVACY).view(),
        dialogs::dialog(),
        notices(),
    ])
}

fn undo_key(event: &KeyboardEvent) {
    let on_notebook =
        app().page.get_untracked() == Page::Notebook && app().dialog.read_untracked().is_none();
    let commanded = event.ctrl_key() || event.meta_key();
    if on_notebook && commanded && !is_in_text(event) && event.key().eq_ignore_ascii_case("z") {
        event.prevent_default();
        app().step(!event.shift_key());
    }
}

fn switch_theme() {
    let root = gloo::utils::document_element();
    let system_is_dark = matches_media("(prefers-color-scheme: dark)");
    let is_dark = root.get_attribute("data-theme").map_or(system_is_dark, |theme| theme == "dark");
    let theme = if is_dark { "light" } else { "dark" };
    let _ = root.set_attribute("data-theme", theme);
    library::write(library::THEME, theme);
}

fn alerts() -> AnyView {
    const UNSAVED: &str = "This browser's storage is full or blocked, so autosave is off. \
        Only the address holds your work.";
    let app = app();
    let alert =
        move |text| callout("bad", text, vec![button("Dismiss", move || app.alert.set(None))]);
    let unsaved = Memo::new(move |_| app.unsaved.get());
    let ways_out = move || {
        let make_room = button("Make room", move || app.dialog.set(Some(Dialog::Library)));
        vec![button("Save as a file", toolbar::save_file), make_room]
    };
    el("aside.alerts")
        .attr("aria-live", "polite")
        .child(dynamic(move || app.alert.get().map(alert)))
        .child(dynamic(move || unsaved.get().then(|| callout("warn", UNSAVED.into(), ways_out()))))
        .view()
}

fn notices() -> AnyView {
    let app = app();
    let dismiss = move || app.notice.set(None);
    // Dropping the last timer cancels it.
    Effect::new(move |_: Option<Option<Timeout>>| {
        app.notice.read().is_some().then(|| Timeout::new(NOTICE_MS, dismiss))
    });
    let notice = move |Notice { text, undo }| {
        let undo = undo.map(|undo| button("Undo", move || app.take_back(undo.clone())).view());
        el("div").child(el("p").text(&text)).children(undo).child(icon_button(
            Icon::Close,
            "Dismiss",
            dismiss,
        ))
    };
    el("div.notices")
        .attr("role", "status")
        .child(dynamic(move || app.notice.get().map(notice)))
        .view()
}
