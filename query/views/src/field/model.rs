//! A field, how it is made and stored, and its values at points.

use std::array;
use std::sync::Arc;

use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::cell::{Cell, Face};
use super::conic::Conic;
use super::extent::{Extent, MAX_VARIABLES, Point, difference};
use super::layout::Layout;
use super::moments::Moments;
use super::multinomial::{Multinomial, Powers, monomial};
use super::readings::{self, Reading};
use super::{Interpolator, Regression, given};
use crate::curve::{Formula, Sample};
use crate::least_squares::Solution;
use crate::polynomial::MAX_DEGREE;

#[derive(Clone, Debug)]
pub enum Recipe {
    Interpolate(Interpolator),
    Fit(Regression),
}

#[derive(Debug)]
pub struct Field {
    pub(super) variables: usize,
    pub(super) degree: usize,
    pub(super) layout: Arc<Layout>,
    terms: &'static [Powers],
    models: Vec<Model>,
    /// The points through which an interpolation goes, in order.
    sites: Vec<Reading>,
}

/// A polynomial in the distances from a point, with its terms in the order of `monomials`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Model {
    pub origin: Point,
    pub solution: Solution,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pieces {
    pub variables: usize,
    pub degree: usize,
    pub extent: Extent,
    pub cells: Vec<Cell>,
    pub models: Vec<Model>,
}

/// An interpolation's cells are twenty times the size of its sites, so they are made again when it is read.
#[derive(Serialize, Deserialize)]
enum Stored {
    Pieces(Pieces),
    Sites(Interpolator, Vec<[f64; 3]>),
}

impl Model {
    pub fn exact(origin: Point, coefficients: Vec<f64>) -> Self {
        Self { origin, solution: Solution { rank: coefficients.len(), coefficients, noise: None, spread: Vec::new() } }
    }
}

impl Recipe {
    /// The bytes of the field of some readings, of which there must be one. `variables` holds a column for each.
    pub fn fit(&self, variables: &[Vec<f64>], values: &[f64], context: &Context) -> Result<Vec<u8>> {
        let mut readings = readings::sorted(variables, values, context)?;
        encode(&match self {
            Self::Fit(regression) => Stored::Pieces(regression.fit(variables.len(), &mut readings, context)?),
            Self::Interpolate(interpolator) => {
                let sites = Vec::from_iter(readings::means(&readings).map(|site| [site.at[0], site.at[1], site.value]));
                context.afford(sites.len() * Interpolator::BYTES_PER_SITE, "one group of the view")?;
                Stored::Sites(*interpolator, sites)
            }
        })
    }
}

fn encode(stored: &Stored) -> Result<Vec<u8>> {
    postcard::to_stdvec(stored).map_err(Error::invalid)
}

impl Field {
    /// The bytes of a field that is given as a formula on boxes. `columns` holds the starts of the variables, their ends and
    /// the parameters, which follow the variables in the formula. The boxes must not overlap.
    pub fn given(variables: usize, formula: &Formula, columns: &[Vec<f64>], context: &Context) -> Result<Vec<u8>> {
        encode(&Stored::Pieces(given::pieces(variables, formula, columns, context)?))
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let field = postcard::from_bytes(bytes).ok().and_then(|stored| match stored {
            Stored::Pieces(pieces) => Self::checked(pieces, Vec::new()),
            Stored::Sites(interpolator, sites) => {
                let sites: Vec<_> =
                    sites.iter().map(|&[x, y, value]| Reading { at: [x, y, 0.0, 0.0], value }).collect();
                Self::checked(interpolator.pieces(&sites)?, sites)
            }
        });
        field.ok_or_else(|| Error::damaged("a view's field"))
    }

    fn checked(Pieces { variables, degree, extent, cells, models }: Pieces, sites: Vec<Reading>) -> Option<Self> {
        let is_small = (2..=MAX_VARIABLES).contains(&variables) && degree <= MAX_DEGREE;
        let terms = is_small.then(|| &Moments::of(variables, degree).terms[..])?;
        let is_whole = cells.iter().all(|cell| cell.model < models.len())
            && models.iter().all(|model| model.solution.coefficients.len() == terms.len());
        is_whole.then(|| Self { variables, degree, layout: Arc::new(Layout::new(extent, cells)), terms, models, sites })
    }

    /// Takes the other's cells if they are the same as its own, which saves memory and makes that quick to tell.
    pub fn share_cells(&mut self, other: &Self) {
        if self.layout == other.layout {
            self.layout = other.layout.clone();
        }
    }

    /// Roughly, in memory.
    pub fn bytes(&self) -> usize {
        // A cell's share of the tree that finds it is less than its own size.
        let cell = |cell: &Cell| 2 * size_of::<Cell>() + cell.faces.capacity() * size_of::<Face>();
        let model = |Model { solution, .. }: &Model| {
            size_of::<Model>() + (solution.coefficients.len() + solution.spread.len()) * size_of::<f64>()
        };
        let parts = self.layout.cells.iter().map(cell).chain(self.models.iter().map(model));
        size_of::<Self>() + size_of::<Layout>() + size_of_val(&self.sites[..]) + parts.sum::<usize>()
    }

    /// The box around its readings.
    pub fn extent(&self) -> Extent {
        self.layout.extent
    }

    /// The number of its polynomials.
    pub fn pieces(&self) -> usize {
        self.models.len()
    }

    /// `None` where the field has no value.
    pub fn read(&self, point: &[f64]) -> Option<Sample> {
        let point: Point = array::from_fn(|axis| point.get(axis).copied().unwrap_or(0.0));
        if !point.iter().all(|x| x.is_finite()) {
            return None;
        }
        if let Ok(place) = self.sites.binary_search_by(|site| readings::compare(&site.at, &point)) {
            return Some(Sample { value: self.sites[place].value, observed: true, error: None, noise: None });
        }
        let (cells, slack, mut found) = (&self.layout.cells, self.extent().slack(), None);
        self.layout.for_each_near(&Extent::around([point]).widened(slack), &mut |place| {
            if Some(place) > found && cells[place].contains(&point, slack) {
                found = Some(place);
            }
        });
        let Model { origin, solution } = &self.models[cells[found?].model];
        let offset = difference(point, *origin);
        let (mut few, mut many) = ([0.0; 16], Vec::new());
        let row = few.get_mut(..self.terms.len()).unwrap_or_else(|| {
            many.resize(self.terms.len(), 0.0);
            &mut many
        });
        row.iter_mut().zip(self.terms).for_each(|(term, powers)| *term = monomial(powers, &offset));
        let (value, error) = (solution.value(row), solution.standard_error(row));
        Some(Sample { value, observed: false, error, noise: solution.noise })
    }

    /// One of its polynomials, in coordinates that run from -1 to 1 across a box.
    pub(super) fn polynomial(&self, model: usize, frame: &Extent) -> Multinomial {
        let Model { origin, solution } = &self.models[model];
        Multinomial::new(self.terms, &solution.coefficients).moved(difference(frame.centre(), *origin), frame.radii())
    }

    /// The same, in two variables and up to degree two.
    #[inline]
    pub(super) fn conic(&self, model: usize, frame: &Extent) -> Conic {
        let Model { origin, solution } = &self.models[model];
        Conic::new(&solution.coefficients).moved(difference(frame.centre(), *origin), frame.radii())
    }
}
