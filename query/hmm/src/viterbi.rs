//! The likeliest states behind a run's readings: Viterbi's algorithm, in logs, along the matrix's own moves.

use std::mem;

use markhive_markov::LANES;
use markhive_types::chain::StateId;

use crate::{Model, PassError, Run};

/// How many log-likelihoods are held at a time.
const CHUNK_VALUES: usize = 8 << 10;

/// Decodes runs one after another, and keeps its buffers between them.
pub(crate) struct Viterbi<'a> {
    model: &'a Model,
    /// For each state, the states that lead to it, with the log of that move.
    arrivals: Vec<Vec<(StateId, f64)>>,
    /// For each step, and each state at the next, the state that the best path comes from.
    backs: Vec<StateId>,
    logs: Vec<f64>,
    readings: Vec<f64>,
}

impl<'a> Viterbi<'a> {
    pub fn new(model: &'a Model) -> Self {
        let mut arrivals = vec![Vec::new(); model.states().len()];
        for (from, row) in model.state_ids().zip(model.rows()) {
            row.iter().for_each(|&(to, p)| arrivals[usize::from(to)].push((from, p.ln())));
        }
        Self { model, arrivals, backs: Vec::new(), logs: Vec::new(), readings: Vec::new() }
    }

    /// The memory that a run of this length takes.
    pub fn bytes(model: &Model, steps: usize) -> usize {
        steps.saturating_mul(model.states().len() * size_of::<StateId>())
    }

    /// Fills in a state for each step. Of equally good paths it prefers earlier states.
    pub fn decode(&mut self, run: &dyn Run, path: &mut [StateId]) -> Result<(), PassError> {
        let (model, states) = (self.model, self.arrivals.len());
        let stride = states.next_multiple_of(LANES);
        let chunk = CHUNK_VALUES.div_ceil(stride);
        let mut arriving: Vec<f64> = model.initial.iter().map(|p| p.ln()).collect();
        let (mut next, mut last) = (arriving.clone(), 0);
        self.backs.resize(path.len() * states, 0);
        let mut backs = self.backs.chunks_exact_mut(states);
        for first in (0..path.len()).step_by(chunk) {
            let steps = first..path.len().min(first + chunk);
            self.logs.resize(steps.len() * stride, 0.0);
            model.log_likelihoods(run.read(steps.clone(), &mut self.readings)?, stride, &mut self.logs);
            for ((step, logs), backs) in steps.zip(self.logs.chunks_exact(stride)).zip(&mut backs) {
                arriving.iter_mut().zip(logs).for_each(|(score, log)| *score += log);
                let top;
                (last, top) = best(model.state_ids().zip(arriving.iter().copied()));
                if top == f64::NEG_INFINITY {
                    return Err(PassError::Impossible { step });
                }
                // Scores stay near zero, so that an outlier costs later steps no precision.
                arriving.iter_mut().for_each(|score| *score -= top);
                for ((moves, back), score) in self.arrivals.iter().zip(backs).zip(&mut next) {
                    (*back, *score) = best(moves.iter().map(|&(from, log)| (from, arriving[usize::from(from)] + log)));
                }
                mem::swap(&mut arriving, &mut next);
            }
        }
        for (step, state) in path.iter_mut().enumerate().rev() {
            *state = last;
            last = self.backs[step.saturating_sub(1) * states + usize::from(last)];
        }
        Ok(())
    }
}

#[inline(always)]
fn best(scores: impl Iterator<Item = (StateId, f64)>) -> (StateId, f64) {
    scores.fold((0, f64::NEG_INFINITY), |best, next| if next.1 > best.1 { next } else { best })
}
