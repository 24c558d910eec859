//! The pass whose work follows the possible states, and which holds weights of any size.

use std::mem;

use markhive_markov::{Follower, LEAST_WEIGHT, StateValues, StateVector};
use markhive_types::Result;
use markhive_types::chain::{Matrix, Move, StateId, Step};

use super::backward::Backward;
use super::weigher::{Scale, Stop, Window};
use crate::logs::leave_logs;
use crate::{Model, PassError, Run};

/// A run whose weights pass this many bytes has them computed twice, a stretch at a time, within the cache.
const WEIGHT_MEMORY: usize = 1 << 18;

type Marginal<'a> = &'a [(StateId, f64)];

pub(super) fn smooth(
    model: &Model,
    run: &dyn Run,
    before: Option<Marginal>,
    negligible: f64,
    emit: &mut dyn FnMut(usize, Step) -> Result<()>,
) -> Result<f64, PassError> {
    let explain = |stop| explain(model, run, before, stop);
    let mut backward = Scale::either(|scale| Backward::new(model, run, scale, WEIGHT_MEMORY)).map_err(explain)?;
    let (scale, matrix) = (backward.scale(), &model.transition.matrix);
    let (mut follower, mut moves) = (Follower::new(model.states().len()), Vec::new());
    let (mut number, mut log_sum) = (0, 0.0);
    while let Some(weights) = backward.next_weights().map_err(explain)? {
        let mut factored = scale == Scale::Linear;
        if let (0, Some(before)) = (number, before) {
            let mut logs = Vec::new();
            list_moves(matrix, follower.start(before).marginal, weights, scale, &mut moves, |log| logs.push(log));
            if !logs.iter().all(|log| log.is_finite()) {
                return Err(explain(Stop::Impossible));
            }
            factored &= logs.iter().all(|&log| log >= LEAST_WEIGHT.ln());
            logs.iter_mut().zip(follower.marginal()).for_each(|(log, (_, p))| *log += p.ln());
            log_sum = leave_logs(&mut logs, |log| log);
        }
        let step = if number == 0 && before.is_none() {
            let score = |(state, weight)| (state, model.initial[usize::from(state)].ln() + scale.log(weight));
            let mut first: Vec<(StateId, f64)> = weights.entries().map(score).collect();
            log_sum = leave_logs(&mut first, |(_, p)| p);
            if !log_sum.is_finite() {
                return Err(explain(Stop::Impossible));
            }
            first.retain(|&(_, p)| p >= negligible);
            follower.start(&first)
        } else if factored {
            follower.factored(&model.transition, weights, negligible)
        } else {
            list_moves(matrix, follower.marginal(), weights, scale, &mut moves, |_| ());
            follower.pruned(&moves, negligible).expect("a state has a weight only if a successor has one")
        };
        emit(number, step)?;
        number += 1;
    }
    Ok(backward.log_divisor + log_sum)
}

/// `summed` hears the log of what each row was divided by.
fn list_moves(
    matrix: &Matrix,
    marginal: Marginal,
    weights: &StateVector,
    scale: Scale,
    moves: &mut Vec<Move>,
    mut summed: impl FnMut(f64),
) {
    moves.clear();
    for &(from, _) in marginal {
        let first = moves.len();
        let row = matrix.row(from).iter().filter(|&&(to, _)| weights.get(to) != 0.0);
        moves.extend(row.map(|&(to, p)| Move { from, to, p: scale.log(weights.get(to)) + p.ln() }));
        summed(leave_logs(&mut moves[first..], |step| &mut step.p));
    }
}

pub(super) fn explain(model: &Model, run: &dyn Run, before: Option<Marginal>, stop: Stop) -> PassError {
    match stop {
        Stop::Unread(error) => PassError::Other(error),
        Stop::Underflow | Stop::Impossible => match first_impossible_step(model, run, before) {
            Ok(step) => PassError::Impossible { step },
            Err(error) => PassError::Other(error),
        },
    }
}

/// The first step that no path reaches.
fn first_impossible_step(model: &Model, run: &dyn Run, before: Option<Marginal>) -> Result<usize> {
    let [mut reached, mut next] = [(); 2].map(|()| StateValues::new(model.states().len()));
    let follow = |from, next: &mut StateValues| {
        model.transition.matrix.row(from).iter().for_each(|&(to, _)| next.add(to, 0.0));
    };
    let initial = (0..=StateId::MAX).zip(&model.initial).filter(|&(_, &p)| p > 0.0);
    match before {
        Some(before) => before.iter().for_each(|&(from, _)| follow(from, &mut next)),
        None => initial.for_each(|(state, _)| next.add(state, 0.0)),
    }
    let mut window = Window::new(model, run);
    for step in 0..run.steps() {
        let reading = window.reading(step)?;
        mem::swap(&mut reached, &mut next);
        next.clear();
        let emitting = reached.sorted().filter(|&(state, _)| model.log_likelihood(reading, state).is_finite());
        emitting.for_each(|(state, _)| follow(state, &mut next));
        if next.sorted().next().is_none() {
            return Ok(step);
        }
    }
    // Only some of the states before the run lead nowhere.
    Ok(0)
}
