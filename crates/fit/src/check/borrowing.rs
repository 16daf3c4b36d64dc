//! A file that names no model or hardware is read with those of the user's plan.

use flopcast_model::Request;

/// A part of a setup that no forecast can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Borrowed {
    /// Such as "the model".
    pub name: &'static str,
    pub fields: &'static [&'static str],
}

const PARTS: [Borrowed; 3] = [
    Borrowed { name: "the model", fields: &["model"] },
    Borrowed { name: "the GPU", fields: &["gpu", "node"] },
    Borrowed { name: "the cluster's size", fields: &["nodes", "gpus"] },
];

impl Borrowed {
    /// Also a change to that entry, such as `model.layers`.
    pub fn covers(&self, field: &str) -> bool {
        self.fields.contains(&field.split('.').next().unwrap_or(field))
    }
}

/// Fills each part that `own` lacks from `plan`, and returns those parts.
pub fn borrow_missing(own: &mut Request, plan: &Request) -> Vec<Borrowed> {
    let is_missing = |part: &Borrowed| part.fields.iter().all(|field| own.get(field).is_none());
    let missing: Vec<_> = PARTS.into_iter().filter(is_missing).collect();
    for (name, value) in plan.values() {
        if missing.iter().any(|part| part.covers(&name)) {
            // One request takes whatever another holds.
            let _ = own.set(&name, &value.to_string());
        }
    }
    missing
}
