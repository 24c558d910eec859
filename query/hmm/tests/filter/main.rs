//! Filtering and particles, against every path of short runs and a plain twin on long ones.

mod alarms;
mod marginals;
mod particles;
mod patterns;
mod twin;

use markhive_hmm::{Model, Readings, filter};
use markhive_types::chain::{Block, BlockBuilder, StateId, Step};

fn readings(values: &[f64]) -> Readings<'_> {
    Readings { width: 1, values }
}

fn dense(marginal: &[(StateId, f64)], states: usize) -> Vec<f64> {
    let mut dense = vec![0.0; states];
    marginal.iter().for_each(|&(state, p)| dense[usize::from(state)] = p);
    dense
}

#[derive(Default)]
struct Blocks {
    builder: BlockBuilder,
    full: Vec<Block>,
}

impl Blocks {
    fn push(&mut self, step: Step) {
        if self.builder.is_full() {
            self.full.push(self.builder.finish());
        }
        self.builder.push(step);
    }

    fn finish(mut self) -> Vec<Block> {
        self.full.push(self.builder.finish());
        self.full
    }
}

/// The log-likelihood, and each step's marginal.
fn filtered(models: &[(usize, &Model)], values: &[f64], lag: usize) -> (f64, Vec<Vec<f64>>) {
    let mut marginals = Vec::new();
    let done = filter(models, &readings(values), None, lag, 0, |number, step| {
        assert_eq!((number, step.starts_run()), (marginals.len(), number == 0));
        marginals.push(dense(step.marginal, models[0].1.states().len()));
        Ok(())
    });
    assert_eq!(marginals.len(), values.len());
    (done.unwrap().0, marginals)
}

fn largest_difference(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

/// Two states, of which the first mostly says x and the second y. Neither says z.
fn two_states() -> Model {
    Model::from_json(
        r#"{"states": ["s0", "s1"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]], "emissions": [
            {"type": "categorical", "column": "c", "symbols": ["x", "y", "z"], "p": [[0.9, 0.1, 0], [0.2, 0.8, 0]]}]}"#,
    )
    .unwrap()
}
