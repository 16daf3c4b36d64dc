//! One labelled field, with its help and its problem beside it.

use flopcast_model::fields::Kind;
use leptos::prelude::*;
use web_sys::{Event, HtmlInputElement};

use super::typing::Typing;
use crate::browser::{focus_soon, unique_id};
use crate::views::controls::{Icon, icon_button};
use crate::views::html::{Element, el};

/// Takes typed text, or says what is wrong with it.
pub type Commit = Callback<String, Result<(), String>>;

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub label: String,
    pub kind: Kind,
    pub help: Signal<String>,
    /// Empty while the field is open.
    pub value: Signal<String>,
    /// What is used while the field is open.
    pub automatic: Signal<String>,
    /// A problem with the value among the other fields.
    pub problem: Signal<Option<String>>,
    pub commit: Commit,
    /// Whether a button offers to open the field again.
    pub unpins: bool,
}

impl Field {
    pub fn new(name: &str, label: &str, help: &str, value: Signal<String>, commit: Commit) -> Self {
        Self {
            name: name.into(),
            label: label.into(),
            kind: Kind::Text,
            help: help.to_string().into(),
            value,
            automatic: String::new().into(),
            problem: Signal::stored(None),
            commit,
            unpins: false,
        }
    }

    pub fn view(self) -> AnyView {
        let Self { name, label, kind, help, value, automatic, problem, commit, unpins } = self;
        let value = Memo::new(move |_| value.get());
        let text = RwSignal::new(value.get_untracked());
        let mistake = RwSignal::new(None::<String>);
        let typing = StoredValue::new(None::<Typing>);
        let end_typing = move || drop(typing.try_set_value(None));
        // What the user typed stays as typed. Only a change from elsewhere replaces it.
        let accepted = StoredValue::new(value.get_untracked());
        Effect::new(move || {
            if value.get() != accepted.get_value() {
                accepted.set_value(value.get());
                text.set(value.get());
                mistake.set(None);
                end_typing();
            }
        });
        let enter = move |typed: String| {
            text.set(typed.clone());
            let mut edit = Typing::continued(typing.get_value(), value.get_untracked());
            mistake.set(edit.enter(typed, value, commit));
            typing.set_value(Some(edit));
            accepted.set_value(value.get_untracked());
        };
        let problem = Memo::new(move |_| mistake.get().or_else(|| problem.get()));
        let pinned = move || !text.read().is_empty();

        let id = unique_id();
        let (about, list) = (format!("{id}-about"), format!("{id}-list"));
        let words = match kind {
            Kind::Choice(words) => words,
            Kind::Switch => &["true", "false"],
            _ => &[],
        };
        let option = move |word: &'static str| {
            el("option").attr("value", word).selected(move || *text.read() == word)
        };
        let options = words.iter().map(|&word| option(word).text(word));
        let (control, hints) = if words.is_empty() || words.iter().any(|word| word.ends_with(":N"))
        {
            let hints =
                (!words.is_empty()).then(|| el("datalist").attr("id", &list).children(options));
            let input = typed_input()
                .attr_if("list", hints.is_some().then_some(&list))
                .on("focus", move |_| end_typing())
                .on("change", move |_| end_typing())
                .on("beforeinput", move |event| {
                    if replaces_all(&event) {
                        end_typing();
                    }
                });
            (
                input.bind("placeholder", move || Some(automatic.get())).value(move || text.get()),
                hints,
            )
        } else {
            (
                el("select").child(option("").bind_text(move || automatic.get())).children(options),
                None,
            )
        };
        let control = control
            .attr("id", &id)
            .attr("name", &name)
            .attr("aria-describedby", &about)
            .state("aria-invalid", move || problem.read().is_some())
            .on("input", move |event| enter(event_target_value(&event)));
        let own = format!("#{id}");
        let unpin = unpins.then(|| {
            icon_button(Icon::Close, &format!("Unpin {label}"), move || {
                enter(String::new());
                focus_soon(own.clone());
            })
        });
        el("div.field")
            .flag("data-pinned", pinned)
            .child(el("label").attr("for", &id).text(&label))
            .child(el("div.control").child(control).children(hints).children(unpin))
            .child(about_field(&about, help, problem.into()))
            .view()
    }
}

/// Whether the keystroke replaces all of the text that its input holds.
fn replaces_all(event: &Event) -> bool {
    let input = event_target::<HtmlInputElement>(event);
    let length = input.value().encode_utf16().count() as u32;
    length > 0
        && (input.selection_start(), input.selection_end()) == (Ok(Some(0)), Ok(Some(length)))
}

/// An input for names and numbers, which the browser must not correct.
pub fn typed_input() -> Element {
    el("input")
        .attr("autocomplete", "off")
        .attr("spellcheck", "false")
        .attr("autocapitalize", "off")
}

/// The line under a field: its problem where it has one, else its help.
pub fn about_field(id: &str, help: Signal<String>, problem: Signal<Option<String>>) -> Element {
    el("small")
        .attr("id", id)
        .attr("aria-live", "polite")
        .bind("class", move || problem.get().map(|_| "problem".into()))
        .bind_text(move || problem.get().unwrap_or_else(|| help.get()))
}
