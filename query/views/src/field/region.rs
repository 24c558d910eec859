//! The part of some fields where a condition holds, cut along their cells.

use std::sync::{Arc, Mutex};

use markhive_types::{Context, Error, Result};

use super::Field;
use super::cell::Face;
use super::condition::Condition;
use super::extent::{Extent, MAX_VARIABLES};
use super::integral::Survey;
use super::tile::Tile;
use crate::curve::{Formula, Test};

/// The share of a region's size that may be left in doubt.
pub const DEFAULT_TOLERANCE: f64 = 1e-4;

/// One serves every group of a query, and remembers how it divided those that had the same cells.
pub struct Region {
    pub(super) variables: usize,
    pub(super) condition: Condition,
    pub(super) tolerance: f64,
    /// Whether conics are solved without subdivision.
    pub(super) has_closed_forms: bool,
    pub(super) surveys: Mutex<Vec<Arc<Survey>>>,
}

impl Region {
    pub fn new(variables: usize, test: &Test, tolerance: f64) -> Result<Self> {
        if !(tolerance > 0.0 && tolerance < 1.0) {
            return Err(Error::invalid(format!("the tolerance is {tolerance}, and must be between 0 and 1"))
                .fix("give the share of the region that may be left in doubt, such as 0.001"));
        }
        let condition = Condition::new(variables, test)?;
        Ok(Self { variables, condition, tolerance, has_closed_forms: variables == 2, surveys: Mutex::default() })
    }

    /// The same region, in which every curved boundary is subdivided. It is the plain twin of the closed forms.
    #[must_use]
    pub fn subdivided(self) -> Self {
        Self { has_closed_forms: false, ..self }
    }

    /// The degrees of the formula and of the condition, in the variables. Fails if either is too high.
    pub(super) fn degrees(&self, fields: &[Arc<Field>], formula: &Formula) -> Result<(usize, usize)> {
        if fields.is_empty() || fields.iter().any(|field| field.variables != self.variables) {
            return Err(Error::invalid("these views do not have the same number of variables"));
        }
        let degrees: Vec<_> =
            std::iter::repeat_n(1, self.variables).chain(fields.iter().map(|own| own.degree)).collect();
        let mut comparisons = self.condition.comparisons.iter().map(|(formula, _)| formula.degree(&degrees));
        let condition = comparisons.try_fold(0, |most, degree| degree.map(|degree| degree.max(most)))?;
        Ok((formula.degree(&degrees)?, condition))
    }

    /// The box that the region lies in. A field that extrapolates goes as far as the condition bounds it, and otherwise
    /// as far as its readings.
    pub(super) fn window(&self, fields: &[Arc<Field>]) -> Extent {
        let extent = fields.iter().fold(Extent::EMPTY, |all, field| all.union(&field.extent()));
        let mut window = self.condition.window;
        for axis in 0..MAX_VARIABLES {
            for (end, own) in [(&mut window.low, extent.low), (&mut window.high, extent.high)] {
                end[axis] = if end[axis].is_finite() { end[axis] } else { own[axis] };
            }
        }
        window
    }

    /// The sets in the window on which each of the fields has one polynomial.
    pub(super) fn tiles(&self, fields: &[Arc<Field>], context: &Context) -> Result<Vec<Tile>> {
        if self.condition.is_impossible() {
            return Ok(Vec::new());
        }
        let extent = fields.iter().fold(Extent::ALL, |all, field| all.intersection(&field.extent()));
        let (window, slack) = (self.window(fields), fields[0].extent().slack());
        // A slice along a boundary between cells must take one side, so it is placed a hair away.
        let mut probe = window;
        for axis in (0..self.variables).filter(|&axis| self.condition.fixes(axis)) {
            let (at, hair) = (window.low[axis], (4.0 * slack[axis]).min(extent.width(axis) / 2.0).max(0.0));
            probe.low[axis] = if at + hair > extent.high[axis] { at - hair } else { at + hair };
            probe.high[axis] = probe.low[axis];
        }
        let has_room = |bounds: &Extent| {
            let is_wide = |axis: usize| bounds.width(axis) > (4.0 * slack[axis]).min(window.width(axis) / 2.0).max(0.0);
            (0..self.variables).all(|axis| self.condition.fixes(axis) || is_wide(axis))
        };
        let mut overlaps: Vec<(Extent, Vec<Face>, Vec<usize>)> = vec![(probe, Vec::new(), Vec::new())];
        for field in fields {
            for (bounds, faces, models) in std::mem::take(&mut overlaps) {
                field.layout.for_each_near(&bounds, &mut |place| {
                    let cell = &field.layout.cells[place];
                    let shared = bounds.intersection(&cell.bounds);
                    if has_room(&shared) {
                        overlaps.push((
                            shared,
                            [&faces[..], &cell.faces].concat(),
                            [&models[..], &[cell.model]].concat(),
                        ));
                    }
                });
                context.afford(overlaps.len() * 4 * size_of::<Tile>(), "the cells of this region")?;
                context.check_cancelled()?;
            }
        }
        let tile = |(bounds, faces, models): (Extent, Vec<Face>, _)| Tile::new(self, bounds, &faces, models, slack);
        Ok(overlaps.into_iter().filter_map(tile).collect())
    }
}
