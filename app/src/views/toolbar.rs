//! The notebook's title, and what can be done with the whole of it.

use flopcast_notebook::Notebook;
use leptos::prelude::*;

use super::controls::{Icon, button, inline_input, menu};
use crate::browser::{download, file_stem};
use crate::engine::{Answer, Question};
use crate::state::answer::request;
use crate::state::{Dialog, app, first_notebook};
use crate::views::html::el;

pub fn toolbar() -> AnyView {
    let app = app();
    let title = Memo::new(move |_| app.document.read().title.clone());
    let retitle = Callback::new(move |text: String| {
        app.edit("title", &|document| document.title.clone_from(&text));
    });
    let can_undo = Signal::derive(move || !app.history.read().past.is_empty());
    let can_redo = Signal::derive(move || !app.history.read().future.is_empty());
    let show = move |dialog: Dialog| move || app.dialog.set(Some(dialog.clone()));
    let actions = vec![
        button("New notebook", move || app.open(first_notebook())),
        button("Saved in this browser", show(Dialog::Library)),
        button("Save as a file", save_file),
        button("Markdown report", save_report),
        button("Print", || drop(window().print())),
    ];
    let placeholder = String::from("Untitled notebook").into();
    el("div.toolbar.row")
        .child(el("h1").child(el("span.unseen").text("Notebook")).child(inline_input(
            "Notebook title",
            title.into(),
            placeholder,
            retitle,
        )))
        .child(button("Undo", move || app.step(true)).only(Icon::Undo).enabled(can_undo).view())
        .child(button("Redo", move || app.step(false)).only(Icon::Redo).enabled(can_redo).view())
        .child(button("Open a file", show(Dialog::Files)).class("push").view())
        .child(menu("More", actions))
        .child(button("Share", move || share(app.notebook())).icon(Icon::Link).view())
        .view()
}

pub fn save_file() {
    let notebook = app().notebook();
    let name = format!("{}.flopcast.json", file_stem(&notebook.title));
    download(&name, notebook.to_json().as_bytes());
}

fn save_report() {
    let notebook = app().notebook();
    let name = format!("{}.md", file_stem(&notebook.title));
    app().tell("Working out every cell for the report…");
    request(Question::Report(notebook), move |answer| {
        if let Answer::Text(markdown) = answer {
            app().notice.set(None);
            download(&name, markdown.as_bytes());
        }
    });
}

pub fn share(notebook: Notebook) {
    request(Question::Share(notebook), |answer| {
        if let Answer::Notebook(shared) = answer {
            app().dialog.set(Some(Dialog::Share(shared.to_plainest_link())));
        }
    });
}
