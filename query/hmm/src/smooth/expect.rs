//! The expectation of an EM round: posteriors, and the expected count of each move.

use markhive_markov::negligible_flow;
use markhive_types::chain::{Matrix, StateId, Step, StepMoves};

use super::dense::{Dense, spread};
use super::weigher::Window;
use super::{Visit, WEIGHT_MEMORY, sparse};
use crate::{Model, PassError, Run};

/// How often runs are expected to start in each state, and to take each of the matrix's moves.
#[derive(Clone, Debug)]
pub struct Counts {
    initial: Vec<f64>,
    moves: Vec<Vec<f64>>,
}

impl Counts {
    pub fn new(model: &Model) -> Self {
        let (matrix, states) = (&model.transition.matrix, model.states().len());
        let moves = (0..=StateId::MAX).take(states).map(|from| vec![0.0; matrix.row(from).len()]).collect();
        Self { initial: vec![0.0; states], moves }
    }

    pub fn add(&mut self, other: &Self) {
        add(&mut self.initial, &other.initial);
        self.moves.iter_mut().zip(&other.moves).for_each(|(sums, more)| add(sums, more));
    }

    pub fn initial(&self) -> &[f64] {
        &self.initial
    }

    /// In the order of the matrix's row.
    pub fn moves(&self, from: StateId) -> &[f64] {
        &self.moves[usize::from(from)]
    }

    /// Adds each move's probability times the factor of the state that it leads to.
    fn add_row(&mut self, matrix: &Matrix, from: StateId, factor: impl Fn(usize) -> f64) {
        let counts = self.moves[usize::from(from)].iter_mut();
        counts.zip(matrix.row(from)).for_each(|(count, &(to, p))| *count += p * factor(to.into()));
    }

    /// `previous` is the marginal before the step, and `row` is room for a value for each state.
    fn add_step(&mut self, matrix: &Matrix, previous: &[(StateId, f64)], step: Step, row: &mut [f64]) {
        match step.moves {
            StepMoves::Factored { weights, .. } => {
                spread(weights, row);
                for &(from, mass) in previous {
                    let sum: f64 = matrix.row(from).iter().map(|&(to, p)| p * row[usize::from(to)]).sum();
                    let share = mass / sum.max(f64::MIN_POSITIVE);
                    self.add_row(matrix, from, |to| share * row[to]);
                }
            }
            StepMoves::Explicit(moves) => {
                spread(previous, row);
                for step in moves {
                    let position = matrix.row(step.from).partition_point(|&(to, _)| to < step.to);
                    self.moves[usize::from(step.from)][position] += row[usize::from(step.from)] * step.p;
                }
            }
            _ => {}
        }
    }
}

fn add(sums: &mut [f64], more: &[f64]) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
}

/// Adds one run's expected start and moves to `counts`, and returns its log-likelihood.
///
/// `visit` is given stretches of steps: the number of the first, their readings, their posteriors, and how many
/// values each step has among those.
pub fn expect(model: &Model, run: &dyn Run, counts: &mut Counts, visit: &mut Visit) -> Result<f64, PassError> {
    let (matrix, states) = (&model.transition.matrix, model.states().len());
    let mut start = Vec::new();
    let mut visit = |first: usize, readings: &[f64], posteriors: &[f64], stride: usize| {
        if first == 0 {
            start.extend_from_slice(&posteriors[..states]);
        }
        visit(first, readings, posteriors, stride);
    };
    let log_likelihood = if let Some(mut dense) = Dense::new(model, WEIGHT_MEMORY)
        && let Some(log_likelihood) = dense.weigh(run, None)?
    {
        dense.expect(run, &mut visit, |from, sums| counts.add_row(matrix, from as StateId, |to| sums[to]))?;
        log_likelihood
    } else {
        let (mut window, mut previous) = (Window::new(model, run), Vec::new());
        let mut row = vec![0.0; states.next_multiple_of(markhive_markov::LANES)];
        sparse::smooth(model, run, None, negligible_flow(u64::MAX, states), &mut |number, step| {
            counts.add_step(matrix, &previous, step, &mut row);
            step.marginal.clone_into(&mut previous);
            spread(step.marginal, &mut row);
            visit(number, window.reading(number)?, &row, row.len());
            Ok(())
        })?
    };
    add(&mut counts.initial, &start);
    Ok(log_likelihood)
}
