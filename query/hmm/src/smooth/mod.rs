//! Smoothing: the distribution over paths, given all of a run's readings.
//!
//! That distribution is a Markov chain whose moves are proportional to `A[from, to] * weight[to]`, with the weights
//! of the backward pass. Going forwards, each marginal is already final, so pruning drops only what is truly unlikely.
//!
//! Three passes are tried in turn, and each hands the run on if it cannot vouch for its weights: a dense one for few
//! states, a sparse one, and the sparse one in logs.

mod backward;
mod dense;
mod expect;
mod kernel;
mod likelihoods;
mod sparse;
mod unchanged;
mod weigher;

pub use expect::{Counts, expect};
use markhive_markov::negligible_flow;
use markhive_types::Result;
use markhive_types::chain::{StateId, Step, StepLists, StepRows};
pub use unchanged::unchanged_steps;

use self::dense::{Dense, spread};
use crate::{Model, PassError, Run};

/// The bytes of weights that are held at a time, unless the caller allows more.
const WEIGHT_MEMORY: usize = 4 << 20;

/// Takes a stretch of steps: the number of the first, their readings, their posteriors, and the stride of those.
type Visit<'a> = dyn FnMut(usize, &[f64], &[f64], usize) + 'a;

/// One step of a smoothed run, or many.
#[derive(Clone, Copy)]
pub enum Smoothed<'a> {
    Step(Step<'a>),
    Rows(StepRows<'a>),
}

/// Smooths runs one after another, and keeps its buffers between them.
pub struct Smoother<'a> {
    model: &'a Model,
    dense: Option<Dense<'a>>,
}

impl<'a> Smoother<'a> {
    /// A run whose weights pass `memory` bytes has them computed twice, which changes no result.
    pub fn new(model: &'a Model, memory: usize) -> Self {
        Self { model, dense: Dense::new(model, memory) }
    }

    /// As [`smooth`], but `emit` may be given many steps at once, with the number of the first.
    pub fn smooth(
        &mut self,
        run: &dyn Run,
        before: Option<&[(StateId, f64)]>,
        horizon: u64,
        emit: &mut dyn FnMut(usize, Smoothed) -> Result<()>,
    ) -> Result<f64, PassError> {
        let negligible = negligible_flow(horizon, self.model.states().len());
        if let Some(dense) = &mut self.dense
            && let Some(log_likelihood) = dense.weigh(run, before)?
        {
            dense.smooth(run, before, negligible, emit)?;
            return Ok(log_likelihood);
        }
        sparse::smooth(self.model, run, before, negligible, &mut |number, step| emit(number, Smoothed::Step(step)))
    }

    /// Fills in each step's probability of each state, and returns the log-likelihood.
    pub(crate) fn marginals(&mut self, run: &dyn Run, out: &mut [f64]) -> Result<f64, PassError> {
        if let Some(dense) = &mut self.dense
            && let Some(log_likelihood) = dense.weigh(run, None)?
        {
            dense.marginals(run, out)?;
            return Ok(log_likelihood);
        }
        let states = self.model.states().len();
        sparse::smooth(self.model, run, None, negligible_flow(u64::MAX, states), &mut |number, step| {
            spread(step.marginal, &mut out[number * states..][..states]);
            Ok(())
        })
    }

    /// The log-likelihood alone.
    pub(crate) fn score(&mut self, run: &dyn Run) -> Result<f64, PassError> {
        if let Some(dense) = &mut self.dense
            && let Some(log_likelihood) = dense.weigh(run, None)?
        {
            return Ok(log_likelihood);
        }
        let negligible = negligible_flow(run.steps() as u64, self.model.states().len());
        sparse::smooth(self.model, run, None, negligible, &mut |_, _| Ok(()))
    }
}

/// Smooths one run, gives `emit` each step in order with its number, and returns the log-likelihood.
/// Nothing is emitted of a run that is impossible.
///
/// `before` is the smoothed marginal of the step before the first, if the run continues another. The likelihood is
/// then that of these readings after a step with that distribution.
///
/// Steps are factored, unless the run's weights span more than `f64` can hold. Negligible states may be left out,
/// which changes the probability of any set of paths by at most 1e-6 in every `horizon` steps. That should cover all
/// the entity's runs, since one question can span them.
pub fn smooth(
    model: &Model,
    run: &dyn Run,
    before: Option<&[(StateId, f64)]>,
    horizon: u64,
    mut emit: impl FnMut(usize, Step) -> Result<()>,
) -> Result<f64, PassError> {
    let lists = &mut StepLists::default();
    Smoother::new(model, WEIGHT_MEMORY).smooth(run, before, horizon, &mut |first, smoothed| match smoothed {
        Smoothed::Step(step) => emit(first, step),
        Smoothed::Rows(rows) => (0..rows.steps()).try_for_each(|step| emit(first + step, rows.step(step, lists))),
    })
}
