//! The dense pass over a run, a chunk of steps at a time, from checkpoints if the run is long.

use std::f64::consts::LN_2;
use std::ops::Range;

use markhive_markov::{Follower, StateVector};
use markhive_types::Result;
use markhive_types::chain::{StateId, StepRows};

use super::kernel::{Edge, Forward, Kernel, LEAST_LATER};
use super::likelihoods::Likelihoods;
use super::{Smoothed, Visit};
use crate::{Model, Run};

/// The values in one chunk's rows, several of which must share the cache.
const CHUNK_VALUES: usize = 8 << 10;

pub(super) struct Dense<'a> {
    model: &'a Model,
    kernel: Kernel,
    source: Likelihoods<'a>,
    /// Steps in a chunk, and in a stretch of whole chunks whose `later` are held together.
    chunk: usize,
    stretch: usize,
    /// The pass at the end of each stretch but the first, the earliest last.
    checkpoints: Vec<Edge>,
    later: Vec<f64>,
    scales: Vec<f64>,
    readings: Vec<f64>,
    /// The steps whose likelihoods are held.
    loaded: Range<usize>,
    likelihoods: Vec<f64>,
    marginals: Vec<f64>,
    weights: Vec<f64>,
    shares: Vec<f64>,
    /// The marginal of the last step that was followed.
    previous: Vec<f64>,
    follower: Follower,
    listed: Vec<(StateId, f64)>,
    vector: StateVector,
}

impl<'a> Dense<'a> {
    /// `None` if the model has too many states.
    pub fn new(model: &'a Model, memory: usize) -> Option<Self> {
        let (kernel, states) = (Kernel::new(&model.transition.matrix)?, model.states().len());
        let chunk = (CHUNK_VALUES / kernel.stride.max(model.columns().len())).max(1);
        Some(Self {
            model,
            source: Likelihoods::new(model, kernel.stride),
            chunk,
            stretch: (memory / size_of::<f64>() / (kernel.stride + 1) / chunk).max(1) * chunk,
            checkpoints: Vec::new(),
            later: Vec::new(),
            scales: Vec::new(),
            readings: Vec::new(),
            loaded: 0..0,
            likelihoods: Vec::new(),
            marginals: Vec::new(),
            weights: Vec::new(),
            shares: Vec::new(),
            previous: vec![0.0; kernel.stride],
            follower: Follower::new(states),
            listed: Vec::new(),
            vector: StateVector::new(states),
            kernel,
        })
    }

    /// Passes backwards over the run, and returns its log-likelihood. `None` leaves the run to a more careful pass.
    pub fn weigh(&mut self, run: &dyn Run, before: Option<&[(StateId, f64)]>) -> Result<Option<f64>> {
        let (steps, stride) = (run.steps(), self.kernel.stride);
        if steps == 0 {
            return Ok(None);
        }
        self.make_room(steps);
        self.checkpoints.clear();
        let mut edge = Edge { later: vec![0.0; stride], scale: 1.0, doublings: 0 };
        edge.later[..self.model.states().len()].fill(1.0);
        let mut log_factor = 0.0;
        for first in (0..steps).step_by(self.chunk).rev() {
            let end = steps.min(first + self.chunk);
            if first >= self.stretch && (end == steps || end.is_multiple_of(self.stretch)) {
                self.checkpoints.push(edge.clone());
            }
            log_factor += self.load(run, first..end)?;
            // Only the first stretch is kept, so the rest may share one place in the cache.
            if !self.step_back(if first < self.stretch { first } else { 0 }, &mut edge) {
                return Ok(None);
            }
        }
        let log_divisor = log_factor - edge.doublings as f64 * LN_2;
        if let Some(before) = before {
            let later = |state: StateId| edge.later[usize::from(state)];
            let sum: f64 = before.iter().map(|&(state, p)| p * later(state)).sum();
            return Ok(before.iter().all(|&(state, _)| later(state) > 0.0).then(|| log_divisor + sum.ln()));
        }
        self.previous.fill(0.0);
        for (state, (first, initial)) in self.previous.iter_mut().zip(&self.model.initial).enumerate() {
            *first = initial * self.likelihoods[state] * self.later[state];
        }
        let sum: f64 = self.previous.iter().sum();
        self.previous.iter_mut().for_each(|p| *p /= sum);
        Ok((sum >= LEAST_LATER).then(|| log_divisor + edge.scale.ln() + sum.ln()))
    }

    /// Emits the steps of the run that was last weighed.
    pub fn smooth(
        &mut self,
        run: &dyn Run,
        before: Option<&[(StateId, f64)]>,
        negligible: f64,
        emit: &mut dyn FnMut(usize, Smoothed) -> Result<()>,
    ) -> Result<()> {
        list(&self.previous, negligible, &mut self.listed);
        let opening = self.follower.start(before.unwrap_or(&self.listed));
        spread(opening.marginal, &mut self.previous);
        if before.is_none() {
            emit(0, Smoothed::Step(opening))?;
        }
        for first in (0..run.steps()).step_by(self.chunk) {
            let (skipped, stride) = (usize::from(first == 0 && before.is_none()), self.kernel.stride);
            let values = skipped * stride..self.follow(run, first, skipped, negligible)? * stride;
            let (marginals, weights) = (&self.marginals[values.clone()], &self.weights[values]);
            let rows = StepRows { matrix: &self.model.transition.matrix, stride, marginals, weights };
            emit(first + skipped, Smoothed::Rows(rows))?;
        }
        Ok(())
    }

    /// Visits the unpruned marginals of the run that was last weighed, and gives `add` each state's row of sums
    /// which, times the matrix, are the expected moves.
    pub fn expect(&mut self, run: &dyn Run, visit: &mut Visit, mut add: impl FnMut(usize, &[f64])) -> Result<()> {
        let stride = self.kernel.stride;
        let mut sums = vec![0.0; self.model.states().len() * stride];
        self.marginals[..stride].copy_from_slice(&self.previous);
        for first in (0..run.steps()).step_by(self.chunk) {
            let skipped = usize::from(first == 0);
            let steps = self.follow(run, first, skipped, 0.0)?;
            let values = skipped * stride..steps * stride;
            self.kernel.count(&self.shares[values.clone()], &self.weights[values], &mut sums);
            visit(
                first,
                run.read(first..first + steps, &mut self.readings)?,
                &self.marginals[..steps * stride],
                stride,
            );
        }
        sums.chunks_exact(stride).enumerate().for_each(|(from, sums)| add(from, sums));
        Ok(())
    }

    /// Fills in the unpruned marginals of the run that was last weighed, with no padding.
    pub fn marginals(&mut self, run: &dyn Run, out: &mut [f64]) -> Result<()> {
        let (states, stride) = (self.model.states().len(), self.kernel.stride);
        self.marginals[..stride].copy_from_slice(&self.previous);
        for (first, out) in (0..).step_by(self.chunk).zip(out.chunks_mut(self.chunk * states)) {
            self.follow(run, first, usize::from(first == 0), 0.0)?;
            for (out, row) in out.chunks_exact_mut(states).zip(self.marginals.chunks_exact(stride)) {
                out.copy_from_slice(&row[..states]);
            }
        }
        Ok(())
    }

    fn make_room(&mut self, steps: usize) {
        let (chunk, stretch, stride) = (steps.min(self.chunk), steps.min(self.stretch), self.kernel.stride);
        let chunks = [&mut self.likelihoods, &mut self.marginals, &mut self.weights, &mut self.shares];
        let stretches = [(&mut self.later, stretch * stride), (&mut self.scales, stretch)];
        for (buffer, values) in chunks.into_iter().map(|rows| (rows, chunk * stride)).chain(stretches) {
            if buffer.len() < values {
                *buffer = vec![0.0; values];
            }
        }
    }

    /// Finds a chunk's likelihoods, and returns the log of all that they were divided by.
    fn load(&mut self, run: &dyn Run, steps: Range<usize>) -> Result<f64> {
        let stride = self.kernel.stride;
        let likelihoods = &mut self.likelihoods[..steps.len() * stride];
        let readings = run.read(steps.clone(), &mut self.readings)?;
        self.loaded = steps;
        Ok(self.source.fill(readings, likelihoods))
    }

    /// Passes backwards over the loaded chunk, whose place in the stretch is `place`.
    fn step_back(&mut self, place: usize, edge: &mut Edge) -> bool {
        let (later, scales) = (&mut self.later[place * self.kernel.stride..], &mut self.scales[place..]);
        self.kernel.backward(&self.likelihoods, later, &mut scales[..self.loaded.len()], edge)
    }

    /// Follows the marginal through the chunk that begins at `first`, once `done` steps of it are done.
    /// Returns the chunk's length.
    fn follow(&mut self, run: &dyn Run, first: usize, mut done: usize, negligible: f64) -> Result<usize> {
        let (place, stride, length) = (first % self.stretch, self.kernel.stride, self.chunk);
        let chunk = |first: usize| first..run.steps().min(first + length);
        if first > 0 && place == 0 {
            let mut edge = self.checkpoints.pop().expect("each later stretch has a checkpoint");
            for start in (first..run.steps().min(first + self.stretch)).step_by(length).rev() {
                self.load(run, chunk(start))?;
                assert!(self.step_back(start - first, &mut edge), "the first pass took the same steps");
            }
        }
        if self.loaded != chunk(first) {
            self.load(run, chunk(first))?;
        }
        let steps = self.loaded.len();
        while done < steps {
            let rest = Forward {
                likelihoods: &self.likelihoods[done * stride..],
                later: &self.later[(place + done) * stride..],
                scales: &self.scales[place + done..place + steps],
                marginals: &mut self.marginals[done * stride..],
                weights: &mut self.weights[done * stride..],
                shares: &mut self.shares[done * stride..],
            };
            let followed = self.kernel.forward(rest, &self.previous, negligible);
            done += followed;
            if followed > 0 {
                self.previous.copy_from_slice(&self.marginals[(done - 1) * stride..][..stride]);
            }
            if done < steps {
                self.prune(done, negligible);
                done += 1;
            }
        }
        // Rounding must not add up over a long run.
        let sum: f64 = self.previous.iter().sum();
        self.previous.iter_mut().for_each(|p| *p /= sum);
        Ok(steps)
    }

    /// Takes one step of the chunk without its negligible states.
    fn prune(&mut self, step: usize, negligible: f64) {
        let row = step * self.kernel.stride..(step + 1) * self.kernel.stride;
        list(&self.weights[row.clone()], 0.0, &mut self.listed);
        self.vector.load(&self.listed);
        list(&self.previous, 0.0, &mut self.listed);
        self.follower.start(&self.listed);
        spread(self.follower.factored(&self.model.transition, &self.vector, negligible).marginal, &mut self.previous);
        self.marginals[row].copy_from_slice(&self.previous);
    }
}

/// Lists the states whose values are above `floor`.
fn list(row: &[f64], floor: f64, listed: &mut Vec<(StateId, f64)>) {
    listed.clear();
    listed.extend((0..).zip(row.iter().copied()).filter(|&(_, value)| value > floor));
}

/// The row with these values, and zero elsewhere.
pub(super) fn spread(listed: &[(StateId, f64)], row: &mut [f64]) {
    row.fill(0.0);
    listed.iter().for_each(|&(state, value)| row[usize::from(state)] = value);
}
