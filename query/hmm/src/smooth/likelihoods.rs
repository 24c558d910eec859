//! The likelihoods that the dense pass takes: none above 1, and zero only where a reading is impossible.

use crate::Model;

/// The largest table that is worth padding, even for one short run.
const TABLE_VALUES: usize = 8 << 10;
/// A likelihood under this is raised to it. The kernel takes that for underflow, and checks that it is harmless.
const LEAST_LIKELIHOOD: f64 = 1e-290;

pub(super) struct Likelihoods<'a> {
    model: &'a Model,
    stride: usize,
    /// If the readings are one column of a few symbols: a row for a missing one, then a row for each.
    table: Option<Vec<f64>>,
}

impl<'a> Likelihoods<'a> {
    pub fn new(model: &'a Model, stride: usize) -> Self {
        let table = model.symbol_table().filter(|rows| rows.len() * stride <= TABLE_VALUES).map(|rows| {
            let (states, mut table) = (model.states().len(), vec![0.0; (rows.len() + 1) * stride]);
            table[..states].fill(1.0);
            for (padded, row) in table[stride..].chunks_exact_mut(stride).zip(rows) {
                padded[..states].copy_from_slice(&row[..states]);
            }
            table
        });
        Self { model, stride, table }
    }

    /// Fills a row for each step, and returns the log of all that they were divided by.
    pub fn fill(&self, readings: &[f64], rows: &mut [f64]) -> f64 {
        if let Some(table) = &self.table {
            match self.stride {
                4 => look_up(table, readings, 4, rows),
                8 => look_up(table, readings, 8, rows),
                stride => look_up(table, readings, stride, rows),
            }
            return 0.0;
        }
        self.model.likelihoods(readings, self.stride, rows).unwrap_or_else(|| {
            self.model.log_likelihoods(readings, self.stride, rows);
            rows.chunks_exact_mut(self.stride).map(leave_logs_floored).sum()
        })
    }
}

/// Inlined, so that a narrow row is copied without a call.
#[inline(always)]
fn look_up(table: &[f64], symbols: &[f64], stride: usize, rows: &mut [f64]) {
    for (symbol, row) in symbols.iter().zip(rows.chunks_exact_mut(stride)) {
        // NaN is cast to 0.
        row.copy_from_slice(&table[(symbol + 1.0) as u32 as usize * stride..][..stride]);
    }
}

/// Turns one step's logs into likelihoods of at most 1, and returns the log of their divisor.
fn leave_logs_floored(logs: &mut [f64]) -> f64 {
    let peak = logs.iter().copied().fold(f64::MIN, f64::max);
    for log in logs {
        *log = if log.is_finite() { (*log - peak).exp().max(LEAST_LIKELIHOOD) } else { 0.0 };
    }
    peak
}
