//! The least and greatest values in a region.
//!
//! A polynomial's slope and curvature bound it in a box. The box with the highest bound is halved until no box can hold
//! much more than the best point found. A straight polynomial in a straight region needs no halving.

use std::collections::BinaryHeap;
use std::sync::Arc;

use markhive_types::{Context, Result};

use super::extent::{Extent, Point, dot};
use super::integral::MOST_HALVINGS;
use super::multinomial::Multinomial;
use super::terrain::{Certainty, Ranked, Terrain};
use super::tile::Tile;
use super::{Field, Region};
use crate::curve::Formula;

/// The error to aim for, as a share of the formula's range.
const FINE: f64 = 1e-13;
/// A lone peak is found in fewer halvings. Along a ridge, the search then settles for the tolerance.
const PATIENCE: usize = 256;

/// A value that a formula has or approaches in a region, and where.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Peak {
    pub value: f64,
    /// The true extreme is no further beyond the value than this.
    pub error: f64,
    pub at: Point,
}

struct Search<'a> {
    terrains: Vec<Terrain<'a>>,
    polynomials: Vec<Multinomial>,
    /// A tile, a box and the axis to halve, ranked by the most that the formula can be there.
    open: BinaryHeap<Ranked<(usize, Extent, usize)>>,
    /// The most in any box that cannot be halved.
    ceiling: f64,
    best: Option<Peak>,
}

impl Region {
    /// `None` for an empty region.
    pub(super) fn greatest(
        &self,
        fields: &[Arc<Field>],
        tiles: &[Tile],
        formula: &Formula,
        context: &Context,
    ) -> Result<Option<Peak>> {
        let mut search = Search {
            terrains: Terrain::of(tiles, self, fields)?,
            polynomials: tiles.iter().map(|tile| tile.polynomial(formula, fields)).collect::<Result<_>>()?,
            open: BinaryHeap::new(),
            ceiling: f64::NEG_INFINITY,
            best: None,
        };
        let tangents = search.polynomials.iter().map(|polynomial| polynomial.tangent(&Extent::UNIT));
        let range = tangents.map(|tangent| tangent.greatest - tangent.least).fold(0.0, f64::max);
        (0..tiles.len()).try_for_each(|tile| search.examine(tile, Extent::UNIT))?;
        for halvings in 0..MOST_HALVINGS.min(context.memory() / 16 / size_of::<Ranked<(usize, Extent, usize)>>()) {
            let enough = search.floor() + range * if halvings < PATIENCE { FINE } else { self.tolerance };
            let Some(&Ranked(_, (tile, extent, axis))) = search.open.peek().filter(|top| top.0 > enough) else { break };
            search.open.pop();
            extent.halves(axis).into_iter().try_for_each(|half| search.examine(tile, half))?;
            context.check_cancelled()?;
        }
        let ceiling = search.open.peek().map_or(search.ceiling, |top| top.0.max(search.ceiling));
        Ok(search.best.map(|peak| Peak { error: (ceiling - peak.value).max(0.0), ..peak }))
    }
}

impl Search<'_> {
    fn floor(&self) -> f64 {
        self.best.map_or(f64::NEG_INFINITY, |peak| peak.value)
    }

    fn examine(&mut self, tile: usize, extent: Extent) -> Result<()> {
        let (terrain, polynomial, floor) = (&self.terrains[tile], &self.polynomials[tile], self.floor());
        let tangent = polynomial.tangent(&extent);
        let Some(mut probe) = (tangent.greatest > floor).then(|| terrain.probe(&extent)).flatten() else {
            return Ok(());
        };
        probe.refuse_contours()?;
        probe.for_each_shape(Certainty::Surely, &mut |shape| {
            shape.for_each_corner(|corner| {
                let value = polynomial.at(&corner);
                if self.best.is_none_or(|best| value > best.value) {
                    self.best = Some(Peak { value, error: 0.0, at: terrain.tile.position(corner) });
                }
            });
        });
        let is_straight = tangent.bends.iter().all(|bend| *bend == 0.0);
        if is_straight && probe.is_exact() {
            return Ok(());
        }
        let mut most = f64::NEG_INFINITY;
        probe.for_each_shape(Certainty::Possibly, &mut |shape| {
            shape.for_each_corner(|corner| most = most.max(dot(tangent.slope, corner) + tangent.high));
        });
        match probe.axis_to_halve(Some(&tangent)) {
            Some(axis) if most > floor => self.open.push(Ranked(most, (tile, extent, axis))),
            _ => self.ceiling = self.ceiling.max(most),
        }
        Ok(())
    }
}
