//! Every other field, in groups that open on demand.

use flopcast_model::Request;
use leptos::prelude::*;

use super::{ENTRIES, Editor, Field};
use crate::browser::matches_media;
use crate::views::controls::fold;
use crate::views::html::{all, el, text};

/// Fields of a catalog entry that name or describe it, and bear on no forecast.
const DESCRIPTIVE: [&str; 11] = [
    "id",
    "url",
    "notes",
    "year",
    "vendor",
    "provider",
    "published_params",
    "hf_type",
    "default_node",
    "price_date",
    "gpu",
];

fn all_groups(on_show: &[&str]) -> Vec<(String, Vec<String>)> {
    let mut groups = Vec::new();
    for (title, fields) in Request::SECTIONS {
        let names = fields.iter().map(|field| field.name).filter(|name| !on_show.contains(name));
        groups.push((title.into(), names.map(String::from).collect()));
    }
    for (entry, fields) in ENTRIES {
        let names =
            fields.iter().map(|field| field.name).filter(|name| !DESCRIPTIVE.contains(name));
        let title = format!("Custom {}", entry.replace("gpu", "GPU"));
        groups.push((title, names.map(|name| format!("{entry}.{name}")).collect()));
    }
    groups
}

impl Editor {
    pub(super) fn groups(self) -> AnyView {
        let groups = all_groups(&self.on_show.read_value());
        let every: Vec<String> = groups.iter().flat_map(|(_, names)| names.clone()).collect();
        let groups = move || {
            all(groups.iter().map(|(title, names)| self.group(title.clone(), names.clone())))
        };
        if matches_media("(width >= 900px)") {
            groups()
        } else {
            self.folded("More settings".into(), every, Box::new(groups))
        }
    }

    fn group(self, title: String, names: Vec<String>) -> AnyView {
        let shown = names.clone();
        let fields = move || {
            let field = |name: &String| Field { unpins: true, ..self.field(name) }.view();
            el("div.fields").children(shown.iter().map(field)).view()
        };
        self.folded(title, names, Box::new(fields))
    }

    /// A fold that counts its pinned fields, and opens to show a problem with one of them.
    fn folded(
        self,
        title: String,
        names: Vec<String>,
        content: Box<dyn Fn() -> AnyView + Send>,
    ) -> AnyView {
        let (open, problem) = (RwSignal::new(false), self.problem(names.clone()));
        Effect::new(move || {
            if problem.read().is_some() {
                open.set(true);
            }
        });
        let pinned = move || {
            let request = self.request.read();
            match names.iter().filter(|name| request.get(name).is_some()).count() {
                0 => String::new(),
                count => format!("{count} pinned"),
            }
        };
        let summary = all([text(&title), el("span.count").bind_text(pinned).view()]);
        fold("group", summary, open, content)
    }
}
