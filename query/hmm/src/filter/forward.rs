//! The forward pass.
//!
//! Invariant: every state that can explain the readings so far keeps its exact probability, however small, since a
//! later reading may rule out all the others.

use std::mem;

use fearless_simd::{Level, dispatch};
use markhive_markov::{LANES, zip_lanes};
use markhive_types::chain::{Matrix, Move};
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use super::link::{Form, Link, Vectors};
use super::{Belief, with_states};
use crate::Model;
use crate::logs::leave_logs;

/// A smaller product leaves `f64` no room to work with it.
const LEAST_PRODUCT: f64 = 1e-280;

/// How well each state explains one step's readings.
#[derive(Clone, Copy)]
pub struct Likelihoods<'a> {
    pub values: &'a [f64],
    pub are_logs: bool,
}

/// A belief between the steps of a [`Forward`] that serves many. The default comes before any step.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Held {
    pub probabilities: Vec<f64>,
    /// Empty unless it is in logs.
    logs: Vec<f64>,
}

impl Held {
    pub fn bytes(&self) -> usize {
        (self.probabilities.len() + self.logs.capacity()) * size_of::<f64>()
    }
}

pub struct Forward {
    /// The belief. While it is in logs, small values here have underflowed.
    probabilities: Vec<f64>,
    logs: Vec<f64>,
    is_in_logs: bool,
    has_started: bool,
    /// The least probability that can go through the model's matrix without logs.
    least_linear: f64,
    next: Vec<f64>,
    sums: Vec<f64>,
    vectors: Vectors,
    level: Level,
}

impl Forward {
    pub fn new(states: usize, before: Option<&Belief>) -> Result<Self> {
        let mut logs = vec![f64::NEG_INFINITY; states];
        for &(state, log) in before.iter().flat_map(|belief| &belief.logs) {
            *logs.get_mut(usize::from(state)).ok_or_else(|| Error::damaged("the stored belief"))? = log;
        }
        Ok(Self {
            probabilities: logs.iter().map(|log| log.exp()).collect(),
            logs,
            is_in_logs: before.is_some(),
            has_started: before.is_some(),
            least_linear: 1.0,
            next: vec![0.0; states],
            sums: vec![0.0; states],
            vectors: Vectors::new(states),
            level: Level::new(),
        })
    }

    /// Must come before the steps of each model.
    pub fn take_up(&mut self, model: &Model) {
        let entries = with_states(&self.probabilities).flat_map(|(from, _)| model.transition.matrix.row(from));
        self.least_linear = LEAST_PRODUCT / entries.fold(1.0, |least: f64, &(_, p)| least.min(p));
    }

    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    pub fn belief(&self) -> Belief {
        let log = |(state, p): (_, f64)| (state, if self.is_in_logs { self.logs[usize::from(state)] } else { p.ln() });
        Belief { logs: with_states(&self.probabilities).map(log).filter(|&(_, log)| log.is_finite()).collect() }
    }

    /// Takes in one step, and sets `link` to the moves into it. Returns the log of its likelihood, unless that is zero.
    pub fn step(&mut self, model: &Model, likelihoods: Likelihoods, link: &mut Link) -> Option<f64> {
        dispatch!(self.level, _simd => self.step_inlined(model, likelihoods, link))
    }

    /// The same, for another belief than its own.
    pub fn step_from(
        &mut self,
        held: &mut Held,
        model: &Model,
        likelihoods: Likelihoods,
        link: &mut Link,
    ) -> Option<f64> {
        (self.has_started, self.is_in_logs) = (!held.probabilities.is_empty(), !held.logs.is_empty());
        held.probabilities.resize(self.probabilities.len(), 0.0);
        self.logs[..held.logs.len()].copy_from_slice(&held.logs);
        mem::swap(&mut self.probabilities, &mut held.probabilities);
        let log_likelihood = self.step(model, likelihoods, link);
        mem::swap(&mut self.probabilities, &mut held.probabilities);
        held.logs.clear();
        held.logs.extend_from_slice(if self.is_in_logs { &self.logs } else { &[] });
        log_likelihood
    }

    #[inline(always)]
    fn step_inlined(&mut self, model: &Model, likelihoods: Likelihoods, link: &mut Link) -> Option<f64> {
        if !mem::replace(&mut self.has_started, true) {
            link.form = Form::Start;
            return self.weigh(&model.initial, likelihoods);
        }
        if self.is_linear() {
            link.factor(&model.transition, &self.probabilities, &mut self.vectors);
            return self.weigh(&link.predicted, likelihoods);
        }
        if !self.is_in_logs {
            self.logs.iter_mut().zip(&self.probabilities).for_each(|(log, p)| *log = p.ln());
        }
        link.form = Form::Explicit;
        self.predict_in_logs(&model.transition.matrix, &mut link.moves);
        self.weigh_in_logs(likelihoods)
    }

    #[inline(always)]
    fn is_linear(&self) -> bool {
        let fits = |p: f64| p >= self.least_linear;
        if self.is_in_logs {
            self.probabilities.iter().zip(&self.logs).all(|(&p, &log)| fits(p) || log == f64::NEG_INFINITY)
        } else {
            // With no early exit, this vectorises.
            self.probabilities.iter().fold(true, |all, &p| all & (fits(p) | (p == 0.0)))
        }
    }

    #[inline(always)]
    fn weigh(&mut self, predicted: &[f64], likelihoods: Likelihoods) -> Option<f64> {
        if !likelihoods.are_logs {
            let mut is_lost = false;
            for ((p, &predicted), &likelihood) in self.probabilities.iter_mut().zip(predicted).zip(likelihoods.values) {
                *p = predicted * likelihood;
                is_lost |= (*p < LEAST_PRODUCT) & (predicted > 0.0) & (likelihood > 0.0);
            }
            if !is_lost {
                self.is_in_logs = false;
                let sum = sum_in_lanes(&self.probabilities);
                self.probabilities.iter_mut().for_each(|p| *p /= sum);
                return (sum > 0.0).then(|| sum.ln());
            }
        }
        self.logs.iter_mut().zip(predicted).for_each(|(log, p)| *log = p.ln());
        self.weigh_in_logs(likelihoods)
    }

    /// Takes the logs through the matrix, and lists the backward moves.
    fn predict_in_logs(&mut self, matrix: &Matrix, moves: &mut Vec<Move>) {
        let (peaks, sums) = (&mut self.next, &mut self.sums);
        peaks.fill(f64::NEG_INFINITY);
        sums.fill(0.0);
        moves.clear();
        for (from, log) in with_states(&self.logs).filter(|(_, log)| log.is_finite()) {
            moves.extend(matrix.row(from).iter().map(|&(to, p)| Move { from, to, p: log + p.ln() }));
        }
        moves.iter().for_each(|step| peaks[usize::from(step.to)] = peaks[usize::from(step.to)].max(step.p));
        for step in moves.iter_mut() {
            step.p = (step.p - peaks[usize::from(step.to)]).exp();
            sums[usize::from(step.to)] += step.p;
        }
        moves.iter_mut().for_each(|step| step.p /= sums[usize::from(step.to)]);
        moves.retain(|step| step.p > LEAST_PRODUCT);
        peaks.iter_mut().zip(sums).for_each(|(peak, sum)| *peak += sum.ln());
        mem::swap(&mut self.logs, &mut self.next);
    }

    fn weigh_in_logs(&mut self, likelihoods: Likelihoods) -> Option<f64> {
        let log_of = |&value: &f64| if likelihoods.are_logs { value } else { value.ln() };
        let own = likelihoods.values.iter().map(log_of);
        // What the possible states share goes first, or a far outlier would swallow the digits that tell them apart.
        let possible = own.clone().zip(&self.logs).filter(|(_, log)| log.is_finite());
        let shared = possible.map(|(own, _)| own).filter(|own| own.is_finite()).reduce(f64::max)?;
        self.logs.iter_mut().zip(own).filter(|(log, _)| log.is_finite()).for_each(|(log, own)| *log += own - shared);
        self.probabilities.copy_from_slice(&self.logs);
        let log_sum = leave_logs(&mut self.probabilities, |p| p);
        self.logs.iter_mut().for_each(|log| *log -= log_sum);
        self.is_in_logs = true;
        Some(shared + log_sum)
    }
}

#[inline(always)]
fn sum_in_lanes(values: &[f64]) -> f64 {
    let (whole, rest) = values.as_chunks::<LANES>();
    let lanes = whole.iter().fold([0.0; LANES], |sums, &group| zip_lanes(sums, group, |sum, value| sum + value));
    lanes.iter().chain(rest).sum()
}
