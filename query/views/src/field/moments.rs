//! The integral of each term of a polynomial over boxes, simplices and segments of conics.

use std::array;
use std::f64::consts::PI;
use std::sync::OnceLock;

use super::extent::{MAX_VARIABLES, Point, each};
use super::multinomial::{Powers, monomial, monomials};
use super::shape::{Shape, simplex_size};
use crate::polynomial::MAX_DEGREE;

/// A segment is cut up until its fullness is within this of a parabola's, where its rule is right to 12 digits.
const NEARLY_PARABOLIC: f64 = 0.25;
/// The points along such a segment that its area needs.
const SEGMENT_POINTS: usize = 6;

/// Rules for the terms up to a degree. Each method adds its set's integrals, times a weight, to a sum for each term.
pub(super) struct Moments {
    pub terms: Vec<Powers>,
    /// Whether they are of degree two or less in two variables.
    pub are_of_conics: bool,
    /// The weights of a simplex's corners in a point, and that point's share of the integral.
    simplex: Vec<([f64; MAX_VARIABLES + 1], f64)>,
    /// Points and their weights, from a segment's apex to its chord, and from side to side.
    along: Vec<(f64, f64)>,
    across: Vec<(f64, f64)>,
}

/// What a chord cuts off a conic: the points `middle + u * half + v * rise` with `u² ≤ (1 - v)(1 + fullness * v)` and
/// `v` from 0 to 1. The fullness is -1 for a triangle, 0 for a parabola and 1 for half an ellipse.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    pub middle: Point,
    pub half: Point,
    pub rise: Point,
    pub fullness: f64,
}

impl Moments {
    pub fn of(variables: usize, degree: usize) -> &'static Self {
        static ALL: [[OnceLock<Moments>; MAX_DEGREE + 1]; MAX_VARIABLES + 1] =
            [const { [const { OnceLock::new() }; _] }; _];
        ALL[variables][degree].get_or_init(|| {
            let along = gauss_legendre(2 * (SEGMENT_POINTS + degree.div_ceil(2)));
            Self {
                terms: monomials(variables, degree),
                are_of_conics: variables == 2 && degree <= 2,
                simplex: grundmann_moller(variables, degree),
                along: along.into_iter().filter(|(point, _)| *point > 0.0).collect(),
                across: gauss_legendre(degree / 2 + 1),
            }
        })
    }

    pub fn add(&self, shape: &Shape, weight: f64, sums: &mut [f64]) {
        match shape {
            Shape::Box(extent, _) => {
                let size = weight * shape.size();
                for (sum, powers) in sums.iter_mut().zip(&self.terms) {
                    let mean = |axis: usize| mean_power(extent.low[axis], extent.high[axis], powers[axis]);
                    *sum += size * (0..MAX_VARIABLES).map(mean).product::<f64>();
                }
            }
            _ => shape.for_each_simplex(|simplex| self.add_simplex(simplex, weight, sums)),
        }
    }

    #[inline]
    pub fn add_simplex(&self, corners: &[Point], weight: f64, sums: &mut [f64]) {
        let size = weight * simplex_size(corners);
        if let [sum] = sums {
            return *sum += size;
        }
        for (shares, own) in &self.simplex {
            let point = array::from_fn(|axis| corners.iter().zip(shares).map(|(at, share)| at[axis] * share).sum());
            self.add_point(point, size * own, sums);
        }
    }

    /// The fullness must be above -1.
    pub fn add_segment(&self, segment: &Segment, weight: f64, sums: &mut [f64]) {
        let Segment { middle, half, rise, fullness } = *segment;
        let step = |u: f64, v: f64| each(half, rise, |half, rise| u * half + v * rise);
        let place = |u, v| each(middle, step(u, v), |middle, step| middle + step);
        if fullness.abs() > NEARLY_PARABOLIC {
            // A triangle to the apex leaves two segments that are nearer to parabolas.
            self.add_simplex(&[place(-1.0, 0.0), place(1.0, 0.0), place(0.0, 1.0)], weight, sums);
            let root = (1.0 + fullness).sqrt();
            for side in [-0.5, 0.5] {
                let rise = step(side * fullness / (root + 1.0), 0.5 / (root + 1.0));
                let fullness = (root - 1.0) / (root + 1.0);
                let part = Segment { middle: place(side, 0.5), half: step(side, -0.5), rise, fullness };
                self.add_segment(&part, weight, sums);
            }
            return;
        }
        let size = weight * (half[0] * rise[1] - half[1] * rise[0]).abs();
        // With v = 1 - s², the width has no square root at the apex.
        for &(s, own) in &self.along {
            let v = 1.0 - s * s;
            let width = s * (1.0 + fullness * v).sqrt();
            let strip = size * own * 2.0 * s * width;
            match sums {
                [area] => *area += 2.0 * strip,
                _ => self.across.iter().for_each(|&(u, own)| self.add_point(place(u * width, v), strip * own, sums)),
            }
        }
    }

    #[inline]
    fn add_point(&self, point: Point, weight: f64, sums: &mut [f64]) {
        let [x, y, ..] = point;
        match sums.len() {
            // Only degree two in two variables has so many terms.
            6 => sums.iter_mut().zip([1.0, x, y, x * x, x * y, y * y]).for_each(|(sum, term)| *sum += weight * term),
            _ => sums.iter_mut().zip(&self.terms).for_each(|(sum, powers)| *sum += weight * monomial(powers, &point)),
        }
    }
}

/// A rule on a simplex that is exact for polynomials up to the degree.
fn grundmann_moller(variables: usize, degree: usize) -> Vec<([f64; MAX_VARIABLES + 1], f64)> {
    let factorial = |n: usize| (1..=n).map(|factor| factor as f64).product::<f64>();
    let (levels, mut rule) = (degree / 2, Vec::new());
    let exact = 2 * levels + 1;
    for level in 0..=levels {
        let (parts, steps) = ((exact + variables - 2 * level) as f64, levels - level);
        let weight = (-1f64).powi(level as i32) * parts.powi(exact as i32) * factorial(variables)
            / (4f64.powi(levels as i32) * factorial(level) * factorial(exact + variables - level));
        for powers in monomials(variables, steps) {
            let rest = steps - powers.iter().sum::<usize>();
            let share = |corner: usize| (2 * if corner == 0 { rest } else { powers[corner - 1] } + 1) as f64 / parts;
            rule.push((array::from_fn(share), weight));
        }
    }
    rule
}

/// So many points between -1 and 1, with their weights. They are a Legendre polynomial's roots, by Newton's method.
fn gauss_legendre(count: usize) -> Vec<(f64, f64)> {
    let n = count as f64;
    let value_and_slope = |x: f64| {
        let orders = (0..count).map(|order| order as f64);
        let (last, value) =
            orders.fold((0.0, 1.0), |(last, own), k| (own, ((2.0 * k + 1.0) * x * own - k * last) / (k + 1.0)));
        (value, n * (x * value - last) / (x * x - 1.0))
    };
    let point = |place: usize| {
        let mut x = (PI * (place as f64 + 0.75) / (n + 0.5)).cos();
        for _ in 0..6 {
            let (value, slope) = value_and_slope(x);
            x -= value / slope;
        }
        (x, 2.0 / ((1.0 - x * x) * value_and_slope(x).1.powi(2)))
    };
    (0..count).map(point).collect()
}

/// The mean of a power between two numbers, without the difference that would cancel when they are near.
fn mean_power(low: f64, high: f64, power: usize) -> f64 {
    let (sum, _) = (0..power).fold((1.0, 1.0), |(sum, raised), _| (sum * high + raised * low, raised * low));
    sum / (power + 1) as f64
}
