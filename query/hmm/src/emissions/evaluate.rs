//! The likelihoods of many steps in every state.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use markhive_markov::LANES;

use super::block::{BLOCK_STEPS, Block, exp, load};
use super::{Categorical, Emissions};

/// The log of 1e-290, the least likelihood that is handed out.
const LEAST_LOG: f64 = -667.7;

/// Tables whose product can fall below this are scaled step by step, as densities are.
const LEAST_PRODUCT: f64 = 1e-150;

impl Emissions {
    pub fn logs(&self, readings: &[f64], stride: usize, out: &mut [f64]) {
        self.by_blocks(readings, stride, out, f64::NEG_INFINITY, |_| Some(0.0));
    }

    pub fn likelihoods(&self, readings: &[f64], stride: usize, out: &mut [f64]) -> Option<f64> {
        match self.list.iter().map(|emission| emission.as_categorical()).collect::<Option<Vec<_>>>() {
            Some(tables) if tables.iter().map(|table| table.least).product::<f64>() >= LEAST_PRODUCT => {
                self.multiply(&tables, readings, stride, out);
                Some(0.0)
            }
            _ => self.by_blocks(readings, stride, out, 0.0, |logs| dispatch!(Level::new(), simd => scale(simd, logs))),
        }
    }

    fn multiply(&self, tables: &[&Categorical], readings: &[f64], stride: usize, out: &mut [f64]) {
        dispatch!(Level::new(), _ => {
            for (reading, row) in readings.chunks_exact(self.columns.len()).zip(out.chunks_exact_mut(stride)) {
                row.iter_mut().enumerate().for_each(|(state, p)| *p = if state < self.states { 1.0 } else { 0.0 });
                for factors in tables.iter().filter_map(|table| table.likelihoods(reading)) {
                    row.iter_mut().zip(factors).for_each(|(p, factor)| *p *= factor);
                }
            }
        });
    }

    /// Stores each block's logs once `finish` has changed them, and sums what it returns.
    fn by_blocks(
        &self,
        readings: &[f64],
        stride: usize,
        out: &mut [f64],
        padding: f64,
        finish: impl Fn(&mut Block) -> Option<f64>,
    ) -> Option<f64> {
        let (width, mut block, mut logs, mut sum) = (self.columns.len(), Block::default(), Block::default(), 0.0);
        for (rows, out) in readings.chunks(BLOCK_STEPS * width).zip(out.chunks_mut(BLOCK_STEPS * stride)) {
            block.load(rows, width, width, f64::NAN);
            logs.reset(self.states, block.steps(), 0.0);
            self.list.iter().for_each(|emission| emission.add_logs(&block, &mut logs));
            sum += finish(&mut logs)?;
            logs.store(&mut out[..block.steps() * stride], stride, padding);
        }
        Some(sum)
    }
}

/// Turns logs into likelihoods whose largest at each step is 1. Returns the log of all that they were divided by.
#[inline(always)]
fn scale<S: Simd>(simd: S, logs: &mut Block) -> Option<f64> {
    let [zero, never] = [f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::NEG_INFINITY)];
    let (mut peaks, mut sum, mut least) = ([never; BLOCK_STEPS / LANES], zero, zero);
    for line in logs.lines() {
        for (peak, lanes) in peaks.iter_mut().zip(line) {
            *peak = peak.max(load(simd, lanes));
        }
    }
    for peak in &mut peaks {
        *peak = peak.simd_gt(never).select(*peak, zero);
        sum += *peak;
    }
    for line in logs.lines_mut() {
        for (&peak, lanes) in peaks.iter().zip(line) {
            let possible = load(simd, lanes).simd_gt(never);
            let log = possible.select(load(simd, lanes) - peak, zero);
            least = least.min(log);
            possible.select(exp(log), zero).store_slice(lanes);
        }
    }
    (least.reduce_min() >= LEAST_LOG).then_some(sum.reduce_sum())
}
