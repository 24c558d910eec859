//! Convex sets that planes cut from a box, and exact integrals over them.

use std::array;

use super::extent::{Extent, MAX_VARIABLES, Point, difference, dot, each};
use super::multinomial::{Powers, monomial, monomials};

/// A corner is on a plane if it is this near, as a share of the terms that locate it.
const ON_PLANE: f64 = 1e-14;

/// The points at which `slope · point + offset` is not above zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HalfSpace {
    pub slope: Point,
    pub offset: f64,
}

#[derive(Clone, Debug)]
pub(super) enum Shape {
    /// With its number of variables.
    Box(Extent, usize),
    /// The corners, anticlockwise.
    Polygon(Vec<Point>),
    /// In more than two variables, one more corner each than there are variables.
    Simplices(Vec<Point>, usize),
}

/// The integral over a set of each term up to a degree.
pub(super) struct Moments {
    pub terms: Vec<Powers>,
    /// The weights of a simplex's corners in a point, and that point's share of the integral.
    rule: Vec<([f64; MAX_VARIABLES + 1], f64)>,
}

impl HalfSpace {
    pub fn opposite(&self) -> Self {
        Self { slope: self.slope.map(|slope| -slope), offset: -self.offset }
    }

    /// For points of the unit box.
    #[inline]
    fn height(&self) -> impl Fn(&Point) -> f64 {
        let margin = ON_PLANE * (self.offset.abs() + self.slope.iter().map(|slope| slope.abs()).sum::<f64>());
        move |point| Some(dot(self.slope, *point) + self.offset).filter(|height| height.abs() > margin).unwrap_or(0.0)
    }
}

impl Shape {
    /// `None` if nothing is left but a part of the boundary.
    pub fn clipped(&self, half: &HalfSpace) -> Option<Self> {
        let height = half.height();
        match self {
            Self::Box(extent, variables) => {
                let corner = |sign: f64| {
                    array::from_fn(
                        |axis| if half.slope[axis] * sign > 0.0 { extent.high[axis] } else { extent.low[axis] },
                    )
                };
                if height(&corner(1.0)) <= 0.0 {
                    Some(self.clone())
                } else if height(&corner(-1.0)) >= 0.0 {
                    None
                } else if *variables == 2 {
                    clip_polygon(&rectangle(extent), height).map(Self::Polygon)
                } else {
                    Self::Simplices(simplices(extent, *variables), *variables).clipped(half)
                }
            }
            Self::Polygon(corners) => clip_polygon(corners, height).map(Self::Polygon),
            Self::Simplices(corners, variables) => {
                let mut kept = Vec::with_capacity(2 * corners.len());
                for simplex in corners.chunks_exact(variables + 1) {
                    let corner =
                        |place: usize| simplex.get(place).map_or_else(Default::default, |at| (*at, height(at)));
                    clip_simplex(array::from_fn(corner), variables + 1, &mut kept);
                }
                (!kept.is_empty()).then_some(Self::Simplices(kept, *variables))
            }
        }
    }

    pub fn for_each_corner(&self, visit: impl FnMut(Point)) {
        match self {
            Self::Box(extent, variables) => {
                let side =
                    |bits: usize, axis: usize| if bits >> axis & 1 == 1 { extent.high } else { extent.low }[axis];
                (0..1 << variables).map(|bits| array::from_fn(|axis| side(bits, axis))).for_each(visit);
            }
            Self::Polygon(corners) | Self::Simplices(corners, _) => corners.iter().copied().for_each(visit),
        }
    }

    pub fn size(&self) -> f64 {
        if let Self::Box(extent, variables) = self {
            return (0..*variables).map(|axis| extent.width(axis)).product();
        }
        let mut size = 0.0;
        self.for_each_simplex(|simplex| size += simplex_size(simplex));
        size
    }

    fn for_each_simplex(&self, mut visit: impl FnMut(&[Point])) {
        match self {
            Self::Box(extent, variables) => simplices(extent, *variables).chunks_exact(variables + 1).for_each(visit),
            Self::Polygon(corners) => corners[1..].windows(2).for_each(|side| visit(&[corners[0], side[0], side[1]])),
            Self::Simplices(corners, variables) => corners.chunks_exact(variables + 1).for_each(visit),
        }
    }
}

impl Moments {
    /// Grundmann and Möller's rule, which is exact for polynomials up to the degree.
    pub fn new(variables: usize, degree: usize) -> Self {
        let factorial = |n: usize| (1..=n).map(|factor| factor as f64).product::<f64>();
        let (levels, mut rule) = (degree / 2, Vec::new());
        let exact = 2 * levels + 1;
        for level in 0..=levels {
            let (parts, steps) = ((exact + variables - 2 * level) as f64, levels - level);
            let weight = (-1f64).powi(level as i32) * parts.powi(exact as i32) * factorial(variables)
                / (4f64.powi(levels as i32) * factorial(level) * factorial(exact + variables - level));
            for powers in monomials(variables, steps) {
                let rest = steps - powers.iter().sum::<usize>();
                let share =
                    |corner: usize| (2 * if corner == 0 { rest } else { powers[corner - 1] } + 1) as f64 / parts;
                rule.push((array::from_fn(share), weight));
            }
        }
        Self { terms: monomials(variables, degree), rule }
    }

    /// Adds the shape's integral of each term to its sum.
    pub fn add(&self, shape: &Shape, sums: &mut [f64]) {
        if let Shape::Box(extent, _) = shape {
            let size = shape.size();
            for (sum, powers) in sums.iter_mut().zip(&self.terms) {
                let means =
                    (0..MAX_VARIABLES).map(|axis| mean_power(extent.low[axis], extent.high[axis], powers[axis]));
                *sum += size * means.product::<f64>();
            }
            return;
        }
        shape.for_each_simplex(|simplex| {
            let size = simplex_size(simplex);
            for (shares, weight) in &self.rule {
                let point = array::from_fn(|axis| simplex.iter().zip(shares).map(|(at, share)| at[axis] * share).sum());
                let weight = size * weight;
                sums.iter_mut().zip(&self.terms).for_each(|(sum, powers)| *sum += weight * monomial(powers, &point));
            }
        });
    }
}

/// The mean of a power between two numbers, without the difference that would cancel when they are near.
fn mean_power(low: f64, high: f64, power: usize) -> f64 {
    let (sum, _) = (0..power).fold((1.0, 1.0), |(sum, raised), _| (sum * high + raised * low, raised * low));
    sum / (power + 1) as f64
}

fn rectangle(Extent { low, high }: &Extent) -> [Point; 4] {
    [(low, low), (high, low), (high, high), (low, high)].map(|(x, y)| [x[0], y[1], 0.0, 0.0])
}

/// One for each order in which a path from the lowest corner to the highest can take the axes.
fn simplices(extent: &Extent, variables: usize) -> Vec<Point> {
    fn walk(high: &Point, path: &mut Vec<Point>, untaken: usize, all: &mut Vec<Point>) {
        if untaken == 0 {
            all.extend(&*path);
        }
        for axis in (0..MAX_VARIABLES).filter(|axis| untaken >> axis & 1 == 1) {
            let mut next = path[path.len() - 1];
            next[axis] = high[axis];
            path.push(next);
            walk(high, path, untaken ^ (1 << axis), all);
            path.pop();
        }
    }
    let mut all = Vec::new();
    walk(&extent.high, &mut vec![extent.low], (1 << variables) - 1, &mut all);
    all
}

fn crossing((from, from_height): (Point, f64), (to, to_height): (Point, f64)) -> Point {
    let share = from_height / (from_height - to_height);
    each(from, to, |from, to| from + share * (to - from))
}

fn clip_polygon(corners: &[Point], height: impl Fn(&Point) -> f64) -> Option<Vec<Point>> {
    let (mut kept, mut is_below, mut is_above) = (Vec::with_capacity(corners.len() + 1), false, false);
    let mut last = corners.last().map(|corner| (*corner, height(corner)))?;
    for next in corners.iter().map(|corner| (*corner, height(corner))) {
        if (last.1 < 0.0 && next.1 > 0.0) || (last.1 > 0.0 && next.1 < 0.0) {
            kept.push(crossing(last, next));
        }
        if next.1 <= 0.0 {
            kept.push(next.0);
        }
        (is_below, is_above, last) = (is_below || next.1 < 0.0, is_above || next.1 > 0.0, next);
    }
    (is_below || !is_above).then_some(kept)
}

/// Cuts an edge that crosses the plane, which gives two simplices, until none does.
fn clip_simplex(corners: [(Point, f64); MAX_VARIABLES + 1], count: usize, kept: &mut Vec<Point>) {
    let Some(above) = corners.iter().position(|corner| corner.1 > 0.0) else {
        return kept.extend(corners[..count].iter().map(|corner| corner.0));
    };
    let Some(below) = corners.iter().position(|corner| corner.1 < 0.0) else { return };
    for replaced in [above, below] {
        let mut part = corners;
        part[replaced] = (crossing(corners[above], corners[below]), 0.0);
        clip_simplex(part, count, kept);
    }
}

#[inline]
fn simplex_size(corners: &[Point]) -> f64 {
    let [a, b] = [1, 2].map(|corner| difference(corners[corner], corners[0]));
    let minor = |a: Point, b: Point, i: usize, j: usize| a[i] * b[j] - a[j] * b[i];
    match corners[3..] {
        [] => minor(a, b, 0, 1).abs() / 2.0,
        [c] => {
            dot(difference(c, corners[0]), [minor(a, b, 1, 2), minor(a, b, 2, 0), minor(a, b, 0, 1), 0.0]).abs() / 6.0
        }
        [c, d, ..] => {
            let [c, d] = [c, d].map(|corner| difference(corner, corners[0]));
            let pairs = [[0, 1, 2, 3], [0, 2, 3, 1], [0, 3, 1, 2], [1, 2, 0, 3], [1, 3, 2, 0], [2, 3, 0, 1]];
            pairs.iter().map(|&[i, j, k, l]| minor(a, b, i, j) * minor(c, d, k, l)).sum::<f64>().abs() / 24.0
        }
    }
}
