//! Random models with Gaussian readings, and the plain ways to infer from them.

use std::f64::consts::TAU;

use markhive_datasets::random::{Random, RngExt, Run, state_name};
use markhive_hmm::Model;
use serde_json::json;

/// State `i` reads `i`, with a variance of 1.
pub struct Hmm {
    pub initial: Vec<f64>,
    pub transition: Vec<Vec<f64>>,
}

fn rescaled(weights: Vec<f64>) -> Vec<f64> {
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}

/// The probabilities in proportion to some logs, and the log of their sum.
fn from_logs(logs: Vec<f64>) -> (Vec<f64>, f64) {
    let peak = logs.iter().copied().fold(f64::MIN, f64::max);
    let log_sum = peak + logs.iter().map(|log| (log - peak).exp()).sum::<f64>().ln();
    (logs.iter().map(|log| (log - log_sum).exp()).collect(), log_sum)
}

fn log_likelihood(reading: f64, state: usize) -> f64 {
    if reading.is_nan() { 0.0 } else { -((reading - state as f64).powi(2) + TAU.ln()) / 2.0 }
}

impl Hmm {
    pub fn random(rng: &mut Random, states: usize) -> Self {
        let (density, stay) = ([0.3, 1.0][rng.random_range(0..2)], [0.3, 30.0][rng.random_range(0..2)]);
        let mut row = |own: usize| {
            let weight = |to| if to == own { stay } else { rng.random::<f64>() * f64::from(rng.random_bool(density)) };
            rescaled((0..states).map(weight).collect())
        };
        Self { initial: row(0), transition: (0..states).map(row).collect() }
    }

    /// Some readings are missing, and a share of them are far enough out to pass the range of `f32` or of `f64`.
    pub fn readings(&self, rng: &mut Random, steps: usize, outliers: f64) -> Vec<f64> {
        let mut level = 0.0;
        let reading = |_| {
            if rng.random_bool(0.2) {
                level = rng.random_range(0..self.initial.len()) as f64;
            }
            if rng.random_bool(outliers) {
                [-900.0, -60.0, 60.0, 900.0][rng.random_range(0..4)]
            } else if rng.random_bool(0.05) {
                f64::NAN
            } else {
                level + rng.random_range(-1.0..1.0)
            }
        };
        (0..steps).map(reading).collect()
    }

    pub fn model(&self) -> Model {
        let states = 0..self.initial.len();
        let emission = json!({
            "type": "gaussian",
            "columns": ["x"],
            "mean": states.clone().map(|state| [state]).collect::<Vec<_>>(),
            "covariance": vec![[[1]]; states.len()],
        });
        let names: Vec<_> = states.map(state_name).collect();
        let model =
            json!({"states": names, "initial": self.initial, "transition": self.transition, "emissions": [emission]});
        Model::from_json(&model.to_string()).unwrap()
    }

    /// The chain of paths given all the readings, and their log-likelihood.
    pub fn posterior(&self, readings: &[f64]) -> (Run, f64) {
        let states = self.initial.len();
        let (mut later, mut tables) = (vec![0.0; states], Vec::new());
        let given = |row: &[f64], reading, later: &[f64]| {
            from_logs((0..states).map(|to| row[to].ln() + log_likelihood(reading, to) + later[to]).collect())
        };
        for &reading in readings[1..].iter().rev() {
            let (table, sums) = self.transition.iter().map(|row| given(row, reading, &later)).unzip();
            tables.push(table);
            later = sums;
        }
        tables.reverse();
        let (first, log_sum) = given(&self.initial, readings[0], &later);
        let mut run = Run { marginals: vec![first], tables, weights: Vec::new() };
        for table in &run.tables {
            let last = &run.marginals[run.marginals.len() - 1];
            let next = (0..states).map(|to| last.iter().zip(table).map(|(p, row)| p * row[to]).sum()).collect();
            run.marginals.push(next);
        }
        (run, log_sum)
    }

    /// Every path, with its probability given the readings.
    pub fn paths(&self, readings: &[f64]) -> Vec<(Vec<usize>, f64)> {
        let states = self.initial.len();
        let path = |number: usize| (0..readings.len()).map(|step| number / states.pow(step as u32) % states).collect();
        let paths: Vec<Vec<usize>> = (0..states.pow(readings.len() as u32)).map(path).collect();
        let log = |path: &Vec<usize>| {
            let moves: f64 = path.windows(2).map(|pair| self.transition[pair[0]][pair[1]].ln()).sum();
            let read: f64 = readings.iter().zip(path).map(|(&reading, &state)| log_likelihood(reading, state)).sum();
            self.initial[path[0]].ln() + moves + read
        };
        let (p, _) = from_logs(paths.iter().map(log).collect());
        paths.into_iter().zip(p).collect()
    }
}

/// The readings that `step` may see.
pub fn seen(readings: &[f64], step: usize, lag: usize) -> &[f64] {
    &readings[..readings.len().min(step.saturating_add(lag).saturating_add(1))]
}
