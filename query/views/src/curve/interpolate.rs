//! Curves through their readings. A block stores the points, with two more on each side, and pieces are made from them
//! when it is read.

use markhive_types::Result;
use serde::{Deserialize, Serialize};

use super::piece::Piece;
use super::words::{Reader, Writer};
use super::{At, Axis, Block, Carry, Queue, Recipe};
use crate::polynomial::Polynomial;

/// How many points on each side a cubic piece can depend on.
const NEIGHBOURS: usize = 2;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interpolation {
    Previous,
    /// Half way between two readings, it is the earlier.
    Nearest,
    #[default]
    Linear,
    /// Fritsch and Butland's monotone cubic, which is SciPy's PCHIP.
    Cubic,
}

type Point = (At, f64);

/// The mean of the readings at the next position, and their number.
fn look(queue: &mut Queue, ahead: usize) -> Result<Option<(Point, usize)>> {
    let Some(first) = queue.get(ahead)? else { return Ok(None) };
    let (mut excess, mut count) = (0.0, 1);
    while let Some(tied) = queue.get(ahead + count)?.filter(|next| next.at == first.at) {
        (excess, count) = (excess + (tied.value - first.value), count + 1);
    }
    Ok(Some(((first.at, first.value + excess / count as f64), count)))
}

pub(super) fn take_point(queue: &mut Queue) -> Result<Option<Point>> {
    let Some((point, count)) = look(queue, 0)? else { return Ok(None) };
    queue.take(count);
    Ok(Some(point))
}

pub(super) fn write(points: &[Point], queue: &mut Queue, carry: &mut Carry, writer: &mut Writer) -> Result<()> {
    let (mut after, mut ahead) = (Vec::new(), 0);
    while after.len() < NEIGHBOURS
        && let Some((point, count)) = look(queue, ahead)?
    {
        after.push(point);
        ahead += count;
    }
    writer.points(points);
    writer.points(&after);
    carry.points.extend(&points[points.len().saturating_sub(NEIGHBOURS)..]);
    carry.points.drain(..carry.points.len().saturating_sub(NEIGHBOURS));
    Ok(())
}

pub(super) fn read(recipe: &Recipe, kind: Interpolation, carry: Carry, reader: &mut Reader) -> Option<Block> {
    let (own, after) = (reader.points()?, reader.points()?);
    let places = carry.points.len()..carry.points.len() + own.len();
    let points = [carry.points, own, after].concat();
    let mut pieces = Vec::with_capacity(places.len() * if kind == Interpolation::Nearest { 2 } else { 1 });
    let mut first = 0;
    for points in points.chunk_by(|a, b| recipe.bridges(a.0, b.0)) {
        let run = Run { axis: recipe.axis, kind, points };
        let wanted = places.start.max(first)..places.end.min(first + points.len());
        wanted.for_each(|place| run.add_pieces(place - first, &mut pieces));
        first += points.len();
    }
    Some(Block { pieces, spreads: Vec::new() })
}

/// Points with no gap between them.
struct Run<'a> {
    axis: Axis,
    kind: Interpolation,
    points: &'a [Point],
}

impl Run<'_> {
    /// From one point up to the next. The last is a piece of its own, whose polynomial goes on as the one before did.
    #[inline]
    fn add_pieces(&self, place: usize, pieces: &mut Vec<Piece>) {
        let (at, value) = self.points[place];
        let observed = |end, polynomial, last| Piece {
            is_observed: true,
            ..Piece::monotone(at.before()..end, at, polynomial, last)
        };
        let flat = Polynomial::new(&[value]);
        match (self.points.get(place + 1), self.kind) {
            (None, Interpolation::Linear | Interpolation::Cubic) if place > 0 => {
                let mut terms = self.polynomial(place - 1).shifted(self.step(place - 1).0).coefficients().to_vec();
                terms[0] = value;
                pieces.push(observed(at.after(), Polynomial::new(&terms), value));
            }
            (None, _) => pieces.push(observed(at.after(), flat, value)),
            (Some(&(next, _)), Interpolation::Previous) => pieces.push(observed(next.before(), flat, value)),
            (Some(&(next, later)), Interpolation::Nearest) => {
                let middle = match self.axis {
                    Axis::Time => at.0.saturating_add_unsigned(next.0.abs_diff(at.0) / 2),
                    Axis::Number => At::of_number(self.axis.number(at).midpoint(self.axis.number(next))).0,
                };
                let middle = At(middle.min(next.0 - 1)).after();
                pieces.push(observed(middle, flat, value));
                pieces.push(Piece::monotone(middle..next.before(), next, Polynomial::new(&[later]), later));
            }
            (Some(&(next, later)), _) => pieces.push(observed(next.before(), self.polynomial(place), later)),
        }
    }

    /// The distance and the slope from a point to the next.
    #[inline]
    fn step(&self, place: usize) -> (f64, f64) {
        let (from, to) = (self.points[place], self.points[place + 1]);
        let length = self.axis.distance(from.0, to.0);
        (length, (to.1 - from.1) / length)
    }

    #[inline]
    fn polynomial(&self, place: usize) -> Polynomial {
        let (value, (length, slope)) = (self.points[place].1, self.step(place));
        if self.kind == Interpolation::Linear || self.points.len() == 2 {
            return Polynomial::new(&[value, slope]);
        }
        let (first, second) = (self.tangent(place), self.tangent(place + 1));
        let bend = (first + second - 2.0 * slope) / length;
        Polynomial::new(&[value, first, (slope - first) / length - bend, bend / length])
    }

    /// A weighted harmonic mean of the slopes on each side, or zero at a turn.
    fn tangent(&self, place: usize) -> f64 {
        if place == 0 {
            return end_tangent(self.step(0), self.step(1));
        }
        if place + 1 == self.points.len() {
            return end_tangent(self.step(place - 1), self.step(place - 2));
        }
        let ((before, left), (after, right)) = (self.step(place - 1), self.step(place));
        if !have_one_sign(left, right) {
            return 0.0;
        }
        3.0 * (before + after) / ((2.0 * after + before) / left + (after + 2.0 * before) / right)
    }
}

/// That of the parabola through three points, held to what keeps the outer piece monotone.
fn end_tangent((outer, slope): (f64, f64), (inner, next): (f64, f64)) -> f64 {
    let tangent = ((2.0 * outer + inner) * slope - outer * next) / (outer + inner);
    if have_one_sign(tangent, slope) { tangent.abs().min(3.0 * slope.abs()).copysign(slope) } else { 0.0 }
}

fn have_one_sign(a: f64, b: f64) -> bool {
    (a > 0.0 && b > 0.0) || (a < 0.0 && b < 0.0)
}
