//! A convex set on which every field has one polynomial.

use std::sync::Arc;

use markhive_types::{Error, Result};

use super::cell::Face;
use super::conic::Conic;
use super::extent::{Extent, Point};
use super::multinomial::Multinomial;
use super::shape::{HalfSpace, Shape};
use super::{Field, Region};
use crate::curve::Formula;

/// Its coordinates run from -1 to 1 across its frame, even along a variable that the condition fixes.
#[derive(PartialEq)]
pub(super) struct Tile {
    pub frame: Extent,
    /// The size of a set, over its size in the tile's coordinates.
    pub scale: f64,
    pub shape: Shape,
    variables: usize,
    faces: Vec<HalfSpace>,
    /// Of each field.
    models: Vec<usize>,
}

/// The faces of a tile that may go through a box, and so through its parts. The last bit stands for all later faces too.
#[derive(Clone, Copy)]
pub(super) struct Crossing(u64);

impl Crossing {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl Tile {
    /// `None` if the faces leave nothing of the box.
    pub fn new(region: &Region, bounds: Extent, faces: &[Face], models: Vec<usize>, slack: Point) -> Option<Self> {
        let (variables, condition) = (region.variables, &region.condition);
        let shape = Shape::Box(Extent::UNIT, variables);
        let mut tile = Self { frame: bounds, scale: 1.0, shape, variables, faces: Vec::new(), models };
        for face in faces {
            let half = face.in_frame(&bounds);
            let reach = face.reach(bounds.radii());
            if reach == 0.0 && half.offset > face.reach(slack) {
                return None;
            }
            tile.faces.extend((reach > 0.0 && half.offset + reach > 0.0).then_some(half));
        }
        for axis in 0..variables {
            if condition.fixes(axis) {
                (tile.frame.low[axis], tile.frame.high[axis]) =
                    (condition.window.low[axis], condition.window.low[axis]);
            }
            tile.scale *= if condition.fixes(axis) { 0.5 } else { bounds.width(axis) / 2.0 };
        }
        tile.part(&Extent::UNIT, tile.all_faces()).map(|shape| Self { shape, ..tile })
    }

    pub fn all_faces(&self) -> Crossing {
        Crossing(u64::MAX.checked_shr(u64::BITS.saturating_sub(self.faces.len() as u32)).unwrap_or(0))
    }

    /// Those of some faces that go through a box. `None` if the box is outside one.
    #[inline]
    pub fn crossing(&self, extent: &Extent, faces: Crossing) -> Option<Crossing> {
        let (centre, radii, mut crossing) = (extent.centre(), extent.radii(), 0);
        self.for_each_face(faces, |bit, face| {
            let verdict = face.verdict(centre, radii);
            crossing |= if verdict.is_none() { bit } else { 0 };
            (verdict != Some(false)).then_some(())
        })?;
        Some(Crossing(crossing))
    }

    /// What some of its faces leave of a box.
    #[inline]
    pub fn part(&self, extent: &Extent, faces: Crossing) -> Option<Shape> {
        let mut shape = Shape::Box(*extent, self.variables);
        self.for_each_face(faces, |_, face| shape.clipped(face).map(|rest| shape = rest))?;
        Some(shape)
    }

    #[inline]
    fn for_each_face(&self, mut faces: Crossing, mut visit: impl FnMut(u64, &HalfSpace) -> Option<()>) -> Option<()> {
        while !faces.is_empty() {
            let place = faces.0.trailing_zeros() as usize;
            let end = if place == 63 { self.faces.len() } else { place + 1 };
            self.faces[place..end].iter().try_for_each(|face| visit(1 << place, face))?;
            faces.0 &= faces.0 - 1;
        }
        Some(())
    }

    /// For a formula of degree two or less in two variables. `None` if it is not finite.
    #[inline]
    pub fn conic(&self, formula: &Formula, fields: &[Arc<Field>]) -> Option<Conic> {
        let value = |place: usize| match place.checked_sub(self.variables) {
            Some(field) => fields[field].conic(self.models[field], &self.frame),
            None => Conic::line(place, self.frame.centre()[place], self.frame.width(place) / 2.0),
        };
        Some(formula.evaluate(&|| value(0), &value)).filter(|conic| conic.magnitude().is_finite())
    }

    pub fn polynomial(&self, formula: &Formula, fields: &[Arc<Field>]) -> Result<Multinomial> {
        let polynomial = Multinomial::of(formula, &|place| match place.checked_sub(self.variables) {
            Some(field) => fields[field].polynomial(self.models[field], &self.frame),
            None => Multinomial::line(place, self.frame.centre()[place], self.frame.width(place) / 2.0),
        });
        match polynomial.is_finite() {
            true => Ok(polynomial),
            false => Err(Error::invalid("an expression on the view is not finite").fix("use smaller numbers")),
        }
    }

    /// A point of the tile, in the variables' own units.
    pub fn position(&self, point: Point) -> Point {
        std::array::from_fn(|axis| self.frame.low[axis] + (point[axis] + 1.0) * self.frame.width(axis) / 2.0)
    }
}
