//! The notebooks and the profiles that this browser keeps.

use flopcast_fit::calibrate::Profile;
use flopcast_notebook::Notebook;
use flopcast_report::calibration::profile_summary;
use flopcast_report::format::counted;
use leptos::prelude::*;
use wasm_bindgen::JsValue;

use super::cells;
use super::controls::{Button, Icon, button, fold, icon_button};
use crate::state::library::{self, NOTEBOOKS, PROFILES, Saved};
use crate::state::{app, profile};
use crate::views::html::{all, dynamic, el, text};

const ABOUT: &str = "A notebook is saved here from its first edit. An edit in another tab, from a \
    link or after Back makes a new version, and the earlier one stays.";
/// Such a file is left as it is.
const UNREADABLE: &str = "Damaged, or from a newer flopcast";
/// More earlier versions of a notebook than this are folded away.
const VERSIONS_ON_SHOW: usize = 3;

pub fn saved() -> AnyView {
    let deleted = Trigger::new();
    let lists = move || {
        deleted.track();
        untrack(|| [notebooks(deleted), profiles(deleted)])
    };
    all([el("p.muted").text(ABOUT).view(), dynamic(lists)])
}

type Version = (Saved, Option<Notebook>);

/// Notebooks of one title are listed together, under the latest.
fn notebooks(deleted: Trigger) -> AnyView {
    let mut titles: Vec<(String, Vec<Version>)> = Vec::new();
    for saved in library::saved(NOTEBOOKS) {
        let notebook = Notebook::from_json(&saved.text).ok();
        let title = notebook.as_ref().map_or(UNREADABLE.into(), title_of);
        match titles.iter_mut().find(|other| other.0 == title) {
            Some((_, versions)) => versions.push((saved, notebook)),
            None => titles.push((title, vec![(saved, notebook)])),
        }
    }
    let rows = |(title, mut earlier): (String, Vec<Version>)| {
        let newest = earlier.remove(0);
        let latest = notebook_row(&title, &newest, earlier.first(), deleted);
        if earlier.is_empty() {
            return latest;
        }
        let summary = text(&counted(earlier.len() as u32, "earlier version"));
        let open = RwSignal::new(earlier.len() <= VERSIONS_ON_SHOW);
        let rows = move || {
            let later = [&newest].into_iter().chain(&earlier);
            let rows = earlier
                .iter()
                .zip(later)
                .map(|(version, later)| notebook_row(&title, version, Some(later), deleted));
            el("ul.offers").children(rows).view()
        };
        all([latest, el("li").child(fold("versions", summary, open, Box::new(rows))).view()])
    };
    el("ul.offers").children(titles.into_iter().map(rows)).view()
}

fn title_of(notebook: &Notebook) -> String {
    match notebook.cells.first() {
        _ if !notebook.title.is_empty() => notebook.title.clone(),
        Some(first) => cells::title(first),
        None => "Empty notebook".into(),
    }
}

/// It shows what tells the version from its `neighbour`.
fn notebook_row(
    title: &str,
    (saved, notebook): &Version,
    neighbour: Option<&Version>,
    deleted: Trigger,
) -> AnyView {
    let pair = notebook.as_ref().zip(neighbour.and_then(|other| other.1.as_ref()));
    let lines = pair.map(|(own, other)| own.set_apart_from(other)).unwrap_or_default();
    let size = notebook.as_ref().map(|notebook| counted(notebook.cells.len() as u32, "cell"));
    let (is_readable, notebook) = (notebook.is_some(), notebook.clone());
    let open = move || {
        app().dialog.set(None);
        notebook.iter().for_each(|notebook| app().open(notebook.clone()));
    };
    row(title, size, &lines, saved, vec![button("Open", open).enabled(is_readable.into())], deleted)
}

fn profiles(deleted: Trigger) -> AnyView {
    let mut set_aside = library::saved(PROFILES);
    set_aside.retain(|saved| saved.text != *app().profile.read());
    if set_aside.is_empty() {
        return ().into_any();
    }
    let profile_row = |saved: &Saved| {
        let title = Profile::from_json(&saved.text).map(|profile| profile_summary(&profile));
        let (used, downloaded) = (saved.text.clone(), saved.text.clone());
        let put_in_use = move || {
            app().dialog.set(None);
            app().set_profile(used.clone());
        };
        let actions = vec![
            button("Use", put_in_use).enabled(title.is_ok().into()),
            button("Save profile", move || profile::save_as_file(&downloaded)),
        ];
        row(title.as_deref().unwrap_or(UNREADABLE), None, &[], saved, actions, deleted)
    };
    all([
        el("h3").text("Profiles that are not in use"),
        el("ul.offers").children(set_aside.iter().map(profile_row)),
    ])
}

fn row(
    title: &str,
    size: Option<String>,
    lines: &[String],
    saved: &Saved,
    actions: Vec<Button>,
    deleted: Trigger,
) -> AnyView {
    let date = js_sys::Date::new(&JsValue::from_f64(saved.when as f64));
    let date = String::from(date.to_locale_string("default", &JsValue::UNDEFINED));
    let question = format!("Delete \"{title}\", saved {date}, for good?");
    let key = saved.key.clone();
    let delete = move || {
        if window().confirm_with_message(&question).unwrap_or(false) {
            app().delete_saved(&key);
            deleted.notify();
        }
    };
    let detail = size.map_or(date.clone(), |size| format!("{size} · {date}"));
    let about = el("p").child(el("strong").text(title)).child(el("br"));
    let lines = lines.iter().flat_map(|line| [el("br"), el("small").text(line)]);
    el("li")
        .child(about.child(el("small").text(&detail)).children(lines))
        .children(actions.into_iter().map(|action| action.class("small").view()))
        .child(icon_button(Icon::Delete, "Delete", delete))
        .view()
}
