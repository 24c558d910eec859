//! Follows a run's marginal from step to step.
//!
//! Invariant: each marginal is the one before it pushed through the step's own moves, in `f64`.
//! So a plan that starts from a stored marginal agrees with one that multiplies from the start of the run.

use std::sync::Arc;

use markhive_types::chain::{Matrix, Move, StateId, Step, StepMoves};

use super::detour::Detours;
use super::factored::{Factored, LEAST_SHARE};
use super::scaling::Scaling;
use super::{StateValues, StateVector, Transition};

/// The least weight, relative to the largest, that leaves `f64` room to work with it.
pub const LEAST_WEIGHT: f64 = 1e-280;
/// A possible state's marginal never falls below this, so it never underflows into an impossible one.
const LEAST_MARGINAL: f64 = 1e-37;
/// A state with no row of moves is an error only above this probability.
const ROWLESS_MASS: f64 = 1e-9;
/// How near a joined marginal comes to a target that it can reach.
const JOIN_RESIDUAL: f64 = 1e-11;
/// The steps that pruning assumes of an entity that may go on.
pub const OPEN_HORIZON: u64 = 1_000_000_000;

/// The flow under which a state may be pruned, so that `steps` steps lose at most 1e-6.
pub fn negligible_flow(steps: u64, states: usize) -> f64 {
    1e-6 / (steps as f64 * states as f64)
}

/// A state is possible, and no move leads out of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MissingRow {
    pub state: StateId,
    /// Its probability at the step before.
    pub p: f64,
}

/// Holds a run's current marginal, and makes each next step from it. Work follows the possible states only.
pub struct Follower {
    states: usize,
    marginal: Vec<(StateId, f64)>,
    /// The moves into the step being made, which leave possible states only.
    moves: Vec<Move>,
    weights: Vec<(StateId, f64)>,
    weight_of: StateVector,
    flows: StateValues,
    factored: Factored,
    scaling: Scaling,
    detours: Detours,
}

impl Follower {
    pub fn new(states: usize) -> Self {
        Self {
            states,
            marginal: Vec::new(),
            moves: Vec::new(),
            weights: Vec::new(),
            weight_of: StateVector::new(states),
            flows: StateValues::new(states),
            factored: Factored::new(states),
            scaling: Scaling::new(states),
            detours: Detours::new(states),
        }
    }

    /// The marginal of the last step.
    pub fn marginal(&self) -> &[(StateId, f64)] {
        &self.marginal
    }

    /// Starts a run, or resumes a stored one. The marginal is rescaled to sum to 1.
    pub fn start(&mut self, marginal: &[(StateId, f64)]) -> Step<'_> {
        self.set_marginal(marginal);
        Step { marginal: &self.marginal, moves: StepMoves::Start }
    }

    /// A step that does not depend on the one before.
    pub fn independent(&mut self, marginal: &[(StateId, f64)]) -> Step<'_> {
        self.set_marginal(marginal);
        Step { marginal: &self.marginal, moves: StepMoves::Independent }
    }

    /// A step with these moves, whose rows sum to 1. Whatever they make possible stays possible.
    /// Rows of impossible states are dropped. After an error the marginal is as it was.
    pub fn explicit(&mut self, moves: &[Move]) -> Result<Step<'_>, MissingRow> {
        self.take_moves(moves)?;
        self.sum_flows();
        self.advance();
        Ok(self.explicit_step())
    }

    /// As [`explicit`](Self::explicit), but without the states whose flow is under `negligible`.
    pub fn pruned(&mut self, moves: &[Move], negligible: f64) -> Result<Step<'_>, MissingRow> {
        self.take_moves(moves)?;
        self.prune_and_advance(negligible);
        Ok(self.explicit_step())
    }

    /// A step whose moves are proportional to `matrix[from, to] * weights[to]`, without the states whose flow is
    /// under `negligible`. Those products must sum to at least [`LEAST_WEIGHT`] for each possible state.
    pub fn factored<'a>(&'a mut self, transition: &'a Transition, weights: &StateVector, negligible: f64) -> Step<'a> {
        let flows = self.factored.flows(transition, &self.marginal, weights, negligible);
        self.marginal.clear();
        flows.entries().for_each(|entry| self.marginal.push(entry));
        self.rescale_marginal();
        factored_step(&self.marginal, &transition.matrix, weights, &mut self.weights)
    }

    /// A step that scales `matrix` until it leads to `target`, or as near to it as the matrix allows.
    /// Compare the step's marginal with `target` to see how far that is.
    pub fn joined<'a>(&'a mut self, matrix: &'a Arc<Matrix>, target: &[(StateId, f64)]) -> Step<'a> {
        let negligible = negligible_flow(OPEN_HORIZON, self.states);
        self.scaling.pose(|from| matrix.row(from), &self.marginal, target, negligible);
        if !self.scaling.solve(JOIN_RESIDUAL)
            && let Some(aim) = self.detours.plan(matrix, self.scaling.moves(), target)
        {
            self.scaling.pose(|from| matrix.row(from), &self.marginal, aim, negligible);
            self.scaling.solve(JOIN_RESIDUAL);
        }
        self.moves.clear();
        self.moves.extend(self.scaling.moves().map(|(_, step)| step));
        self.prune_and_advance(negligible);
        if self.scaling.factor(&mut self.weight_of) {
            factored_step(&self.marginal, matrix, &self.weight_of, &mut self.weights)
        } else {
            self.explicit_step()
        }
    }

    fn explicit_step(&self) -> Step<'_> {
        Step { marginal: &self.marginal, moves: StepMoves::Explicit(&self.moves) }
    }

    fn set_marginal(&mut self, marginal: &[(StateId, f64)]) {
        self.marginal.clear();
        self.marginal.extend(marginal.iter().filter(|&&(_, p)| p > 0.0));
        self.rescale_marginal();
    }

    fn rescale_marginal(&mut self) {
        let sum: f64 = self.marginal.iter().map(|&(_, p)| p).sum();
        self.marginal.iter_mut().for_each(|(_, p)| *p = (*p / sum).max(LEAST_MARGINAL));
    }

    fn take_moves(&mut self, moves: &[Move]) -> Result<(), MissingRow> {
        self.moves.clear();
        let mut rows = moves.chunk_by(same_row).peekable();
        for &(state, p) in &self.marginal {
            while rows.next_if(|row| row[0].from < state).is_some() {}
            let row = rows.next_if(|row| row[0].from == state).unwrap_or_default();
            let first = self.moves.len();
            self.moves.extend(row.iter().filter(|step| step.p > 0.0));
            if self.moves.len() == first && p > ROWLESS_MASS {
                return Err(MissingRow { state, p });
            }
        }
        Ok(())
    }

    fn sum_flows(&mut self) {
        self.flows.clear();
        let mut rows = self.moves.chunk_by(same_row).peekable();
        for &(state, mass) in &self.marginal {
            for step in rows.next_if(|row| row[0].from == state).unwrap_or_default() {
                self.flows.add(step.to, mass * step.p);
            }
        }
    }

    fn advance(&mut self) {
        self.marginal.clear();
        self.marginal.extend(self.flows.sorted());
        self.rescale_marginal();
    }

    fn prune_and_advance(&mut self, negligible: f64) {
        self.sum_flows();
        if self.flows.sorted().any(|(_, flow)| flow < negligible) {
            self.prune(negligible);
            self.sum_flows();
        }
        self.advance();
    }

    /// Drops the moves into states of negligible flow. Every row keeps a successor, so no mass is lost: it only
    /// takes another path, and the chain changes by no more than the flow that was dropped.
    fn prune(&mut self, negligible: f64) {
        let is_kept = |flows: &StateValues, step: &Move| flows.get(step.to) >= Some(negligible);
        for row in self.moves.chunk_by(same_row) {
            if !row.iter().any(|step| step.p > LEAST_SHARE && is_kept(&self.flows, step))
                && let Some(likeliest) = row.iter().max_by(|a, b| a.p.total_cmp(&b.p))
            {
                self.flows.add(likeliest.to, negligible);
            }
        }
        self.moves.retain(|step| is_kept(&self.flows, step));
        self.moves.chunk_by_mut(same_row).for_each(rescale);
    }
}

fn factored_step<'a>(
    marginal: &'a [(StateId, f64)],
    matrix: &'a Arc<Matrix>,
    weight_of: &StateVector,
    weights: &'a mut Vec<(StateId, f64)>,
) -> Step<'a> {
    weights.clear();
    weights.extend(marginal.iter().map(|&(state, _)| (state, weight_of.get(state))));
    weights.retain(|&(_, weight)| weight > 0.0);
    Step { marginal, moves: StepMoves::Factored { matrix, weights } }
}

fn same_row(a: &Move, b: &Move) -> bool {
    a.from == b.from
}

fn rescale(row: &mut [Move]) {
    let scale = row.iter().map(|step| step.p).sum::<f64>().recip();
    row.iter_mut().for_each(|step| step.p *= scale);
}
