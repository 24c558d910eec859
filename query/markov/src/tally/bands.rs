//! Rows of mass over one window of counts.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

const LANES: usize = 8;
/// The most steps between two layouts. Each may widen the window by one count.
pub const MOST_STEPS: usize = 32;

type Vector = [f64; LANES];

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

    /// Becomes a row for each of `rows`: a sum of rows of `from`, each times a probability, and one count higher if
    /// it says that it accepts. Returns the mass that leaves the window.
    #[inline(always)]
    pub fn gather<S: Simd, Terms: ExactSizeIterator<Item = (usize, f64)>>(
        &mut self,
        simd: S,
        from: &Self,
        rows: impl ExactSizeIterator<Item = (bool, Terms)>,
    ) -> f64 {
        self.reshape(rows.len(), from.stride, from.width);
        let source = Source { simd, vectors: from.values[from.skip..].as_chunks().0, stride: from.stride / LANES };
        match from.width / LANES {
            1 => self.fill(
                rows,
                LANES,
                #[inline(always)]
                |terms, sums| source.sum_narrow::<1>(terms, sums),
            ),
            2 => self.fill(
                rows,
                2 * LANES,
                #[inline(always)]
                |terms, sums| source.sum_narrow::<2>(terms, sums),
            ),
            3 => self.fill(
                rows,
                3 * LANES,
                #[inline(always)]
                |terms, sums| source.sum_narrow::<3>(terms, sums),
            ),
            4 => self.fill(
                rows,
                4 * LANES,
                #[inline(always)]
                |terms, sums| source.sum_narrow::<4>(terms, sums),
            ),
            _ => self.fill(
                rows,
                from.width,
                #[inline(always)]
                |terms, sums| source.sum_wide(terms, sums),
            ),
        }
    }

    #[inline(always)]
    fn fill<Terms>(
        &mut self,
        rows: impl Iterator<Item = (bool, Terms)>,
        width: usize,
        sum: impl Fn(Terms, &mut [Vector]),
    ) -> f64 {
        let (mut left, mut spilled) = (&mut self.values[self.skip..], 0.0);
        for (accepts, terms) in rows {
            let row;
            (row, left) = left.split_at_mut(self.stride);
            let row = &mut row[..=width];
            (row[0], row[width]) = (0.0, 0.0);
            sum(terms, row[usize::from(accepts)..][..width].as_chunks_mut().0);
            spilled += row[width];
        }
        spilled
    }

    /// Widens the window, to keep what the last step pushed out of it.
    pub fn widen(&mut self) {
        let kept = self.width + 1;
        self.width += LANES;
        (0..self.rows).for_each(|row| self.row_mut(row)[kept..].fill(0.0));
    }
}

/// The rows that a step sums.
#[derive(Clone, Copy)]
struct Source<'a, S> {
    simd: S,
    vectors: &'a [Vector],
    stride: usize,
}

impl<S: Simd> Source<'_, S> {
    /// Keeps the window's `N` vectors in registers.
    #[inline(always)]
    fn sum_narrow<const N: usize>(self, terms: impl Iterator<Item = (usize, f64)>, sums: &mut [Vector]) {
        let mut vectors = [f64x8::splat(self.simd, 0.0); N];
        for (row, p) in terms {
            for (vector, values) in vectors.iter_mut().zip(&self.vectors[row * self.stride..][..N]) {
                *vector = f64x8::from_slice(self.simd, values).mul_add(f64x8::splat(self.simd, p), *vector);
            }
        }
        for (vector, stored) in vectors.iter().zip(sums) {
            vector.store_slice(stored);
        }
    }

    /// Keeps some of the terms in registers.
    #[inline(always)]
    fn sum_wide(self, mut terms: impl ExactSizeIterator<Item = (usize, f64)>, sums: &mut [Vector]) {
        match terms.len() {
            0 | 1 => self.sum_some::<1, false>(&mut terms, sums),
            2 => self.sum_some::<2, false>(&mut terms, sums),
            3 => self.sum_some::<3, false>(&mut terms, sums),
            4 => self.sum_some::<4, false>(&mut terms, sums),
            _ => self.sum_some::<5, false>(&mut terms, sums),
        }
        while terms.len() > 0 {
            self.sum_some::<3, true>(&mut terms, sums);
        }
    }

    /// Sets `sums` to the sum of the next `N` terms, or adds that.
    #[inline(always)]
    fn sum_some<const N: usize, const ADDS: bool>(
        self,
        terms: &mut impl Iterator<Item = (usize, f64)>,
        sums: &mut [Vector],
    ) {
        let zero = f64x8::splat(self.simd, 0.0);
        let mut taken: [(&[Vector], _); N] = [(&[], zero); N];
        for term in &mut taken {
            let (row, p) = terms.next().unwrap_or_default();
            *term = (&self.vectors[row * self.stride..][..sums.len()], f64x8::splat(self.simd, p));
        }
        for (at, stored) in sums.iter_mut().enumerate() {
            let mut sum = if ADDS { f64x8::from_slice(self.simd, stored) } else { zero };
            for (row, p) in &taken {
                sum = f64x8::from_slice(self.simd, &row[at]).mul_add(*p, sum);
            }
            sum.store_slice(stored);
        }
    }
}

#[inline]
fn add(sums: &mut [f64], values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
