//! A categorical emission: each state's distribution over the symbols of one column.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x4};
use markhive_types::Result;
use serde_json::{Value, json};

use super::estimate::Weighted;
use super::{Block, Emission, EmissionType, Estimator, Shared, in_order};
use crate::Column;
use crate::json::Object;

/// The most symbols in a column.
pub const SYMBOLS: usize = 65_535;

/// The states whose sums are added to at once.
const GROUP: usize = 4;

#[derive(Debug)]
pub struct Categorical {
    column: usize,
    by_state: Vec<Vec<f64>>,
    pub by_symbol: Vec<Vec<f64>>,
    /// By state, then by symbol, with a last 0 for a missing reading.
    logs: Vec<Vec<f64>>,
    /// The least probability that is not zero.
    pub least: f64,
}

impl Categorical {
    pub fn shared(column: usize, by_state: Vec<Vec<f64>>) -> Shared {
        Arc::new(Self {
            column,
            by_symbol: (0..by_state[0].len()).map(|symbol| by_state.iter().map(|row| row[symbol]).collect()).collect(),
            logs: by_state.iter().map(|row| row.iter().map(|p| p.ln()).chain([0.0]).collect()).collect(),
            least: by_state.iter().flatten().copied().filter(|&p| p > 0.0).fold(1.0, f64::min),
            by_state,
        })
    }

    pub(super) fn read(object: &Object, states: usize, columns: &mut Vec<Column>) -> Result<Shared> {
        let name = object.field("column")?.name()?;
        let symbols = object.field("symbols")?.names("symbol", SYMBOLS)?.list().to_vec();
        let rows = object.field("p")?.each("row", "state", states)?;
        let rows = rows.iter().map(|row| row.distribution("symbol", symbols.len())).collect::<Result<_>>()?;
        columns.push(Column::new(name, Some(symbols)));
        Ok(Self::shared(columns.len() - 1, rows))
    }

    /// A missing reading comes after every symbol.
    #[inline(always)]
    fn position(&self, value: f64) -> usize {
        value.min(self.by_symbol.len() as f64) as u32 as usize
    }

    /// Each state's likelihood, unless the reading is missing.
    #[inline(always)]
    pub fn likelihoods(&self, reading: &[f64]) -> Option<&Vec<f64>> {
        self.by_symbol.get(self.position(reading[self.column]))
    }

    /// The length of each symbol's row of sums.
    fn padded_states(&self) -> usize {
        self.by_state.len().next_multiple_of(GROUP)
    }
}

impl Emission for Categorical {
    fn log(&self, reading: &[f64], state: usize) -> f64 {
        self.logs[state][self.position(reading[self.column])]
    }

    fn add_logs(&self, readings: &Block, logs: &mut Block) {
        let symbols: Vec<_> = readings.line(self.column).as_flattened().iter().map(|&x| self.position(x)).collect();
        for (table, line) in self.logs.iter().zip(logs.lines_mut()) {
            line.as_flattened_mut().iter_mut().zip(&symbols).for_each(|(log, &symbol)| *log += table[symbol]);
        }
    }

    fn to_json(&self, columns: &[Column]) -> Value {
        let Column { name, symbols, .. } = &columns[self.column];
        json!({"type": EmissionType::Categorical.name(), "column": name, "symbols": symbols, "p": self.by_state})
    }

    fn parameters(&self) -> usize {
        self.by_state.iter().flatten().filter(|&&p| p > 0.0).count() - self.by_state.len()
    }

    fn sums(&self) -> usize {
        (self.by_symbol.len() + 1) * self.padded_states()
    }

    fn gather(&self, steps: &Weighted, sums: &mut [f64]) {
        let padded = self.padded_states();
        let rows = steps.reading_rows.chunks_exact(steps.width).zip(steps.weight_rows.chunks_exact(steps.stride));
        dispatch!(Level::new(), simd => for (reading, weights) in rows {
            let sums = &mut sums[self.position(reading[self.column]) * padded..][..padded];
            if weights.len() < padded {
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += weight);
                continue;
            }
            for (sums, weights) in sums.as_chunks_mut::<GROUP>().0.iter_mut().zip(weights.as_chunks::<GROUP>().0) {
                (f64x4::from_slice(simd, sums) + f64x4::from_slice(simd, weights)).store_slice(sums);
            }
        });
    }

    fn estimate(&self, sums: &[f64], estimator: &mut Estimator) -> Shared {
        let counts = |state: usize| sums[state..].iter().copied().step_by(self.padded_states());
        let rows = self.by_state.iter().enumerate().map(|(state, old)| estimator.distribution(old, counts(state)));
        Self::shared(self.column, rows.collect())
    }

    fn mean(&self, state: usize) -> f64 {
        self.by_state[state].iter().enumerate().map(|(symbol, p)| symbol as f64 * p).sum()
    }

    fn reordered(&self, order: &[usize]) -> Shared {
        Self::shared(self.column, in_order(&self.by_state, order))
    }

    fn as_categorical(&self) -> Option<&Categorical> {
        Some(self)
    }
}
