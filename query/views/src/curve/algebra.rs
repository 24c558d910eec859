//! The kinds of number in which a formula is evaluated.

use std::ops::{Add, Mul};

use crate::polynomial::Polynomial;

/// Widens bounds by more than any [`Rounded`] error, so that what they settle is what a closer look would find.
const MARGIN: f64 = 1e-12;

pub(crate) trait Number: Copy + Add<Output = Self> + Mul<Output = Self> {
    fn constant(value: f64) -> Self;
}

impl Number for Polynomial {
    #[inline]
    fn constant(value: f64) -> Self {
        Self::new(&[value])
    }
}

impl Number for f64 {
    fn constant(value: f64) -> Self {
        value
    }
}

/// Holds every value that something takes. An end that is NaN settles nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const NONE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline]
    pub fn around(a: f64, b: f64) -> Self {
        let margin = MARGIN * a.abs().max(b.abs());
        Self { low: a.min(b) - margin, high: a.max(b) + margin }
    }
}

impl Number for Bounds {
    #[inline]
    fn constant(value: f64) -> Self {
        Self::around(value, value)
    }
}

impl Add for Bounds {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { low: self.low + other.low, high: self.high + other.high }
    }
}

impl Mul for Bounds {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let [a, b, c, d] = [self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high];
        Self { low: a.min(b).min(c.min(d)), high: a.max(b).max(c.max(d)) }
    }
}

/// A value, and how far rounding may have moved it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rounded {
    pub value: f64,
    pub error: f64,
}

impl Rounded {
    /// Zero if rounding could account for the whole value, so that a curve that touches a level is found to.
    pub fn sign(self) -> i8 {
        i8::from(self.value > self.error) - i8::from(self.value < -self.error)
    }
}

impl Number for Rounded {
    fn constant(value: f64) -> Self {
        Self { value, error: f64::EPSILON / 2.0 * value.abs() }
    }
}

impl Add for Rounded {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { value: self.value + other.value, error: self.error + other.error }
    }
}

impl Mul for Rounded {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let error = self.error * other.value.abs() + other.error * self.value.abs();
        Self { value: self.value * other.value, error }
    }
}
