//! Pieces, blocks of them, and what is known of a block without reading it.

use std::ops::Range;

use super::algebra::{Bounds, Rounded};
use super::cell::Cell;
use super::{At, Axis, Edge, Extreme, Formula, Summary};
use crate::polynomial::{Polynomial, horner};

#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub range: Range<Edge>,
    /// The polynomial's variable is the distance from here, so large positions cost no accuracy.
    pub origin: At,
    pub polynomial: Polynomial,
    /// The value at the range's end, which evaluating the polynomial would round.
    pub last: f64,
    pub bounds: Bounds,
    /// How far the rounding of a fit may have moved its values.
    pub slack: f64,
    /// Whether the value at the origin is a reading.
    pub is_observed: bool,
    /// The readings' standard deviation about the piece, and the place of its [`Block::spreads`].
    pub noise: Option<(f64, Range<usize>)>,
}

/// Some pieces of a curve, in order. There is at least one.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub(super) pieces: Vec<Piece>,
    /// Polynomials with as many terms as their piece's, whose values have the standard error as their norm.
    pub(super) spreads: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    pub range: Range<Edge>,
    /// Whether the pieces cover the whole range.
    pub is_unbroken: bool,
    /// Of what they cover.
    pub length: f64,
    pub integral: f64,
    pub least: Extreme,
    pub greatest: Extreme,
}

/// A curve at one position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub value: f64,
    /// Whether the value is a reading, or the mean of those at this position. A fit's values never are.
    pub observed: bool,
    /// The standard error of a fitted value.
    pub error: Option<f64>,
    /// The standard deviation of the readings about the fit.
    pub noise: Option<f64>,
}

impl Piece {
    /// A piece that only rises or only falls from its origin to `last`.
    #[inline]
    pub fn monotone(range: Range<Edge>, origin: At, polynomial: Polynomial, last: f64) -> Self {
        let bounds = Bounds::around(polynomial.coefficients()[0], last);
        Self { range, origin, polynomial, last, bounds, slack: 0.0, is_observed: false, noise: None }
    }

    /// A piece whose polynomial was computed with some rounding.
    pub fn computed(axis: Axis, range: Range<Edge>, origin: At, polynomial: Polynomial) -> Self {
        let (from, to) = (axis.distance(origin, range.start.at), axis.distance(origin, range.end.at));
        let values = polynomial.turns(from, to).into_iter().chain([from, to]).map(|x| polynomial.at(x));
        let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), v| (a.min(v), b.max(v)));
        let slack = 64.0 * f64::EPSILON * low.abs().max(high.abs());
        let piece = Self::monotone(range, origin, polynomial, polynomial.at(to));
        Self { bounds: Bounds::around(low, high), slack, ..piece }
    }

    #[inline]
    pub fn value(&self, axis: Axis, at: At) -> f64 {
        if at == self.range.end.at { self.last } else { self.polynomial.at(axis.distance(self.origin, at)) }
    }

    pub fn rounded(&self, axis: Axis, at: At) -> Rounded {
        let value = self.value(axis, at);
        let is_exact = at == self.range.end.at || at == self.origin;
        let size = if is_exact { value.abs() } else { 4.0 * self.polynomial.magnitude(axis.distance(self.origin, at)) };
        Rounded { value, error: f64::EPSILON / 2.0 * size + self.slack }
    }
}

impl Block {
    pub fn outline(&self, axis: Axis) -> Outline {
        let mut summary = Summary::default();
        for piece in &self.pieces {
            Cell { axis, range: piece.range.clone(), pieces: &[piece] }.summarize(&Formula::Value(0), &mut summary);
        }
        let range = self.pieces[0].range.start..self.pieces[self.pieces.len() - 1].range.end;
        let is_unbroken = self.pieces.windows(2).all(|pair| pair[0].range.end == pair[1].range.start);
        let (least, greatest) = summary.least.zip(summary.greatest).expect("a block has a piece");
        Outline { range, is_unbroken, length: summary.length, integral: summary.integral, least, greatest }
    }

    /// The place of the first piece that ends after `edge`. `hint` is tried first, with the place after it.
    #[inline]
    pub(super) fn seek(&self, edge: Edge, hint: usize) -> usize {
        let holds = |&place: &usize| self.pieces.get(place).is_some_and(|piece| piece.range.contains(&edge));
        (hint..hint + 2).find(holds).unwrap_or_else(|| self.pieces.partition_point(|piece| piece.range.end <= edge))
    }

    #[inline]
    pub(super) fn sample(&self, axis: Axis, piece: &Piece, at: At) -> Sample {
        let error = piece.noise.as_ref().map(|(_, place)| {
            let (x, terms) = (axis.distance(piece.origin, at), piece.polynomial.coefficients().len());
            norm_at(&self.spreads[place.clone()], terms, x)
        });
        let (observed, noise) = (piece.is_observed && at == piece.origin, piece.noise.as_ref().map(|noise| noise.0));
        Sample { value: piece.value(axis, at), observed, error, noise }
    }
}

/// The norm of the values of some polynomials, which have `terms` coefficients each.
pub(super) fn norm_at(polynomials: &[f64], terms: usize, x: f64) -> f64 {
    polynomials.chunks_exact(terms).map(|own| horner(own, x).powi(2)).sum::<f64>().sqrt()
}
