//! Integrals over a region, from the region's moments.
//!
//! The box with most in doubt is halved until the doubt is within the tolerance. That does not depend on what is
//! integrated, so fields with the same tiles share the work, and each costs a product with the moments.

use std::collections::BinaryHeap;
use std::sync::{Arc, PoisonError};

use markhive_types::{Context, Result};

use super::extent::Extent;
use super::shape::Moments;
use super::tile::{Certainty, Probe, Ranked, Terrain, Tile};
use super::{Field, Region};
use crate::curve::Formula;

/// Subdivision stops after this many halvings, and reports the bound that it has reached.
pub(super) const MOST_HALVINGS: usize = 1 << 18;
/// A doubt below this share of the tiles' size is rounding.
const NEGLIGIBLE: f64 = 1e-14;
const REMEMBERED_SURVEYS: usize = 16;
const REMEMBERED_TILES: usize = 1 << 10;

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
    degree: usize,
    moments: Moments,
    tiles: Vec<Tile>,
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

    pub fn merge(&mut self, other: &Self) {
        self.size += other.size;
        self.size_error += other.size_error;
        self.value += other.value;
        self.error += other.error;
        let ranges = [self.doubtful_values, other.doubtful_values].into_iter().flatten();
        self.doubtful_values = ranges.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
    }
}

impl Region {
    /// The integral of each formula over the part of the region where all the fields have values.
    pub fn integrate(&self, fields: &[&Field], formulas: &[Formula], context: &Context) -> Result<Vec<Integral>> {
        let survey = self.remembered_survey(fields, self.degree(fields, formulas)?, context)?;
        let mut integrals = vec![Integral::default(); formulas.len()];
        for (tile, share) in survey.tiles.iter().zip(&survey.shares) {
            let (size, size_error) = (share.moments[0] * tile.scale, share.doubt * tile.scale);
            for (integral, formula) in integrals.iter_mut().zip(formulas).filter(|_| size > 0.0 || size_error > 0.0) {
                let polynomial = tile.polynomial(formula, fields)?;
                let terms = survey.moments.terms.iter().zip(&share.moments);
                let value =
                    tile.scale * terms.map(|(powers, moment)| polynomial.coefficient(powers) * moment).sum::<f64>();
                let tangent = (size_error > 0.0).then(|| polynomial.tangent(&share.doubtful));
                let doubtful_values = tangent.map(|tangent| (tangent.least, tangent.greatest));
                let error = doubtful_values.map_or(0.0, |(low, high)| size_error * high.max(-low));
                integral.merge(&Integral { size, size_error, value, error, doubtful_values });
            }
        }
        Ok(integrals)
    }

    fn remembered_survey(&self, fields: &[&Field], degree: usize, context: &Context) -> Result<Arc<Survey>> {
        let tiles = self.tiles(fields, context)?;
        if self.condition.names_values || tiles.len() > REMEMBERED_TILES {
            return self.survey(fields, tiles, degree, context).map(Arc::new);
        }
        let surveys = || self.surveys.lock().unwrap_or_else(PoisonError::into_inner);
        let found = surveys().iter().rev().find(|old| old.degree == degree && old.tiles == tiles).cloned();
        if let Some(survey) = found {
            return Ok(survey);
        }
        let (survey, mut surveys) = (Arc::new(self.survey(fields, tiles, degree, context)?), surveys());
        if surveys.len() == REMEMBERED_SURVEYS {
            surveys.remove(0);
        }
        surveys.push(survey.clone());
        Ok(survey)
    }

    fn survey(&self, fields: &[&Field], tiles: Vec<Tile>, degree: usize, context: &Context) -> Result<Survey> {
        let moments = Moments::new(self.variables, degree);
        context.afford(tiles.len() * moments.terms.len() * size_of::<f64>(), "the cells of this region")?;
        let blank = Share { moments: vec![0.0; moments.terms.len()], doubt: 0.0, doubtful: Extent::EMPTY };
        let mut division = Division {
            terrains: Terrain::of(&tiles, self, fields)?,
            moments: &moments,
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
        let shares = division.shares;
        Ok(Survey { degree, moments, tiles, shares })
    }
}

struct Division<'a> {
    terrains: Vec<Terrain<'a>>,
    moments: &'a Moments,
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
        let (sure, possible) = (scale * probe.size(Certainty::Surely), scale * probe.size(Certainty::Possibly));
        let doubt = (possible - sure).max(0.0);
        (self.sure, self.doubt) = (self.sure + sure, self.doubt + doubt);
        if possible > 0.0 {
            self.open.push(Ranked(doubt, Open { tile, extent, axis: probe.axis_to_halve(None), sure }));
        }
        Ok(())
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
        if doubt > 0.0 {
            let share = &mut self.shares[tile];
            share.doubt += doubt / self.terrains[tile].tile.scale;
            share.doubtful = share.doubtful.union(&extent);
        }
    }

    fn add_moments(&mut self, tile: usize, probe: &mut Probe) {
        probe.for_each_shape(Certainty::Probably, &mut |shape| self.moments.add(shape, &mut self.shares[tile].moments));
    }
}
