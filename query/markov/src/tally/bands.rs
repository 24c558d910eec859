//! Rows of mass over one window of counts.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

const LANES: usize = 8;
/// The most steps between two layouts. Each may widen the window by one count.
pub const MOST_STEPS: usize = 32;

/// A row for each pair of node and state. Just past the window, each row holds what the last step pushed out of it.
#[derive(Clone, Default)]
pub struct Bands {
    values: Vec<f64>,
    /// The values before the first row, which starts a cache line.
    skip: usize,
    rows: usize,
    stride: usize,
    width: usize,
}

impl Bands {
    /// Makes rows of zeros, for at least `counts` counts.
    pub fn lay_out(&mut self, rows: usize, counts: usize) {
        let width = counts.next_multiple_of(LANES);
        self.reshape(rows, width + MOST_STEPS + LANES, width);
        (0..rows).for_each(|row| self.row_mut(row).fill(0.0));
    }

    /// Makes rows like those of `other`, all of which must then be gathered.
    #[inline]
    pub fn follow(&mut self, other: &Self, rows: usize) {
        self.reshape(rows, other.stride, other.width);
    }

    #[inline]
    fn reshape(&mut self, rows: usize, stride: usize, width: usize) {
        if self.values.len() < rows * stride + LANES {
            self.values.resize(rows * stride + LANES, 0.0);
        }
        self.skip = self.values.as_ptr().align_offset(size_of::<[f64; LANES]>()) % LANES;
        (self.rows, self.stride, self.width) = (rows, stride, width);
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.values.as_slice())
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[self.skip + row * self.stride..][..self.width]
    }

    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.values[self.skip + row * self.stride..][..self.width]
    }

    pub fn mass(&self, row: usize) -> f64 {
        let mut sums = [0.0; LANES];
        self.row(row).as_chunks::<LANES>().0.iter().for_each(|chunk| add(&mut sums, chunk));
        sums.iter().sum()
    }

    /// Sets `sums` to the sum of some rows.
    pub fn sum_of(&self, rows: impl Iterator<Item = usize>, sums: &mut Vec<f64>) {
        sums.clear();
        sums.resize(self.width, 0.0);
        rows.for_each(|row| add(sums, self.row(row)));
    }

    /// Sets a row to a sum of rows of `from`, each times a probability, and one count higher if it `accepts`.
    /// Returns the mass that leaves the window.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        row: usize,
        accepts: bool,
        from: &Self,
        terms: impl Iterator<Item = (usize, f64)> + Clone,
    ) -> f64 {
        let width = self.width;
        let row = &mut self.values[self.skip + row * self.stride..][..=width];
        (row[0], row[width]) = (0.0, 0.0);
        let (sums, mut done) = (&mut row[usize::from(accepts)..][..width], 0);
        while width - done > 4 * LANES {
            from.combine::<S, 4>(simd, terms.clone(), done, sums);
            done += 4 * LANES;
        }
        match (width - done) / LANES {
            1 => from.combine::<S, 1>(simd, terms, done, sums),
            2 => from.combine::<S, 2>(simd, terms, done, sums),
            3 => from.combine::<S, 3>(simd, terms, done, sums),
            _ => from.combine::<S, 4>(simd, terms, done, sums),
        }
        row[width]
    }

    /// Sums `N` vectors from count `first` on, in registers.
    #[inline(always)]
    fn combine<S: Simd, const N: usize>(
        &self,
        simd: S,
        terms: impl Iterator<Item = (usize, f64)>,
        first: usize,
        sums: &mut [f64],
    ) {
        let (values, stride) = (&self.values[self.skip + first..], self.stride);
        let mut vectors = [f64x8::splat(simd, 0.0); N];
        for (row, p) in terms {
            let (source, p) = (&values[row * stride..row * stride + N * LANES], f64x8::splat(simd, p));
            for (number, vector) in vectors.iter_mut().enumerate() {
                *vector = f64x8::from_slice(simd, &source[number * LANES..][..LANES]).mul_add(p, *vector);
            }
        }
        let sums = &mut sums[first..first + N * LANES];
        for (number, vector) in vectors.iter().enumerate() {
            vector.store_slice(&mut sums[number * LANES..][..LANES]);
        }
    }

    /// Widens the window, to keep what the last step pushed out of it.
    pub fn widen(&mut self) {
        let kept = self.width + 1;
        self.width += LANES;
        (0..self.rows).for_each(|row| self.row_mut(row)[kept..].fill(0.0));
    }
}

#[inline]
fn add(sums: &mut [f64], values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
