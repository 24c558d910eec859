//! What can be said about a condition in a box of a tile.
//!
//! In a box, each comparison lies between two parallel planes. The side of the inner one is surely in the region, and
//! the far side of the outer one surely not. The slab between them thins with the square of the box's width.

use std::sync::Arc;

use markhive_types::{Error, Result};

use super::condition::Sign;
use super::conic::Conic;
use super::extent::{Extent, MAX_VARIABLES, best_axis};
use super::multinomial::{Multinomial, Tangent};
use super::shape::{HalfSpace, Shape};
use super::tile::Tile;
use super::{Field, Region};
use crate::curve::Formula;

/// A box is not halved along a side shorter than this, in a tile's coordinates.
const NARROWEST: f64 = 1e-11;

/// A tile, with the comparisons of a condition as polynomials on it.
pub(super) struct Terrain<'a> {
    pub tile: &'a Tile,
    region: &'a Region,
    comparisons: Vec<Multinomial>,
    /// The same, if they have closed forms.
    pub conics: Option<Vec<Conic>>,
}

/// A box of a tile that the region may reach.
pub(super) struct Probe<'a> {
    region: &'a Region,
    extent: Extent,
    pub shape: Shape,
    tangents: Vec<Tangent>,
    verdicts: Vec<Option<bool>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Surely,
    Probably,
    Possibly,
}

impl<'a> Terrain<'a> {
    pub fn of(tiles: &'a [Tile], region: &'a Region, fields: &[Arc<Field>]) -> Result<Vec<Self>> {
        let terrain = |tile: &'a Tile| {
            let comparisons = region.condition.comparisons.iter().map(|(formula, _)| tile.polynomial(formula, fields));
            let comparisons = comparisons.collect::<Result<Vec<_>>>()?;
            let conics = region.has_closed_forms.then(|| comparisons.iter().map(Conic::of).collect()).flatten();
            Ok(Self { tile, region, comparisons, conics })
        };
        tiles.iter().map(terrain).collect()
    }

    /// `None` if the region surely misses the box.
    pub fn probe(&self, extent: &Extent) -> Option<Probe<'a>> {
        let condition = &self.region.condition;
        let tangents: Vec<_> = self.comparisons.iter().map(|polynomial| polynomial.tangent(extent)).collect();
        let verdict =
            |(tangent, (_, sign)): (&Tangent, &(Formula, Sign))| sign.verdict((tangent.least, tangent.greatest));
        let verdicts: Vec<_> = tangents.iter().zip(&condition.comparisons).map(verdict).collect();
        if condition.logic.verdict(&verdicts) == Ok(false) {
            return None;
        }
        let shape = self.tile.part(extent, self.tile.crossing(extent, self.tile.all_faces())?)?;
        Some(Probe { region: self.region, extent: *extent, shape, tangents, verdicts })
    }
}

impl Probe<'_> {
    fn open(&self) -> impl Iterator<Item = (&Tangent, Sign)> {
        let all = self.tangents.iter().zip(&self.region.condition.comparisons).zip(&self.verdicts);
        all.filter(|(_, verdict)| verdict.is_none()).map(|((tangent, (_, sign)), _)| (tangent, *sign))
    }

    /// Whether the region is known exactly here.
    pub fn is_exact(&self) -> bool {
        self.region.condition.logic.verdict(&self.verdicts).is_ok()
            || self.open().all(|(tangent, _)| tangent.bends == [0.0; MAX_VARIABLES])
    }

    /// Fails if the region may hold a curve on which two things are equal, which has no area to add up over.
    pub fn refuse_contours(&self) -> Result<()> {
        let is_open = || self.region.condition.logic.verdict(&self.verdicts).is_err();
        if self.open().any(|(_, sign)| sign == Sign::Zero) && is_open() {
            return Err(Error::invalid("this equality holds along a contour, which has no area to aggregate over")
                .fix("use BETWEEN for a band around it, or fix one variable, as in `x = 3`"));
        }
        Ok(())
    }

    /// The axis along which halving the box does most to thin its slabs, and that of one more polynomial.
    pub fn axis_to_halve(&self, other: Option<&Tangent>) -> Option<usize> {
        let mut scores = [0.0; MAX_VARIABLES];
        for tangent in self.open().map(|(tangent, _)| tangent).chain(other) {
            let range = (tangent.greatest - tangent.least).max(f64::MIN_POSITIVE);
            scores.iter_mut().zip(tangent.bends).for_each(|(score, bend)| *score += bend / range);
        }
        let width = |axis| Some(self.extent.width(axis)).filter(|width| *width > NARROWEST).unwrap_or(0.0);
        let score = |axis: usize| scores[axis] * width(axis);
        Some(best_axis(self.region.variables, score)).filter(|&axis| score(axis) > 0.0)
    }

    /// Visits disjoint shapes that make up the part of the box that is in the region with this certainty.
    pub fn for_each_shape(&mut self, certainty: Certainty, visit: &mut impl FnMut(&Shape)) {
        let mut verdicts = std::mem::take(&mut self.verdicts);
        self.carve(&self.shape, &mut verdicts, certainty, visit);
        self.verdicts = verdicts;
    }

    pub fn size(&mut self, certainty: Certainty) -> f64 {
        let mut size = 0.0;
        self.for_each_shape(certainty, &mut |shape| size += shape.size());
        size
    }

    fn carve(
        &self,
        shape: &Shape,
        verdicts: &mut [Option<bool>],
        certainty: Certainty,
        visit: &mut impl FnMut(&Shape),
    ) {
        let condition = &self.region.condition;
        let place = match condition.logic.verdict(verdicts) {
            Ok(true) => return visit(shape),
            Ok(false) => return,
            Err(place) => place,
        };
        let Tangent { slope, low, high, .. } = self.tangents[place];
        let offset = match certainty {
            Certainty::Surely => high,
            Certainty::Probably => low.midpoint(high),
            Certainty::Possibly => low,
        };
        let half = HalfSpace { slope, offset };
        for outcome in [true, false] {
            verdicts[place] = Some(outcome);
            if condition.comparisons[place].1 == Sign::Zero {
                // A contour has no size, but may be anywhere in the box.
                if outcome == (certainty == Certainty::Possibly) {
                    self.carve(shape, verdicts, certainty, visit);
                }
            } else if condition.logic.verdict(verdicts) != Ok(false)
                && (outcome || slope != [0.0; MAX_VARIABLES] || offset > 0.0)
                && let Some(part) = shape.clipped(&if outcome { half } else { half.opposite() })
            {
                self.carve(&part, verdicts, certainty, visit);
            }
        }
        verdicts[place] = None;
    }
}

/// Something in a heap, with the greatest rank on top.
pub(super) struct Ranked<T>(pub f64, pub T);

impl<T> Ord for Ranked<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.0.total_cmp(&other.0)
    }
}

impl<T> PartialOrd for Ranked<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Ranked<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for Ranked<T> {}
