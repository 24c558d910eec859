//! An outside model's likelihoods, or their logs, in a column for each state. With a prior, they are its posteriors.
//!
//! A step that lacks any of its columns is missing as a whole, since the rest could not be compared with it.

use std::sync::Arc;

use markhive_types::Result;
use serde_json::{Value, json};

use super::estimate::Weighted;
use super::{Block, Emission, Estimator, Shared, add_columns, column_names, in_order};
use crate::Column;
use crate::column::Domain;
use crate::json::{Object, POSITIVE};

pub const TYPE: &str = "likelihood";
pub const LOG_TYPE: &str = "log_likelihood";

#[derive(Clone, Debug)]
pub struct Outside {
    columns: Vec<usize>,
    prior: Option<Vec<f64>>,
    holds_logs: bool,
}

impl Outside {
    pub fn read(object: &Object, states: usize, holds_logs: bool, columns: &mut Vec<Column>) -> Result<Shared> {
        let names = object.field("columns")?.each("column", "state", states)?;
        let prior = object.optional("prior")?.map(|field| {
            field.numbers("state", states, &POSITIVE)?;
            field.distribution("state", states)
        });
        let columns = add_columns(&names, if holds_logs { Domain::Logs } else { Domain::NotNegative }, columns)?;
        Ok(Arc::new(Self { columns, prior: prior.transpose()?, holds_logs }))
    }

    fn log_of(&self, value: f64) -> f64 {
        if self.holds_logs { value } else { value.ln() }
    }

    fn log_prior(&self, state: usize) -> f64 {
        self.prior.as_ref().map_or(0.0, |prior| prior[state].ln())
    }
}

impl Emission for Outside {
    fn log(&self, reading: &[f64], state: usize) -> f64 {
        if self.columns.iter().any(|&column| reading[column].is_nan()) {
            return 0.0;
        }
        self.log_of(reading[self.columns[state]]) - self.log_prior(state)
    }

    fn add_logs(&self, readings: &Block, logs: &mut Block) {
        let is_whole = |&step: &usize| self.columns.iter().all(|&column| !readings.get(column, step).is_nan());
        let whole: Vec<usize> = (0..readings.steps()).filter(is_whole).collect();
        for (state, line) in logs.lines_mut().enumerate() {
            let (line, log_prior) = (line.as_flattened_mut(), self.log_prior(state));
            let values = readings.line(self.columns[state]).as_flattened();
            whole.iter().for_each(|&step| line[step] += self.log_of(values[step]) - log_prior);
        }
    }

    fn to_json(&self, columns: &[Column]) -> Value {
        let name = if self.holds_logs { LOG_TYPE } else { TYPE };
        let mut emission = json!({"type": name, "columns": column_names(&self.columns, columns)});
        if let Some(prior) = &self.prior {
            emission["prior"] = json!(prior);
        }
        emission
    }

    fn parameters(&self) -> usize {
        0
    }

    fn sums(&self) -> usize {
        0
    }

    fn gather(&self, _: &Weighted, _: &mut [f64]) {}

    fn estimate(&self, _: &[f64], _: &mut Estimator) -> Shared {
        Arc::new(self.clone())
    }

    fn mean(&self, _: usize) -> f64 {
        0.0
    }

    fn reordered(&self, order: &[usize]) -> Shared {
        let prior = self.prior.as_ref().map(|prior| in_order(prior, order));
        Arc::new(Self { columns: in_order(&self.columns, order), prior, holds_logs: self.holds_logs })
    }
}
