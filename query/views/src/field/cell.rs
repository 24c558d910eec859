//! The convex sets on which a field has one polynomial: boxes, less what straight lines cut off in the first two
//! variables.

use serde::{Deserialize, Serialize};

use super::extent::{Extent, Point, difference, dot, each};
use super::shape::{HalfSpace, Shape};

/// A line, with the side of it that is outside.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Face {
    pub through: [f64; 2],
    pub outwards: [f64; 2],
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cell {
    /// Infinite where the field extrapolates.
    pub bounds: Extent,
    pub faces: Vec<Face>,
    /// The place of its polynomial in the field.
    pub model: usize,
}

impl Face {
    pub fn new(through: Point, outwards: Point) -> Self {
        Self { through: [through[0], through[1]], outwards: [outwards[0], outwards[1]] }
    }

    /// With the inside on the left.
    pub fn along(from: Point, to: Point) -> Self {
        Self::new(from, [to[1] - from[1], from[0] - to[0], 0.0, 0.0])
    }

    pub fn normal(&self) -> Point {
        [self.outwards[0], self.outwards[1], 0.0, 0.0]
    }

    /// Above zero outside.
    pub fn height(&self, point: &Point) -> f64 {
        self.outwards[0] * (point[0] - self.through[0]) + self.outwards[1] * (point[1] - self.through[1])
    }

    /// The most by which moving a point within these distances changes its height.
    pub fn reach(&self, distances: Point) -> f64 {
        dot(self.normal().map(f64::abs), distances)
    }

    /// In coordinates that run from -1 to 1 across a box.
    pub fn in_frame(&self, frame: &Extent) -> HalfSpace {
        let slope = each(self.normal(), frame.radii(), |normal, radius| normal * radius);
        HalfSpace { slope, offset: self.height(&frame.centre()) }
    }
}

impl Cell {
    pub fn contains(&self, point: &Point, slack: Point) -> bool {
        self.bounds.widened(slack).meets(&Extent { low: *point, high: *point })
            && self.faces.iter().all(|face| face.height(point) <= face.reach(slack))
    }

    /// The part inside these faces too, with bounds that fit it. The bounds must be finite. `None` if nothing is left.
    pub fn cut(mut self, faces: &[Face], slack: Point) -> Option<Self> {
        let (centre, radii) = (self.bounds.centre(), self.bounds.radii());
        self.faces.extend(faces.iter().filter(|face| face.height(&centre) + face.reach(radii) > 0.0));
        let mut shape = Shape::Box(Extent::UNIT, 2);
        for face in &self.faces {
            let mut half = face.in_frame(&self.bounds);
            half.offset -= face.reach(slack);
            shape = shape.clipped(&half)?;
        }
        if let Shape::Polygon(corners) = shape {
            let inner = Extent::around(corners);
            for (axis, radius) in radii.into_iter().enumerate().take(2) {
                self.bounds.low[axis] += (inner.low[axis] + 1.0) * radius;
                self.bounds.high[axis] -= (1.0 - inner.high[axis]) * radius;
            }
        }
        Some(self)
    }
}

/// The faces of the convex hull, in the first two variables, of points that are in order.
pub(super) fn hull(points: impl DoubleEndedIterator<Item = Point> + Clone) -> Vec<Face> {
    fn chain(points: impl Iterator<Item = Point>) -> Vec<Point> {
        let mut chain: Vec<Point> = Vec::new();
        for point in points {
            while let [.., before, last] = chain[..]
                && Face::along(before, last).height(&point) >= 0.0
            {
                chain.pop();
            }
            chain.push(point);
        }
        chain
    }
    let chains = [chain(points.clone()), chain(points.rev())];
    let sides = chains.iter().flat_map(|chain| chain.windows(2));
    // The bounds do the work of those that follow an axis.
    let slanted = sides.filter(|side| difference(side[0], side[1])[..2].iter().all(|step| *step != 0.0));
    slanted.map(|side| Face::along(side[0], side[1])).collect()
}
