//! Particle filtering with backward smoothing, whose cost follows the particles and not the model's states.
//!
//! The filter leaves a cloud of particles at each step. A backward pass over the clouds gives each state a weight, and
//! the stream's moves are proportional to `matrix[from, to] * weight[to]`, as in exact smoothing.

mod cloud;
mod links;

use std::ops::Range;

use markhive_markov::{Follower, OPEN_HORIZON, negligible_flow};
use markhive_types::chain::{StateId, Step, StepMoves};
use markhive_types::{Context, Result};

use crate::{Model, PassError, Run};
use cloud::{Cloud, Sampler};
use links::Links;

/// A run whose clouds pass this share of the memory budget has them computed again, a stretch at a time.
const STRETCH_SHARE: usize = 32;
/// Steps whose readings are fetched together.
const READ_STEPS: usize = 256;

/// Some states, in order, each with a value.
type Values = Vec<(StateId, f64)>;

fn bytes(values: &Values) -> usize {
    size_of::<Values>() + size_of_val(values.as_slice())
}

/// Some steps, with what it takes to compute them again.
struct Stretch {
    steps: Range<usize>,
    before: Cloud,
    /// The smoothed marginal of the last step.
    last: Values,
}

/// Approximates [`smooth`](crate::smooth) with `count` particles. The steps depend on `seed`, and not on the memory
/// budget. Returns an estimate of the log-likelihood.
///
/// [`PassError::Impossible`] means that no particle explains a step, which more of them might.
pub fn particles(
    model: &Model,
    run: &dyn Run,
    count: usize,
    seed: u64,
    context: &Context,
    mut emit: impl FnMut(usize, Step) -> Result<()>,
) -> Result<f64, PassError> {
    let states = model.states().len();
    let mut pass = Pass {
        model,
        run,
        context,
        sampler: Sampler::new(model, count),
        links: Links::new(model),
        held: Vec::new(),
        buffer: Vec::new(),
    };
    let (mut stretches, log_likelihood) = pass.filter(Cloud::seeded(seed))?;
    let mut marginal = pass.held.last().cloned().unwrap_or_default();
    for (number, stretch) in stretches.iter_mut().rev().enumerate() {
        if number > 0 {
            pass.filter_again(stretch)?;
        }
        stretch.last = marginal;
        marginal = pass.smooth(stretch);
    }

    let (mut follower, negligible) = (Follower::new(states), negligible_flow(OPEN_HORIZON, states));
    for stretch in &stretches {
        if stretch.steps.start > 0 {
            pass.filter_again(stretch)?;
            pass.smooth(stretch);
        }
        for (number, weights) in stretch.steps.clone().zip(&mut pass.held) {
            context.check_cancelled()?;
            if number == 0 {
                emit(number, follower.start(weights))?;
                continue;
            }
            let moves = pass.links.forward_moves(follower.marginal(), weights);
            let marginal = follower.pruned(moves, negligible).expect("a weighted state has a successor").marginal;
            weights.retain(|&(state, _)| marginal.binary_search_by_key(&state, |&(own, _)| own).is_ok());
            emit(number, Step { marginal, moves: StepMoves::Factored { matrix: &model.transition.matrix, weights } })?;
        }
    }
    Ok(log_likelihood)
}

struct Pass<'a> {
    model: &'a Model,
    run: &'a dyn Run,
    context: &'a Context,
    sampler: Sampler<'a>,
    links: Links<'a>,
    /// For each step of one stretch: the particles' shares, which smoothing turns into weights.
    held: Vec<Values>,
    buffer: Vec<f64>,
}

impl Pass<'_> {
    /// Filters the whole run, and is left holding its last stretch. Also returns the log-likelihood.
    fn filter(&mut self, mut cloud: Cloud) -> Result<(Vec<Stretch>, f64), PassError> {
        let (mut stretches, mut end, mut checkpoint_bytes) = (Vec::new(), 0, 0);
        while end < self.run.steps() {
            let before = cloud.clone();
            checkpoint_bytes += size_of::<Stretch>() + 3 * bytes(&before.shares);
            // Stretches grow with the checkpoints, which holds both to the square root of the whole.
            let room = checkpoint_bytes.max(self.context.memory() / STRETCH_SHARE);
            self.context.afford(checkpoint_bytes + room, "so many particles over so long a run")?;
            self.advance(&mut cloud, end..self.run.steps(), room)?;
            stretches.push(Stretch { steps: end..end + self.held.len(), before, last: Vec::new() });
            end += self.held.len();
        }
        Ok((stretches, cloud.log_likelihood))
    }

    fn filter_again(&mut self, stretch: &Stretch) -> Result<(), PassError> {
        self.advance(&mut stretch.before.clone(), stretch.steps.clone(), usize::MAX)
    }

    /// Holds the clouds of `steps`, or of as many as fill `room`.
    fn advance(&mut self, cloud: &mut Cloud, steps: Range<usize>, room: usize) -> Result<(), PassError> {
        let mut held_bytes = 0;
        self.held.clear();
        for first in steps.clone().step_by(READ_STEPS) {
            let readings = self.run.read(first..steps.end.min(first + READ_STEPS), &mut self.buffer)?;
            for (step, reading) in (first..).zip(readings.chunks_exact(self.model.columns().len())) {
                self.context.check_cancelled()?;
                if !self.sampler.step(cloud, reading) {
                    return Err(PassError::Impossible { step });
                }
                self.held.push(cloud.shares.clone());
                held_bytes += bytes(&cloud.shares);
                if held_bytes >= room {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Turns the stretch's clouds into weights, and returns the smoothed marginal of the step before it. The weights
    /// of a run's first step are its marginal.
    fn smooth(&mut self, stretch: &Stretch) -> Values {
        let mut marginal = stretch.last.clone();
        for step in (0..self.held.len()).rev() {
            let before = step.checked_sub(1).map_or(&stretch.before.shares, |before| &self.held[before]);
            let earlier = if before.is_empty() { Vec::new() } else { self.links.step_back(before, &mut marginal) };
            self.held[step] = std::mem::replace(&mut marginal, earlier);
        }
        marginal
    }
}
