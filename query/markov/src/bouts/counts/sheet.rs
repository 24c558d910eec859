//! A row of single-precision masses for each state.

use std::ops::Range;

#[derive(Default)]
pub struct Sheet {
    values: Vec<f32>,
    rows: usize,
    columns: usize,
}

impl Sheet {
    /// The values are left as they happen to be.
    pub fn reshape(&mut self, rows: usize, columns: usize) {
        (self.rows, self.columns) = (rows, columns);
        if self.values.len() < rows * columns {
            self.values.resize(rows * columns, 0.0);
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    #[inline(always)]
    pub fn cells(&self, row: usize, columns: Range<usize>) -> &[f32] {
        &self.values[row * self.columns..][columns]
    }

    #[inline(always)]
    pub fn cells_mut(&mut self, row: usize, columns: Range<usize>) -> &mut [f32] {
        &mut self.values[row * self.columns..][columns]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.values.as_slice())
    }
}
