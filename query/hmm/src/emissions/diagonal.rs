//! A Gaussian emission whose columns are independent, given the state.
//!
//! Sums are of deviations from the state's present mean, so that a large mean costs the variance no digits.

use std::f64::consts::TAU;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use serde_json::Value;

use super::block::{add_to, load, where_read};
use super::estimate::Weighted;
use super::full::{Full, Joint};
use super::{Block, Covariance, Emission, Estimator, LEAST_COUNT, Shared, gaussian, in_order};
use crate::Column;

/// With more columns than this, variances are written as a list and not as a matrix.
const MATRIX_COLUMNS: usize = 32;

/// The weight, and the weighted deviations and their squares.
const SUMS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Normal {
    mean: f64,
    variance: f64,
    log_peak: f64,
}

impl Normal {
    pub fn new(mean: f64, variance: f64) -> Self {
        Self { mean, variance, log_peak: -0.5 * (TAU.ln() + variance.ln()) }
    }

    fn estimate(self, [weight, first, second]: [f64; SUMS], column: usize, estimator: &mut Estimator) -> Self {
        if weight < LEAST_COUNT {
            return self;
        }
        let shift = first / weight;
        Self::new(self.mean + shift, estimator.variance(column, second / weight - shift * shift))
    }
}

#[derive(Debug)]
pub struct Diagonal {
    columns: Vec<usize>,
    /// By state, then by column.
    states: Vec<Vec<Normal>>,
}

impl Diagonal {
    pub fn shared(columns: Vec<usize>, states: Vec<Vec<Normal>>) -> Shared {
        Arc::new(Self { columns, states })
    }
}

fn means(normals: &[Normal]) -> Vec<f64> {
    normals.iter().map(|normal| normal.mean).collect()
}

fn matrix(normals: &[Normal]) -> Vec<Vec<f64>> {
    let row = |i: usize| (0..normals.len()).map(|j| if i == j { normals[i].variance } else { 0.0 }).collect();
    (0..normals.len()).map(row).collect()
}

impl Emission for Diagonal {
    fn log(&self, reading: &[f64], state: usize) -> f64 {
        let values = self.columns.iter().map(|&column| reading[column]);
        let read = values.zip(&self.states[state]).filter(|(x, _)| !x.is_nan());
        read.map(|(x, normal)| normal.log_peak - 0.5 * (x - normal.mean).powi(2) / normal.variance).sum()
    }

    fn add_logs(&self, readings: &Block, logs: &mut Block) {
        dispatch!(Level::new(), simd => for (normals, logs) in self.states.iter().zip(logs.lines_mut()) {
            for (normal, &column) in normals.iter().zip(&self.columns) {
                let Normal { mean, variance, log_peak } = *normal;
                let curvature = -0.5 / variance;
                for (logs, x) in logs.iter_mut().zip(readings.line(column)) {
                    let deviation = load(simd, x) - mean;
                    add_to(logs, where_read(deviation, (deviation * deviation).mul_add(curvature, log_peak)));
                }
            }
        });
    }

    fn to_json(&self, columns: &[Column]) -> Value {
        let covariance = |normals: &Vec<Normal>| match normals.len() {
            ..=MATRIX_COLUMNS => Value::from(matrix(normals)),
            _ => normals.iter().map(|normal| normal.variance).collect(),
        };
        let mean = self.states.iter().map(|normals| means(normals)).collect();
        let mut emission =
            gaussian::to_json(&self.columns, columns, mean, self.states.iter().map(covariance).collect());
        if self.columns.len() > 1 {
            emission["diagonal"] = true.into();
        }
        emission
    }

    fn parameters(&self) -> usize {
        2 * self.states.len() * self.columns.len()
    }

    fn sums(&self) -> usize {
        SUMS * self.states.len() * self.columns.len()
    }

    fn gather(&self, steps: &Weighted, sums: &mut [f64]) {
        let states = self.states.iter().zip(steps.weights.lines()).zip(sums.chunks_mut(SUMS * self.columns.len()));
        dispatch!(Level::new(), simd => for ((normals, weights), sums) in states {
            for ((normal, &column), sums) in normals.iter().zip(&self.columns).zip(sums.chunks_mut(SUMS)) {
                let [mut total, mut first, mut second] = [f64x8::splat(simd, 0.0); SUMS];
                for (weight, x) in weights.iter().zip(steps.readings.line(column)) {
                    let x = load(simd, x);
                    let (weight, deviation) = (where_read(x, load(simd, weight)), where_read(x, x - normal.mean));
                    total += weight;
                    first += weight * deviation;
                    second = (weight * deviation).mul_add(deviation, second);
                }
                sums[0] += total.reduce_sum();
                sums[1] += first.reduce_sum();
                sums[2] += second.reduce_sum();
            }
        });
    }

    fn estimate(&self, sums: &[f64], estimator: &mut Estimator) -> Shared {
        let state = |(normals, sums): (&Vec<Normal>, &[[f64; SUMS]])| {
            let columns = normals.iter().zip(sums).zip(&self.columns);
            columns.map(|((normal, &sums), &column)| normal.estimate(sums, column, estimator)).collect()
        };
        let states = self.states.iter().zip(sums.as_chunks().0.chunks(self.columns.len()));
        Self::shared(self.columns.clone(), states.map(state).collect())
    }

    fn mean(&self, state: usize) -> f64 {
        self.states[state][0].mean
    }

    fn reordered(&self, order: &[usize]) -> Shared {
        Self::shared(self.columns.clone(), in_order(&self.states, order))
    }

    fn with_covariance(&self, form: Covariance) -> Option<Shared> {
        if form == Covariance::Diagonal || self.columns.len() == 1 {
            return None;
        }
        let states = self.states.iter().map(|normals| Joint::new(means(normals), matrix(normals).concat()));
        Some(Full::shared(self.columns.clone(), states.collect::<Option<_>>()?))
    }
}
