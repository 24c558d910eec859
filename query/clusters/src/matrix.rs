//! Rows of numbers, each padded with zeros to whole cache lines, so that a SIMD loop over one has no remainder.

use fearless_simd::SimdFloatElement;

const LINE_BYTES: usize = 64;

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Into<f64> + Send + Sync + 'static {
    /// More than the relative error of a distance that is computed in this type.
    const ROUNDING: f64;

    fn of(value: f64) -> Self;
}

impl Real for f32 {
    const ROUNDING: f64 = 1e-5;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    const ROUNDING: f64 = 1e-13;

    #[inline(always)]
    fn of(value: f64) -> Self {
        value
    }
}

pub struct Matrix<T> {
    values: Vec<T>,
    /// Where the first row starts, which is at a cache line.
    first: usize,
    len: usize,
    width: usize,
    stride: usize,
}

impl<T: Real> Matrix<T> {
    /// The values in a padded row.
    pub fn stride_for(width: usize) -> usize {
        width.max(1).next_multiple_of(LINE_BYTES / size_of::<T>())
    }

    pub fn zeros(len: usize, width: usize) -> Self {
        let (stride, spare) = (Self::stride_for(width), LINE_BYTES / size_of::<T>());
        let values = vec![T::default(); len * stride + spare];
        Self { first: values.as_ptr().align_offset(LINE_BYTES).min(spare), values, len, width, stride }
    }

    pub fn from_rows<'a, U: Real>(width: usize, rows: impl ExactSizeIterator<Item = &'a [U]>) -> Self {
        let mut matrix = Self::zeros(rows.len(), width);
        for (place, row) in rows.enumerate() {
            matrix.row_mut(place).iter_mut().zip(&row[..width]).for_each(|(to, &from)| *to = T::of(from.into()));
        }
        matrix
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self::from_rows(self.width, rows.iter().map(|&row| self.row(row)))
    }

    pub fn converted<U: Real>(&self) -> Matrix<U> {
        Matrix::from_rows(self.width, (0..self.len).map(|row| self.row(row)))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn stride(&self) -> usize {
        self.stride
    }

    /// With its padding.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[self.first + row * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        self.rows_mut(row, 1)
    }

    #[inline(always)]
    pub fn rows_mut(&mut self, first: usize, count: usize) -> &mut [T] {
        &mut self.values[self.first + first * self.stride..][..count * self.stride]
    }
}
