//! Sets the 80% range from the errors on publishers that a fit had not seen.

use flopcast_model::statistics::quantiles;
use flopcast_model::{Constants, Evidence, Forecast, Setup, TableKind};

use super::freed::Freed;
use crate::corpus::Entry;
use crate::solve::Observation;

/// Keeps an error of zero from counting as infinitely small.
const SMALLEST_ERROR: f64 = 0.01;

struct Miss<'a> {
    setup: &'a Setup,
    forecast: Forecast,
    /// The logarithm of the measurement over the forecast.
    error: f64,
}

impl Miss<'_> {
    fn width(&self, constants: &Constants) -> f64 {
        self.setup.range_width(&self.forecast.time, &self.forecast.doubts, constants)
    }
}

impl Observation for Miss<'_> {
    fn residual(&self, constants: &Constants) -> f64 {
        libm::log(self.width(constants) / (self.error.abs() + SMALLEST_ERROR))
    }

    fn weight(&self) -> f64 {
        1.0
    }
}

/// `base`, with widths that follow the size of the errors and ends that leave a tenth on each side.
pub(super) fn fit<'a>(
    left_out: impl Iterator<Item = (&'a Entry<'a>, &'a Constants)>,
    base: &Constants,
) -> Constants {
    let misses: Vec<Miss> = left_out
        .filter(|(entry, _)| entry.table.kind == TableKind::Runs)
        .filter(|(entry, _)| entry.run.measured().doubt.is_empty())
        .filter_map(|(entry, constants)| {
            let forecast = entry.run.forecast(constants);
            let error = libm::log(entry.run.measured().step_time_s? / forecast.step_time_s);
            Some(Miss { setup: &entry.run.setup, forecast, error })
        })
        .collect();
    let widths = Freed::of(base, Evidence::Errors).fit(&misses, base);
    let errors = misses.iter().map(|miss| miss.error / miss.width(&widths));
    let [range_below, range_above] =
        quantiles(errors, [0.1, 0.9]).unwrap_or([1.0; 2]).map(f64::abs);
    Constants { range_below, range_above, ..widths }
}
