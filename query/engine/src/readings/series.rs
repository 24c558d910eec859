//! A list of integers, whose evenly spaced stretches take no room. Most times and line numbers are such.

use std::ops::Range;

use markhive_archive::Scratch;
use markhive_types::Result;

use super::spool::Spool;

/// What a series holds wherever nothing was put.
pub const ABSENT: i64 = i64::MIN;
/// A shorter stretch is listed, so that there are few pieces.
const LEAST_EVEN: usize = 256;

#[derive(Clone, Copy)]
enum Piece {
    Even { start: i64, step: i64 },
    Listed { offset: usize },
}

pub struct Series {
    /// Each with its first position.
    pieces: Vec<(usize, Piece)>,
    listed: Spool<i64>,
    len: usize,
}

impl Series {
    pub fn new(memory: usize, scratch: &Scratch) -> Self {
        Self { pieces: Vec::new(), listed: Spool::new(memory, scratch), len: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// `position` is at or past the end.
    pub fn put(&mut self, position: usize, mut values: &[i64]) -> Result<()> {
        if position > self.len && !values.is_empty() {
            self.pieces.push((self.len, Piece::Even { start: ABSENT, step: 0 }));
            self.len = position;
        }
        while !values.is_empty() {
            if let Some(&(first, Piece::Even { start, step })) = self.pieces.last() {
                let count = count_even(values, nth(start, step, self.len - first), step);
                (self.len, values) = (self.len + count, &values[count..]);
            }
            let uneven;
            (uneven, values) = values.split_at(first_even(values));
            if !uneven.is_empty() && !matches!(self.pieces.last(), Some((_, Piece::Listed { .. }))) {
                self.pieces.push((self.len, Piece::Listed { offset: self.listed.len() }));
            }
            self.listed.extend(uneven)?;
            self.len += uneven.len();
            if let [start, next, ..] = *values {
                self.pieces.push((self.len, Piece::Even { start, step: next.wrapping_sub(start) }));
            }
        }
        Ok(())
    }

    pub fn read(&self, range: Range<usize>) -> Result<Vec<i64>> {
        let (mut values, mut buffer) = (Vec::with_capacity(range.len()), Vec::new());
        let from = self.pieces.partition_point(|&(first, _)| first <= range.start).saturating_sub(1);
        for (number, &(first, piece)) in self.pieces.iter().enumerate().skip(from) {
            let end = self.pieces.get(number + 1).map_or(self.len, |next| next.0).min(range.end);
            let start = first.max(range.start);
            if start >= end {
                break;
            }
            let within = start - first..end - first;
            match piece {
                Piece::Even { start, step } => values.extend(within.map(|count| nth(start, step, count))),
                Piece::Listed { offset } => {
                    values.extend_from_slice(self.listed.read(offset + within.start..offset + within.end, &mut buffer)?)
                }
            }
        }
        values.resize(range.len(), ABSENT);
        Ok(values)
    }

    pub fn at(&self, position: usize) -> Result<i64> {
        Ok(self.read(position..position + 1)?[0])
    }
}

#[inline]
fn nth(start: i64, step: i64, count: usize) -> i64 {
    start.wrapping_add(step.wrapping_mul(count as i64))
}

/// How many of the first values are `start`, `start + step` and so on.
fn count_even(values: &[i64], start: i64, step: i64) -> usize {
    values.iter().enumerate().take_while(|&(count, &value)| value == nth(start, step, count)).count()
}

/// Where the first long even stretch begins, or else the length.
fn first_even(values: &[i64]) -> usize {
    let mut position = 0;
    while let Some(stretch) = values.get(position..position + LEAST_EVEN) {
        match count_even(stretch, stretch[0], stretch[1].wrapping_sub(stretch[0])) {
            LEAST_EVEN => return position,
            count => position += count - 1,
        }
    }
    values.len()
}
