//! The rows from which a field is made.

use std::array;
use std::cmp::Ordering;

use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::extent::Point;

/// Products of a few numbers up to this size are finite.
const LARGEST: f64 = 1e30;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Reading {
    pub at: Point,
    pub value: f64,
}

/// In order of position and then of value, so that a field does not depend on the order in which rows arrived.
pub(super) fn sorted(variables: &[Vec<f64>], values: &[f64], context: &Context) -> Result<Vec<Reading>> {
    context.afford(values.len() * size_of::<Reading>(), "one group of the view")?;
    if let Some(x) = variables.iter().flatten().find(|x| !is_usable(**x)) {
        return Err(Error::limit(format!("a variable is {x:e}, and the limit is {LARGEST:e}"))
            .fix("scale it, or leave such rows out with WHERE"));
    }
    // Adding zero makes one position of -0 and 0.
    let at = |row: usize| array::from_fn(|axis| variables.get(axis).map_or(0.0, |column| column[row] + 0.0));
    let mut readings: Vec<_> = values.iter().enumerate().map(|(row, &value)| Reading { at: at(row), value }).collect();
    readings.sort_unstable_by(|a, b| compare(&a.at, &b.at).then(a.value.total_cmp(&b.value)));
    Ok(readings)
}

pub(super) fn is_usable(x: f64) -> bool {
    x.abs() <= LARGEST
}

pub(super) fn compare(a: &Point, b: &Point) -> Ordering {
    a.partial_cmp(b).unwrap_or(Ordering::Equal)
}

/// The mean at each position of readings that are in order.
pub(super) fn means(readings: &[Reading]) -> impl Iterator<Item = Reading> {
    readings.chunk_by(|a, b| a.at == b.at).map(|tied| {
        let excess = tied.iter().map(|reading| reading.value - tied[0].value).sum::<f64>();
        Reading { at: tied[0].at, value: tied[0].value + excess / tied.len() as f64 }
    })
}
