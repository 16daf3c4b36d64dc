//! Each offer, applied, gives what it promised, and changes only what it named.

use flopcast_data::catalog;
use flopcast_export::Target;
use flopcast_model::fields::Record;
use flopcast_model::{Catalog, Plan, Request, WorkloadRequest};
use flopcast_report::Offer;

use crate::{Checked, planner, require};

/// The suggestions of a plan within capacity, or else its ways to fit.
pub fn of(request: &Request, plan: &Plan) -> Result<Vec<Offer>, String> {
    let offers = if plan.forecast.is_within_capacity() {
        let suggestions = planner().suggestions(request, plan);
        suggestions.map(|all| all.iter().map(|one| Offer::suggested(request, one)).collect())
    } else {
        let rungs = planner().ladder(request, plan);
        rungs.map(|all| all.iter().map(|rung| Offer::new(request, rung)).collect())
    };
    offers.map_err(|error| error.to_string())
}

pub fn holds(offer: &Offer, request: &Request, before: &Plan) -> Checked {
    let checked = applied(offer, request).and_then(|after| {
        gives_its_figures(offer, request, before, &after)?;
        names_each_change(offer, before, &after)?;
        let loses_export = Target::missing_for(&before.setup).is_none()
            && Target::missing_for(&after.setup).is_some();
        require(!loses_export || offer.title.contains("no export"), || "has no export".into())
    });
    checked.map_err(|fault| format!("{} ({}) {fault}", offer.title, offer.edits_summary()))
}

/// The plan after its edits, which must be the same with and without those that follow.
fn applied(offer: &Offer, request: &Request) -> Result<Plan, String> {
    let mut edited = request.clone();
    for (field, value) in &offer.edits {
        let text = value.as_ref().map(ToString::to_string).unwrap_or_default();
        edited.set(field, &text).map_err(|error| error.to_string())?;
    }
    let plan = planner().best(&edited).map_err(|error| error.to_string())?;
    let is_same = offer.request.scenario(catalog()).as_ref() == Ok(&plan.setup.scenario)
        && (&offer.request.layout, &offer.request.job) == (&edited.layout, &edited.job);
    require(is_same, || "has a request that its edits do not give".into()).map(|()| plan)
}

fn gives_its_figures(offer: &Offer, request: &Request, before: &Plan, after: &Plan) -> Checked {
    let forecast = &after.forecast;
    require(forecast.is_within_capacity(), || "does not fit".into())?;
    let (promised, given) = ((offer.fit, offer.step_time_s), (forecast.fit, forecast.step_time_s));
    require(promised == given, || format!("promises {promised:?} and gives {given:?}"))?;
    let Some(promised) = offer.speedup else { return Ok(()) };
    let rate =
        |plan: &Plan, asked: &Request| plan.calendar(&asked.job).unwrap().sustained_tokens_per_s;
    let gain = rate(after, &offer.request) / rate(before, request);
    require(gain == promised && gain > 1.0, || format!("promises {promised} and gains {gain}"))
}

fn names_each_change(offer: &Offer, before: &Plan, after: &Plan) -> Checked {
    let is_named = |field: &str| offer.edits.iter().any(|(name, _)| name == field);
    // With no catalog to refer to, a request spells out the whole model.
    let [old, mut new] = [before, after].map(|plan| plan.setup.to_request(&Catalog::default()));
    new.layout = old.layout.clone();
    if is_named("nodes") || is_named("gpus") {
        require(old.cluster.gpu == new.cluster.gpu, || "changes the GPU".into())?;
        new.cluster = old.cluster.clone();
    }
    let changed: Vec<_> = old.edits_to(&new).into_iter().map(|(field, _)| field).collect();
    let unnamed: Vec<_> = changed.iter().filter(|field| !is_named(field)).collect();
    require(unnamed.is_empty(), || format!("also changes {unnamed:?}"))?;
    let is_training =
        |field: &String| WorkloadRequest::has_field(field) || field.starts_with("model.");
    require(offer.changes_training == changed.iter().any(is_training), || {
        "is in the wrong group".into()
    })
}
