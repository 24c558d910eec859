//! One step of the sparse backward pass. A state's weight is the likelihood of that step's readings and all later ones.
//!
//! Invariant: a state has a weight exactly if it can explain those readings. Nothing is pruned or left to underflow
//! here, since the least weight may belong to the only state that the earlier readings allow.

use std::ops::Range;
use std::{array, mem};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use markhive_markov::{LANES, LEAST_WEIGHT, Lanes, StateVector};
use markhive_types::chain::StateId;
use markhive_types::{Error, Result};

use crate::logs::leave_logs;
use crate::{Model, Run};

/// Weights are multiplied by this on their way through the matrix, so that even its least entry leaves a trace.
const LIFT: f64 = 1e300;
/// How many values are read at a time.
const WINDOW_VALUES: usize = 4096;

/// How weights are held. Either way, zero stands for no weight.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scale {
    /// Each step's largest is 1.
    Linear,
    /// Each step's largest is -1.
    Log,
}

impl Scale {
    pub fn log(self, weight: f64) -> f64 {
        if self == Self::Log && weight != 0.0 { weight } else { weight.ln() }
    }

    /// Runs a pass on the linear scale, and again in logs if that underflows.
    pub fn either<T>(mut pass: impl FnMut(Self) -> Result<T, Stop>) -> Result<T, Stop> {
        match pass(Self::Linear) {
            Err(Stop::Underflow) => pass(Self::Log),
            result => result,
        }
    }
}

/// Why a backward pass stopped.
#[derive(Debug)]
pub(super) enum Stop {
    /// A weight is too small for the linear scale.
    Underflow,
    /// No state explains the readings.
    Impossible,
    Unread(Error),
}

/// The readings around the step that was last asked for.
pub(super) struct Window<'a> {
    run: &'a dyn Run,
    width: usize,
    steps: Range<usize>,
    values: Vec<f64>,
}

impl<'a> Window<'a> {
    pub fn new(model: &Model, run: &'a dyn Run) -> Self {
        Self { run, width: model.columns().len(), steps: 0..0, values: Vec::new() }
    }

    pub fn reading(&mut self, step: usize) -> Result<&[f64]> {
        if !self.steps.contains(&step) {
            let length = WINDOW_VALUES.div_ceil(self.width);
            let first = step - step % length;
            let steps = first..self.run.steps().min(first + length);
            self.values = self.run.read(steps.clone(), &mut Vec::new())?.to_vec();
            self.steps = steps;
        }
        Ok(&self.values[(step - self.steps.start) * self.width..][..self.width])
    }
}

pub(super) struct Weigher<'a> {
    model: &'a Model,
    window: Window<'a>,
    level: Level,
    pub scale: Scale,
    /// The weights last computed. None at all stand for the end of the run.
    pub weights: StateVector,
    spare: StateVector,
    /// One step's likelihoods, or their logs.
    row: Vec<f64>,
}

impl<'a> Weigher<'a> {
    pub fn new(model: &'a Model, run: &'a dyn Run, scale: Scale) -> Self {
        let states = model.states().len();
        let [weights, spare] = [states; 2].map(StateVector::new);
        let row = vec![0.0; states.next_multiple_of(LANES)];
        Self { model, window: Window::new(model, run), level: Level::new(), scale, weights, spare, row }
    }

    /// Replaces the weights of the step after `step` with its own. Returns the log of their divisor.
    pub fn step_back(&mut self, step: usize) -> Result<f64, Stop> {
        let log_divisor = match self.scale {
            Scale::Linear => self.weigh(step)?,
            Scale::Log => self.weigh_in_logs(step)?,
        };
        if log_divisor == f64::NEG_INFINITY { Err(Stop::Impossible) } else { Ok(log_divisor) }
    }

    fn weigh(&mut self, step: usize) -> Result<f64, Stop> {
        let Self { model, weights, spare, row, .. } = self;
        let reading = self.window.reading(step).map_err(Stop::Unread)?;
        let (likelihoods, log_factor) = match model.symbol_table().filter(|_| !reading[0].is_nan()) {
            Some(table) => (&table[reading[0] as usize], 0.0),
            None => {
                let log_factor = model.likelihoods(reading, row.len(), row).ok_or(Stop::Underflow)?;
                (&*row, log_factor)
            }
        };
        let (whole, rest) = likelihoods.as_chunks::<LANES>();
        let last: Lanes = array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0.0));
        let largest = dispatch!(self.level, simd => {
            mem::swap(weights, spare);
            if spare.groups().len() == 0 {
                weights.fill([]);
                (0..=StateId::MAX).take(model.states().len()).for_each(|state| weights.set(state, LIFT));
            } else {
                spare.scale(LIFT);
                model.transition.backward.apply(spare, weights);
            }
            let zero = f64x8::splat(simd, 0.0);
            let (mut largest, mut lost) = (zero, zero.simd_gt(zero));
            weights.update(#[inline(always)] |group, sums| {
                let own = f64x8::from_slice(simd, whole.get(group).unwrap_or(&last));
                let sums = f64x8::from_slice(simd, &sums);
                let weights = sums * LIFT.recip() * own;
                lost |= weights.simd_lt(LEAST_WEIGHT) & sums.min(own).simd_gt(zero);
                largest = largest.max(weights);
                weights.to_array()
            });
            let largest = largest.reduce_max();
            weights.scale(largest.recip());
            (!lost.any_true()).then_some(largest)
        });
        Ok(largest.ok_or(Stop::Underflow)?.ln() + log_factor)
    }

    fn weigh_in_logs(&mut self, step: usize) -> Result<f64, Stop> {
        let Self { model, weights, spare, row, .. } = self;
        model.log_likelihoods(self.window.reading(step).map_err(Stop::Unread)?, row.len(), row);
        mem::swap(weights, spare);
        let (at_end, mut terms) = (spare.groups().len() == 0, Vec::new());
        for (from, log) in (0..=StateId::MAX).zip(row.iter_mut()).filter(|(_, log)| log.is_finite() && !at_end) {
            let moves = model.transition.matrix.row(from).iter().filter(|&&(to, _)| spare.get(to) != 0.0);
            terms.clear();
            terms.extend(moves.map(|&(to, p)| p.ln() + spare.get(to)));
            *log += leave_logs(&mut terms, |term| term);
        }
        let peak = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        weights.fill([]);
        for (state, log) in (0..=StateId::MAX).zip(row.iter()).filter(|(_, log)| log.is_finite()) {
            weights.set(state, log - peak - 1.0);
        }
        Ok(peak + 1.0)
    }
}
