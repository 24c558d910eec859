//! Rows of numbers, each padded with zeros to whole cache lines, so that a SIMD loop over one has no remainder.

use bytemuck::Pod;
use fearless_simd::SimdFloatElement;

use crate::memory::{LINE_BYTES, Lines};

/// `f32` or `f64`.
pub trait Real: SimdFloatElement + Into<f64> + Pod + Send + Sync {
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
    lines: Lines<T>,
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
        let stride = Self::stride_for(width);
        Self { lines: Lines::zeros(len * stride), len, width, stride }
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
        self.rows().get(row)
    }

    #[inline(always)]
    pub fn rows(&self) -> Rows<'_, T> {
        Rows { values: self.lines.values(), stride: self.stride }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        self.rows_mut(row, 1)
    }

    #[inline(always)]
    pub fn rows_mut(&mut self, first: usize, count: usize) -> &mut [T] {
        &mut self.lines.values_mut()[first * self.stride..][..count * self.stride]
    }
}

/// A matrix's rows, in a form that a hot loop can keep in registers.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    values: &'a [T],
    stride: usize,
}

impl<'a, T> Rows<'a, T> {
    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [T] {
        &self.values[row * self.stride..][..self.stride]
    }
}
