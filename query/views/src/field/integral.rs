//! Integrals over a region, from the region's moments.
//!
//! The box with most in doubt is halved until the doubt is within the tolerance, and one with a closed form has next to
//! none. That does not depend on what is integrated, so fields with the same tiles share the work.

use std::collections::BinaryHeap;
use std::sync::{Arc, PoisonError};

use markhive_types::{Context, Result};

use super::carver::Carver;
use super::extent::Extent;
use super::moments::Moments;
use super::terrain::{Certainty, Probe, Ranked, Terrain};
use super::tile::Tile;
use super::{Field, Region};
use crate::curve::Formula;

/// Subdivision stops after this many halvings, and reports the bound that it has reached.
pub(super) const MOST_HALVINGS: usize = 1 << 18;
/// A doubt below this share of the tiles' size is rounding.
const NEGLIGIBLE: f64 = 1e-14;
const REMEMBERED_SURVEYS: usize = 16;
pub(super) const REMEMBERED_TILES: usize = 1 << 10;

/// The integral of a formula over a region. The errors are bounds, which leave out only rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Integral {
    /// The region's length, area or volume.
    pub size: f64,
    pub size_error: f64,
    pub value: f64,
    pub error: f64,
    /// The formula is between these wherever the region is in doubt.
    doubtful_values: Option<(f64, f64)>,
}

/// How a region lies on the cells of some fields.
pub(super) struct Survey {
    moments: &'static Moments,
    tiles: Arc<[Tile]>,
    shares: Vec<Share>,
}

/// The part of a region in one tile, in its coordinates.
#[derive(Clone)]
struct Share {
    moments: Vec<f64>,
    doubt: f64,
    /// A box around what is in doubt.
    doubtful: Extent,
}

/// A box on the region's boundary.
struct Open {
    tile: usize,
    extent: Extent,
    axis: Option<usize>,
    sure: f64,
}

impl Share {
    fn add_doubt(&mut self, doubt: f64, within: &Extent) {
        if doubt > 0.0 {
            self.doubt += doubt;
            self.doubtful = self.doubtful.union(within);
        }
    }
}

impl Integral {
    pub fn mean(&self) -> Option<f64> {
        (self.size > 0.0).then(|| self.value / self.size)
    }

    pub fn mean_error(&self) -> Option<f64> {
        let (mean, sure) = (self.mean()?, self.size - self.size_error);
        let Some((low, high)) = self.doubtful_values else { return Some(0.0) };
        let furthest = (high - mean).max(mean - low);
        Some(if sure > 0.0 { furthest * (self.size_error / sure) } else { f64::INFINITY })
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.size += other.size;
        self.size_error += other.size_error;
        self.value += other.value;
        self.error += other.error;
        let ranges = [self.doubtful_values, other.doubtful_values].into_iter().flatten();
        self.doubtful_values = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl Tile {
    /// From the moments of the region in it, the size of what is in doubt and a box around that.
    #[inline]
    pub(super) fn integral(
        &self,
        formula: &Formula,
        fields: &[Arc<Field>],
        moments: &Moments,
        sums: &[f64],
        (doubt, doubtful): (f64, &Extent),
    ) -> Result<Integral> {
        let (size, size_error) = (sums[0] * self.scale, doubt * self.scale);
        if size <= 0.0 && size_error <= 0.0 {
            return Ok(Integral::default());
        }
        let (value, doubtful_values) = match moments.are_of_conics.then(|| self.conic(formula, fields)).flatten() {
            Some(conic) => {
                let terms = conic.0.iter().zip(sums).map(|(coefficient, moment)| coefficient * moment);
                (terms.sum::<f64>(), (doubt > 0.0).then(|| conic.range(doubtful)))
            }
            None => {
                let polynomial = self.polynomial(formula, fields)?;
                let terms = moments.terms.iter().zip(sums).map(|(powers, sum)| polynomial.coefficient(powers) * sum);
                let tangent = (doubt > 0.0).then(|| polynomial.tangent(doubtful));
                (terms.sum(), tangent.map(|tangent| (tangent.least, tangent.greatest)))
            }
        };
        let error = doubtful_values.map_or(0.0, |(low, high)| size_error * high.max(-low));
        Ok(Integral { size, size_error, value: self.scale * value, error, doubtful_values })
    }
}

impl Survey {
    pub fn integrate(&self, formula: &Formula, fields: &[Arc<Field>]) -> Result<Integral> {
        let mut integral = Integral::default();
        for (tile, Share { moments, doubt, doubtful }) in self.tiles.iter().zip(&self.shares) {
            integral.merge(&tile.integral(formula, fields, self.moments, moments, (*doubt, doubtful))?);
        }
        Ok(integral)
    }
}

impl Region {
    /// For formulas of this degree.
    pub(super) fn survey(
        &self,
        fields: &[Arc<Field>],
        tiles: &Arc<[Tile]>,
        degree: usize,
        context: &Context,
    ) -> Result<Arc<Survey>> {
        let moments = Moments::of(self.variables, degree);
        if self.condition.names_values || tiles.len() > REMEMBERED_TILES {
            return self.divide(fields, tiles, moments, context);
        }
        let surveys = || self.surveys.lock().unwrap_or_else(PoisonError::into_inner);
        let found =
            surveys().iter().rev().find(|old| std::ptr::eq(old.moments, moments) && old.tiles == *tiles).cloned();
        if let Some(survey) = found {
            return Ok(survey);
        }
        let (survey, mut surveys) = (self.divide(fields, tiles, moments, context)?, surveys());
        if surveys.len() == REMEMBERED_SURVEYS {
            surveys.remove(0);
        }
        surveys.push(survey.clone());
        Ok(survey)
    }

    fn divide(
        &self,
        fields: &[Arc<Field>],
        tiles: &Arc<[Tile]>,
        moments: &'static Moments,
        context: &Context,
    ) -> Result<Arc<Survey>> {
        context.afford(tiles.len() * moments.terms.len() * size_of::<f64>(), "the cells of this region")?;
        let blank = Share { moments: vec![0.0; moments.terms.len()], doubt: 0.0, doubtful: Extent::EMPTY };
        let mut division = Division {
            region: self,
            terrains: Terrain::of(tiles, self, fields)?,
            moments,
            carver: Carver::new(moments, self.tolerance),
            shares: vec![blank; tiles.len()],
            open: BinaryHeap::new(),
            sure: 0.0,
            doubt: 0.0,
        };
        (0..tiles.len()).try_for_each(|tile| division.examine(tile, Extent::UNIT))?;
        let negligible = NEGLIGIBLE * division.doubt;
        for _ in 0..MOST_HALVINGS.min(context.memory() / 16 / size_of::<Ranked<Open>>()) {
            if division.doubt <= negligible.max(self.tolerance * division.sure) || !division.halve()? {
                break;
            }
            context.check_cancelled()?;
        }
        while let Some(Ranked(doubt, open)) = division.open.pop() {
            division.settle(doubt, &open);
        }
        Ok(Arc::new(Survey { moments, tiles: tiles.clone(), shares: division.shares }))
    }
}

struct Division<'a> {
    region: &'a Region,
    terrains: Vec<Terrain<'a>>,
    moments: &'a Moments,
    carver: Carver,
    shares: Vec<Share>,
    /// Ranked by the size of what is in doubt.
    open: BinaryHeap<Ranked<Open>>,
    sure: f64,
    doubt: f64,
}

impl Division<'_> {
    fn examine(&mut self, tile: usize, extent: Extent) -> Result<()> {
        let Some(mut probe) = self.terrains[tile].probe(&extent) else { return Ok(()) };
        probe.refuse_contours()?;
        let scale = self.terrains[tile].tile.scale;
        if probe.is_exact() {
            let before = self.shares[tile].moments[0];
            self.add_moments(tile, &mut probe);
            self.sure += scale * (self.shares[tile].moments[0] - before);
            return Ok(());
        }
        if self.carve(tile, &extent, &probe).is_some() {
            return Ok(());
        }
        let (sure, possible) = (scale * probe.size(Certainty::Surely), scale * probe.size(Certainty::Possibly));
        let doubt = (possible - sure).max(0.0);
        (self.sure, self.doubt) = (self.sure + sure, self.doubt + doubt);
        if possible > 0.0 {
            self.open.push(Ranked(doubt, Open { tile, extent, axis: probe.axis_to_halve(None), sure }));
        }
        Ok(())
    }

    /// Settles a box in closed form, if it has one.
    fn carve(&mut self, tile: usize, extent: &Extent, probe: &Probe) -> Option<()> {
        let (terrain, condition, share) = (&self.terrains[tile], &self.region.condition, &mut self.shares[tile]);
        let conics = terrain.conics.as_ref()?;
        self.carver.judge(condition, conics, extent);
        let (moments, doubt) = self.carver.carve(condition, conics, &probe.shape)?;
        share.moments.iter_mut().zip(moments).for_each(|(sum, moment)| *sum += moment);
        share.add_doubt(doubt, extent);
        self.sure += terrain.tile.scale * (moments[0] - doubt);
        self.doubt += terrain.tile.scale * doubt;
        Some(())
    }

    /// False if no box is left.
    fn halve(&mut self) -> Result<bool> {
        let Some(Ranked(doubt, open)) = self.open.pop() else { return Ok(false) };
        match open.axis {
            Some(axis) => {
                (self.sure, self.doubt) = (self.sure - open.sure, self.doubt - doubt);
                open.extent.halves(axis).into_iter().try_for_each(|half| self.examine(open.tile, half))?;
            }
            None => self.settle(doubt, &open),
        }
        Ok(true)
    }

    /// Takes the boundary to run down the middle of its slab.
    fn settle(&mut self, doubt: f64, &Open { tile, extent, .. }: &Open) {
        if let Some(mut probe) = self.terrains[tile].probe(&extent) {
            self.add_moments(tile, &mut probe);
        }
        self.shares[tile].add_doubt(doubt / self.terrains[tile].tile.scale, &extent);
    }

    fn add_moments(&mut self, tile: usize, probe: &mut Probe) {
        probe.for_each_shape(Certainty::Probably, &mut |shape| {
            self.moments.add(shape, 1.0, &mut self.shares[tile].moments)
        });
    }
}
