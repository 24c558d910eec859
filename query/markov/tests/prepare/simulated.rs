//! Random hidden Markov models, and a plain dense smoother for them.

use markhive_types::chain::StateId;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

pub type Dense = Vec<Vec<f64>>;

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Dense,
    Sparse,
    LeftToRight,
    /// Dense, with this chance of leaving a state.
    Sticky(f64),
}

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

pub fn sparse(values: &[f64]) -> Vec<(StateId, f64)> {
    (0..).zip(values.iter().copied()).filter(|&(_, p)| p > 0.0).collect()
}

pub fn normalized(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let values: Vec<f64> = values.into_iter().collect();
    let sum: f64 = values.iter().sum();
    values.iter().map(|value| value / sum).collect()
}

pub fn matrix(shape: Shape, states: usize, rng: &mut Rng) -> Dense {
    let mut entry = |from: usize, to: usize| {
        let random = rng.random_range(0.1..1.0f64).powi(2);
        match shape {
            Shape::Dense => random,
            _ if from == to => 1.0,
            Shape::Sparse if to == (from + 1) % states || rng.random_bool(1.0 / states as f64) => random / 3.0,
            Shape::LeftToRight if to == from + 1 => 0.02 + random / 20.0,
            Shape::Sticky(leave) => 3.0 * leave * random / states as f64,
            _ => 0.0,
        }
    };
    (0..states).map(|from| normalized((0..states).map(|to| entry(from, to)))).collect()
}

/// A simulated run, smoothed.
pub struct Smoothed {
    pub marginals: Dense,
    /// The backward weights of each step.
    weights: Dense,
}

impl Smoothed {
    /// The path follows `truth`, and is smoothed under `model`. A reading favours the true state by about `clarity`.
    pub fn new(truth: &Dense, model: &Dense, steps: usize, clarity: f64, rng: &mut Rng) -> Self {
        let states = model.len();
        let draw = |chances: &[f64], rng: &mut Rng| {
            let mut left: f64 = rng.random();
            let passed = chances.iter().take_while(|&&p| {
                left -= p;
                left >= 0.0
            });
            passed.count().min(states - 1)
        };
        let near = |centre| normalized((0..states).map(|other| if other == centre { clarity } else { 1.0 }));
        let (mut state, mut weights) = (0, Dense::new());
        for _ in 0..steps {
            weights.push(near(draw(&near(state), rng)));
            state = draw(&truth[state], rng);
        }
        for step in (0..steps - 1).rev() {
            let later = |from: usize| model[from].iter().zip(&weights[step + 1]).map(|(p, w)| p * w).sum::<f64>();
            weights[step] = normalized((0..states).map(|from| (weights[step][from] * later(from)).max(1e-200)));
        }
        let first = normalized((0..states).map(|state| weights[0][state] * if state == 0 { 1.0 } else { 0.01 }));
        let mut run = Self { marginals: vec![first], weights };
        for step in 1..steps {
            let joint = run.joint(model, step);
            run.marginals.push((0..states).map(|to| joint.iter().map(|row| row[to]).sum()).collect());
        }
        run
    }

    /// The joint table of `step` and the step before it.
    pub fn joint(&self, model: &Dense, step: usize) -> Dense {
        let row = |(row, mass): (&Vec<f64>, &f64)| {
            normalized(row.iter().zip(&self.weights[step]).map(|(p, w)| p * w)).iter().map(|p| mass * p).collect()
        };
        model.iter().zip(&self.marginals[step - 1]).map(row).collect()
    }
}

/// The largest difference between two tables.
pub fn distance(a: &Dense, b: &Dense) -> f64 {
    a.iter().flatten().zip(b.iter().flatten()).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}
