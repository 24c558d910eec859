//! The model's moves between the particles of two neighbouring steps.

use markhive_markov::StateValues;
use markhive_types::chain::{Matrix, Move, StateId};

use super::Values;
use crate::Model;

/// A smaller smoothed marginal is dropped, before it can underflow.
const LEAST_MARGINAL: f64 = 1e-30;
/// Keeps a weight finite where the particles have taken a move at the very edge of `f64`.
const LEAST_PREDICTED: f64 = 1e-305;
/// A row this many times longer than a list of states is searched, and not read through.
const SEARCH_RATIO: usize = 8;

pub struct Links<'a> {
    matrix: &'a Matrix,
    targets: StateValues,
    predicted: StateValues,
    moves: Vec<Move>,
}

impl<'a> Links<'a> {
    pub fn new(model: &'a Model) -> Self {
        let [targets, predicted] = [model.states().len(); 2].map(StateValues::new);
        Self { matrix: &model.transition.matrix, targets, predicted, moves: Vec::new() }
    }

    /// Turns a step's smoothed marginal into its weights, and returns the smoothed marginal of the step before, whose
    /// particles are `before`.
    pub fn step_back(&mut self, before: &[(StateId, f64)], marginal: &mut Values) -> Values {
        self.list(before, marginal, |share, _| share);
        self.predicted.clear();
        self.moves.iter().for_each(|step| self.predicted.add(step.to, step.p));
        for (state, p) in marginal.iter_mut() {
            *p /= self.predicted.get(*state).unwrap_or(0.0).max(LEAST_PREDICTED);
        }
        self.targets.load(marginal);
        let flow = |step: &Move| step.p * self.targets.get(step.to).unwrap_or(0.0);
        let mut earlier: Values =
            self.moves.chunk_by(same_row).map(|row| (row[0].from, row.iter().map(flow).sum())).collect();
        let sum: f64 = earlier.iter().map(|&(_, p)| p).sum();
        earlier.iter_mut().for_each(|(_, p)| *p /= sum);
        earlier.retain(|&(_, p)| p >= LEAST_MARGINAL);
        earlier
    }

    /// The moves out of the states in `marginal`, given the next step's weights. Each row sums to 1.
    pub fn forward_moves(&mut self, marginal: &[(StateId, f64)], weights: &[(StateId, f64)]) -> &[Move] {
        self.list(marginal, weights, |_, weight| weight);
        for row in self.moves.chunk_by_mut(same_row) {
            let sum: f64 = row.iter().map(|step| step.p).sum();
            row.iter_mut().for_each(|step| step.p /= sum);
        }
        &self.moves
    }

    /// Lists the matrix's entries between two lists, each times a `factor` of the values at its two ends.
    fn list(&mut self, sources: &[(StateId, f64)], targets: &[(StateId, f64)], factor: impl Fn(f64, f64) -> f64) {
        self.moves.clear();
        self.targets.load(targets);
        for &(from, source) in sources {
            let row = self.matrix.row(from);
            let joined = |to, p: f64, target| Move { from, to, p: p * factor(source, target) };
            if row.len() > SEARCH_RATIO * targets.len() {
                let entry = |to| row.binary_search_by_key(&to, |&(own, _)| own).ok().map(|found| row[found].1);
                self.moves.extend(targets.iter().filter_map(|&(to, target)| Some(joined(to, entry(to)?, target))));
            } else {
                self.moves.extend(row.iter().filter_map(|&(to, p)| Some(joined(to, p, self.targets.get(to)?))));
            }
        }
    }
}

fn same_row(a: &Move, b: &Move) -> bool {
    a.from == b.from
}
