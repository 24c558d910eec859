//! A few steps' values laid out along time, so that SIMD is as full with two states as with many.

use std::f64::consts::LOG2_E;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use markhive_markov::{LANES, Lanes};

/// The most steps in a block.
pub const BLOCK_STEPS: usize = 128;

/// A line of values for each column or state, padded to whole groups of lanes.
#[derive(Default)]
pub struct Block {
    steps: usize,
    groups: usize,
    values: Vec<Lanes>,
}

impl Block {
    /// Holds `lines` lines of one value.
    pub fn reset(&mut self, lines: usize, steps: usize, value: f64) {
        (self.steps, self.groups) = (steps, steps.div_ceil(LANES));
        self.values.clear();
        self.values.resize(lines * self.groups, [value; LANES]);
    }

    /// Holds the first `lines` of each step's `stride` values.
    pub fn load(&mut self, rows: &[f64], stride: usize, lines: usize, padding: f64) {
        self.reset(lines, rows.len() / stride, padding);
        for line in 0..lines {
            let values = self.line_mut(line).as_flattened_mut();
            values.iter_mut().zip(rows.chunks_exact(stride)).for_each(|(value, row)| *value = row[line]);
        }
    }

    /// Writes `stride` values for each step.
    pub fn store(&self, rows: &mut [f64], stride: usize, padding: f64) {
        rows.fill(padding);
        for (line, values) in self.lines().enumerate() {
            rows.chunks_exact_mut(stride).zip(values.as_flattened()).for_each(|(row, &value)| row[line] = value);
        }
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    #[inline(always)]
    pub fn get(&self, line: usize, step: usize) -> f64 {
        self.line(line).as_flattened()[step]
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> &[Lanes] {
        &self.values[line * self.groups..][..self.groups]
    }

    #[inline(always)]
    pub fn line_mut(&mut self, line: usize) -> &mut [Lanes] {
        &mut self.values[line * self.groups..][..self.groups]
    }

    #[inline(always)]
    pub fn lines(&self) -> impl Iterator<Item = &[Lanes]> {
        self.values.chunks_exact(self.groups)
    }

    #[inline(always)]
    pub fn lines_mut(&mut self) -> impl Iterator<Item = &mut [Lanes]> {
        self.values.chunks_exact_mut(self.groups)
    }
}

#[inline(always)]
pub fn load<S: Simd>(simd: S, lanes: &Lanes) -> f64x8<S> {
    f64x8::from_slice(simd, lanes)
}

#[inline(always)]
pub fn add_to<S: Simd>(lanes: &mut Lanes, values: f64x8<S>) {
    (load(values.simd, lanes) + values).store_slice(lanes);
}

/// `values`, with zero wherever a reading is missing.
#[inline(always)]
pub fn where_read<S: Simd>(readings: f64x8<S>, values: f64x8<S>) -> f64x8<S> {
    readings.is_nan().select(f64x8::splat(values.simd, 0.0), values)
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[Lanes], b: &[Lanes]) -> f64 {
    let mut sum = f64x8::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = load(simd, a).mul_add(load(simd, b), sum);
    }
    sum.reduce_sum()
}

/// `e^x` to the last bit or two, for `x` from -700 to 0.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64 + 1023.0;
    // ln 2 in two parts, the first short enough for its multiples to be exact.
    const LN_2: [f64; 2] = [0.693_145_751_953_125, 1.428_606_820_309_417_3e-6];
    const SERIES: [f64; 13] = {
        let (mut terms, mut power) = ([1.0; 13], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let twos = rounded - ROUNDER;
    let rest = twos.mul_add(-LN_2[1], twos.mul_add(-LN_2[0], x));
    let mut sum = f64x8::splat(x.simd, SERIES[12]);
    for &term in SERIES[..12].iter().rev() {
        sum = sum.mul_add(rest, term);
    }
    sum * f64x8::from_bits(rounded.to_bits() << 52u32)
}
