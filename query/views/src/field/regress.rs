//! Polynomials in several variables, fitted box by box.

use std::array;

use markhive_types::{Context, Result};

use super::cell::{Cell, Face, hull};
use super::extent::{Extent, MAX_VARIABLES, Point, best_axis, difference};
use super::model::{Model, Pieces};
use super::multinomial::{Powers, monomial, monomials};
use super::readings::{Reading, compare, means};
use super::shape::Shape;
use crate::least_squares::{LeastSquares, robust};

#[derive(Clone, Debug)]
pub struct Regression {
    /// The most that the powers in a term add up to.
    pub degree: usize,
    pub cuts: Cuts,
    pub robust: bool,
    pub extrapolates: bool,
}

#[derive(Clone, Debug)]
pub enum Cuts {
    None,
    /// At the multiples of a width for each variable.
    Every(Vec<f64>),
    /// A box is halved until its polynomial is this near its readings.
    MaxError(f64),
}

struct Fitter<'a> {
    regression: &'a Regression,
    terms: Vec<Powers>,
    hull: Vec<Face>,
    pieces: Pieces,
    context: &'a Context,
}

impl Regression {
    /// The readings must be in order.
    pub(super) fn fit(&self, variables: usize, readings: &mut [Reading], context: &Context) -> Result<Pieces> {
        let (degree, extent) = (self.degree, Extent::around(readings.iter().map(|reading| reading.at)));
        let mut fitter = Fitter {
            regression: self,
            terms: monomials(variables, degree),
            hull: if self.extrapolates { Vec::new() } else { hull(readings.iter().map(|reading| reading.at)) },
            pieces: Pieces { variables, degree, extent, cells: Vec::new(), models: Vec::new() },
            context,
        };
        match &self.cuts {
            Cuts::None => fitter.keep(extent, fitter.fit(readings)?.0)?,
            Cuts::Every(widths) => fitter.fit_every(widths, readings)?,
            Cuts::MaxError(bound) => fitter.fit_within(*bound, extent, readings)?,
        }
        Ok(fitter.pieces)
    }
}

impl Fitter<'_> {
    fn row(&self, origin: Point, at: Point) -> impl Iterator<Item = f64> {
        let offset = difference(at, origin);
        self.terms.iter().map(move |powers| monomial(powers, &offset))
    }

    fn value(&self, model: &Model, at: Point) -> f64 {
        self.row(model.origin, at).zip(&model.solution.coefficients).map(|(term, weight)| term * weight).sum()
    }

    /// Also says, if the fit is robust, which readings it kept.
    fn fit(&self, readings: &[Reading]) -> Result<(Model, Option<Vec<bool>>)> {
        self.context.check_cancelled()?;
        let (origin, terms) = (Extent::around(readings.iter().map(|reading| reading.at)).centre(), self.terms.len());
        if self.regression.robust {
            self.context.afford(readings.len() * (terms + 3) * size_of::<f64>(), "a robust fit of one piece")?;
            let design: Vec<_> = readings.iter().flat_map(|reading| self.row(origin, reading.at)).collect();
            let (solution, kept) =
                robust(terms, &design, &Vec::from_iter(readings.iter().map(|reading| reading.value)));
            return Ok((Model { origin, solution }, Some(kept)));
        }
        let (mut fit, mut row) = (LeastSquares::new(terms), Vec::new());
        for some in readings.chunks(1 << 12) {
            self.context.check_cancelled()?;
            for reading in some {
                row.clear();
                row.extend(self.row(origin, reading.at));
                fit.add(&row, reading.value);
            }
        }
        Ok((Model { origin, solution: fit.solve() }, None))
    }

    fn keep(&mut self, bounds: Extent, model: Model) -> Result<()> {
        let Pieces { variables, extent, cells, models, .. } = &mut self.pieces;
        let mut cell = Cell { bounds: bounds.intersection(extent), faces: Vec::new(), model: models.len() };
        let slack = extent.slack();
        for axis in (0..*variables).filter(|_| self.regression.extrapolates) {
            if bounds.low[axis] <= extent.low[axis] + slack[axis] {
                cell.bounds.low[axis] = f64::NEG_INFINITY;
            }
            if bounds.high[axis] >= extent.high[axis] - slack[axis] {
                cell.bounds.high[axis] = f64::INFINITY;
            }
        }
        cells.extend(if self.hull.is_empty() { Some(cell) } else { cell.cut(&self.hull, slack) });
        models.push(model);
        let bytes = size_of::<Cell>() + size_of::<Model>() + self.terms.len() * (self.terms.len() + 1) * 8;
        self.context.afford(models.len() * bytes, "the pieces of one group of the view")
    }

    fn fit_every(&mut self, widths: &[f64], readings: &mut [Reading]) -> Result<()> {
        let (extent, slack) = (self.pieces.extent, self.pieces.extent.slack());
        // Readings on the far side of the last box belong to it, and not to one with no width.
        let piece = |reading: &Reading| -> Point {
            let count = |x: f64, axis: usize| widths.get(axis).map_or(0.0, |width| (x / width).floor());
            array::from_fn(|axis| {
                let last = (extent.high[axis] - slack[axis]).max(extent.low[axis] + slack[axis]);
                count((reading.at[axis] + slack[axis]).min(last), axis)
            })
        };
        readings.sort_by(|a, b| compare(&piece(a), &piece(b)));
        for own in readings.chunk_by(|a, b| piece(a) == piece(b)) {
            let counts = piece(&own[0]);
            let corner = |past: f64| array::from_fn(|axis| (counts[axis] + past) * widths.get(axis).unwrap_or(&0.0));
            let bounds = Extent { low: corner(0.0), high: corner(1.0) };
            self.keep(bounds.union(&Extent::around(own.iter().map(|reading| reading.at))), self.fit(own)?.0)?;
        }
        Ok(())
    }

    fn fit_within(&mut self, bound: f64, bounds: Extent, readings: &mut [Reading]) -> Result<()> {
        let (model, kept) = self.fit(readings)?;
        let held = Extent::around(readings.iter().map(|reading| reading.at));
        let share = |axis| held.width(axis) / self.pieces.extent.width(axis).max(f64::MIN_POSITIVE);
        let axis = best_axis(MAX_VARIABLES, share);
        if held.width(axis) == 0.0 || self.is_within(bound, &bounds, &model, readings, kept) {
            return self.keep(bounds, model);
        }
        // The cut goes midway between two readings, so that each is well inside its own piece.
        let middle = held.centre()[axis].max(held.low[axis].next_up());
        readings.sort_by_key(|reading| reading.at[axis] >= middle);
        let (below, above) = readings.split_at_mut(readings.partition_point(|reading| reading.at[axis] < middle));
        let [below_extent, above_extent] = [&below, &above].map(|own| Extent::around(own.iter().map(|own| own.at)));
        let [first, second] = bounds.split(axis, below_extent.high[axis].midpoint(above_extent.low[axis]));
        self.fit_within(bound, first, below)?;
        self.fit_within(bound, second, above)
    }

    /// Readings at one position count as their mean, and the bound is waived for a few outliers. A polynomial through a
    /// handful of readings can swing far between them, so it must also stay near their range throughout the box.
    fn is_within(&self, bound: f64, bounds: &Extent, model: &Model, all: &[Reading], kept: Option<Vec<bool>>) -> bool {
        let is_near = |reading: &Reading| (reading.value - self.value(model, reading.at)).abs() <= bound;
        let sound = kept.map(|kept| {
            Vec::from_iter(all.iter().zip(kept).filter(|(own, kept)| *kept || is_near(own)).map(|(own, _)| *own))
        });
        let readings = sound.as_deref().unwrap_or(all);
        if 4 * readings.len() < 3 * all.len() || !means(readings).all(|mean| is_near(&mean)) {
            return false;
        }
        let values = Extent::around(readings.iter().map(|reading| [reading.value; MAX_VARIABLES]));
        let allowed = values.widened([values.width(0) + bound; MAX_VARIABLES]);
        let (slack, mut is_tame) = (self.pieces.extent.slack(), true);
        let is_ample = readings.len() > 4 * self.terms.len() && model.solution.rank == self.terms.len();
        let is_exact = model.solution.noise.is_some_and(|noise| noise <= 1e-9 * values.width(0));
        if !is_ample && !is_exact {
            let cell = Cell { bounds: *bounds, faces: Vec::new(), model: 0 }.cut(&self.hull, slack);
            let bounds = cell.map_or(*bounds, |cell| cell.bounds);
            let mut check = |at| is_tame &= (allowed.low[0]..=allowed.high[0]).contains(&self.value(model, at));
            check(bounds.centre());
            Shape::Box(bounds, self.pieces.variables).for_each_corner(check);
        }
        is_tame
    }
}
