//! Buttons, menus, folds and callouts that the whole page uses.

use std::rc::Rc;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Event, FocusEvent, HtmlDetailsElement, KeyboardEvent};

use crate::browser::is_repeated_click;
use crate::views::html::{ElementRef, dynamic, el};

#[derive(Clone, Copy)]
pub enum Icon {
    Up,
    Down,
    Copy,
    Delete,
    Close,
    Undo,
    Redo,
    Theme,
    Download,
    Link,
    Add,
    Chevron,
    Pin,
}

impl Icon {
    pub fn view(self) -> AnyView {
        let path = match self {
            Self::Up => "M8 13V3M4 7l4-4 4 4",
            Self::Down => "M8 3v10M4 9l4 4 4-4",
            Self::Copy => "M6 6h8v8H6zM3 10H2V2h8v1",
            Self::Delete => "M2.5 4h11M6 4V2h4v2M4 4l.7 10h6.6L12 4",
            Self::Close => "M4 4l8 8M12 4l-8 8",
            Self::Undo => "M5 3 2 6l3 3M2 6h8a3.5 3.5 0 0 1 0 7H7",
            Self::Redo => "m11 3 3 3-3 3M14 6H6a3.5 3.5 0 0 0 0 7h3",
            Self::Theme => "M14 9.5A6.2 6.2 0 1 1 6.5 2 5 5 0 0 0 14 9.5z",
            Self::Download => "M8 2v8M5 7l3 3 3-3M2.5 13.5h11",
            Self::Link => "M6.5 5H5a3 3 0 0 0 0 6h1.5M9.5 5H11a3 3 0 0 1 0 6H9.5M6 8h4",
            Self::Add => "M8 3v10M3 8h10",
            Self::Chevron => "m4 6 4 4 4-4",
            Self::Pin => "M5 2h6M6 2v4L4 9.5h8L10 6V2M8 9.5V14",
        };
        view! { <svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d=path /></svg> }
            .into_any()
    }
}

pub struct Button {
    label: String,
    class: &'static str,
    icon: Option<Icon>,
    shows_label: bool,
    /// Whether each click of a double click counts.
    repeats: bool,
    enabled: Signal<bool>,
    click: Rc<dyn Fn()>,
}

pub fn button(label: &str, click: impl Fn() + 'static) -> Button {
    let (label, click) = (label.into(), Rc::new(click));
    Button {
        label,
        class: "",
        icon: None,
        shows_label: true,
        repeats: true,
        enabled: true.into(),
        click,
    }
}

pub fn icon_button(icon: Icon, label: &str, click: impl Fn() + 'static) -> AnyView {
    button(label, click).only(icon).view()
}

impl Button {
    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    pub fn icon(self, icon: Icon) -> Self {
        Self { icon: Some(icon), ..self }
    }

    /// Shows the icon alone. The label is its tooltip and its name for screen readers.
    pub fn only(self, icon: Icon) -> Self {
        Self { shows_label: false, ..self.icon(icon).class("quiet") }
    }

    /// Takes a double click as one click.
    pub fn once(self) -> Self {
        Self { repeats: false, ..self }
    }

    pub fn enabled(self, enabled: Signal<bool>) -> Self {
        Self { enabled, ..self }
    }

    pub fn view(self) -> AnyView {
        let Self { label, class, icon, shows_label, repeats, enabled, click } = self;
        let name = (!shows_label).then_some(label.as_str());
        el("button")
            .attr("class", class)
            .attr_if("title", name)
            .attr_if("aria-label", name)
            .flag("disabled", move || !enabled.get())
            .on("click", move |event| {
                if repeats || !is_repeated_click(&event) {
                    click();
                }
            })
            .children(icon.map(Icon::view))
            .text(if shows_label { &label } else { "" })
            .view()
    }
}

/// A button that opens a list of other buttons.
pub fn menu(label: &'static str, items: Vec<Button>) -> AnyView {
    let open = RwSignal::new(false);
    let whole = ElementRef::new();
    let opener = ElementRef::new();
    let close = move || {
        open.try_set(false);
        let _ = opener.try_get_untracked().flatten().map(|opener| opener.focus());
    };
    let on_leave = move |event: Event| {
        let next = event.unchecked_ref::<FocusEvent>().related_target().map(JsCast::unchecked_into);
        if !whole.try_get_untracked().flatten().is_some_and(|whole| whole.contains(next.as_ref())) {
            open.try_set(false);
        }
    };
    let item = move |item: Button| {
        let click = item.click.clone();
        let click = Rc::new(move || {
            close();
            click();
        });
        Button { click, ..item }.view()
    };
    let toggle = el("button")
        .node_ref(opener)
        .state("aria-expanded", move || open.get())
        .on("click", move |_| open.set(!open.get_untracked()));
    el("div.menu")
        .node_ref(whole)
        .attr("tabindex", "-1")
        .on("focusout", on_leave)
        .on("keydown", move |event| {
            if key_of(&event) == "Escape" {
                close();
            }
        })
        .child(toggle.text(label).child(Icon::Chevron.view()))
        .child(el("div").flag("hidden", move || !open.get()).children(items.into_iter().map(item)))
        .view()
}

/// A fold whose content is first drawn when it opens.
pub fn fold(
    class: &'static str,
    summary: AnyView,
    open: RwSignal<bool>,
    content: Box<dyn Fn() -> AnyView + Send>,
) -> AnyView {
    let seen = Memo::new(move |seen: Option<&bool>| open.get() || seen == Some(&true));
    let toggled = move |event| {
        open.try_set(event_target::<HtmlDetailsElement>(&event).open());
    };
    el("details")
        .attr("class", class)
        .flag("open", move || open.get())
        .on("toggle", toggled)
        .child(el("summary").child(summary))
        .child(dynamic(move || seen.get().then(|| untrack(&content))))
        .view()
}

/// A sentence that stands out. `tone` is `info`, `warn` or `bad`.
pub fn callout(tone: &str, text: String, actions: Vec<Button>) -> AnyView {
    el("div")
        .attr("class", &format!("callout {tone}"))
        .attr_if("role", (tone == "bad").then_some("alert"))
        .child(el("p").text(&text))
        .children(actions.into_iter().map(Button::view))
        .view()
}

/// The key of a keyboard event.
pub fn key_of(event: &Event) -> String {
    event.unchecked_ref::<KeyboardEvent>().key()
}

/// Text that is edited in place.
pub fn inline_input(
    label: &'static str,
    value: Signal<String>,
    placeholder: Signal<String>,
    change: Callback<String>,
) -> AnyView {
    el("input.inline")
        .attr("aria-label", label)
        .attr("maxlength", "200")
        .attr("autocomplete", "off")
        .bind("placeholder", move || Some(placeholder.get()))
        .value(move || value.get())
        .on("input", move |event| change.run(event_target_value(&event)))
        .view()
}
