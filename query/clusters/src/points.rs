//! The rows to cluster, in whichever precision they need.

use rayon::prelude::*;

use crate::Metric;
use crate::matrix::{Matrix, Real};
use crate::pairs::Pairs;

/// The rows that are turned from columns at a time, which must fit in the cache.
const TILE_ROWS: usize = 32;

/// How many times further from the origin than from its neighbours a row may be in single precision.
const SINGLE_REACH: f64 = 4096.0;

/// How a column's values become coordinates: `(value - origin) * weight`, with `fill` for a NaN.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub fill: f64,
    pub origin: f64,
    pub weight: f64,
}

impl Axis {
    #[inline]
    pub fn place(self, value: f64) -> f64 {
        ((if value.is_nan() { self.fill } else { value }) - self.origin) * self.weight
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Single,
    Double,
}

impl Precision {
    /// What one point takes.
    pub fn row_bytes(self, width: usize) -> usize {
        match self {
            Self::Single => Matrix::<f32>::stride_for(width) * size_of::<f32>(),
            Self::Double => Matrix::<f64>::stride_for(width) * size_of::<f64>(),
        }
    }

    /// Single, if its rounding is slight beside the gaps between the `sample`'s points. No point, in the sample or
    /// not, is further than `extent` from the origin.
    pub fn needed(sample: &Points, extent: f64) -> Self {
        let pairs = with_matrix!(sample, matrix => Pairs::new(matrix, Metric::Euclidean));
        let neighbour = |row| pairs.from(row).iter().copied().filter(|&gap| gap > 0.0).reduce(f64::min);
        let mut gaps: Vec<f64> = (0..pairs.len()).filter_map(neighbour).collect();
        gaps.sort_unstable_by(f64::total_cmp);
        let are_apart = gaps.get(gaps.len() / 4).is_some_and(|gap| extent <= gap * SINGLE_REACH);
        // Squares must neither overflow nor vanish.
        if are_apart && (1e-9..1e15).contains(&extent) { Self::Single } else { Self::Double }
    }
}

pub struct Points(pub(crate) Held);

pub(crate) enum Held {
    Single(Matrix<f32>),
    Double(Matrix<f64>),
}

/// Evaluates an expression on the points' matrix, whatever its type.
macro_rules! with_matrix {
    ($points:expr, $matrix:ident => $body:expr) => {
        match &$points.0 {
            $crate::points::Held::Single($matrix) => $body,
            $crate::points::Held::Double($matrix) => $body,
        }
    };
}
pub(crate) use with_matrix;

impl Points {
    pub fn zeros(len: usize, width: usize, precision: Precision) -> Self {
        Self(match precision {
            Precision::Single => Held::Single(Matrix::zeros(len, width)),
            Precision::Double => Held::Double(Matrix::zeros(len, width)),
        })
    }

    /// In double precision. The rows must be finite, and of one length.
    pub fn from_rows(rows: &[Vec<f64>]) -> Self {
        Self(Held::Double(Matrix::from_rows(rows.first().map_or(0, Vec::len), rows.iter().map(Vec::as_slice))))
    }

    /// Sets the points from `first` on, from one column for each axis.
    pub fn put(&mut self, first: usize, columns: &[&[f64]], axes: &[Axis]) {
        match &mut self.0 {
            Held::Single(matrix) => put(matrix, first, columns, axes),
            Held::Double(matrix) => put(matrix, first, columns, axes),
        }
    }

    pub fn count(&self) -> usize {
        with_matrix!(self, matrix => matrix.len())
    }
}

fn put<T: Real>(matrix: &mut Matrix<T>, first: usize, columns: &[&[f64]], axes: &[Axis]) {
    let (stride, count) = (matrix.stride(), columns.first().map_or(0, |column| column.len()));
    let tiles = matrix.rows_mut(first, count).par_chunks_mut(TILE_ROWS * stride);
    tiles.enumerate().with_min_len(8).for_each(|(number, tile)| {
        for (place, (column, axis)) in columns.iter().zip(axes).enumerate() {
            for (row, &value) in tile.chunks_exact_mut(stride).zip(&column[number * TILE_ROWS..]) {
                row[place] = T::of(axis.place(value));
            }
        }
    });
}
