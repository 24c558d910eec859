//! The sparse backward pass over a run, from checkpoints if the run is long.

use std::ops::Range;

use markhive_markov::{Lanes, StateVector};

use super::weigher::{Scale, Stop, Weigher};
use crate::{Model, Run};

/// A group of states, with their weights.
type Group = (usize, Lanes);

/// Some steps, with what it takes to compute their weights again.
struct Checkpoint {
    steps: Range<usize>,
    /// The weights of the step after them. Empty at the end of the run.
    after: Vec<Group>,
}

/// A run's weights, which are computed from its end and handed out from its start.
pub(super) struct Backward<'a> {
    weigher: Weigher<'a>,
    /// The log of all that the first step's weights were divided by.
    pub log_divisor: f64,
    /// The later stretches of the run, the earliest last.
    checkpoints: Vec<Checkpoint>,
    /// The weights of one stretch, the earliest step last, and how many groups each step has.
    stack: Vec<Group>,
    widths: Vec<u16>,
}

impl<'a> Backward<'a> {
    /// Passes over the whole run, holding about `memory` bytes of weights at a time.
    pub fn new(model: &'a Model, run: &'a dyn Run, scale: Scale, memory: usize) -> Result<Self, Stop> {
        let weigher = Weigher::new(model, run, scale);
        let mut pass =
            Self { weigher, log_divisor: 0.0, checkpoints: Vec::new(), stack: Vec::new(), widths: Vec::new() };
        let (mut end, mut after, mut checkpoint_bytes) = (run.steps(), Vec::new(), 0);
        for step in (0..run.steps()).rev() {
            // Stretches grow with the checkpoints, which holds both to the square root of the whole.
            if size_of_val(pass.stack.as_slice()) > memory.max(checkpoint_bytes) {
                pass.checkpoints.push(Checkpoint { steps: step + 1..end, after });
                (end, after) = (step + 1, pass.weigher.weights.groups().collect());
                checkpoint_bytes += size_of_val(after.as_slice());
                pass.stack.clear();
                pass.widths.clear();
            }
            pass.log_divisor += pass.step_back(step)?;
        }
        Ok(pass)
    }

    pub fn scale(&self) -> Scale {
        self.weigher.scale
    }

    /// The weights of the next step, from the first onwards.
    pub fn next_weights(&mut self) -> Result<Option<&StateVector>, Stop> {
        if self.widths.is_empty()
            && let Some(checkpoint) = self.checkpoints.pop()
        {
            self.weigher.weights.fill(checkpoint.after);
            checkpoint.steps.rev().try_for_each(|step| self.step_back(step).map(drop))?;
        }
        let Some(width) = self.widths.pop() else { return Ok(None) };
        let start = self.stack.len() - usize::from(width);
        self.weigher.weights.fill(self.stack.drain(start..));
        Ok(Some(&self.weigher.weights))
    }

    fn step_back(&mut self, step: usize) -> Result<f64, Stop> {
        let log_divisor = self.weigher.step_back(step)?;
        self.stack.extend(self.weigher.weights.groups());
        self.widths.push(self.weigher.weights.groups().len() as u16);
        Ok(log_divisor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Readings;

    #[test]
    fn checkpoints_give_the_same_weights_in_far_less_memory() {
        let model = Model::from_json(
            r#"{"states": ["a", "b"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
                "emissions": [{"type": "categorical", "column": "c", "symbols": [0, 1], "p": [[1, 0], [0.2, 0.8]]}]}"#,
        )
        .unwrap();
        let values: Vec<f64> = (0..10_000u32).map(|step| (step * step % 7 == 2).into()).collect();
        let run = Readings { width: 1, values: &values };
        for scale in [Scale::Linear, Scale::Log] {
            let mut whole = Backward::new(&model, &run, scale, usize::MAX).unwrap();
            let mut pieces = Backward::new(&model, &run, scale, 0).unwrap();
            assert_eq!(pieces.log_divisor, whole.log_divisor);
            assert!((50..300).contains(&pieces.checkpoints.len()));
            for _ in &values {
                let expected = whole.next_weights().unwrap().unwrap().entries();
                assert!(pieces.next_weights().unwrap().unwrap().entries().eq(expected));
                assert!(pieces.stack.len() < 500);
            }
            assert!(pieces.next_weights().unwrap().is_none());
        }
    }
}
