//! One count: the trimming of its columns, and what has been set aside of it.

use std::ops::Range;

use super::LANES;
use super::sheet::Sheet;
use crate::distribution::tail_length;
use crate::{Distribution, Sum};

/// Masses that differ by no more than this share differ only by rounding.
const ROUNDING: f32 = 5e-7;
/// Setting a narrower band aside would cost more than it saves, while the count still grows.
const NARROW: usize = 24;

#[derive(Default)]
pub struct Band {
    /// Whether it is on the sheet, or about to be.
    pub is_placed: bool,
    /// The count that the first column stands for.
    least: i64,
    /// The rest of the count, which is independent of the state.
    aside: Sum,
    /// The mass that it may still misplace.
    allowance: f64,
}

/// The sums of a band's rows, and of its columns.
#[derive(Default)]
pub struct Totals {
    pub rows: Vec<f64>,
    pub columns: Vec<f64>,
}

impl Band {
    /// The columns that are worth keeping: none if the count is independent of the state, and otherwise all but its tails.
    #[inline(always)]
    pub fn trim(
        &mut self,
        sheet: &Sheet,
        columns: Range<usize>,
        earned: f64,
        may_rise: bool,
        totals: &mut Totals,
    ) -> Range<usize> {
        if columns.is_empty() {
            return columns;
        }
        totals.add_up(sheet, columns.clone());
        self.allowance += earned / 2.0;
        let sums = &totals.columns;
        let end = sums.len() - tail_length(sums[1..].iter().rev(), earned / 4.0);
        let first = tail_length(sums[..end - 1].iter(), earned / 4.0);
        self.least += first as i64;
        if (!may_rise || end - first > NARROW)
            && let Some(cost) = totals.dependence(sheet, columns.clone(), self.allowance)
        {
            self.allowance -= cost;
            self.set_aside(&sums[first..end]);
            return 0..0;
        }
        columns.start + first..columns.start + end
    }

    pub fn set_aside(&mut self, masses: &[f64]) {
        let total: f64 = masses.iter().sum();
        let p = masses.iter().map(|mass| mass / total).collect();
        self.aside.add(Distribution { least: std::mem::take(&mut self.least), p });
    }

    /// The distribution of all that was set aside.
    pub fn finish(self) -> Distribution {
        self.aside.finish()
    }

    pub fn bytes(&self) -> usize {
        self.aside.bytes()
    }
}

impl Totals {
    #[inline(always)]
    pub fn add_up(&mut self, sheet: &Sheet, columns: Range<usize>) {
        self.rows.clear();
        self.columns.clear();
        self.columns.resize(columns.len(), 0.0);
        for row in 0..sheet.rows() {
            let (cells, mut lanes) = (sheet.cells(row, columns.clone()), [0.0; LANES]);
            for (sums, cells) in self.columns.as_chunks_mut::<LANES>().0.iter_mut().zip(cells.as_chunks::<LANES>().0) {
                let cells = cells.map(f64::from);
                *sums = std::array::from_fn(|lane| sums[lane] + cells[lane]);
                lanes = std::array::from_fn(|lane| lanes[lane] + cells[lane]);
            }
            self.rows.push(lanes.iter().sum());
        }
    }

    /// The mass that must move for every row to have the shape of their sum, unless that is more than `most`.
    #[inline(always)]
    fn dependence(&self, sheet: &Sheet, columns: Range<usize>, most: f64) -> Option<f64> {
        let (total, mut moved) = (self.rows.iter().sum::<f64>(), 0.0);
        for (row, mass) in self.rows.iter().enumerate() {
            let (cells, share, mut lanes) = (sheet.cells(row, columns.clone()), mass / total, [0.0; LANES]);
            for (sums, cells) in self.columns.as_chunks::<LANES>().0.iter().zip(cells.as_chunks::<LANES>().0) {
                for lane in 0..LANES {
                    // What one cell has too much, another lacks.
                    let excess = cells[lane] * (1.0 - ROUNDING) - (share * sums[lane]) as f32;
                    lanes[lane] += if excess > 0.0 { excess } else { 0.0 };
                }
            }
            moved += f64::from(lanes.iter().sum::<f32>());
            if moved > most {
                return None;
            }
        }
        Some(moved)
    }
}
