//! The backward moves into one step: P(the state before, given the state now and the readings so far).
//!
//! They only ever share probability out, so whatever underflows on its way through them is truly negligible.

use std::sync::Arc;

use markhive_types::chain::{Matrix, Move, StateId, StepMoves};

use super::with_states;

#[derive(Default)]
pub enum Form {
    #[default]
    Start,
    Factored(Arc<Matrix>),
    Explicit,
}

/// Holds the lists of both forms, so that their memory serves again.
#[derive(Default)]
pub struct Link {
    pub form: Form,
    /// If factored: the belief at the step before, and its product with the matrix.
    weights: Vec<(StateId, f64)>,
    pub predicted: Vec<f64>,
    /// If explicit.
    pub moves: Vec<Move>,
}

impl Link {
    pub fn factor(&mut self, matrix: &Arc<Matrix>, belief: &[f64]) {
        // Threads share the matrix, and would contend for its count.
        if !matches!(&self.form, Form::Factored(own) if Arc::ptr_eq(own, matrix)) {
            self.form = Form::Factored(matrix.clone());
        }
        self.weights.clear();
        self.weights.extend(with_states(belief).filter(|&(_, p)| p > 0.0));
        self.predicted.clear();
        self.predicted.resize(belief.len(), 0.0);
        for &(from, weight) in &self.weights {
            matrix.row(from).iter().for_each(|&(to, p)| self.predicted[usize::from(to)] += weight * p);
        }
    }

    pub fn step_moves(&self) -> StepMoves<'_> {
        match &self.form {
            Form::Start => StepMoves::Start,
            Form::Factored(matrix) => StepMoves::Backward { matrix, weights: &self.weights },
            Form::Explicit => StepMoves::Explicit(&self.moves),
        }
    }

    /// Visits `from`, `to` and P(from | to).
    #[inline]
    fn each_move(&self, mut visit: impl FnMut(usize, usize, f64)) {
        match &self.form {
            Form::Start => {}
            Form::Factored(matrix) => {
                for &(from, weight) in &self.weights {
                    for &(to, p) in matrix.row(from) {
                        visit(from.into(), to.into(), weight * p / self.predicted[usize::from(to)]);
                    }
                }
            }
            Form::Explicit => self.moves.iter().for_each(|step| visit(step.from.into(), step.to.into(), step.p)),
        }
    }

    /// Takes distributions over this step to the step before. Each state has a row, with `width` of them side by side.
    #[inline]
    pub fn carry_back(&self, width: usize, now: &[f64], before: &mut [f64]) {
        before.fill(0.0);
        self.each_move(|from, to, p| add_times(&mut before[from * width..][..width], &now[to * width..], p));
    }

    /// Turns rows of probabilities given each state at the step before into rows given each state at this step.
    pub fn condition(&self, width: usize, before: &[f64], now: &mut [f64]) {
        now.fill(0.0);
        self.each_move(|from, to, p| add_times(&mut now[to * width..][..width], &before[from * width..], p));
    }
}

#[inline]
pub fn add_times(sums: &mut [f64], values: &[f64], factor: f64) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * factor);
}
