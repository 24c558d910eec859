//! How far the centres have moved since a run began, which is what the rows' bounds are stored against.
//!
//! A centre that moves by `s` gets nearer to a row, or further, by at most `s`. A bound that is stored with the drift so
//! far therefore stays true, and a round writes nothing for the rows that it skips. Each centre has its own bound, as in
//! Elkan's method, unless the bounds would outgrow the rows: then centres share them in groups.

use fearless_simd::prelude::*;

use crate::matrix::{Matrix, Real};

/// One for each bit of a mask.
const MOST_GROUPS: usize = 64;

pub struct Drift<T> {
    pub of_centre: Vec<f64>,
    /// The sum, over the rounds, of the longest move in each group.
    of_group: Vec<f64>,
    /// The same, with room for rounding, as a padded row.
    limits: Vec<T>,
    groups: Vec<u8>,
}

impl<T: Real> Drift<T> {
    pub fn new(centres: &Matrix<T>) -> Self {
        let count = centres.len().min(MOST_GROUPS).min(centres.stride());
        Self {
            of_centre: vec![0.0; centres.len()],
            of_group: vec![0.0; count],
            limits: vec![T::default(); Matrix::<T>::stride_for(count)],
            groups: (0..centres.len()).map(|centre| (centre % count) as u8).collect(),
        }
    }

    pub fn group_count(&self) -> usize {
        self.of_group.len()
    }

    /// Records how far each centre has just moved.
    pub fn add(&mut self, moves: &[f64]) {
        self.of_centre.iter_mut().zip(moves).for_each(|(drift, length)| *drift += length);
        let count = self.group_count();
        for (group, drift) in self.of_group.iter_mut().enumerate() {
            *drift += moves[group..].iter().step_by(count).copied().fold(0.0, f64::max);
        }
        let room = T::ROUNDING * self.of_group.iter().copied().fold(0.0, f64::max);
        self.limits.iter_mut().zip(&self.of_group).for_each(|(limit, drift)| *limit = T::of(drift + room));
    }

    /// A bit for each group that may hold a centre within `distance` of a row with these bounds.
    #[inline(always)]
    pub fn groups_within<S: Simd>(&self, simd: S, lower: &[T], distance: f64) -> u64 {
        let (lanes, mut mask) = (T::Native::<S>::LEN, 0);
        let reach = T::Native::<S>::splat(simd, T::of(distance * (1.0 + T::ROUNDING)));
        for (vector, (lower, limits)) in lower.chunks_exact(lanes).zip(self.limits.chunks_exact(lanes)).enumerate() {
            let limits = T::Native::<S>::from_slice(simd, limits) + reach;
            mask |= T::Native::<S>::from_slice(simd, lower).simd_le(limits).to_bitmask() << (vector * lanes);
        }
        mask & (u64::MAX >> (MOST_GROUPS - self.group_count()))
    }

    /// Notes a row's distance to a centre that is not its own.
    #[inline(always)]
    pub fn bound(&self, lower: &mut [T], (distance, centre): (f64, u32)) {
        let group = usize::from(self.groups[centre as usize]);
        let bound = T::of(distance + self.of_group[group]);
        lower[group] = if bound < lower[group] { bound } else { lower[group] };
    }
}
