//! A list that is searched as the user types: ARIA's combobox pattern.

use leptos::prelude::*;
use web_sys::{Event, HtmlInputElement, ScrollIntoViewOptions, ScrollLogicalPosition};

use super::field::{about_field, typed_input};
use crate::browser::unique_id;
use crate::views::controls::key_of;
use crate::views::html::{dynamic, el};

#[derive(Clone, PartialEq)]
pub struct Choice {
    pub id: String,
    pub title: String,
    pub detail: String,
}

fn letters(text: &str) -> String {
    text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

impl Choice {
    fn names(&self) -> [String; 2] {
        [letters(&self.title), letters(self.id.rsplit(' ').next().unwrap_or_default())]
    }
}

/// The choices that hold every typed word. Those that hold the words together come first.
fn matching(choices: Vec<Choice>, typed: &str) -> Vec<Choice> {
    let whole = letters(typed);
    let words: Vec<String> = typed.split_whitespace().map(letters).collect();
    let mut ranks: [Vec<Choice>; 3] = Default::default();
    for choice in choices {
        let names = choice.names();
        let all = [names.join(" "), letters(&choice.detail)].join(" ");
        if names.contains(&whole) {
            ranks[0].push(choice);
        } else if names.iter().any(|name| name.contains(&whole)) {
            ranks[1].push(choice);
        } else if words.iter().all(|word| all.contains(word)) {
            ranks[2].push(choice);
        }
    }
    ranks.concat()
}

pub struct Picker {
    pub label: &'static str,
    pub choices: fn() -> Vec<Choice>,
    /// The title of the current choice.
    pub shown: Signal<String>,
    pub help: Signal<String>,
    pub problem: Signal<Option<String>>,
    /// Takes the id of a choice.
    pub pick: Callback<String>,
}

impl Picker {
    pub fn view(self) -> AnyView {
        let Self { label, choices, shown, help, problem, pick } = self;
        let id = StoredValue::new(unique_id());
        let part = move |name: &str| format!("{}-{name}", id.read_value().as_str());
        let open = RwSignal::new(false);
        let typed = RwSignal::new(None::<String>);
        let marked = RwSignal::new(0usize);
        // Text that was left without a choice, and the choice that stayed.
        let abandoned = RwSignal::new(None::<(String, String)>);
        let found = Memo::new(move |_| match open.get() {
            true => matching(choices(), &typed.get().unwrap_or_default()),
            false => Vec::new(),
        });
        let close = move || {
            // A field is also left when its cell is deleted.
            open.try_set(false);
            typed.try_set(None);
            marked.try_set(0);
            abandoned.try_set(None);
        };
        let choose = move |place: usize| {
            let chosen = found.read_untracked().get(place).map(|choice| choice.id.clone());
            if let Some(chosen) = chosen {
                close();
                pick.run(chosen);
            }
        };
        let new_text = move || {
            let text = typed.try_get_untracked().flatten()?;
            (!text.trim().is_empty() && text != shown.try_get_untracked()?).then_some(text)
        };
        let on_leave = move |_| {
            let Some(text) = new_text() else { return close() };
            let found = found.get_untracked();
            let named = found.iter().filter(|choice| choice.names().contains(&letters(&text)));
            if found.len() == 1 || named.count() == 1 {
                return choose(0);
            }
            close();
            abandoned.set(Some((text, shown.get_untracked())));
        };
        let on_key = move |event: Event| {
            let (count, at) = (found.read_untracked().len().max(1), marked.get_untracked());
            match key_of(&event).as_str() {
                "ArrowDown" | "ArrowUp" if !open.get_untracked() => open.set(true),
                "ArrowDown" => marked.set((at + 1) % count),
                "ArrowUp" => marked.set((at + count - 1) % count),
                "Enter" => choose(at),
                "Tab" if at > 0 || new_text().is_some() => return choose(at),
                "Escape" => close(),
                _ => return,
            }
            event.prevent_default();
            if let Some(item) =
                document().get_element_by_id(&part(&marked.get_untracked().to_string()))
            {
                let options = ScrollIntoViewOptions::new();
                options.set_block(ScrollLogicalPosition::Nearest);
                item.scroll_into_view_with_scroll_into_view_options(&options);
            }
        };
        let item = move |(place, choice): (usize, Choice)| {
            el("li")
                .attr("id", &part(&place.to_string()))
                .attr("role", "option")
                .state("aria-selected", move || marked.get() == place)
                .on("click", move |_| choose(place))
                .text(&choice.title)
                .child(el("small").text(&choice.detail))
        };
        let listed = move || !found.read().is_empty();
        let problem = Signal::derive(move || match open.get() && !listed() {
            true => Some("Nothing has that name. Try fewer letters.".into()),
            false => {
                match abandoned.get().filter(|(_, kept)| !open.get() && *kept == shown.get()) {
                    Some((text, _)) => Some(format!(
                        "\"{text}\" names no single choice, so nothing changed. Pick one from the list."
                    )),
                    None => problem.get(),
                }
            }
        });
        let on_click = move |event| {
            if !open.get_untracked() {
                event_target::<HtmlInputElement>(&event).select();
                open.set(true);
            }
        };
        let on_input = move |event| {
            typed.set(Some(event_target_value(&event)));
            marked.set(0);
            open.set(true);
        };
        let input = typed_input()
            .attr("id", &part("input"))
            .attr("role", "combobox")
            .attr("aria-autocomplete", "list")
            .attr("aria-controls", &part("list"))
            .attr("aria-describedby", &part("about"))
            .attr("placeholder", "Type to search")
            .state("aria-expanded", listed)
            .bind("aria-activedescendant", move || {
                listed().then(|| part(&marked.get().to_string()))
            })
            .value(move || typed.get().unwrap_or_else(|| shown.get()))
            .on("click", on_click)
            .on("input", on_input)
            .on("keydown", on_key)
            .on("blur", on_leave);
        let list = el("ul")
            .attr("id", &part("list"))
            .attr("role", "listbox")
            .attr("aria-label", &format!("{label} choices"))
            .attr("tabindex", "-1")
            .flag("hidden", move || !listed())
            .on("mousedown", |event| event.prevent_default())
            .child(dynamic(move || found.get().into_iter().enumerate().map(item)));
        el("div.field.picker.wide")
            .child(el("label").attr("for", &part("input")).text(label))
            .child(el("div.control").child(input).child(list))
            .child(about_field(&part("about"), help, problem))
            .view()
    }
}
