//! Sets the 80% range from the errors on publishers that a fit had not seen.

use flopcast_model::statistics::grouped;
use flopcast_model::{Constants, Evidence, Forecast, TableKind};

use super::freed::Freed;
use crate::corpus::Entry;
use crate::solve::{Observation, STANDARD_RESIDUAL};

/// Keeps an error of zero from counting as infinitely small.
const SMALLEST_ERROR: f64 = 0.01;
/// The range is for a stranger, so a publisher's n runs count as n to this power.
const PUBLISHER_POWER: f64 = 0.5;
const SHARE_BEYOND_EACH_END: f64 = 0.1;

pub(super) struct Miss<'a> {
    pub entry: &'a Entry<'a>,
    forecast: Forecast,
    /// The logarithm of the measurement over the forecast.
    error: f64,
    weight: f64,
}

impl Miss<'_> {
    fn width(&self, constants: &Constants) -> f64 {
        self.entry.run.setup.range_width(&self.forecast.time, &self.forecast.doubts, constants)
    }
}

impl Observation for &Miss<'_> {
    /// The deviance residual of a Laplace distribution whose scale is the width.
    fn residual(&self, constants: &Constants) -> f64 {
        let widths = (self.error.abs() + SMALLEST_ERROR) / self.width(constants);
        let deviance = 2.0 * (widths - 1.0 - libm::log(widths));
        STANDARD_RESIDUAL * deviance.max(0.0).sqrt().copysign(1.0 - widths)
    }

    fn weight(&self) -> f64 {
        self.weight
    }
}

/// `left_out` gives each entry with the constants that were fitted without its publisher.
pub(super) fn misses<'a, 'c>(
    left_out: impl Iterator<Item = (&'a Entry<'a>, &'c Constants)>,
) -> Vec<Miss<'a>> {
    let timed = left_out
        .filter(|(entry, _)| entry.table.kind == TableKind::Runs)
        .filter_map(|(entry, constants)| Some((entry, constants, entry.trusted_step_time_s()?)));
    let of_publisher = |runs: Vec<(&'a Entry<'a>, &'c Constants, f64)>| {
        let weight = libm::pow(runs.len() as f64, PUBLISHER_POWER - 1.0);
        runs.into_iter().map(move |(entry, constants, measured_s)| {
            let forecast = entry.run.forecast(constants);
            Miss { entry, error: libm::log(measured_s / forecast.step_time_s), forecast, weight }
        })
    };
    grouped(timed, |(entry, ..)| entry.publisher).into_values().flat_map(of_publisher).collect()
}

/// `base`, with widths that follow the size of the errors and ends that leave a tenth on each side.
pub(super) fn fit(misses: &[&Miss], base: &Constants) -> Constants {
    let widths = Freed::of(base, Evidence::Errors).fit(misses, base);
    let mut errors: Vec<_> =
        misses.iter().map(|miss| (miss.error / miss.width(&widths), miss.weight)).collect();
    errors.sort_by(|a, b| a.0.total_cmp(&b.0));
    let beyond = SHARE_BEYOND_EACH_END * misses.iter().map(|miss| miss.weight).sum::<f64>();
    let end = |inwards: &mut dyn Iterator<Item = &(f64, f64)>| {
        let mut passed = 0.0;
        let mut within = inwards.skip_while(|(_, weight)| {
            passed += weight;
            passed < beyond
        });
        within.next().map_or(1.0, |(error, _)| error.abs())
    };
    let (range_below, range_above) = (end(&mut errors.iter()), end(&mut errors.iter().rev()));
    Constants { range_below, range_above, ..widths }
}
