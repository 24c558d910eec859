//! Long runs in which `s0`, `s1` and `s2` are possible only now and then.

use std::ops::Range;

use markhive_datasets::random::{Random, RngExt, Run};

pub const RARE: usize = 3;
pub const STATES: usize = RARE + 4;

/// How the other states move among themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Background {
    Forgetful,
    /// Forgets over many blocks.
    Slow,
    BlockDiagonal,
    LeftToRight,
    Cycle,
    Independent,
}

impl Background {
    pub const ALL: [Self; 6] =
        [Self::Forgetful, Self::Slow, Self::BlockDiagonal, Self::LeftToRight, Self::Cycle, Self::Independent];

    /// Each rare state leads to a place of its own, so that a chain that remembers shows which came last.
    pub fn matrix(self) -> Vec<Vec<f64>> {
        let weight = |from: usize, to: usize| match (from.checked_sub(RARE), to.checked_sub(RARE)) {
            _ if self == Self::Independent => 1.0,
            (None, None) => 0.3,
            (None, Some(to)) => f64::from(to == from),
            (Some(from), None) => 0.02 * (1 + (from + to) % 3) as f64,
            (Some(from), Some(to)) => match self {
                Self::Cycle => f64::from(to == (from + 1) % 4),
                _ if from == to => 1.0,
                Self::Slow => 1.5e-3,
                Self::BlockDiagonal => 0.2 * f64::from(from / 2 == to / 2),
                Self::LeftToRight => 2e-5 * f64::from(to == from + 1),
                _ => 0.1,
            },
        };
        (0..STATES).map(|from| rescaled((0..STATES).map(|to| weight(from, to)).collect())).collect()
    }

    /// A run in which the rare states are possible only in the `bursts`.
    pub fn run(self, rng: &mut Random, steps: usize, bursts: &[Range<usize>]) -> Run {
        let is_burst = |step: usize| bursts.iter().any(|burst| burst.contains(&step));
        self.weighted(rng, steps, |step, state| f64::from(state >= RARE || is_burst(step)))
    }

    /// A run in which each move is weighed by about the `weight` of its step and the state that it leads to.
    pub fn weighted(self, rng: &mut Random, steps: usize, weight: impl Fn(usize, usize) -> f64) -> Run {
        let matrix = self.matrix();
        let mut weights = |step: usize| -> Vec<f64> {
            (0..STATES).map(|state| weight(step, state) * rng.random_range(0.8..1.0)).collect()
        };
        let first = rescaled(weights(0));
        let mut run = Run { marginals: vec![first.clone()], tables: Vec::new(), weights: vec![first] };
        for step in 1..steps {
            let weights = weights(step);
            let row = |row: &Vec<f64>| rescaled(row.iter().zip(&weights).map(|(p, weight)| p * weight).collect());
            let table: Vec<_> = matrix.iter().map(row).collect();
            let next = |to: usize| run.marginals[step - 1].iter().zip(&table).map(|(p, row)| p * row[to]).sum();
            run.marginals.push((0..STATES).map(next).collect());
            run.tables.push(table);
            run.weights.push(weights);
        }
        run
    }
}

/// Short bursts, some at the edges of tiles and blocks, with gaps of every size.
pub fn random_bursts(rng: &mut Random, steps: usize) -> Vec<Range<usize>> {
    let (mut bursts, mut step) = (Vec::new(), [0, 1, 700][rng.random_range(0..3)]);
    while step < steps {
        let edge = [1, 1, 16, 1024][rng.random_range(0..4)];
        bursts.push(step..(step + rng.random_range(1..12)).next_multiple_of(edge.min(16)));
        let longest = [200, 3000, 14_000][rng.random_range(0..3)];
        step = (step + rng.random_range(20..longest)).next_multiple_of(edge);
    }
    bursts.push(steps.saturating_sub(3)..steps);
    bursts
}

fn rescaled(weights: Vec<f64>) -> Vec<f64> {
    let sum: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / sum).collect()
}
