//! From the records of a step's marginal to a checked distribution.

use markhive_types::chain::StateId;
use markhive_types::{Error, Result};

use super::arrays::Numbers;
use super::marginals::{COLUMN_OPTIONS, WHOLE_ROW};
use super::states::States;
use super::weights::{Fault, Weights, rounded};
use crate::input::{Input, InputStep, Record};

/// Checks the marginal of one step after another.
pub struct Distributions<'a> {
    input: &'a Input<'a>,
    states: &'a States,
    numbers: Option<&'a Numbers<'a>>,
    weights: Weights,
    /// A row of those numbers.
    row: Vec<Record>,
    values: Vec<f64>,
    marginal: Vec<(StateId, f64)>,
}

impl<'a> Distributions<'a> {
    pub fn new(input: &'a Input, states: &'a States, numbers: Option<&'a Numbers<'a>>, weights: Weights) -> Self {
        Self { input, states, numbers, weights, row: Vec::new(), values: Vec::new(), marginal: Vec::new() }
    }

    /// The step's possible states, in order, with probabilities that sum to 1.
    pub fn of(&mut self, step: &InputStep) -> Result<&[(StateId, f64)]> {
        self.refuse_duplicates(step)?;
        let step = &match self.numbers {
            Some(numbers) => {
                numbers.marginal(&step.head, &mut self.row);
                InputStep { records: &self.row, ..*step }
            }
            None => InputStep { ..*step },
        };
        self.values.clear();
        self.values.extend(step.records.iter().map(|record| record.value));
        self.weights.rescale(&mut self.values).map_err(|fault| self.refusal(step, fault))?;
        let pairs = step.records.iter().zip(&self.values).map(|(record, &p)| (record.codes[0], p));
        self.marginal.clear();
        self.marginal.extend(pairs.filter(|&(_, p)| p > 0.0));
        Ok(&self.marginal)
    }

    fn refuse_duplicates(&self, step: &InputStep) -> Result<()> {
        for [a, b] in step.records.array_windows() {
            let is_wide = a.codes[1] == WHOLE_ROW || b.codes[1] == WHOLE_ROW;
            if a.codes[0] == b.codes[0] || is_wide && a.origin != b.origin {
                let what = if is_wide { "the step".to_owned() } else { format!("`{}`", self.states.name(a.codes[0])) };
                return Err(self.input.duplicate(&what, a, b));
            }
        }
        Ok(())
    }

    fn refusal(&self, step: &InputStep, fault: Fault) -> Error {
        let (error, fix) = match fault {
            Fault::Value(position, reason) => {
                let record = &step.records[position];
                let cause = format!("the value for `{}` is {reason}", self.states.name(record.codes[0]));
                let fix = if record.value < 0.0 { "use --logits for log scores" } else { "give a number" };
                (self.input.error(record, cause), fix)
            }
            Fault::Sum(sum) => {
                let cause = format!("the probabilities sum to {}, not 1", rounded(sum));
                let fix = if sum > 0.0 { "use --normalize for weights" } else { "make some state possible" };
                (self.input.error(&step.head, cause), fix)
            }
        };
        if step.records[0].codes[1] == WHOLE_ROW {
            return error.fix(format_args!("{fix}; if some column is not a probability, {COLUMN_OPTIONS}"));
        }
        error.fix(fix)
    }
}
