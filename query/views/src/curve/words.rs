//! A block's bytes, which are little-endian words of 8.

use std::ops::Range;

use super::piece::Piece;
use super::{At, Axis, Block, Edge};
use crate::polynomial::{MAX_DEGREE, Polynomial};

#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

pub(super) struct Reader<'a>(pub &'a [u8]);

impl Writer {
    pub fn count(&mut self, count: usize) {
        self.0.extend((count as u64).to_le_bytes());
    }

    pub fn at(&mut self, at: At) {
        self.0.extend(at.0.to_le_bytes());
    }

    pub fn numbers(&mut self, numbers: &[f64]) {
        self.count(numbers.len());
        numbers.iter().for_each(|number| self.0.extend(number.to_le_bytes()));
    }

    pub fn points(&mut self, points: &[(At, f64)]) {
        self.count(points.len());
        for (at, value) in points {
            self.at(*at);
            self.0.extend(value.to_le_bytes());
        }
    }

    /// `errors` is empty, or else the noise and then the spread.
    pub fn piece(&mut self, range: &Range<Edge>, origin: At, coefficients: &[f64], errors: &[f64]) {
        [range.start.at, range.end.at, origin].into_iter().for_each(|at| self.at(at));
        self.count(usize::from(range.start.is_after) | usize::from(range.end.is_after) << 1);
        self.numbers(coefficients);
        self.numbers(errors);
    }
}

impl<'a> Reader<'a> {
    fn words(&mut self, count: usize) -> Option<&'a [[u8; 8]]> {
        let (words, rest) = self.0.split_at_checked(count.checked_mul(8)?)?;
        self.0 = rest;
        Some(words.as_chunks().0)
    }

    pub fn count(&mut self) -> Option<usize> {
        u64::from_le_bytes(self.words(1)?[0]).try_into().ok()
    }

    fn at(&mut self) -> Option<At> {
        Some(At(i64::from_le_bytes(self.words(1)?[0])))
    }

    pub fn numbers(&mut self) -> Option<Vec<f64>> {
        let count = self.count()?;
        Some(self.words(count)?.iter().copied().map(f64::from_le_bytes).collect())
    }

    pub fn points(&mut self) -> Option<Vec<(At, f64)>> {
        let count = self.count()?.checked_mul(2)?;
        let point = |&[at, value]: &[[u8; 8]; 2]| (At(i64::from_le_bytes(at)), f64::from_le_bytes(value));
        Some(self.words(count)?.as_chunks().0.iter().map(point).collect())
    }

    /// Reads pieces to the end.
    pub fn pieces(&mut self, axis: Axis) -> Option<Block> {
        let mut block = Block::default();
        while !self.0.is_empty() {
            let (start, end, origin, sides) = (self.at()?, self.at()?, self.at()?, self.count()?);
            let range = Edge { at: start, is_after: sides & 1 != 0 }..Edge { at: end, is_after: sides & 2 != 0 };
            let coefficients = self.numbers().filter(|terms| terms.len() <= MAX_DEGREE + 1)?;
            let mut piece = Piece::computed(axis, range, origin, Polynomial::new(&coefficients));
            if let Some((&noise, spread)) = self.numbers()?.split_first() {
                piece.noise = Some((noise, block.spreads.len()..block.spreads.len() + spread.len()));
                block.spreads.extend(spread);
            }
            block.pieces.push(piece);
        }
        Some(block)
    }
}
