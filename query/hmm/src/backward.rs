//! The backward pass. A state's weight at a step is the likelihood of that step's readings and all later ones.
//!
//! Invariant: a state has a weight exactly if it can explain those readings. Nothing is pruned or left to underflow
//! here, since the least weight may belong to the only state that the earlier readings allow.

use std::mem;
use std::ops::Range;

use markhive_markov::{LANES, LEAST_WEIGHT, Lanes, StateVector, zip_lanes};

use crate::logs::leave_logs;
use crate::{Model, Symbol};

/// Weights are multiplied by this on their way through the matrix, so that even its least entry leaves a trace.
const LIFT: f64 = 1e300;

/// A group of states, with their weights.
type Group = (usize, Lanes);

/// How weights are held. Either way, zero stands for no weight.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    /// Each step's largest is 1.
    Linear,
    /// Each step's largest is -1.
    Log,
}

/// Why a backward pass stopped.
#[derive(Debug)]
pub(crate) enum Stop {
    /// A weight is too small for the linear scale.
    Underflow,
    /// No state explains the readings.
    Impossible,
}

/// Some steps, with what it takes to compute their weights again.
struct Checkpoint {
    steps: Range<usize>,
    /// The weights of the step after them. Empty at the end of the run.
    after: Vec<Group>,
}

/// A run's weights, which are computed from its end and handed out from its start.
pub(crate) struct Backward<'a> {
    model: &'a Model,
    readings: &'a [Symbol],
    pub scale: Scale,
    /// The log of all that the first step's weights were divided by.
    pub log_divisor: f64,
    /// The later stretches of the run, the earliest last.
    checkpoints: Vec<Checkpoint>,
    /// The weights of one stretch, the earliest step last, and how many groups each step has.
    stack: Vec<Group>,
    widths: Vec<u16>,
    /// The weights last computed or handed out.
    current: StateVector,
    spare: StateVector,
}

impl<'a> Backward<'a> {
    /// Passes over the whole run, holding about `memory` bytes of weights at a time.
    pub fn new(model: &'a Model, readings: &'a [Symbol], scale: Scale, memory: usize) -> Result<Self, Stop> {
        let states = model.states().len();
        let mut pass = Self {
            model,
            readings,
            scale,
            log_divisor: 0.0,
            checkpoints: Vec::new(),
            stack: Vec::new(),
            widths: Vec::new(),
            current: StateVector::new(states),
            spare: StateVector::new(states),
        };
        let steps = readings.len() / model.emissions().len();
        let (mut end, mut after, mut checkpoint_bytes) = (steps, Vec::new(), 0);
        for step in (0..steps).rev() {
            // Stretches grow with the checkpoints, which holds both to the square root of the whole.
            if size_of_val(pass.stack.as_slice()) > memory.max(checkpoint_bytes) {
                pass.checkpoints.push(Checkpoint { steps: step + 1..end, after });
                (end, after) = (step + 1, pass.current.groups().collect());
                checkpoint_bytes += size_of_val(after.as_slice());
                pass.stack.clear();
                pass.widths.clear();
            }
            pass.log_divisor += pass.step_back(step)?;
        }
        Ok(pass)
    }

    /// The weights of the next step, from the first onwards.
    pub fn next_weights(&mut self) -> Option<&StateVector> {
        if self.widths.is_empty() {
            let checkpoint = self.checkpoints.pop()?;
            self.current.fill(checkpoint.after);
            for step in checkpoint.steps.rev() {
                self.step_back(step).expect("the first pass took the same step");
            }
        }
        let start = self.stack.len() - usize::from(self.widths.pop()?);
        self.current.fill(self.stack.drain(start..));
        Some(&self.current)
    }

    /// Replaces the weights of the step after `step` with its own. Returns the log of their divisor.
    fn step_back(&mut self, step: usize) -> Result<f64, Stop> {
        let width = self.model.emissions().len();
        let reading = &self.readings[step * width..][..width];
        let log_divisor = match self.scale {
            Scale::Linear => self.weigh(reading)?,
            Scale::Log => self.weigh_in_logs(reading),
        };
        if log_divisor == f64::NEG_INFINITY {
            return Err(Stop::Impossible);
        }
        self.stack.extend(self.current.groups());
        self.widths.push(self.current.groups().len() as u16);
        Ok(log_divisor)
    }

    fn is_at_end(&self) -> bool {
        self.current.groups().len() == 0
    }

    fn weigh(&mut self, reading: &[Symbol]) -> Result<f64, Stop> {
        if self.is_at_end() {
            self.model.state_ids().for_each(|state| self.current.set(state, LIFT));
        } else {
            self.spare.fill(self.current.groups().map(|(group, weights)| (group, weights.map(|weight| weight * LIFT))));
            self.model.transition.backward.apply(&self.spare, &mut self.current);
        }
        let (mut largest, mut lost) = ([0.0; LANES], [0.0; LANES]);
        self.current.update(|group, sums| {
            // The least factor is above zero exactly if the weight should be.
            let (mut weights, mut least_factors) = (sums.map(|sum| sum * LIFT.recip()), sums);
            for (emission, &symbol) in self.model.emissions().iter().zip(reading) {
                let likelihoods = emission.likelihoods(symbol, group);
                weights = zip_lanes(weights, likelihoods, |weight, p| weight * p);
                least_factors = zip_lanes(least_factors, likelihoods, |a, b| if a < b { a } else { b });
            }
            let small =
                zip_lanes(weights, least_factors, |weight, least| if weight < LEAST_WEIGHT { least } else { 0.0 });
            lost = zip_lanes(lost, small, |a, b| a + b);
            largest = zip_lanes(largest, weights, |a, b| if a > b { a } else { b });
            weights
        });
        if lost != [0.0; LANES] {
            return Err(Stop::Underflow);
        }
        let largest = largest.into_iter().fold(0.0, f64::max);
        self.current.update(|_, weights| weights.map(|weight| weight * largest.recip()));
        Ok(largest.ln())
    }

    fn weigh_in_logs(&mut self, reading: &[Symbol]) -> f64 {
        let (model, at_end, mut terms) = (self.model, self.is_at_end(), Vec::new());
        mem::swap(&mut self.current, &mut self.spare);
        let weigh = |from| {
            let row = model.transition.matrix.row(from).iter().filter(|&&(to, _)| self.spare.get(to) != 0.0);
            terms.clear();
            terms.extend(row.map(|&(to, p)| p.ln() + self.spare.get(to)));
            let later = if at_end { 0.0 } else { leave_logs(&mut terms, |term| term) };
            later.is_finite().then(|| (from, later + model.likelihoods(reading, from).map(f64::ln).sum::<f64>()))
        };
        let weights: Vec<_> =
            model.state_ids().filter(|&from| model.can_emit(reading, from)).filter_map(weigh).collect();
        let log_divisor = weights.iter().fold(f64::NEG_INFINITY, |largest, &(_, weight)| largest.max(weight)) + 1.0;
        self.current.fill([]);
        weights.into_iter().for_each(|(state, weight)| self.current.set(state, weight - log_divisor));
        log_divisor
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checkpoints_give_the_same_weights_in_far_less_memory() {
        let model = Model::from_json(
            r#"{"states": ["a", "b"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
                "emissions": [{"type": "categorical", "column": "c", "symbols": [0, 1], "p": [[1, 0], [0.2, 0.8]]}]}"#,
        )
        .unwrap();
        let readings: Vec<Symbol> = (0..10_000u32).map(|step| (step * step % 7 == 2).into()).collect();
        for scale in [Scale::Linear, Scale::Log] {
            let mut whole = Backward::new(&model, &readings, scale, usize::MAX).unwrap();
            let mut pieces = Backward::new(&model, &readings, scale, 0).unwrap();
            assert_eq!(pieces.log_divisor, whole.log_divisor);
            assert!((50..300).contains(&pieces.checkpoints.len()));
            for _ in &readings {
                assert!(pieces.next_weights().unwrap().entries().eq(whole.next_weights().unwrap().entries()));
                assert!(pieces.stack.len() < 500);
            }
            assert!(pieces.next_weights().is_none());
        }
    }
}
