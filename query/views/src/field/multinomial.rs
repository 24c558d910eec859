//! Polynomials in several variables.

use std::array;

use super::extent::{Extent, MAX_VARIABLES, Point, dot};
use crate::curve::Formula;

/// The power of each variable in a term.
pub(super) type Powers = [usize; MAX_VARIABLES];

/// The terms up to a degree, lowest first. Within a degree, higher powers of earlier variables come first.
pub(super) fn monomials(variables: usize, degree: usize) -> Vec<Powers> {
    let (mut all, mut from) = (vec![[0; MAX_VARIABLES]], 0);
    for _ in 0..degree {
        let previous = from..all.len();
        from = previous.end;
        for place in previous {
            let powers = all[place];
            let last = powers.iter().rposition(|&power| power > 0).unwrap_or(0);
            all.extend(
                (last..variables).map(|raised| array::from_fn(|axis| powers[axis] + usize::from(axis == raised))),
            );
        }
    }
    all
}

#[inline]
pub(super) fn monomial(powers: &Powers, point: &Point) -> f64 {
    powers.iter().zip(point).fold(1.0, |product, (&power, x)| (0..power).fold(product, |product, _| product * x))
}

#[derive(Clone, Debug)]
pub(super) struct Multinomial {
    /// One more than the greatest power of each variable.
    sizes: Powers,
    /// The first variable's power changes fastest.
    coefficients: Vec<f64>,
}

/// A polynomial in a box, as its tangent plane at the centre and bounds on the rest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tangent {
    pub slope: Point,
    /// Throughout the box, the polynomial less `slope · point` is between these.
    pub low: f64,
    pub high: f64,
    pub least: f64,
    pub greatest: f64,
    /// How much each variable has to do with the distance from `low` to `high`.
    pub bends: Point,
}

impl Multinomial {
    pub fn zero(sizes: Powers) -> Self {
        Self { sizes, coefficients: vec![0.0; sizes.iter().product()] }
    }

    pub fn new(terms: &[Powers], coefficients: &[f64]) -> Self {
        let terms = || terms.iter().zip(coefficients).filter(|(_, coefficient)| **coefficient != 0.0);
        let size = |axis: usize| terms().map(|(powers, _)| powers[axis]).max().unwrap_or(0) + 1;
        let mut new = Self::zero(array::from_fn(size));
        terms().for_each(|(powers, coefficient)| *new.coefficient_mut(powers) = *coefficient);
        new
    }

    pub fn constant(value: f64) -> Self {
        Self { sizes: [1; MAX_VARIABLES], coefficients: vec![value] }
    }

    /// `centre + radius * x`, for the variable on that axis.
    pub fn line(axis: usize, centre: f64, radius: f64) -> Self {
        Self { sizes: array::from_fn(|own| 1 + usize::from(own == axis)), coefficients: vec![centre, radius] }
    }

    pub fn of(formula: &Formula, value: &impl Fn(usize) -> Self) -> Self {
        match formula {
            Formula::Constant(constant) => Self::constant(*constant),
            Formula::Variable => value(0),
            Formula::Value(place) => value(*place),
            Formula::Sum(a, b) => Self::of(a, value).plus(&Self::of(b, value)),
            Formula::Product(a, b) => Self::of(a, value).times(&Self::of(b, value)),
            Formula::Power(base, exponent) => match Self::of(base, value) {
                base if base.coefficients.len() == 1 => Self::constant(base.coefficients[0].powf(f64::from(*exponent))),
                base => (0..*exponent).fold(Self::constant(1.0), |product, _| product.times(&base)),
            },
        }
    }

    #[inline]
    fn place(&self, powers: &Powers) -> usize {
        powers.iter().zip(self.sizes).rev().fold(0, |place, (power, size)| place * size + power)
    }

    pub fn coefficient(&self, powers: &Powers) -> f64 {
        let is_held = powers.iter().zip(self.sizes).all(|(&power, size)| power < size);
        if is_held { self.coefficients[self.place(powers)] } else { 0.0 }
    }

    #[inline]
    fn coefficient_mut(&mut self, powers: &Powers) -> &mut f64 {
        let place = self.place(powers);
        &mut self.coefficients[place]
    }

    /// Those that are not zero.
    #[inline]
    pub fn terms(&self) -> impl Iterator<Item = (Powers, f64)> {
        let mut next = [0; MAX_VARIABLES];
        self.coefficients.iter().filter_map(move |&coefficient| {
            let powers = next;
            for (power, size) in next.iter_mut().zip(self.sizes) {
                *power += 1;
                if *power < size {
                    break;
                }
                *power = 0;
            }
            (coefficient != 0.0).then_some((powers, coefficient))
        })
    }

    pub fn is_finite(&self) -> bool {
        self.coefficients.iter().all(|coefficient| coefficient.is_finite())
    }

    pub fn at(&self, point: &Point) -> f64 {
        self.terms().map(|(powers, coefficient)| coefficient * monomial(&powers, point)).sum()
    }

    fn plus(&self, other: &Self) -> Self {
        let mut sum = Self::zero(array::from_fn(|axis| self.sizes[axis].max(other.sizes[axis])));
        self.terms()
            .chain(other.terms())
            .for_each(|(powers, coefficient)| *sum.coefficient_mut(&powers) += coefficient);
        sum
    }

    fn times(&self, other: &Self) -> Self {
        let mut product = Self::zero(array::from_fn(|axis| self.sizes[axis] + other.sizes[axis] - 1));
        for (own_powers, own) in self.terms() {
            for (powers, coefficient) in other.terms() {
                *product.coefficient_mut(&array::from_fn(|axis| own_powers[axis] + powers[axis])) += own * coefficient;
            }
        }
        product
    }

    /// The polynomial whose value at `x` is this one's at `centre + radii * x`.
    pub fn moved(mut self, centre: Point, radii: Point) -> Self {
        let mut stride = 1;
        for (axis, size) in self.sizes.into_iter().enumerate().filter(|(_, size)| *size > 1) {
            for block in self.coefficients.chunks_exact_mut(stride * size) {
                for done in 1..size {
                    for place in (done * stride..size * stride).rev() {
                        block[place - stride] += centre[axis] * block[place];
                    }
                }
                for power in 1..size {
                    block[power * stride..].iter_mut().for_each(|coefficient| *coefficient *= radii[axis]);
                }
            }
            stride *= size;
        }
        self
    }

    /// The distance from `low` to `high` falls with the square of the box's width.
    pub fn tangent(&self, extent: &Extent) -> Tangent {
        let (centre, radii) = (extent.centre(), extent.radii());
        let (mut slope, mut bends) = ([0.0; MAX_VARIABLES], [0.0; MAX_VARIABLES]);
        let (mut low, mut high, mut reach) = (0.0, 0.0, 0.0);
        for (powers, coefficient) in self.clone().moved(centre, radii).terms() {
            match powers.iter().sum::<usize>() {
                0 => (low, high) = (low + coefficient, high + coefficient),
                1 => {
                    let axis = powers.iter().take_while(|&&power| power == 0).count();
                    slope[axis] = coefficient / radii[axis];
                    reach += coefficient.abs();
                }
                _ => {
                    let is_even = powers.iter().all(|power| power.is_multiple_of(2));
                    low += if is_even { coefficient.min(0.0) } else { -coefficient.abs() };
                    high += if is_even { coefficient.max(0.0) } else { coefficient.abs() };
                    bends.iter_mut().zip(powers).for_each(|(bend, power)| *bend += coefficient.abs() * power as f64);
                }
            }
        }
        let at_centre = dot(slope, centre);
        Tangent {
            slope,
            low: low - at_centre,
            high: high - at_centre,
            least: low - reach,
            greatest: high + reach,
            bends,
        }
    }
}
