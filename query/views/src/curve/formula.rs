//! Polynomials in a signal's variable and values, kept as they were written, since expanding them would cancel digits.

use std::ops::{Add, Mul, Neg, Sub};

use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use super::algebra::Number;
use crate::polynomial::{MAX_DEGREE, Polynomial};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Formula {
    Constant(f64),
    /// As [`Axis::number`](super::Axis::number) gives it.
    Variable,
    /// By its place in the signal.
    Value(usize),
    Sum(Box<Formula>, Box<Formula>),
    Product(Box<Formula>, Box<Formula>),
    Power(Box<Formula>, u32),
}

impl Formula {
    #[must_use]
    pub fn power(self, exponent: u32) -> Self {
        Self::Power(Box::new(self), exponent)
    }

    /// Its degree in the variable, given that of each value. Fails if that is too high, or a value is missing.
    pub fn degree(&self, values: &[usize]) -> Result<usize> {
        let degree = match self {
            Self::Constant(_) => 0,
            Self::Variable => 1,
            Self::Value(place) => {
                *values.get(*place).ok_or_else(|| Error::invalid("a formula names a missing value"))?
            }
            Self::Sum(a, b) => a.degree(values)?.max(b.degree(values)?),
            Self::Product(a, b) => a.degree(values)? + b.degree(values)?,
            Self::Power(base, exponent) => base.degree(values)?.saturating_mul(*exponent as usize),
        };
        if degree > MAX_DEGREE {
            return Err(Error::limit(format!(
                "this is a polynomial of degree {degree}, and the limit is {MAX_DEGREE}"
            ))
            .fix("use lower powers, or read the view on a grid"));
        }
        Ok(degree)
    }

    pub(crate) fn evaluate<T: Number>(&self, variable: &impl Fn() -> T, value: &impl Fn(usize) -> T) -> T {
        match self {
            Self::Constant(constant) => T::constant(*constant),
            Self::Variable => variable(),
            Self::Value(place) => value(*place),
            Self::Sum(a, b) => a.evaluate(variable, value) + b.evaluate(variable, value),
            Self::Product(a, b) => a.evaluate(variable, value) * b.evaluate(variable, value),
            Self::Power(base, exponent) => raise(base.evaluate(variable, value), *exponent),
        }
    }

    /// `(place, offset, scale)`, if this is `offset + scale * value` for the value in that place.
    pub(super) fn as_line(&self, values: usize) -> Option<(usize, f64, f64)> {
        let mut places = Vec::new();
        if !self.list_values(&mut places) || self.degree(&vec![1; values]).ok()? > 1 {
            return None;
        }
        let place = places.first().copied().unwrap_or(0);
        let identity = Polynomial::new(&[0.0, 1.0]);
        let line = self.evaluate(&|| identity, &|_| identity);
        places.iter().all(|&other| other == place).then(|| (place, line.at(0.0), line.derivative().at(0.0)))
    }

    /// False if it names the variable.
    fn list_values(&self, places: &mut Vec<usize>) -> bool {
        match self {
            Self::Constant(_) => true,
            Self::Variable => false,
            Self::Value(place) => {
                places.push(*place);
                true
            }
            Self::Sum(a, b) | Self::Product(a, b) => a.list_values(places) && b.list_values(places),
            Self::Power(base, _) => base.list_values(places),
        }
    }
}

fn raise<T: Number>(base: T, exponent: u32) -> T {
    match exponent {
        0 => T::constant(1.0),
        1 => base,
        _ if exponent.is_multiple_of(2) => raise(base * base, exponent / 2),
        _ => raise(base * base, exponent / 2) * base,
    }
}

impl Add for Formula {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::Sum(Box::new(self), Box::new(other))
    }
}

impl Mul for Formula {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::Product(Box::new(self), Box::new(other))
    }
}

impl Neg for Formula {
    type Output = Self;

    fn neg(self) -> Self {
        if let Self::Constant(constant) = self { Self::Constant(-constant) } else { Self::Constant(-1.0) * self }
    }
}

impl Sub for Formula {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}
