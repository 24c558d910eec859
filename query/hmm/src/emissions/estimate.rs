//! Estimating emissions from readings that each state has a weight for.

use std::collections::BTreeSet;
use std::mem;

use super::Emissions;
use super::block::{BLOCK_STEPS, Block};
use crate::json::POSITIVE;

/// A state with fewer expected steps than this has no weight.
pub const LEAST_COUNT: f64 = 1e-10;

/// What has been seen at all keeps this probability. Rounds would otherwise wear it down to an impossible zero.
const LEAST_PROBABILITY: f64 = 1e-30;

/// A block of steps, with each state's weight.
pub struct Weighted<'a> {
    /// Step by step, `width` and `stride` values for each.
    pub reading_rows: &'a [f64],
    pub width: usize,
    pub weight_rows: &'a [f64],
    pub stride: usize,
    /// The same along time. They are empty where every emission is categorical.
    pub readings: &'a Block,
    pub weights: &'a Block,
}

/// Sums weighted readings, for each of a model's emissions.
pub struct Gatherer<'a> {
    emissions: &'a Emissions,
    sums: Vec<Vec<f64>>,
    readings: Block,
    weights: Block,
    /// The readings and weights of steps that came singly, until they fill a block.
    waiting: [Vec<f64>; 2],
}

impl<'a> Gatherer<'a> {
    pub fn new(emissions: &'a Emissions) -> Self {
        let sums = emissions.list.iter().map(|emission| vec![0.0; emission.sums()]).collect();
        Self { emissions, sums, readings: Block::default(), weights: Block::default(), waiting: Default::default() }
    }

    /// `weights` has `stride` values for each step.
    pub fn add(&mut self, readings: &[f64], weights: &[f64], stride: usize) {
        if readings.len() != self.emissions.columns.len() {
            return self.add_blocks(readings, weights, stride);
        }
        self.waiting[0].extend_from_slice(readings);
        self.waiting[1].extend_from_slice(&weights[..self.emissions.states]);
        if self.waiting[0].len() == BLOCK_STEPS * readings.len() {
            self.add_waiting();
        }
    }

    /// Each emission's sums.
    pub fn finish(mut self) -> Vec<Vec<f64>> {
        self.add_waiting();
        self.sums
    }

    fn add_waiting(&mut self) {
        let [readings, weights] = mem::take(&mut self.waiting);
        self.add_blocks(&readings, &weights, self.emissions.states);
    }

    fn add_blocks(&mut self, readings: &[f64], weights: &[f64], stride: usize) {
        let Emissions { columns, list, states } = self.emissions;
        let (width, has_numbers) = (columns.len(), columns.iter().any(|column| column.symbols.is_none()));
        let blocks = readings.chunks(BLOCK_STEPS * width).zip(weights.chunks(BLOCK_STEPS * stride));
        for (reading_rows, weight_rows) in blocks {
            if has_numbers {
                self.readings.load(reading_rows, width, width, f64::NAN);
                self.weights.load(&weight_rows[..self.readings.steps() * stride], stride, *states, 0.0);
            }
            let (readings, weights) = (&self.readings, &self.weights);
            let steps = Weighted { reading_rows, width, weight_rows, stride, readings, weights };
            list.iter().zip(&mut self.sums).for_each(|(emission, sums)| emission.gather(&steps, sums));
        }
    }
}

/// What keeps estimates from being too sure of themselves.
pub struct Estimator<'a> {
    pub pseudo_count: f64,
    /// The least variance, as a share of the column's.
    pub floor: f64,
    /// Each column's variance over all steps.
    pub variances: &'a [f64],
    /// The columns in which some state has met the floor.
    pub floored: BTreeSet<usize>,
}

impl Estimator<'_> {
    pub fn emissions(&mut self, old: &Emissions, sums: &[Vec<f64>]) -> Emissions {
        let list = old.list.iter().zip(sums).map(|(emission, sums)| emission.estimate(sums, self)).collect();
        Emissions { columns: old.columns.clone(), list, states: old.states }
    }

    /// The distribution with these counts, or the `old` one if there are none. Its zeros stay zero.
    pub fn distribution(&self, old: &[f64], counts: impl IntoIterator<Item = f64>) -> Vec<f64> {
        let padded = |(&p, count): (&f64, f64)| if p > 0.0 { count + self.pseudo_count } else { 0.0 };
        let counts: Vec<f64> = old.iter().zip(counts).map(padded).collect();
        let total: f64 = counts.iter().sum();
        if total < LEAST_COUNT {
            return old.to_vec();
        }
        counts.iter().map(|&count| if count > 0.0 { (count / total).max(LEAST_PROBABILITY) } else { 0.0 }).collect()
    }

    /// A state's variance in a column, raised to the floor.
    pub fn variance(&mut self, column: usize, variance: f64) -> f64 {
        self.at_least(column, variance, self.floor * self.variances[column]).clamp(POSITIVE.least, POSITIVE.most)
    }

    /// A gamma's shape or an angle's concentration, each of which is one over a relative variance.
    pub fn sharpness(&mut self, column: usize, sharpness: f64) -> f64 {
        self.at_least(column, sharpness.recip(), self.floor).recip()
    }

    fn at_least(&mut self, column: usize, value: f64, least: f64) -> f64 {
        if value < least {
            self.floored.insert(column);
        }
        value.max(least)
    }
}
