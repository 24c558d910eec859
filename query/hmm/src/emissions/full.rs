//! A Gaussian emission whose columns are correlated.
//!
//! A step with only some of the columns has their marginal density. In an estimate, the others count with their
//! mean and covariance given those. Sums are of deviations from the state's present mean.

use std::collections::BTreeMap;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use markhive_markov::{LANES, Lanes};
use serde_json::Value;

use super::block::{add_to, dot, load, where_read};
use super::diagonal::{Diagonal, Normal};
use super::estimate::Weighted;
use super::sweep::Swept;
use super::{Block, Covariance, Emission, Estimator, LEAST_COUNT, Shared, gaussian, in_order};
use crate::Column;

/// A matrix is singular if some columns leave less than this share of another's variance unexplained.
const LEAST_UNEXPLAINED: f64 = 1e-12;

/// One state's distribution.
#[derive(Clone, Debug)]
pub struct Joint {
    mean: Vec<f64>,
    covariance: Vec<f64>,
    /// With every column swept.
    whole: Swept,
}

impl Joint {
    /// `None` unless the covariance is positive definite.
    pub fn new(mean: Vec<f64>, covariance: Vec<f64>) -> Option<Self> {
        let mut whole = Swept::new(mean.len(), &covariance, []);
        for (column, variance) in covariance.iter().step_by(mean.len() + 1).enumerate() {
            let unexplained = Some(whole.get(column, column)).filter(|&left| left > LEAST_UNEXPLAINED * variance)?;
            whole.sweep(column, unexplained);
        }
        Some(Self { mean, covariance, whole })
    }

    fn given(&self, read: &[bool]) -> Swept {
        Swept::new(read.len(), &self.covariance, (0..read.len()).filter(|&column| read[column]))
    }

    /// Zero for a missing value.
    fn deviations(&self, values: impl Iterator<Item = f64>) -> Vec<f64> {
        values.zip(&self.mean).map(|(x, mean)| if x.is_nan() { 0.0 } else { x - mean }).collect()
    }

    fn estimate(&self, sums: &[f64], columns: &[usize], estimator: &mut Estimator) -> Option<Self> {
        let (size, weight) = (columns.len(), Some(sums[0]).filter(|&weight| weight >= LEAST_COUNT)?);
        let (first, second) = sums[1..].split_at(size);
        let entry =
            |i: usize, j: usize| second[i.max(j) * size + i.min(j)] / weight - first[i] / weight * (first[j] / weight);
        let mut covariance: Vec<f64> = (0..size * size).map(|index| entry(index / size, index % size)).collect();
        // The floor applies to what the earlier columns leave unexplained, so it also parts columns that move as one.
        let mut swept = Swept::new(size, &covariance, []);
        for (i, variance) in covariance.iter_mut().step_by(size + 1).enumerate() {
            let floored = estimator.variance(columns[i], swept.get(i, i)).max(100.0 * LEAST_UNEXPLAINED * *variance);
            *variance += floored - swept.get(i, i);
            swept.sweep(i, floored);
        }
        Self::new(self.mean.iter().zip(first).map(|(mean, first)| mean + first / weight).collect(), covariance)
    }
}

#[derive(Debug)]
pub struct Full {
    columns: Vec<usize>,
    states: Vec<Joint>,
}

/// A block's steps, by which columns they have.
struct Coverage {
    /// 1 at a step that has every column, and otherwise NaN.
    whole: Vec<Lanes>,
    /// The steps that have just some.
    partial: BTreeMap<Vec<bool>, Vec<usize>>,
}

impl Full {
    pub fn shared(columns: Vec<usize>, states: Vec<Joint>) -> Shared {
        Arc::new(Self { columns, states })
    }

    /// The weight, the weighted deviations, and their products, of which the lower triangle is used.
    fn sums_per_state(&self) -> usize {
        1 + self.columns.len() * (1 + self.columns.len())
    }

    fn values(&self, readings: &Block, step: usize) -> impl Iterator<Item = f64> {
        self.columns.iter().map(move |&column| readings.get(column, step))
    }

    fn coverage(&self, readings: &Block) -> Coverage {
        let mut whole = vec![[1.0; LANES]; readings.line(0).len()];
        for &column in &self.columns {
            let steps = whole.as_flattened_mut().iter_mut().zip(readings.line(column).as_flattened());
            steps.for_each(|(mark, x)| *mark += 0.0 * x);
        }
        let mut partial = BTreeMap::<_, Vec<_>>::new();
        for (step, mark) in whole.as_flattened()[..readings.steps()].iter().enumerate() {
            if mark.is_nan() && self.values(readings, step).any(|x| !x.is_nan()) {
                partial.entry(self.values(readings, step).map(|x| !x.is_nan()).collect()).or_default().push(step);
            }
        }
        Coverage { whole, partial }
    }

    /// Fills a line for each column, with zero at the steps that lack any.
    #[inline(always)]
    fn deviate<S: Simd>(&self, simd: S, state: &Joint, readings: &Block, whole: &[Lanes], deviations: &mut Block) {
        for ((line, &column), &mean) in deviations.lines_mut().zip(&self.columns).zip(&state.mean) {
            for ((deviation, x), whole) in line.iter_mut().zip(readings.line(column)).zip(whole) {
                where_read(load(simd, whole), load(simd, x) - mean).store_slice(deviation);
            }
        }
    }

    fn gather_partial(&self, state: &Joint, read: &[bool], steps: &[(usize, f64)], readings: &Block, sums: &mut [f64]) {
        let (size, given) = (read.len(), state.given(read));
        for &(step, weight) in steps {
            let known = state.deviations(self.values(readings, step));
            let all: Vec<f64> = (0..size).map(|i| if read[i] { known[i] } else { given.times(i, &known) }).collect();
            sums[0] += weight;
            for i in 0..size {
                sums[1 + i] += weight * all[i];
                for j in 0..=i {
                    let doubt = if read[i] || read[j] { 0.0 } else { given.get(i, j) };
                    sums[1 + size + i * size + j] += weight * (all[i] * all[j] + doubt);
                }
            }
        }
    }
}

impl Emission for Full {
    fn log(&self, reading: &[f64], state: usize) -> f64 {
        let (state, values) = (&self.states[state], self.columns.iter().map(|&column| reading[column]));
        let deviations = state.deviations(values.clone());
        if values.clone().any(f64::is_nan) {
            state.given(&values.map(|x| !x.is_nan()).collect::<Vec<_>>()).log_density(&deviations)
        } else {
            state.whole.log_density(&deviations)
        }
    }

    fn add_logs(&self, readings: &Block, logs: &mut Block) {
        let (Coverage { whole, partial }, mut deviations) = (self.coverage(readings), Block::default());
        deviations.reset(self.columns.len(), readings.steps(), 0.0);
        for (state, logs) in self.states.iter().zip(logs.lines_mut()) {
            dispatch!(Level::new(), simd => {
                self.deviate(simd, state, readings, &whole, &mut deviations);
                for (group, (logs, whole)) in logs.iter_mut().zip(&whole).enumerate() {
                    let mut log = f64x8::splat(simd, state.whole.log_peak);
                    for i in 0..self.columns.len() {
                        let deviation = load(simd, &deviations.line(i)[group]);
                        let mut row = deviation * (0.5 * state.whole.get(i, i));
                        for j in 0..i {
                            row = load(simd, &deviations.line(j)[group]).mul_add(state.whole.get(i, j), row);
                        }
                        log = row.mul_add(deviation, log);
                    }
                    let log = log.is_finite().select(log, f64x8::splat(simd, f64::NEG_INFINITY));
                    add_to(logs, where_read(load(simd, whole), log));
                }
            });
            for (read, steps) in &partial {
                let given = state.given(read);
                for &step in steps {
                    logs.as_flattened_mut()[step] += given.log_density(&state.deviations(self.values(readings, step)));
                }
            }
        }
    }

    fn to_json(&self, columns: &[Column]) -> Value {
        let matrix = |state: &Joint| state.covariance.chunks(self.columns.len()).collect::<Value>();
        let mean = self.states.iter().map(|state| state.mean.as_slice()).collect();
        gaussian::to_json(&self.columns, columns, mean, self.states.iter().map(matrix).collect())
    }

    fn parameters(&self) -> usize {
        self.states.len() * self.columns.len() * (self.columns.len() + 3) / 2
    }

    fn sums(&self) -> usize {
        self.states.len() * self.sums_per_state()
    }

    fn gather(&self, steps: &Weighted, sums: &mut [f64]) {
        let (size, Coverage { whole, partial }) = (self.columns.len(), self.coverage(steps.readings));
        let (mut deviations, mut weighted) = (Block::default(), whole.clone());
        deviations.reset(size, steps.readings.steps(), 0.0);
        let states = self.states.iter().zip(steps.weights.lines());
        for ((state, weights), sums) in states.zip(sums.chunks_mut(self.sums_per_state())) {
            dispatch!(Level::new(), simd => {
                self.deviate(simd, state, steps.readings, &whole, &mut deviations);
                let mut total = f64x8::splat(simd, 0.0);
                for (weights, whole) in weights.iter().zip(&whole) {
                    total += where_read(load(simd, whole), load(simd, weights));
                }
                sums[0] += total.reduce_sum();
                for (i, line) in deviations.lines().enumerate() {
                    sums[1 + i] += dot(simd, weights, line);
                    for ((product, weights), deviation) in weighted.iter_mut().zip(weights).zip(line) {
                        (load(simd, weights) * load(simd, deviation)).store_slice(product);
                    }
                    for j in 0..=i {
                        sums[1 + size + i * size + j] += dot(simd, &weighted, deviations.line(j));
                    }
                }
            });
            for (read, numbers) in &partial {
                let weighted: Vec<_> = numbers.iter().map(|&step| (step, weights.as_flattened()[step])).collect();
                self.gather_partial(state, read, &weighted, steps.readings, sums);
            }
        }
    }

    fn estimate(&self, sums: &[f64], estimator: &mut Estimator) -> Shared {
        let estimate =
            |(old, sums): (&Joint, _)| old.estimate(sums, &self.columns, estimator).unwrap_or_else(|| old.clone());
        let states = self.states.iter().zip(sums.chunks(self.sums_per_state()));
        Self::shared(self.columns.clone(), states.map(estimate).collect())
    }

    fn mean(&self, state: usize) -> f64 {
        self.states[state].mean[0]
    }

    fn reordered(&self, order: &[usize]) -> Shared {
        Self::shared(self.columns.clone(), in_order(&self.states, order))
    }

    fn with_covariance(&self, form: Covariance) -> Option<Shared> {
        let normals = |state: &Joint| {
            let variances = state.covariance.iter().step_by(self.columns.len() + 1);
            state.mean.iter().zip(variances).map(|(&mean, &variance)| Normal::new(mean, variance)).collect()
        };
        (form == Covariance::Diagonal)
            .then(|| Diagonal::shared(self.columns.clone(), self.states.iter().map(normals).collect()))
    }
}
