//! A fixed stretch of the rows in a run of k-means: their clusters, their bounds, and their share of each sum.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::drift::Drift;
use crate::matrix::{Matrix, Real};
use crate::metric::euclidean;

/// The rows whose own distances are found together, so that their loads from memory overlap.
const STRETCH_ROWS: usize = 64;

pub struct Block<T> {
    pub rows: Range<usize>,
    pub labels: Vec<u32>,
    /// At least the distance to the row's centre, once that centre's drift is added.
    upper: Vec<f64>,
    /// At most the distance to any other centre of each group, once that group's drift is taken off.
    lower: Matrix<T>,
    pub sums: Matrix<f64>,
    pub sizes: Vec<usize>,
    /// Whether the sums are still to be taken.
    is_new: bool,
}

impl<T: Real> Block<T> {
    pub fn new(rows: Range<usize>, centres: &Matrix<T>, groups: usize) -> Self {
        Self {
            labels: vec![0; rows.len()],
            upper: vec![0.0; rows.len()],
            lower: Matrix::zeros(rows.len(), groups),
            sums: Matrix::zeros(centres.len(), centres.width()),
            sizes: vec![0; centres.len()],
            is_new: true,
            rows,
        }
    }

    /// Gives each row to its nearest centre, and says whether any moved.
    #[inline(always)]
    pub fn assign<S: Simd>(&mut self, simd: S, points: &Matrix<T>, centres: &Matrix<T>, drift: &Drift<T>) -> bool {
        let (mut has_moved, mut rivals) = (self.is_new, Vec::new());
        let (mut doubtful, mut distances) = ([0; STRETCH_ROWS], [0.0; STRETCH_ROWS]);
        let mut next = 0;
        while next < self.rows.len() {
            let mut count = 0;
            while count < STRETCH_ROWS && next < self.rows.len() {
                let most = self.upper[next] + drift.of_centre[self.labels[next] as usize];
                doubtful[count] = next;
                count += usize::from(drift.groups_within(simd, self.lower.row(next), most) != 0);
                next += 1;
            }
            for (distance, &place) in distances.iter_mut().zip(&doubtful[..count]) {
                [*distance] = euclidean(simd, self.point(points, place), [centres.row(self.labels[place] as usize)]);
            }
            for (&distance, &place) in distances.iter().zip(&doubtful[..count]) {
                let (point, own) = (self.point(points, place), self.labels[place]);
                let lower = self.lower.row_mut(place);
                let mut best = (distance, own);
                drift.open_rivals(simd, lower, best, &mut rivals);
                for some in rivals.chunks(4) {
                    let row = |place: usize| centres.row(some[place] as usize);
                    match some.len() {
                        1 => contest(some, euclidean(simd, point, [row(0)]), &mut best, lower, drift),
                        2 => contest(some, euclidean(simd, point, [row(0), row(1)]), &mut best, lower, drift),
                        3 => contest(some, euclidean(simd, point, [row(0), row(1), row(2)]), &mut best, lower, drift),
                        _ => {
                            let four = [row(0), row(1), row(2), row(3)];
                            contest(some, euclidean(simd, point, four), &mut best, lower, drift);
                        }
                    }
                }
                self.upper[place] = best.0 - drift.of_centre[best.1 as usize];
                if self.is_new {
                    self.join(place, point, best.1);
                } else if best.1 != own {
                    self.leave(place, point);
                    self.join(place, point, best.1);
                    has_moved = true;
                }
            }
        }
        self.is_new = false;
        has_moved
    }

    /// From each row to its centre.
    #[inline(always)]
    pub fn measure<S: Simd>(&self, simd: S, points: &Matrix<T>, centres: &Matrix<T>) -> Vec<f64> {
        let mut distances = vec![0.0; self.rows.len()];
        for (place, (distance, &label)) in distances.iter_mut().zip(&self.labels).enumerate() {
            [*distance] = euclidean(simd, self.point(points, place), [centres.row(label as usize)]);
        }
        distances
    }

    /// Moves a row to a cluster that need not be its nearest.
    pub fn hand_over(&mut self, points: &Matrix<T>, row: usize, cluster: u32) {
        let place = row - self.rows.start;
        self.leave(place, points.row(row));
        self.join(place, points.row(row), cluster);
        self.upper[place] = f64::INFINITY;
        self.lower.row_mut(place).fill(T::default());
    }

    /// Takes the sums afresh.
    pub fn recount(&mut self, points: &Matrix<T>) {
        self.sums.rows_mut(0, self.sizes.len()).fill(0.0);
        self.sizes.fill(0);
        (0..self.rows.len()).for_each(|place| self.join(place, self.point(points, place), self.labels[place]));
    }

    #[inline(always)]
    fn point<'a>(&self, points: &'a Matrix<T>, place: usize) -> &'a [T] {
        points.row(self.rows.start + place)
    }

    #[inline(always)]
    fn join(&mut self, place: usize, point: &[T], cluster: u32) {
        self.labels[place] = cluster;
        self.sizes[cluster as usize] += 1;
        for (sum, &value) in self.sums.row_mut(cluster as usize).iter_mut().zip(point) {
            *sum += Into::<f64>::into(value);
        }
    }

    #[inline(always)]
    fn leave(&mut self, place: usize, point: &[T]) {
        let cluster = self.labels[place] as usize;
        self.sizes[cluster] -= 1;
        for (sum, &value) in self.sums.row_mut(cluster).iter_mut().zip(point) {
            *sum -= Into::<f64>::into(value);
        }
    }
}

/// Keeps the nearest centre in `best`, or the first of those that tie. Each other bounds its group.
#[inline(always)]
fn contest<T: Real, const N: usize>(
    rivals: &[u32],
    distances: [f64; N],
    best: &mut (f64, u32),
    lower: &mut [T],
    drift: &Drift<T>,
) {
    for rival in distances.into_iter().zip(rivals.iter().copied()) {
        let loser = if rival < *best { std::mem::replace(best, rival) } else { rival };
        drift.bound(lower, loser);
    }
}
