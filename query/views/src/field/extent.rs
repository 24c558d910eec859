//! Points and boxes.

use std::array;

use serde::{Deserialize, Serialize};

pub const MAX_VARIABLES: usize = 4;

/// Zero beyond the variables that there are.
pub type Point = [f64; MAX_VARIABLES];

/// A box, with its sides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub low: Point,
    pub high: Point,
}

impl Extent {
    pub(super) const ALL: Self = Self { low: [f64::NEG_INFINITY; MAX_VARIABLES], high: [f64::INFINITY; MAX_VARIABLES] };
    pub(super) const EMPTY: Self = Self { low: Self::ALL.high, high: Self::ALL.low };
    pub(super) const UNIT: Self = Self { low: [-1.0; MAX_VARIABLES], high: [1.0; MAX_VARIABLES] };

    pub(super) fn around(points: impl IntoIterator<Item = Point>) -> Self {
        points.into_iter().fold(Self::EMPTY, |extent, point| extent.union(&Self { low: point, high: point }))
    }

    pub(super) fn union(&self, other: &Self) -> Self {
        Self { low: each(self.low, other.low, f64::min), high: each(self.high, other.high, f64::max) }
    }

    pub(super) fn intersection(&self, other: &Self) -> Self {
        Self { low: each(self.low, other.low, f64::max), high: each(self.high, other.high, f64::min) }
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        (0..MAX_VARIABLES).all(|axis| self.low[axis] <= other.high[axis] && other.low[axis] <= self.high[axis])
    }

    pub(super) fn widened(&self, by: Point) -> Self {
        Self { low: difference(self.low, by), high: each(self.high, by, |high, by| high + by) }
    }

    pub(super) fn centre(&self) -> Point {
        each(self.low, self.high, f64::midpoint)
    }

    pub(super) fn width(&self, axis: usize) -> f64 {
        self.high[axis] - self.low[axis]
    }

    /// Half of each width.
    pub(super) fn radii(&self) -> Point {
        array::from_fn(|axis| self.width(axis) / 2.0)
    }

    pub(super) fn split(&self, axis: usize, at: f64) -> [Self; 2] {
        let mut parts = [*self; 2];
        (parts[0].high[axis], parts[1].low[axis]) = (at, at);
        parts
    }

    pub(super) fn halves(&self, axis: usize) -> [Self; 2] {
        self.split(axis, self.low[axis].midpoint(self.high[axis]))
    }

    /// The distance along each axis within which rounding can move a point of the box.
    pub(super) fn slack(&self) -> Point {
        each(self.low, self.high, |low, high| 1e-12 * (high - low) + 4.0 * f64::EPSILON * low.abs().max(high.abs()))
    }
}

pub(super) fn each(a: Point, b: Point, join: impl Fn(f64, f64) -> f64) -> Point {
    array::from_fn(|axis| join(a[axis], b[axis]))
}

pub(super) fn difference(a: Point, b: Point) -> Point {
    each(a, b, |a, b| a - b)
}

pub(super) fn dot(a: Point, b: Point) -> f64 {
    each(a, b, |a, b| a * b).iter().sum()
}

/// In the first two variables.
#[inline]
pub(super) fn flat_dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

/// The first of the axes with the greatest score.
pub(super) fn best_axis(variables: usize, score: impl Fn(usize) -> f64) -> usize {
    (1..variables).fold(0, |best, axis| if score(axis) > score(best) { axis } else { best })
}
