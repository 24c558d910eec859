//! The distances between all pairs of a few rows.

use fearless_simd::{Level, dispatch};
use markhive_types::Context;
use rayon::prelude::*;

use crate::Metric;
use crate::matrix::{Matrix, Real};

const MOST_ROWS: usize = 2048;

pub struct Pairs {
    distances: Vec<f64>,
    len: usize,
}

impl Pairs {
    /// How many rows' pairs are worth their time, and fit in an eighth of the memory.
    pub fn most_rows(context: &Context) -> usize {
        MOST_ROWS.min((context.memory() / 8 / size_of::<f64>()).isqrt())
    }

    pub fn new<T: Real>(points: &Matrix<T>, metric: Metric) -> Self {
        let (len, level) = (points.len(), Level::new());
        let mut distances = vec![0.0; len * len];
        distances.par_chunks_mut(len.max(1)).enumerate().for_each(|(row, distances)| {
            dispatch!(level, simd => {
                for (other, distance) in distances[..row].iter_mut().enumerate() {
                    [*distance] = metric.measure(simd, points.row(row), [points.row(other)]);
                }
            })
        });
        for row in 0..len {
            for other in 0..row {
                distances[other * len + row] = distances[row * len + other];
            }
        }
        Self { distances, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// From this row to each.
    pub fn from(&self, row: usize) -> &[f64] {
        &self.distances[row * self.len..][..self.len]
    }
}
