//! Polynomials of degree two or less in two variables, held without allocation.

use std::array;
use std::ops::{Add, Mul};

use super::extent::{Extent, Point};
use super::multinomial::Multinomial;
use crate::curve::Number;

/// The coefficients of 1, x, y, x², xy and y², which is the order of a field's terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Conic(pub [f64; 6]);

impl Conic {
    /// Terms beyond the sixth are dropped.
    #[inline]
    pub fn new(coefficients: &[f64]) -> Self {
        Self(array::from_fn(|term| coefficients.get(term).copied().unwrap_or(0.0)))
    }

    /// `None` if it has other terms.
    pub fn of(polynomial: &Multinomial) -> Option<Self> {
        let mut coefficients = [0.0; 6];
        for (powers, coefficient) in polynomial.terms() {
            let [x, y, 0, 0] = powers else { return None };
            *coefficients.get_mut((x + y) * (x + y + 1) / 2 + y)? = coefficient;
        }
        Some(Self(coefficients))
    }

    /// `centre + radius * x`, for the variable on that axis.
    pub fn line(axis: usize, centre: f64, radius: f64) -> Self {
        let mut line = Self::constant(centre);
        line.0[1 + axis] = radius;
        line
    }

    #[inline]
    pub fn scaled(&self, factor: f64) -> Self {
        Self(self.0.map(|coefficient| factor * coefficient))
    }

    /// No value in the unit box is larger, and rounding there is in proportion to it.
    #[inline]
    pub fn magnitude(&self) -> f64 {
        self.0.iter().map(|coefficient| coefficient.abs()).sum()
    }

    #[inline]
    pub fn is_straight(&self) -> bool {
        self.0[3..] == [0.0; 3]
    }

    #[inline]
    pub fn at(&self, &[x, y, ..]: &Point) -> f64 {
        let [one, by_x, by_y, xx, xy, yy] = self.0;
        one + x * (by_x + xx * x + xy * y) + y * (by_y + yy * y)
    }

    #[inline]
    pub fn slope(&self, point: &Point) -> Point {
        let [x, y, ..] = self.bent(point);
        [self.0[1] + 2.0 * x, self.0[2] + 2.0 * y, 0.0, 0.0]
    }

    /// A vector times the symmetric matrix of the terms of degree two.
    #[inline]
    pub fn bent(&self, &[x, y, ..]: &Point) -> Point {
        let [.., xx, xy, yy] = self.0;
        [xx * x + xy / 2.0 * y, xy / 2.0 * x + yy * y, 0.0, 0.0]
    }

    /// That matrix's: above zero for an ellipse, and below for a hyperbola.
    #[inline]
    pub fn determinant(&self) -> f64 {
        let [.., xx, xy, yy] = self.0;
        xx * yy - xy * xy / 4.0
    }

    /// The polynomial whose value at `x` is this one's at `centre + radii * x`.
    #[inline]
    pub fn moved(&self, centre: Point, [x, y, ..]: Point) -> Self {
        let ([.., xx, xy, yy], slope) = (self.0, self.slope(&centre));
        Self([self.at(&centre), slope[0] * x, slope[1] * y, xx * x * x, xy * x * y, yy * y * y])
    }

    /// Its values in a box are between these.
    #[inline]
    pub fn range(&self, extent: &Extent) -> (f64, f64) {
        let [one, x, y, xx, xy, yy] = self.moved(extent.centre(), extent.radii()).0;
        let (reach, even, spread) = (x.abs() + y.abs() + xy.abs(), xx + yy, xx.abs() + yy.abs());
        (one - reach + (even - spread) / 2.0, one + reach + (even + spread) / 2.0)
    }
}

impl Number for Conic {
    #[inline]
    fn constant(value: f64) -> Self {
        Self::new(&[value])
    }
}

impl Add for Conic {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(array::from_fn(|term| self.0[term] + other.0[term]))
    }
}

impl Mul for Conic {
    type Output = Self;

    /// The degrees must add up to two or less.
    #[inline]
    fn mul(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        let by_constants = |term: usize| a[0] * b[term] + a[term] * b[0];
        Self([
            a[0] * b[0],
            by_constants(1),
            by_constants(2),
            by_constants(3) + a[1] * b[1],
            by_constants(4) + (a[1] * b[2] + a[2] * b[1]),
            by_constants(5) + a[2] * b[2],
        ])
    }
}
