//! Filtering: each step's distribution given the readings up to it, or up to a fixed lag after it.
//!
//! A step's moves look back, and are given the readings up to that step only. Once the state at a step is known,
//! later readings say nothing more of its past, so the same moves serve every lag and are never revised.

mod alarm;
mod forward;
mod link;
mod shares;
mod window;

use std::ops::Range;

use markhive_markov::LANES;
use markhive_types::Result;
use markhive_types::chain::{StateId, Step};
use serde::{Deserialize, Serialize};

use crate::{Model, PassError, Run};
pub use alarm::{Alarm, Alert, Impossible, Trigger, Watched, Workspace};
use forward::{Forward, Likelihoods};
use window::Window;

/// Steps whose readings are fetched together.
const READ_STEPS: usize = 4096;
/// Steps whose likelihoods are computed together. One far outlier puts them all in logs.
const BATCH_STEPS: usize = 32;

/// A filtered distribution with nothing pruned, from which a run can go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Belief {
    /// Each possible state, with the log of its probability.
    logs: Vec<(StateId, f64)>,
}

/// About the most memory that [`filter`] holds for a run of `steps` steps.
pub fn filter_bytes(model: &Model, steps: usize, lag: usize) -> usize {
    window::bytes(&model.transition.matrix, lag.min(steps))
}

/// Filters one run, and gives `emit` each step in order with its number. A step's marginal is given the readings up
/// to `lag` steps after it, or to the end of the run.
///
/// `models` says at which step each takes over, from step 0 on. With `before`, the run continues from that belief.
/// Returns the log-likelihood, and the belief after `checkpoint` steps unless that is 0.
pub fn filter(
    models: &[(usize, &Model)],
    run: &dyn Run,
    before: Option<&Belief>,
    lag: usize,
    checkpoint: usize,
    mut emit: impl FnMut(usize, Step) -> Result<()>,
) -> Result<(f64, Option<Belief>), PassError> {
    let states = models[0].1.states().len();
    let stride = states.next_multiple_of(LANES);
    let mut forward = Forward::new(states, before)?;
    let mut window = Window::new(states, lag);
    let (mut buffer, mut values) = (Vec::new(), Vec::new());
    let (mut log_likelihood, mut kept) = (0.0, None);
    let ends = models[1..].iter().map(|&(first, _)| first).chain([usize::MAX]);
    for (&(first, model), end) in models.iter().zip(ends) {
        let width = model.columns().len();
        for steps in pieces(first..end.min(run.steps()), READ_STEPS) {
            forward.take_up(model);
            let readings = run.read(steps.clone(), &mut buffer)?;
            for (batch, readings) in pieces(steps, BATCH_STEPS).zip(readings.chunks(BATCH_STEPS * width)) {
                values.resize(batch.len() * stride, 0.0);
                let log_factor = model.likelihoods(readings, stride, &mut values);
                match log_factor {
                    Some(log_factor) => log_likelihood += log_factor,
                    None => model.log_likelihoods(readings, stride, &mut values),
                }
                for (step, values) in batch.zip(values.chunks_exact(stride)) {
                    let likelihoods = Likelihoods { values: &values[..states], are_logs: log_factor.is_none() };
                    let mut link = window.spare_link();
                    log_likelihood +=
                        forward.step(model, likelihoods, &mut link).ok_or(PassError::Impossible { step })?;
                    link.list_weights();
                    window.push(link, forward.probabilities(), &mut emit)?;
                    if step + 1 == checkpoint {
                        kept = Some(forward.belief());
                    }
                }
            }
        }
    }
    window.finish(forward.probabilities(), &mut emit)?;
    Ok((log_likelihood, kept))
}

fn pieces(steps: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = steps.end;
    steps.step_by(length).map(move |first| first..end.min(first + length))
}

fn with_states(values: &[f64]) -> impl Iterator<Item = (StateId, f64)> {
    (0..=StateId::MAX).zip(values.iter().copied())
}
