//! The search for one row's nearest centre, among those that its bounds do not rule out.

use fearless_simd::Simd;

use super::drift::Drift;
use crate::matrix::{Real, Rows};
use crate::metric::euclidean;

/// The centres that are measured at once.
const AT_ONCE: usize = 4;

pub struct Rivals<'a, T> {
    drift: &'a Drift<T>,
    centres: Vec<u32>,
    distances: Vec<f64>,
}

impl<'a, T: Real> Rivals<'a, T> {
    pub fn new(drift: &'a Drift<T>) -> Self {
        let room = drift.of_centre.len() + AT_ONCE;
        Self { drift, centres: vec![0; room], distances: vec![0.0; room] }
    }

    /// The distance to the first of the nearest centres, and that centre, given the same of the row's `own`. It renews
    /// the bounds that failed.
    #[inline(always)]
    pub fn nearest<S: Simd>(
        &mut self,
        simd: S,
        point: &[T],
        centres: Rows<T>,
        lower: &mut [T],
        own: (f64, u32),
    ) -> (f64, u32) {
        let groups = self.drift.groups_within(simd, lower, own.0);
        if groups == 0 {
            return own;
        }
        let count = self.list(groups, own.1, lower);
        let (listed, distances) = (&self.centres[..count], &mut self.distances[..]);
        for (some, distances) in listed.chunks(AT_ONCE).zip(distances.chunks_exact_mut(AT_ONCE)) {
            let row = |place: usize| centres.get(some[place.min(some.len() - 1)] as usize);
            match some.len() {
                1 => distances[..1].copy_from_slice(&euclidean(simd, point, [row(0)])),
                2 => distances[..2].copy_from_slice(&euclidean(simd, point, [row(0), row(1)])),
                _ => distances.copy_from_slice(&euclidean(simd, point, [row(0), row(1), row(2), row(3)])),
            }
        }
        let mut best = own;
        for rival in distances.iter().copied().zip(listed.iter().copied()) {
            let wins = rival.0 <= best.0 && (rival.0 < best.0 || rival.1 < best.1);
            self.drift.bound(lower, if wins { std::mem::replace(&mut best, rival) } else { rival });
        }
        best
    }

    /// Lists the centres of these groups but for the row's own, and clears the groups' bounds.
    #[inline(always)]
    fn list(&mut self, mut groups: u64, own: u32, lower: &mut [T]) -> usize {
        let (mut count, total, step) = (0, self.drift.of_centre.len() as u32, self.drift.group_count() as u32);
        while groups != 0 {
            let mut centre = groups.trailing_zeros();
            lower[centre as usize] = T::of(f64::INFINITY);
            while centre < total {
                self.centres[count] = centre;
                count += usize::from(centre != own);
                centre += step;
            }
            groups &= groups - 1;
        }
        count
    }
}
