//! Convex sets that planes cut from a box.

use std::array;

use super::extent::{Extent, MAX_VARIABLES, Point, difference, dot, each, flat_dot};

/// A corner is on a plane if it is this near, as a share of the terms that locate it.
const ON_PLANE: f64 = 1e-14;

/// The points at which `slope · point + offset` is not above zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct HalfSpace {
    pub slope: Point,
    pub offset: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Shape {
    /// With its number of variables.
    Box(Extent, usize),
    /// The corners, anticlockwise.
    Polygon(Vec<Point>),
    /// In more than two variables, one more corner each than there are variables.
    Simplices(Vec<Point>, usize),
}

impl HalfSpace {
    pub fn opposite(&self) -> Self {
        Self { slope: self.slope.map(|slope| -slope), offset: -self.offset }
    }

    /// Whether a box is in it, unless its plane goes through the box.
    #[inline]
    pub fn verdict(&self, centre: Point, radii: Point) -> Option<bool> {
        let (height, reach) = (dot(self.slope, centre) + self.offset, dot(self.slope.map(f64::abs), radii));
        let margin = self.margin();
        (height + reach <= margin || height - reach >= -margin).then_some(height + reach <= margin)
    }

    /// For points of the unit box.
    #[inline]
    fn margin(&self) -> f64 {
        ON_PLANE * (self.offset.abs() + self.slope.iter().map(|slope| slope.abs()).sum::<f64>())
    }

    /// `product` is a dot product in enough of the variables.
    #[inline]
    fn height(&self, product: impl Fn(Point, Point) -> f64) -> impl Fn(&Point) -> f64 {
        let margin = self.margin();
        move |point| Some(product(self.slope, *point) + self.offset).filter(|own| own.abs() > margin).unwrap_or(0.0)
    }
}

impl Shape {
    /// `None` if nothing is left but a part of the boundary.
    pub fn clipped(&self, half: &HalfSpace) -> Option<Self> {
        match self {
            Self::Box(extent, variables) => match half.verdict(extent.centre(), extent.radii()) {
                Some(is_inside) => is_inside.then(|| self.clone()),
                None if *variables == 2 => clip_polygon(&rectangle(extent), half).map(Self::Polygon),
                None => Self::Simplices(simplices(extent, *variables), *variables).clipped(half),
            },
            Self::Polygon(corners) => clip_polygon(corners, half).map(Self::Polygon),
            Self::Simplices(corners, variables) => {
                let height = half.height(dot);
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

    /// Whether a shape in two variables has corners on both sides.
    #[inline]
    pub fn is_parted_by(&self, half: &HalfSpace) -> bool {
        let height = half.height(flat_dot);
        self.with_corners(|corners| {
            corners.iter().any(|at| height(at) < 0.0) && corners.iter().any(|at| height(at) > 0.0)
        })
    }

    /// For a shape in two variables, whose corners are then anticlockwise.
    #[inline]
    pub fn with_corners<T>(&self, visit: impl FnOnce(&[Point]) -> T) -> T {
        match self {
            Self::Box(extent, _) => visit(&rectangle(extent)),
            Self::Polygon(corners) | Self::Simplices(corners, _) => visit(corners),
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

    pub fn for_each_simplex(&self, mut visit: impl FnMut(&[Point])) {
        match self {
            Self::Box(extent, variables) => simplices(extent, *variables).chunks_exact(variables + 1).for_each(visit),
            Self::Polygon(corners) => corners[1..].windows(2).for_each(|side| visit(&[corners[0], side[0], side[1]])),
            Self::Simplices(corners, variables) => corners.chunks_exact(variables + 1).for_each(visit),
        }
    }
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

fn clip_polygon(corners: &[Point], half: &HalfSpace) -> Option<Vec<Point>> {
    let height = half.height(flat_dot);
    let (mut kept, mut is_below, mut is_above) = (Vec::with_capacity(corners.len() + 1), false, false);
    let mut last = corners.last().map(|corner| (corner, height(corner)))?;
    for next in corners.iter().map(|corner| (corner, height(corner))) {
        if next.1 > 0.0 {
            is_above = true;
            if last.1 < 0.0 {
                kept.push(crossing((*last.0, last.1), (*next.0, next.1)));
            }
        } else {
            is_below |= next.1 < 0.0;
            if last.1 > 0.0 && next.1 < 0.0 {
                kept.push(crossing((*last.0, last.1), (*next.0, next.1)));
            }
            kept.push(*next.0);
        }
        last = next;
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
pub(super) fn simplex_size(corners: &[Point]) -> f64 {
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
