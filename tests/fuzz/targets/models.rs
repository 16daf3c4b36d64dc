//! Tables of models: each one that is accepted gets a forecast.
#![no_main]

use flopcast_data::{catalog, constants};
use flopcast_model::Request;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut catalog = catalog().clone();
    let Ok(table) = flopcast_import::table::add_models(text, &mut catalog) else { return };
    for id in table.rows.iter().flat_map(|row| &row.value) {
        let fields = [("model", id.as_str()), ("gpu", "h100-sxm"), ("gpus", "8")];
        let request = Request::from_pairs(fields).expect("an added model can be named");
        flopcast_fuzz::check_forecast(&request, &catalog, constants());
    }
});
