//! The backward pass. A state's weight at a step is the likelihood of that step's readings and all later ones.
//!
//! Invariant: a state has a weight exactly if it can explain those readings. Nothing is pruned or left to underflow
//! here, since the least weight may belong to the only state that the earlier readings allow.

use std::ops::Range;

use markhive_markov::{LEAST_WEIGHT, StateValues};
use markhive_types::chain::StateId;

use crate::{Model, Symbol};

type Weight = (StateId, f64);

/// How weights are held. Either way, each step's are divided by their largest.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    Linear,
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
    after: Vec<Weight>,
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
    /// The weights of one stretch, the earliest step last, and how many each step has.
    stack: Vec<Weight>,
    widths: Vec<u16>,
    /// The weights last computed or handed out.
    current: Vec<Weight>,
    sums: StateValues,
    peaks: StateValues,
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
            current: Vec::new(),
            sums: StateValues::new(states),
            peaks: StateValues::new(states),
        };
        let steps = readings.len() / model.emissions().len();
        let (mut end, mut after, mut checkpoint_bytes) = (steps, Vec::new(), 0);
        for step in (0..steps).rev() {
            // Stretches grow with the checkpoints, which holds both to the square root of the whole.
            if size_of_val(pass.stack.as_slice()) > memory.max(checkpoint_bytes) {
                checkpoint_bytes += size_of_val(pass.current.as_slice());
                pass.checkpoints.push(Checkpoint { steps: step + 1..end, after });
                (end, after) = (step + 1, pass.current.clone());
                pass.stack.clear();
                pass.widths.clear();
            }
            pass.log_divisor += pass.step_back(step)?;
        }
        Ok(pass)
    }

    /// The weights of the next step, from the first onwards.
    pub fn next_weights(&mut self) -> Option<&[Weight]> {
        if self.widths.is_empty() {
            let checkpoint = self.checkpoints.pop()?;
            self.current = checkpoint.after;
            for step in checkpoint.steps.rev() {
                self.step_back(step).expect("the first pass took the same step");
            }
        }
        let start = self.stack.len() - usize::from(self.widths.pop()?);
        self.current.clear();
        self.current.extend(self.stack.drain(start..));
        Some(&self.current)
    }

    /// Replaces the weights of the step after `step` with its own. Returns the log of their divisor.
    fn step_back(&mut self, step: usize) -> Result<f64, Stop> {
        let (model, width) = (self.model, self.model.emissions().len());
        let reading = &self.readings[step * width..][..width];
        self.sum_over_successors();
        self.current.clear();
        self.current.extend(self.sums.sorted().filter(|&(state, _)| model.can_emit(reading, state)));
        if self.current.is_empty() {
            return Err(Stop::Impossible);
        }
        let log_divisor = match self.scale {
            Scale::Linear => self.weigh(reading)?,
            Scale::Log => self.weigh_in_logs(reading),
        };
        self.stack.extend_from_slice(&self.current);
        self.widths.push(self.current.len() as u16);
        Ok(log_divisor)
    }

    /// Sums `A[from, to] * weight[to]` for each `from`. On the log scale, each sum is relative to its peak.
    fn sum_over_successors(&mut self) {
        let arrivals = &self.model.arrivals;
        self.sums.clear();
        self.peaks.clear();
        if self.current.is_empty() {
            return self.model.state_ids().for_each(|state| self.sums.add(state, 1.0));
        }
        for &(to, weight) in &self.current {
            match self.scale {
                Scale::Linear => arrivals.row(to).iter().for_each(|&(from, p)| self.sums.add(from, p * weight)),
                Scale::Log => arrivals.row(to).iter().for_each(|&(from, p)| {
                    let term = p.ln() + weight;
                    let (peak, sum) = (self.peaks.entry(from, term), self.sums.entry(from, 0.0));
                    if term > *peak {
                        (*sum, *peak) = (*sum * (*peak - term).exp() + 1.0, term);
                    } else {
                        *sum += (term - *peak).exp();
                    }
                }),
            }
        }
    }

    fn weigh(&mut self, reading: &[Symbol]) -> Result<f64, Stop> {
        let mut largest: f64 = 0.0;
        for (state, weight) in &mut self.current {
            *weight *= self.model.likelihoods(reading, *state).product::<f64>();
            if *weight < LEAST_WEIGHT {
                return Err(Stop::Underflow);
            }
            largest = largest.max(*weight);
        }
        self.current.iter_mut().for_each(|(_, weight)| *weight /= largest);
        Ok(largest.ln())
    }

    fn weigh_in_logs(&mut self, reading: &[Symbol]) -> f64 {
        let mut largest = f64::NEG_INFINITY;
        for (state, weight) in &mut self.current {
            let emitted: f64 = self.model.likelihoods(reading, *state).map(f64::ln).sum();
            *weight = weight.ln() + self.peaks.get(*state).unwrap_or(0.0) + emitted;
            largest = largest.max(*weight);
        }
        self.current.iter_mut().for_each(|(_, weight)| *weight -= largest);
        largest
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
                assert_eq!(pieces.next_weights().unwrap(), whole.next_weights().unwrap());
                assert!(pieces.stack.len() < 500);
            }
            assert_eq!(pieces.next_weights(), None);
        }
    }
}
