//! Smoothing: the distribution over paths, given all of a run's readings.
//!
//! That distribution is a Markov chain whose moves are proportional to `A[from, to] * weight[to]`, with the weights
//! of the backward pass. Going forwards, each marginal is already final, so pruning drops only what is truly unlikely.

use std::mem;

use markhive_markov::{Follower, StateValues, StateVector, negligible_flow};
use markhive_types::chain::{Matrix, Move, StateId, Step};
use markhive_types::{Error, Result};

use crate::backward::{Backward, Scale, Stop};
use crate::logs::leave_logs;
use crate::{Model, Symbol};

/// A run whose weights pass this many bytes has them computed twice, a stretch at a time, within the cache.
const WEIGHT_MEMORY: usize = 1 << 20;

/// Why smoothing failed.
#[derive(Debug)]
pub enum SmoothError {
    /// The readings up to and including `step`, which counts from 0, have probability zero. Nothing was emitted.
    Impossible { step: usize },
    /// The caller's `emit` failed.
    Emit(Error),
}

/// Smooths one run, gives `emit` each step in order with its number, and returns the log-likelihood.
///
/// `readings` holds, for each step, one of each emission's own symbols or [`MISSING`](crate::MISSING).
/// Steps are factored, unless the run's weights span more than `f64` can hold. Negligible states are left out,
/// which changes the probability of any set of paths by at most 1e-6 in every `horizon` steps. That should cover all
/// the entity's runs, since one question can span them.
pub fn smooth(
    model: &Model,
    readings: &[Symbol],
    horizon: u64,
    mut emit: impl FnMut(usize, Step) -> Result<()>,
) -> Result<f64, SmoothError> {
    let states = model.states().len();
    let impossible = || SmoothError::Impossible { step: first_impossible_step(model, readings) };
    let mut backward = match Backward::new(model, readings, Scale::Linear, WEIGHT_MEMORY) {
        Err(Stop::Underflow) => Backward::new(model, readings, Scale::Log, WEIGHT_MEMORY),
        pass => pass,
    }
    .map_err(|_| impossible())?;
    let (scale, negligible) = (backward.scale, negligible_flow(horizon, states));

    let Some(weights) = backward.next_weights() else { return Ok(0.0) };
    let (mut first, log_sum) = first_marginal(model, weights, scale).ok_or_else(impossible)?;
    first.retain(|&(_, p)| p >= negligible);
    let mut follower = Follower::new(states);
    emit(0, follower.start(&first)).map_err(SmoothError::Emit)?;

    let mut moves = Vec::new();
    let mut number = 0;
    while let Some(weights) = backward.next_weights() {
        let step = match scale {
            Scale::Linear => follower.factored(&model.transition, weights, negligible),
            Scale::Log => {
                list_moves(&model.transition.matrix, follower.marginal(), weights, &mut moves);
                follower.pruned(&moves, negligible).expect("a state has a weight only if a successor has one")
            }
        };
        number += 1;
        emit(number, step).map_err(SmoothError::Emit)?;
    }
    Ok(backward.log_divisor + log_sum)
}

/// The first marginal, and the log of the sum that it was divided by. `None` if no state is possible.
fn first_marginal(model: &Model, weights: &StateVector, scale: Scale) -> Option<(Vec<(StateId, f64)>, f64)> {
    let log = |weight: f64| if scale == Scale::Log { weight } else { weight.ln() };
    let score = |(state, weight): (StateId, f64)| (state, model.initial[usize::from(state)].ln() + log(weight));
    let mut marginal: Vec<_> = weights.entries().map(score).collect();
    let log_sum = leave_logs(&mut marginal, |(_, p)| p);
    log_sum.is_finite().then_some((marginal, log_sum))
}

fn list_moves(matrix: &Matrix, marginal: &[(StateId, f64)], log_weights: &StateVector, moves: &mut Vec<Move>) {
    moves.clear();
    for &(from, _) in marginal {
        let first = moves.len();
        let row = matrix.row(from).iter().filter(|&&(to, _)| log_weights.get(to) != 0.0);
        moves.extend(row.map(|&(to, p)| Move { from, to, p: log_weights.get(to) + p.ln() }));
        leave_logs(&mut moves[first..], |step| &mut step.p);
    }
}

/// How many steps some path explains.
fn first_impossible_step(model: &Model, readings: &[Symbol]) -> usize {
    let [mut reached, mut next] = [(); 2].map(|()| StateValues::new(model.states().len()));
    model.state_ids().filter(|&state| model.initial[usize::from(state)] > 0.0).for_each(|state| next.add(state, 0.0));
    let explained = readings.chunks_exact(model.emissions().len()).take_while(|reading| {
        mem::swap(&mut reached, &mut next);
        next.clear();
        for (state, _) in reached.sorted().filter(|&(state, _)| model.can_emit(reading, state)) {
            model.transition.matrix.row(state).iter().for_each(|&(to, _)| next.add(to, 0.0));
        }
        next.sorted().next().is_some()
    });
    explained.count()
}
