//! The backward moves into one step: P(the state before, given the state now and the readings so far).
//!
//! They only ever share probability out, so whatever underflows on its way through them is truly negligible.

use std::array;
use std::sync::Arc;

use markhive_markov::{LANES, StateVector, Transition};
use markhive_types::chain::{Move, StateId, StepMoves};

use super::with_states;

#[derive(Default)]
pub enum Form {
    #[default]
    Start,
    Factored(Arc<Transition>),
    Explicit,
}

/// Holds the lists of both forms, so that their memory serves again.
#[derive(Default)]
pub struct Link {
    pub form: Form,
    /// If factored: the belief at the step before, the same as a list, and its product with the matrix.
    before: Vec<f64>,
    weights: Vec<(StateId, f64)>,
    pub predicted: Vec<f64>,
    /// If explicit.
    pub moves: Vec<Move>,
}

/// Room for a product with the matrix.
pub struct Vectors {
    given: StateVector,
    product: StateVector,
}

impl Vectors {
    pub fn new(states: usize) -> Self {
        Self { given: StateVector::new(states), product: StateVector::new(states) }
    }

    #[inline(always)]
    fn give(&mut self, values: &[f64]) {
        let (whole, rest) = values.as_chunks::<LANES>();
        let last = array::from_fn(|lane| *rest.get(lane).unwrap_or(&0.0));
        let groups = whole.iter().copied().chain([last]).enumerate();
        self.given.fill(groups.filter(|(_, lanes)| lanes.iter().fold(0, |bits, value| bits | value.to_bits()) != 0));
    }
}

impl Link {
    #[inline(always)]
    pub fn factor(&mut self, transition: &Arc<Transition>, belief: &[f64], vectors: &mut Vectors) {
        // Threads share the matrix, and would contend for its count.
        if !matches!(&self.form, Form::Factored(own) if Arc::ptr_eq(own, transition)) {
            self.form = Form::Factored(transition.clone());
        }
        self.before.clear();
        self.before.extend_from_slice(belief);
        vectors.give(belief);
        transition.forward.apply(&vectors.given, &mut vectors.product);
        self.predicted.clear();
        self.predicted.extend_from_slice(&vectors.product.values()[..belief.len()]);
    }

    /// Must follow `factor`, before any use but `each_move_from`.
    pub fn list_weights(&mut self) {
        self.weights.clear();
        self.weights.extend(with_states(&self.before).filter(|&(_, p)| p > 0.0));
    }

    /// Visits `to` and P(from | to).
    #[inline]
    pub fn each_move_from(&self, from: StateId, mut visit: impl FnMut(usize, f64)) {
        let weight = || self.before[usize::from(from)];
        match &self.form {
            Form::Factored(transition) if weight() > 0.0 => {
                for &(to, p) in transition.matrix.row(from) {
                    visit(to.into(), weight() * p / self.predicted[usize::from(to)]);
                }
            }
            Form::Start | Form::Factored(_) => {}
            Form::Explicit => {
                let moves = &self.moves[self.moves.partition_point(|step| step.from < from)..];
                moves.iter().take_while(|step| step.from == from).for_each(|step| visit(step.to.into(), step.p));
            }
        }
    }

    pub fn step_moves(&self) -> StepMoves<'_> {
        match &self.form {
            Form::Start => StepMoves::Start,
            Form::Factored(transition) => StepMoves::Backward { matrix: &transition.matrix, weights: &self.weights },
            Form::Explicit => StepMoves::Explicit(&self.moves),
        }
    }

    /// Visits `from`, `to` and P(from | to).
    #[inline]
    fn each_move(&self, mut visit: impl FnMut(usize, usize, f64)) {
        match &self.form {
            Form::Start => {}
            Form::Factored(_) => {
                for &(from, _) in &self.weights {
                    self.each_move_from(from, |to, p| visit(from.into(), to, p));
                }
            }
            Form::Explicit => self.moves.iter().for_each(|step| visit(step.from.into(), step.to.into(), step.p)),
        }
    }

    /// Takes one distribution over this step to the step before, in place.
    pub fn carry_one_back(&self, distribution: &mut [f64], vectors: &mut Vectors) {
        let Form::Factored(transition) = &self.form else {
            let now = distribution.to_vec();
            return self.carry_back(1, &now, distribution);
        };
        distribution.iter_mut().zip(&self.predicted).for_each(|(p, predicted)| *p /= predicted.max(f64::MIN_POSITIVE));
        vectors.give(distribution);
        transition.backward.apply(&vectors.given, &mut vectors.product);
        distribution.fill(0.0);
        for &(from, weight) in &self.weights {
            distribution[usize::from(from)] = weight * vectors.product.get(from);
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
