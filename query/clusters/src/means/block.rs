//! A fixed stretch of the rows in a run of k-means: their clusters, their bounds, and their share of each sum.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::drift::Drift;
use super::rivals::Rivals;
use crate::matrix::{Matrix, Real};
use crate::memory::prefetch;
use crate::metric::euclidean;

/// The rows whose bounds are checked together, which tells ahead of time which of them will be read.
const STRETCH_ROWS: usize = 1024;
/// How many rows before its turn a row is prefetched.
const AHEAD: usize = 3;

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
        let (points, centres, first) = (points.rows(), centres.rows(), self.rows.start);
        let (mut has_moved, mut rivals) = (self.is_new, Rivals::new(drift));
        let mut doubtful = [0; STRETCH_ROWS];
        for start in (0..self.rows.len()).step_by(STRETCH_ROWS) {
            let (lower, mut count) = (self.lower.rows(), 0);
            for place in start..self.rows.len().min(start + STRETCH_ROWS) {
                let most = self.upper[place] + drift.of_centre[self.labels[place] as usize];
                doubtful[count] = place;
                count += usize::from(drift.groups_within(simd, lower.get(place), most) != 0);
            }
            // Each row's own distance is taken a turn early, so that the branches on it do not wait.
            let own_distance =
                |labels: &[u32], place: usize| (points.get(first + place), [centres.get(labels[place] as usize)]);
            let mut next = 0.0;
            for turn in 0..=count {
                if turn + AHEAD < count {
                    prefetch(simd, points.get(first + doubtful[turn + AHEAD]));
                }
                let distance = next;
                if turn < count {
                    let (point, centre) = own_distance(&self.labels, doubtful[turn]);
                    [next] = euclidean(simd, point, centre);
                }
                let Some(&place) = turn.checked_sub(1).map(|turn| &doubtful[turn]) else { continue };
                let (point, own) = (points.get(first + place), self.labels[place]);
                let (distance, best) = rivals.nearest(simd, point, centres, self.lower.row_mut(place), (distance, own));
                self.upper[place] = distance - drift.of_centre[best as usize];
                if self.is_new {
                    self.join(place, point, best);
                } else if best != own {
                    self.leave(place, point);
                    self.join(place, point, best);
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
        let (points, centres, mut distances) = (points.rows(), centres.rows(), vec![0.0; self.rows.len()]);
        for (row, (distance, &label)) in self.rows.clone().zip(distances.iter_mut().zip(&self.labels)) {
            prefetch(simd, points.get((row + AHEAD).min(self.rows.end - 1)));
            [*distance] = euclidean(simd, points.get(row), [centres.get(label as usize)]);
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
        (0..self.rows.len())
            .for_each(|place| self.join(place, points.row(self.rows.start + place), self.labels[place]));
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
