//! One plan for each value of a field.

use flopcast_model::Request;
use flopcast_model::fields::{Kind, Value};
use flopcast_notebook::{Cell, SweepCell, as_typed, split_values};
use leptos::prelude::*;

use super::{Handle, current_request};
use crate::state::document::Document;
use crate::views::form::{Choice, Field, Picker, all_fields, label, split};
use crate::views::html::el;

pub fn start(document: &Document) -> Cell {
    let request = current_request(document);
    let field = if request.cluster.gpus.is_some() { "gpus" } else { "nodes" };
    let values = first_values(&request, field);
    Cell::Sweep(SweepCell { title: String::new(), request, field: field.into(), values })
}

/// Something to look at until the user types values of their own.
fn first_values(request: &Request, name: &str) -> Vec<String> {
    let catalog = flopcast_data::catalog();
    let used = request.as_run(catalog).ok().and_then(|setup| setup.to_request(catalog).get(name));
    let kind = all_fields().into_iter().find(|field| field.0 == name).map(|field| field.1.kind);
    match (kind, request.get(name).or(used)) {
        (Some(Kind::Choice(words)), _) => {
            let plain = words.iter().filter(|word| !word.contains(':'));
            plain.take(6).map(|&word| word.into()).collect()
        }
        (Some(Kind::Switch), _) => vec!["false".into(), "true".into()],
        (Some(kind), Some(Value::Number(least))) if least > 0.0 => {
            [1.0, 2.0, 4.0, 8.0].map(|times| as_typed(&Value::Number(times * least), kind)).into()
        }
        (_, value) => value.iter().map(Value::to_string).collect(),
    }
}

fn fields() -> Vec<Choice> {
    let all = all_fields().into_iter();
    all.map(|(id, field)| Choice { title: label(&id), detail: field.help().into(), id }).collect()
}

pub fn body(handle: Handle) -> AnyView {
    let sweep = move || match &**handle.cell.read() {
        Cell::Sweep(sweep) => sweep.clone(),
        _ => SweepCell::default(),
    };
    let set = move |typed_in: &str, field: String, values: Vec<String>| {
        let changed = Cell::Sweep(SweepCell { field, values, ..untrack(sweep) });
        handle.edit(typed_in, &|cell| *cell = changed.clone());
    };
    let picker = Picker {
        label: "Field to sweep",
        choices: fields,
        shown: Signal::derive(move || label(&sweep().field)),
        help: String::new().into(),
        problem: Signal::stored(None),
        pick: Callback::new(move |field: String| {
            let values = first_values(&untrack(sweep).request, &field);
            set("", field, values);
        }),
    };
    let commit = Callback::new(move |text: String| {
        let field = untrack(sweep).field;
        let values = split_values(&field, &text).map_err(|error| error.message)?;
        set("values", field, values);
        Ok(())
    });
    let typed = Signal::derive(move || sweep().values.join(", "));
    let values =
        Field::new("values", "Values", "With a comma and a space between them", typed, commit);

    let panel = handle.panel();
    let editor = handle.editor(panel);
    let mut choices = vec![picker.view(), el("div.wide").child(values.view()).view()];
    choices.extend(editor.main_choices());
    choices.extend(editor.job_choices());
    split(choices, editor, panel.view())
}
