//! Polynomials in one variable, held without allocation.

use std::ops::{Add, Mul, Sub};

/// The greatest degree of a polynomial.
pub const MAX_DEGREE: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Polynomial {
    /// From the constant up, and zero from `terms` on.
    coefficients: [f64; MAX_DEGREE + 1],
    terms: usize,
}

impl Polynomial {
    /// From the constant up. Panics beyond [`MAX_DEGREE`], as a product does.
    #[inline]
    pub fn new(given: &[f64]) -> Self {
        let mut coefficients = [0.0; MAX_DEGREE + 1];
        coefficients[..given.len()].copy_from_slice(given);
        Self { coefficients, terms: given.len().max(1) }
    }

    #[inline]
    pub fn coefficients(&self) -> &[f64] {
        &self.coefficients[..self.terms]
    }

    #[inline]
    pub fn at(&self, x: f64) -> f64 {
        horner(self.coefficients(), x)
    }

    /// The sum of the terms' sizes, to which the rounding of [`Self::at`] is in proportion.
    pub fn magnitude(&self, x: f64) -> f64 {
        self.coefficients().iter().rev().fold(0.0, |sum, term| sum * x.abs() + term.abs())
    }

    #[must_use]
    pub fn derivative(&self) -> Self {
        let mut slope = Self { terms: (self.terms - 1).max(1), ..Self::new(&[]) };
        (1..self.terms).for_each(|power| slope.coefficients[power - 1] = self.coefficients[power] * power as f64);
        slope
    }

    /// The polynomial whose value at `x` is this one's at `x + by`.
    #[must_use]
    #[inline]
    pub fn shifted(mut self, by: f64) -> Self {
        if by != 0.0 {
            for done in 1..self.terms {
                (done..self.terms)
                    .rev()
                    .for_each(|power| self.coefficients[power - 1] += by * self.coefficients[power]);
            }
        }
        self
    }

    #[inline]
    pub fn integral(&self, from: f64, to: f64) -> f64 {
        // Measured from `from`, so that a short stretch far from zero is not the difference of two large numbers.
        let (local, length) = (self.shifted(from), to - from);
        let terms = local.coefficients().iter().enumerate().rev();
        terms.fold(0.0, |sum, (power, term)| (sum + term / (power + 1) as f64) * length)
    }

    /// Where the sign changes strictly between `from` and `to`, in order.
    pub fn roots(&self, from: f64, to: f64) -> Vec<f64> {
        let (mut roots, mut last) = (Vec::new(), (from, self.at(from)));
        for next in self.turns(from, to).into_iter().chain([to]).map(|x| (x, self.at(x))) {
            if next.1 != 0.0 {
                if last.1 != 0.0 && (last.1 < 0.0) != (next.1 < 0.0) {
                    roots.push(self.root_between(last, next));
                }
                last = next;
            }
        }
        roots
    }

    /// The local extremes strictly between `from` and `to`, in order. The polynomial is monotone between them.
    #[inline]
    pub fn turns(&self, from: f64, to: f64) -> Vec<f64> {
        if self.terms <= 2 { Vec::new() } else { self.derivative().roots(from, to) }
    }

    /// The one root between two points, in order, whose values have opposite signs.
    pub fn root_between(&self, (mut low, at_low): (f64, f64), (mut high, at_high): (f64, f64)) -> f64 {
        let mut x = (low + (high - low) * (at_low / (at_low - at_high))).max(low).min(high);
        if self.terms <= 2 {
            return x;
        }
        // Newton's steps, or a halving where one leaves the bracket or gains too little.
        let (slope, mut last_step) = (self.derivative(), high - low);
        for _ in 0..200 {
            let value = self.at(x);
            *(if (value < 0.0) == (at_low < 0.0) { &mut low } else { &mut high }) = x;
            let newton = x - value / slope.at(x);
            if value == 0.0 || newton == x {
                break;
            }
            let is_good = low < newton && newton < high && (newton - x).abs() <= last_step / 2.0;
            let next = if is_good { newton } else { low.midpoint(high) };
            if next <= low || next >= high {
                break;
            }
            (last_step, x) = ((next - x).abs(), next);
        }
        x
    }
}

/// The value at `x` of the polynomial with these coefficients, from the constant up.
#[inline]
pub(crate) fn horner(coefficients: &[f64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, term| sum * x + term)
}

impl Add for Polynomial {
    type Output = Self;

    fn add(mut self, other: Self) -> Self {
        self.terms = self.terms.max(other.terms);
        self.coefficients.iter_mut().zip(other.coefficients()).for_each(|(own, term)| *own += term);
        self
    }
}

impl Sub for Polynomial {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * Self::new(&[-1.0])
    }
}

impl Mul for Polynomial {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let mut product = Self { terms: self.terms + other.terms - 1, ..Self::new(&[]) };
        for (power, own) in self.coefficients().iter().enumerate() {
            let sums = &mut product.coefficients[power..power + other.terms];
            sums.iter_mut().zip(other.coefficients()).for_each(|(sum, term)| *sum += own * term);
        }
        product
    }
}
