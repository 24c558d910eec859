//! Numbers as whole multiples of a power of ten, so that their sums are exact.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array};
use arrow::datatypes::{Float64Type, Int64Type};
use markhive_types::{Error, Result};

/// A float holds so many digits.
const DIGITS: f64 = 15.0;
/// Sums and differences of integers of so many digits do not overflow.
const SUM_DIGITS: f64 = 18.0;
/// The error, as a share of a number, that a little arithmetic leaves in it.
const NOISE: f64 = 1e-15;

#[derive(Clone, Copy)]
pub enum Grid {
    Integers,
    /// Floats, with so many decimal places.
    Decimals(i32),
}

impl Grid {
    /// The coarsest grid that holds the 64-bit integers or floats, and where each is on it.
    pub fn of(numbers: &ArrayRef) -> Result<(Self, Vec<Option<i64>>)> {
        let Some(floats) = numbers.as_primitive_opt::<Float64Type>() else {
            return Ok((Self::Integers, numbers.as_primitive::<Int64Type>().iter().collect()));
        };
        let sizes = || floats.iter().flatten().map(f64::abs);
        let total: f64 = sizes().sum();
        if !total.is_finite() {
            return Err(Error::invalid("values that are infinite or NaN have no sum").fix("leave them out with WHERE"));
        }
        let finest = (DIGITS - sizes().fold(0.0, f64::max).log10()).min(SUM_DIGITS - total.log10()).floor();
        let finest = finest.min(f64::from(f64::MAX_10_EXP)) as i32;
        let holds_all = |&places: &i32| {
            sizes().map(|size| shifted(size, places)).all(|scaled| (scaled - scaled.round()).abs() <= scaled * NOISE)
        };
        let places = (0..finest).find(holds_all).unwrap_or(finest);
        let points = floats.iter().map(|value| value.map(|value| shifted(value, places).round() as i64));
        Ok((Self::Decimals(places), points.collect()))
    }

    /// Joins the rising `totals` of some of `numbers` that only rounding to the grid has parted, as it does 1/3 + 1/3
    /// from 2/3. The likeliest stands for them all.
    pub fn merged(self, totals: Vec<(i64, f64)>, numbers: &ArrayRef) -> Vec<(i64, f64)> {
        let Self::Decimals(places) = self else { return totals };
        let rounding = |number: f64| {
            let scaled = shifted(number, places);
            let is_exact = shifted(scaled.round(), -places) == number;
            if is_exact { 0.0 } else { (scaled - scaled.round()).abs() + scaled.abs() * f64::EPSILON }
        };
        let slack = numbers.as_primitive::<Float64Type>().iter().flatten().map(rounding).sum::<f64>() as u64;
        let (mut rest, mut merged) = (totals.as_slice(), Vec::new());
        while let Some(&(least, _)) = rest.first() {
            let near;
            (near, rest) = rest.split_at(rest.iter().take_while(|(total, _)| total.abs_diff(least) <= slack).count());
            let likeliest = near.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(least, |&(total, _)| total);
            merged.push((likeliest, near.iter().map(|&(_, p)| p).sum()));
        }
        merged
    }

    pub fn numbers(self, points: impl Iterator<Item = i64>) -> ArrayRef {
        match self {
            Self::Integers => Arc::new(Int64Array::from_iter_values(points)),
            Self::Decimals(places) => {
                Arc::new(Float64Array::from_iter_values(points.map(|point| shifted(point as f64, -places))))
            }
        }
    }
}

/// Moves the decimal point to the right. It divides to move it left, since a tenth is not exact and ten is.
fn shifted(number: f64, places: i32) -> f64 {
    if places >= 0 { number * 10_f64.powi(places) } else { number / 10_f64.powi(-places) }
}
