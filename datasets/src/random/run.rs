//! Random runs, held as dense tables.

use rand::RngExt;

use super::Random;

/// How a random run's steps depend on one another.
#[derive(Clone, Copy)]
pub enum Correlation<'a> {
    /// Each step has a table of its own.
    Free,
    /// Each step's table is this matrix, whose entries are all above zero, times a weight for each state.
    Weighted(&'a [Vec<f64>]),
    Independent,
}

/// One run of a Markov stream.
#[derive(Clone, Debug)]
pub struct Run {
    /// For each step, each state's probability.
    pub marginals: Vec<Vec<f64>>,
    /// For each step but the first, P(to | from), by `from` and then `to`.
    pub tables: Vec<Vec<Vec<f64>>>,
    /// For each step, the weights that its table was made from.
    pub weights: Vec<Vec<f64>>,
}

fn rescaled(weights: Vec<f64>) -> Vec<f64> {
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}

impl Run {
    /// The set of possible states holds for a stretch and then changes, so that there is something to skip.
    pub fn random(rng: &mut Random, states: usize, steps: usize, correlation: Correlation) -> Self {
        let change = [0.5, 0.05, 0.004][rng.random_range(0..3)];
        let mut possible = Vec::new();
        let mut next_weights = |rng: &mut Random| {
            if possible.is_empty() || rng.random_bool(change) {
                possible = (0..rng.random_range(1..=states + 1)).map(|_| rng.random_range(0..states)).collect();
            }
            let mut weights = vec![0.0; states];
            possible.iter().for_each(|&state| weights[state] = rng.random::<f64>().powi(3) + 1e-3);
            rescaled(weights)
        };
        let first = next_weights(rng);
        let mut run = Self { marginals: vec![first.clone()], tables: Vec::new(), weights: vec![first] };
        let stickiness = [1.0, 30.0, 1e4][rng.random_range(0..3)];
        for _ in 1..steps {
            let weights = next_weights(rng);
            let mut row = |from: usize| {
                let factor = |to: usize| match correlation {
                    Correlation::Free if from == to => stickiness,
                    Correlation::Free => rng.random::<f64>() + 1e-3,
                    Correlation::Weighted(matrix) => matrix[from][to],
                    Correlation::Independent => 1.0,
                };
                rescaled((0..states).map(factor).zip(&weights).map(|(factor, weight)| factor * weight).collect())
            };
            run.push((0..states).map(&mut row).collect());
            run.weights.push(weights);
        }
        run
    }

    /// A run that starts from `first` and has the same table at every step.
    pub fn steady(first: &[f64], table: &[Vec<f64>], steps: usize) -> Self {
        let mut run =
            Self { marginals: vec![first.to_vec()], tables: Vec::new(), weights: vec![vec![1.0; first.len()]; steps] };
        (1..steps).for_each(|_| run.push(table.to_vec()));
        run
    }

    fn push(&mut self, table: Vec<Vec<f64>>) {
        let last = &self.marginals[self.marginals.len() - 1];
        let next = (0..last.len()).map(|to| last.iter().zip(&table).map(|(p, row)| p * row[to]).sum()).collect();
        self.marginals.push(next);
        self.tables.push(table);
    }

    /// The moves into `step` that are possible, as (from, to, p).
    pub fn moves(&self, step: usize) -> impl Iterator<Item = (usize, usize, f64)> {
        let rows =
            self.tables[step - 1].iter().enumerate().filter(move |&(from, _)| self.marginals[step - 1][from] > 0.0);
        rows.flat_map(|(from, row)| row.iter().enumerate().map(move |(to, &p)| (from, to, p)))
            .filter(|&(.., p)| p > 0.0)
    }

    /// A sticky matrix for [`Correlation::Weighted`].
    pub fn random_matrix(rng: &mut Random, states: usize) -> Vec<Vec<f64>> {
        let mut row =
            |from| rescaled((0..states).map(|to| if from == to { 5.0 } else { rng.random::<f64>() + 0.01 }).collect());
        (0..states).map(&mut row).collect()
    }
}
