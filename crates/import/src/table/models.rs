//! Tables in the format of `data/models.csv`.

use std::collections::HashMap;
use std::sync::Arc;

use flopcast_model::fields::Record;
use flopcast_model::{Architecture, Catalog, InputError};

use super::Table;
use super::header::Schema;
use super::runs::kind_among;
use super::sheet::{Cells, read_table};

const MODELS: Schema = Schema {
    key: "id",
    example: "id,layers,hidden,heads,ffn,gated,vocab",
    kind_of: |name| kind_among(Architecture::FIELDS, name),
    settle_other_names: |_| Ok(()),
};

/// Every model has these, so an empty cell says that they are not stated, and not that it has none.
const ALWAYS_PRESENT: [&str; 2] = ["vocab", "tied"];

/// Adds a table's models to the catalog, and returns each row's id or error.
///
/// A row wins over a model with its id, and keeps that model's values for the columns that the
/// table lacks. A bad row removes that model, so that nothing is forecast for the wrong shape.
pub fn add_models(text: &str, catalog: &mut Catalog) -> Result<Table<String>, InputError> {
    let mut models: Vec<_> = catalog.models.iter().cloned().map(Some).collect();
    let ids = catalog.models.iter().map(|model| model.id.to_ascii_lowercase());
    let mut places: HashMap<String, usize> = ids.zip(0..).collect();
    let table = read_table(text, MODELS, |cells| {
        let id = cells.iter().find(|(column, text)| *column == "id" && !text.is_empty());
        let (_, id) = id.ok_or_else(|| InputError::new("id", "it is empty. Name the model"))?;
        let place = *places.entry(id.to_ascii_lowercase()).or_insert_with(|| {
            models.push(None);
            models.len() - 1
        });
        let known = models[place].take().map(Arc::unwrap_or_clone);
        models[place] = Some(Arc::new(read_model(cells, known)?));
        Ok(id.into_owned())
    })?;
    catalog.models = models.into_iter().flatten().collect();
    Ok(table)
}

/// A row that contradicts the rest of the known model, as by dropping its experts, stands alone.
fn read_model(cells: &Cells, known: Option<Architecture>) -> Result<Architecture, InputError> {
    let over = |mut model: Architecture| {
        let mut stated = cells
            .iter()
            .filter(|(column, text)| !(text.is_empty() && ALWAYS_PRESENT.contains(column)));
        stated.try_for_each(|(column, text)| {
            cells.check_comma(column, &text)?;
            model.set(column, &text)
        })?;
        model.completed()
    };
    match known {
        Some(known) => over(known).or_else(|error| over(Architecture::default()).or(Err(error))),
        None => over(Architecture::default()),
    }
}
