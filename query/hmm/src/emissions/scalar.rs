//! An emission of one number, from an exponential family.
//!
//! A log-likelihood is then a weighted sum of a few features of the reading, and an estimate needs only their sums.

use std::fmt::Debug;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use markhive_types::Result;
use serde_json::{Value, json};

use super::block::dot;
use super::estimate::Weighted;
use super::{Block, Emission, EmissionType, Estimator, Shared, in_order};
use crate::Column;
use crate::json::Object;

const FEATURES: usize = 4;

pub type Features = [f64; FEATURES];

/// One state's distribution.
pub trait Law: Copy + Debug + Send + Sync + 'static {
    const TYPE: EmissionType;

    /// Each state's law, from an emission's fields.
    fn read(object: &Object, states: usize) -> Result<Vec<Self>>;

    /// Adds those fields.
    fn write(laws: &[Self], emission: &mut Value);

    fn features(reading: f64) -> Features;

    /// What each feature is multiplied by. Minus infinity forbids it.
    fn coefficients(self) -> Features;

    /// The likeliest law, given the weighted sum of each feature.
    fn estimate(self, sums: Features, column: usize, estimator: &mut Estimator) -> Self;

    fn parameters(self) -> usize;

    fn mean(self) -> f64;
}

#[derive(Debug)]
pub struct Scalar<L> {
    column: usize,
    laws: Vec<L>,
    coefficients: Vec<Features>,
}

impl<L: Law> Scalar<L> {
    pub fn shared(column: usize, laws: Vec<L>) -> Shared {
        Arc::new(Self { column, coefficients: laws.iter().map(|law| law.coefficients()).collect(), laws })
    }

    pub(super) fn read(object: &Object, states: usize, columns: &mut Vec<Column>) -> Result<Shared> {
        columns.push(Column::numbers(object.field("column")?.name()?, L::TYPE.domain()));
        Ok(Self::shared(columns.len() - 1, L::read(object, states)?))
    }

    fn features(reading: f64) -> Features {
        if reading.is_nan() { [0.0; FEATURES] } else { L::features(reading) }
    }

    fn feature_lines(&self, readings: &Block) -> Block {
        let rows: Vec<_> = readings.line(self.column).as_flattened().iter().map(|&x| Self::features(x)).collect();
        let mut lines = Block::default();
        lines.load(rows.as_flattened(), FEATURES, FEATURES, 0.0);
        lines
    }
}

/// A forbidden feature costs nothing where it is absent.
#[inline(always)]
fn term(feature: f64, coefficient: f64) -> f64 {
    if feature == 0.0 { 0.0 } else { feature * coefficient }
}

impl<L: Law> Emission for Scalar<L> {
    fn log(&self, reading: &[f64], state: usize) -> f64 {
        let features = Self::features(reading[self.column]).into_iter();
        features.zip(self.coefficients[state]).map(|(feature, coefficient)| term(feature, coefficient)).sum()
    }

    fn add_logs(&self, readings: &Block, logs: &mut Block) {
        let features = self.feature_lines(readings);
        dispatch!(Level::new(), _ => for (coefficients, logs) in self.coefficients.iter().zip(logs.lines_mut()) {
            for (&coefficient, features) in coefficients.iter().zip(features.lines()) {
                for (log, &feature) in logs.as_flattened_mut().iter_mut().zip(features.as_flattened()) {
                    *log += term(feature, coefficient);
                }
            }
        });
    }

    fn to_json(&self, columns: &[Column]) -> Value {
        let mut emission = json!({"type": L::TYPE.name(), "column": columns[self.column].name});
        L::write(&self.laws, &mut emission);
        emission
    }

    fn parameters(&self) -> usize {
        self.laws.iter().map(|law| law.parameters()).sum()
    }

    fn sums(&self) -> usize {
        self.laws.len() * FEATURES
    }

    fn gather(&self, steps: &Weighted, sums: &mut [f64]) {
        let features = self.feature_lines(steps.readings);
        dispatch!(Level::new(), simd => for (sums, weights) in sums.chunks_mut(FEATURES).zip(steps.weights.lines()) {
            for (sum, features) in sums.iter_mut().zip(features.lines()) {
                *sum += dot(simd, weights, features);
            }
        });
    }

    fn estimate(&self, sums: &[f64], estimator: &mut Estimator) -> Shared {
        let states = self.laws.iter().zip(sums.as_chunks().0);
        Self::shared(self.column, states.map(|(law, &sums)| law.estimate(sums, self.column, estimator)).collect())
    }

    fn mean(&self, state: usize) -> f64 {
        self.laws[state].mean()
    }

    fn reordered(&self, order: &[usize]) -> Shared {
        Self::shared(self.column, in_order(&self.laws, order))
    }
}
