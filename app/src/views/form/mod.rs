//! The form that edits a request.

mod choices;
mod field;
mod groups;
mod picker;
mod typing;

use flopcast_data::catalog;
use flopcast_model::fields::{self, Kind, Record, Value};
use flopcast_model::{
    Architecture, Gpu, InputError, Layout, LayoutRequest, Node, Request, Scenario,
};
use flopcast_notebook::{as_typed, tie_price_to_gpu, values_cleared, values_set};
use flopcast_report::format;
use leptos::prelude::*;

use crate::state::app;
use crate::views::html::el;

pub use field::Field;
pub use flopcast_report::field_label as label;
pub use picker::{Choice, Picker};

/// The catalog entries whose fields a request can change, as `gpu.memory_gbs`.
const ENTRIES: [(&str, &[fields::Field]); 3] =
    [("model", Architecture::FIELDS), ("gpu", Gpu::FIELDS), ("node", Node::FIELDS)];

/// Every name that a request takes, with its declaration.
pub fn all_fields() -> Vec<(String, &'static fields::Field)> {
    let mut all: Vec<_> = Request::fields().map(|field| (field.name.into(), field)).collect();
    for (entry, fields) in ENTRIES {
        all.extend(fields.iter().map(|field| (format!("{entry}.{}", field.name), field)));
    }
    all
}

#[derive(Clone, Copy)]
pub struct Editor {
    pub request: Memo<Request>,
    /// Takes the name of the field that was typed in, if any, and the new request.
    pub change: Callback<(String, Request)>,
    scenario: Memo<Option<Scenario>>,
    /// What every open field stands for.
    automatic: Memo<Request>,
    refusal: Signal<Option<InputError>>,
    /// The fields among the cell's first choices, which the groups leave out.
    on_show: StoredValue<Vec<&'static str>>,
    /// The GPU of the user's price, which outlasts the moment that the price's field is empty.
    last_quoted: StoredValue<Option<String>>,
}

impl Editor {
    /// `layout` is the one that search chose, where the cell has just one.
    pub fn new(
        request: Memo<Request>,
        change: Callback<(String, Request)>,
        layout: Signal<Option<Layout>>,
        refusal: Signal<Option<InputError>>,
    ) -> Self {
        let scenario = Memo::new(move |_| request.read().scenario(&app().basis().catalog).ok());
        let automatic = Memo::new(move |_| {
            let Some(scenario) = scenario.get() else { return Request::default() };
            let mut all = scenario.with_layout(Layout::UNSPLIT).to_request(catalog());
            all.layout = layout.get().map_or_else(LayoutRequest::default, |layout| layout.pinned());
            all.cluster.nodes = Some(scenario.cluster.nodes());
            all.cluster.usd_per_gpu_hour =
                scenario.cluster.price.map(|price| price.usd_per_gpu_hour);
            all
        });
        let on_show = StoredValue::new(vec!["model", "gpu", "node"]);
        let last_quoted = StoredValue::default();
        Self { request, change, scenario, automatic, refusal, on_show, last_quoted }
    }

    /// Pins a field, or opens it with empty text.
    pub fn set(self, name: &str, text: &str) -> Result<(), String> {
        let mut request = self.request.get_untracked();
        request.replace(name, text).map_err(|error| error.message)?;
        if name == "usd_per_gpu_hour" {
            self.requote(&mut request);
        }
        let mut in_sight: Vec<&str> = self.on_show.get_value();
        in_sight.extend([name, "priced_gpu"]);
        self.change_and_tell(name, request, &in_sight);
        Ok(())
    }

    /// Takes a picker's choice, which may drop the changes to the entry that it replaces.
    fn pick(self, request: Request) {
        self.change_and_tell("", request, &["gpu", "node"]);
    }

    /// Names what the edit clears beside the fields `in_sight`, with an Undo.
    fn change_and_tell(self, typed_in: &str, request: Request, in_sight: &[&str]) {
        let change = || self.change.run((typed_in.into(), request.clone()));
        match values_cleared(&self.request.get_untracked(), &request, in_sight) {
            Some(cleared) => app().announced(&format!("Cleared {cleared}."), &change),
            None => change(),
        }
    }

    /// Takes an offered plan, and names every field that this changes.
    pub fn adopt(self, request: Request) {
        let before = self.request.get_untracked();
        let set = values_set(&before, &request).map(|set| format!(" Set {set}."));
        let cleared = values_cleared(&before, &request, &[]).map(|all| format!(" Cleared {all}."));
        let text =
            format!("Plan changed.{}{}", set.unwrap_or_default(), cleared.unwrap_or_default());
        app().announced(&text, &|| self.replace(request.clone()));
    }

    /// A price that was just typed is for the hardware that is named, or else for the GPU that the
    /// last one was for.
    fn requote(self, request: &mut Request) {
        if let Some(quoted) = request.cluster.priced_gpu.take() {
            self.last_quoted.set_value(Some(quoted));
        }
        if let (Some(_), Some(last)) =
            (request.cluster.usd_per_gpu_hour, self.last_quoted.get_value())
        {
            tie_price_to_gpu(request, catalog());
            request.cluster.priced_gpu.get_or_insert(last);
        }
    }

    pub fn replace(self, request: Request) {
        self.change.run((String::new(), request));
    }

    pub fn unpin_layout(self) {
        let mut request = self.request.get_untracked();
        request.layout = LayoutRequest::default();
        self.replace(request);
    }

    fn problem(self, names: Vec<String>) -> Signal<Option<String>> {
        Signal::derive(move || {
            self.refusal
                .get()
                .filter(|error| names.contains(&error.field))
                .map(|error| error.message)
        })
    }

    pub fn field(self, name: &str) -> Field {
        let declared = all_fields().into_iter().find(|field| field.0 == name).map(|field| field.1);
        let (kind, help) = declared.map_or((Kind::Text, ""), |field| (field.kind, field.help()));
        let own = StoredValue::new(name.to_string());
        let value = Signal::derive(move || {
            let value = self.request.read().get(&own.read_value());
            value.map(|value| as_typed(&value, kind)).unwrap_or_default()
        });
        let automatic = Signal::derive(move || match self.automatic_value(&own.read_value()) {
            Some(Value::Number(number)) if number.fract() != 0.0 => {
                format!("auto: {}", format::plain(number))
            }
            Some(value) => format!("auto: {}", as_typed(&value, kind)),
            None if matches!(kind, Kind::Choice(_) | Kind::Switch) => "auto".into(),
            None => String::new(),
        });
        let commit = Callback::new(move |text: String| self.set(&own.get_value(), &text));
        let field = Field::new(name, &label(name), help, value, commit);
        Field { kind, automatic, problem: self.problem(vec![name.into()]), ..field }
    }

    fn automatic_value(self, name: &str) -> Option<Value> {
        let Some((entry, field)) = name.split_once('.') else {
            return self.automatic.read().get(name);
        };
        let scenario = self.scenario.get()?;
        match entry {
            "model" => scenario.model.get(field),
            "gpu" => scenario.cluster.gpu.get(field),
            _ => scenario.cluster.node?.get(field),
        }
    }
}

/// A cell's form beside its answer.
pub fn split(choices: Vec<AnyView>, editor: Editor, answer: AnyView) -> AnyView {
    el("div.split")
        .child(el("div.choices").children(choices))
        .child(el("div.settings").child(editor.groups()))
        .child(el("div.answer.stack").child(answer))
        .view()
}
