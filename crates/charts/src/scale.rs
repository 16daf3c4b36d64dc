//! From values to pixels, with round values to mark.

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

/// Beyond this, adding one to a number can change nothing.
const LARGEST: f64 = 1e14;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spacing {
    /// Linear from zero, so that lengths compare truly.
    FromZero,
    /// Linear over the values alone, and at least two wide.
    Linear,
    /// Logarithmic, marked at round decimal numbers.
    Log,
    /// Logarithmic, marked at powers of two.
    Doubling,
}

impl Spacing {
    /// Logarithmic where the smaller values would otherwise be lost.
    pub fn suiting(values: &[f64]) -> Self {
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let is_wide = least > 0.0 && values.iter().any(|&value| value > 8.0 * least);
        if is_wide { Self::Log } else { Self::FromZero }
    }
}

pub(crate) struct Scale {
    spacing: Spacing,
    /// In logarithms of base 2, where the spacing is logarithmic.
    coordinate: RangedCoordf64,
}

impl Scale {
    /// A scale that holds `values`, with a margin.
    pub fn new(spacing: Spacing, values: &[f64]) -> Self {
        let is_usable = |value: &f64| {
            (value.is_normal() && *value > 0.0) || (*value == 0.0 && spacing == Spacing::Linear)
        };
        let usable = || values.iter().copied().filter(is_usable);
        let least = usable().reduce(f64::min).unwrap_or(1.0);
        let most = usable().fold(least, f64::max);
        let range = match spacing {
            Spacing::FromZero => 0.0..most.clamp(1e-9, LARGEST) * 1.06,
            Spacing::Linear => {
                let (least, most) = (least.min(LARGEST), most.min(LARGEST));
                let margin = ((most - least) * 0.04).max(1.0);
                (least - margin).max(0.0)..(most + margin).max(2.0)
            }
            Spacing::Log | Spacing::Doubling => {
                let (least, most) = (libm::log2(least), libm::log2(most));
                let margin = ((most - least) * 0.04).max(0.6 - (most - least) / 2.0);
                least - margin..most + margin
            }
        };
        Self { spacing, coordinate: range.into() }
    }

    /// A value beyond the scale is drawn at its end.
    pub fn pixel(&self, value: f64, ends: (i32, i32)) -> i32 {
        let range = self.coordinate.range();
        let is_linear = matches!(self.spacing, Spacing::FromZero | Spacing::Linear);
        let place = if is_linear { value } else { libm::log2(value) };
        self.coordinate.map(&place.max(range.start).min(range.end), ends)
    }

    /// At most `most` values to mark, and at least one.
    pub fn ticks(&self, most: usize) -> Vec<f64> {
        let (range, most) = (self.coordinate.range(), most.max(3));
        let (base, multiples): (f64, &[&[f64]]) = match self.spacing {
            Spacing::FromZero => return self.coordinate.key_points(most),
            Spacing::Linear => {
                let whole_numbers = (range.end - range.start + 1.0) as usize;
                return self.coordinate.key_points(most.min(whole_numbers.max(3)));
            }
            Spacing::Doubling => (2.0, &[&[1.0]]),
            Spacing::Log => {
                (10.0, &[&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0], &[1.0, 2.0, 5.0], &[1.0, 3.0], &[1.0]])
            }
        };
        let power = |place: f64| libm::floor(place / libm::log2(base)) as i32;
        let mut ticks = Vec::new();
        for multiples in multiples {
            ticks.clear();
            for power in power(range.start)..=power(range.end) {
                let values = multiples.iter().map(|times| times * libm::pow(base, power.into()));
                ticks.extend(values.filter(|&value| range.contains(&libm::log2(value))));
            }
            if ticks.len() <= most {
                break;
            }
        }
        let every = ticks.len().div_ceil(most).max(1);
        ticks.into_iter().step_by(every).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_round_values_inside_the_scale() {
        assert_eq!(Scale::new(Spacing::FromZero, &[79.6]).ticks(5), [0.0, 20.0, 40.0, 60.0, 80.0]);
        assert_eq!(
            Scale::new(Spacing::Doubling, &[8.0, 512.0]).ticks(4),
            [8.0, 32.0, 128.0, 512.0]
        );
        assert_eq!(Scale::new(Spacing::Log, &[1.0, 1000.0]).ticks(5), [1.0, 10.0, 100.0, 1000.0]);
    }

    #[test]
    fn step_zero_has_its_own_place() {
        let scale = Scale::new(Spacing::Linear, &[0.0, 100.0, 200.0]);
        assert_eq!([0.0, 100.0, 200.0].map(|step| scale.pixel(step, (0, 208))), [0, 100, 200]);
    }

    #[test]
    fn any_values_give_a_scale() {
        for spacing in [Spacing::FromZero, Spacing::Linear, Spacing::Log, Spacing::Doubling] {
            for values in
                [&[][..], &[0.0], &[3.0, 3.0], &[f64::NAN, -1.0, f64::INFINITY], &[1e-300, 1e300]]
            {
                let scale = Scale::new(spacing, values);
                assert!((1..=6).contains(&scale.ticks(6).len()), "{values:?}");
                assert!(
                    values.iter().all(|&value| (0..=100).contains(&scale.pixel(value, (0, 100))))
                );
            }
        }
    }
}
