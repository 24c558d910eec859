//! The part of a convex polygon on one side of a conic, in closed form.
//!
//! One side of any conic is convex, or for a hyperbola two convex sets that a line parts. What a polygon holds of a
//! convex set is a smaller polygon, and a segment of the conic wherever the outline leaves the set and enters it again.
//! All of it is within the unit box. Where rounding could change how the pieces join, the answer is `None`.

use super::conic::Conic;
use super::extent::{Point, difference, each, flat_dot as dot};
use super::moments::{Moments, Segment};
use super::shape::{HalfSpace, Shape};

/// A side only touches the conic if it dips less than this below zero, as a share of the conic's magnitude.
const TOUCH: f64 = 1e-13;
/// An arc that is this near its chord is straight.
const STRAIGHT: f64 = 1e-14;
/// The direction of a shorter chord is not to be trusted.
const SHORTEST_CHORD: f64 = 1e-7;
/// Nor, below this, is it good enough to place the rest of an ellipse by.
const SHORTEST_GAP: f64 = 1e-4;

/// Sums of moments, to which parts of shapes are added.
pub(super) struct Tally {
    moments: &'static Moments,
    pub sums: Vec<f64>,
    /// The sizes of the curved parts, whether they were added or taken away.
    pub curved: f64,
    /// The most that was left out at corners on the conic.
    pub omitted: f64,
    outline: Vec<Vertex>,
}

/// A corner of the smaller polygon.
#[derive(Clone, Copy)]
struct Vertex {
    at: Point,
    /// If the outline leaves the set here, the corner that it goes on to.
    leaves_for: Option<usize>,
    /// The corner that the outline last passed.
    after: usize,
}

impl Tally {
    pub fn new(moments: &'static Moments) -> Self {
        Self { moments, sums: vec![0.0; moments.terms.len()], curved: 0.0, omitted: 0.0, outline: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.sums.fill(0.0);
        (self.curved, self.omitted) = (0.0, 0.0);
    }

    pub fn add(&mut self, shape: &Shape, weight: f64) {
        if weight != 0.0 {
            self.moments.add(shape, weight, &mut self.sums);
        }
    }

    /// Adds the part of a shape where the conic is below zero, but for the number of whole shapes that it gives. So
    /// wholes that cancel leave no rounding.
    pub fn add_below(&mut self, conic: &Conic, shape: &Shape, weight: f64) -> Option<f64> {
        let conic = conic.scaled(conic.magnitude().recip());
        let (sign, parting) = convex_side(&conic);
        let (conic, before) = (conic.scaled(sign), self.sums[0]);
        let (mut wholes, weight) = (if sign < 0.0 { weight } else { 0.0 }, sign * weight);
        if let Some(parting) = parting.filter(|parting| shape.is_parted_by(parting)) {
            for half in [parting, parting.opposite()].iter().filter_map(|side| shape.clipped(side)) {
                if half.with_corners(|corners| self.add_inside(&conic, corners, weight))? {
                    self.add(&half, weight);
                }
            }
        } else if shape.with_corners(|corners| self.add_inside(&conic, corners, weight))? {
            wholes += weight;
        }
        self.curved += (self.sums[0] - before).abs();
        Some(wholes)
    }

    /// The conic must be below zero on a convex part of the polygon. If that is all of it, this only says so.
    fn add_inside(&mut self, conic: &Conic, corners: &[Point], weight: f64) -> Option<bool> {
        let is_touched = self.trace(conic, corners);
        let Some(&(mut last)) = self.outline.last() else {
            let has_ellipse = self.add_ellipse(conic, corners, weight)?;
            return (has_ellipse || !is_touched).then_some(false);
        };
        if self.outline.iter().all(|vertex| vertex.leaves_for.is_none()) {
            return Some(true);
        }
        let pivot = last.at;
        for place in 0..self.outline.len() {
            let next = self.outline[place];
            if let Some(corner) = last.leaves_for {
                let chord = difference(next.at, last.at);
                if length(chord) >= SHORTEST_CHORD {
                    self.add_arc(conic, last.at, next.at, weight)?;
                } else if next.after == corner {
                    // The arc is within the triangle that the chord cuts off that corner.
                    self.omitted += dot(right_of(chord), difference(corners[corner], last.at)).abs() / 2.0;
                } else {
                    return None;
                }
            }
            if (1..self.outline.len() - 1).contains(&place) {
                self.moments.add_simplex(&[pivot, last.at, next.at], weight, &mut self.sums);
            }
            last = next;
        }
        Some(false)
    }

    /// Lists the corners that are inside, and where the sides cross the conic. True if a side only touches it.
    fn trace(&mut self, conic: &Conic, corners: &[Point]) -> bool {
        self.outline.clear();
        let (mut after, mut is_touched) = (corners.len() - 1, false);
        let mut first = conic.at(&corners[after]);
        for (corner, to) in corners.iter().enumerate() {
            let (from, last) = (corners[after], conic.at(to));
            if first < 0.0 && last < 0.0 {
                self.outline.push(Vertex { at: from, leaves_for: None, after });
                (after, first) = (corner, last);
                continue;
            }
            let side = difference(*to, from);
            let mut add = |share: f64, leaves_for| {
                let share = if share > 0.0 { share.min(1.0) } else { 0.0 };
                let at = each(from, side, |from, side| from + share * side);
                self.outline.push(Vertex { at, leaves_for, after });
            };
            // Along the side, the conic is `bend * t² + slope * t + first`.
            let bend = dot(conic.bent(&side), side);
            let slope = last - first - bend;
            let square = slope * slope - 4.0 * bend * first;
            let turns = first >= 0.0 && last >= 0.0 && slope < 0.0 && -slope < 2.0 * bend;
            let dips = turns && square > 4.0 * bend * TOUCH;
            is_touched |= turns && square > 0.0;
            let root = || square.max(0.0).sqrt();
            if first < 0.0 {
                add(0.0, None);
            } else if last < 0.0 || dips {
                add(if slope < 0.0 { 2.0 * first / (root() - slope) } else { (root() + slope) / (-2.0 * bend) }, None);
            }
            if last >= 0.0 && (first < 0.0 || dips) {
                let share = if slope > 0.0 { -2.0 * first / (root() + slope) } else { (root() - slope) / (2.0 * bend) };
                add(share, Some(corner));
            }
            (after, first) = (corner, last);
        }
        is_touched
    }

    /// Adds the segment to the right of a chord.
    fn add_arc(&mut self, conic: &Conic, from: Point, to: Point, weight: f64) -> Option<()> {
        let (middle, half) = (each(from, to, f64::midpoint), each(to, from, |to, from| (to - from) / 2.0));
        let (slope, bent, determinant) = (conic.slope(&middle), conic.bent(&half), conic.determinant());
        let depth = dot(bent, half);
        if depth.abs() * length(half) <= STRAIGHT * dot(slope, right_of(half)) {
            return Some(());
        }
        // The line through the middles of all parallel chords leads to the apex.
        let towards = right_of(bent);
        let rate = dot(slope, towards);
        let root = (rate * rate + 4.0 * depth * depth * determinant).max(0.0).sqrt();
        let reach = if rate > 0.0 { 2.0 * depth / (rate + root) } else { (root - rate) / (2.0 * depth * determinant) };
        let rise = towards.map(|step| reach * step);
        let is_placed = rate > 0.0 || length(half) > SHORTEST_GAP;
        (depth > 0.0 && reach > 0.0 && length(rise) < 5.0 && is_placed).then(|| {
            let fullness = (determinant * reach * reach).max(f64::EPSILON - 1.0);
            self.moments.add_segment(&Segment { middle, half, rise, fullness }, weight, &mut self.sums);
        })
    }

    /// Adds the whole conic if it is an ellipse with its centre in the polygon, and says whether it is.
    fn add_ellipse(&mut self, conic: &Conic, corners: &[Point], weight: f64) -> Option<bool> {
        let ([_, x, y, xx, xy, yy], determinant) = (conic.0, conic.determinant());
        let middle = [xy * y - 2.0 * yy * x, xy * x - 2.0 * xx * y, 0.0, 0.0].map(|part| part / (4.0 * determinant));
        let depth = -conic.at(&middle);
        if !(determinant > 0.0 && depth > 0.0 && surround(corners, middle)) {
            return Some(false);
        }
        let (width, height) = ((depth / xx).sqrt(), (depth * xx / determinant).sqrt());
        (depth > TOUCH && width.max(height) < 2.0).then(|| {
            for height in [height, -height] {
                let (half, rise) = ([width, 0.0, 0.0, 0.0], [-height * xy / (2.0 * xx), height, 0.0, 0.0]);
                self.moments.add_segment(&Segment { middle, half, rise, fullness: 1.0 }, weight, &mut self.sums);
            }
            true
        })
    }
}

/// The sign that makes the conic negative on its convex side, and the line between a hyperbola's branches.
fn convex_side(conic: &Conic) -> (f64, Option<HalfSpace>) {
    let ([one, x, y, xx, xy, yy], determinant) = (conic.0, conic.determinant());
    if determinant >= 0.0 {
        return ((xx + yy).signum(), None);
    }
    // That side does not hold the centre. The branches open along the axis on which the conic falls.
    let sign = (yy * x * x - xy * x * y + xx * y * y - 4.0 * one * determinant).signum();
    let (gap, skew) = (sign * (xx - yy), sign * xy);
    let spread = (gap * gap + skew * skew).sqrt();
    let axis = if gap > 0.0 { [-skew, gap + spread, 0.0, 0.0] } else { [gap - spread, skew, 0.0, 0.0] };
    let slope = conic.bent(&axis).map(|part| 2.0 * part);
    (sign, Some(HalfSpace { slope, offset: x * axis[0] + y * axis[1] }))
}

/// By the sides that a ray crosses, which corners that nearly coincide cannot upset.
fn surround(corners: &[Point], [x, y, ..]: Point) -> bool {
    let sides = corners.iter().zip(corners.iter().cycle().skip(1));
    let crossed = sides.filter(|(a, b)| (a[1] > y) != (b[1] > y));
    crossed.filter(|(a, b)| a[0] + (y - a[1]) / (b[1] - a[1]) * (b[0] - a[0]) > x).count() % 2 == 1
}

#[inline]
fn right_of([x, y, ..]: Point) -> Point {
    [y, -x, 0.0, 0.0]
}

/// Along the axes.
#[inline]
fn length([x, y, ..]: Point) -> f64 {
    x.abs() + y.abs()
}
