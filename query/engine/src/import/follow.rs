//! Following each run from its first marginal, by one kind of correlation or another, and writing its steps.

use std::fmt::Display;

use markhive_markov::{Follower, MatrixEstimator, MissingRow, largest_difference};
use markhive_types::chain::{Matrix, StateId, Step};
use markhive_types::{Error, Result};

use super::arrays::Numbers;
use super::distributions::Distributions;
use super::states::States;
use super::transitions::Transitions;
use super::weights::{Weights, is_tolerable, rounded};
use crate::input::{Gaps, Input, InputStep, Record, Sorted, StepRecords};
use crate::write::StreamWriter;

const TRANSITION_TIMES: &str = "a transition's time is that of its `to` state";

pub type Marginal = [(StateId, f64)];

/// The sorted marginals, and what is needed to make a chain of them.
pub struct Follow<'a> {
    pub input: &'a Input<'a>,
    pub marginals: &'a Sorted,
    /// The values of those marginals, if they are in an array.
    pub numbers: Option<&'a Numbers<'a>>,
    pub gaps: &'a Gaps,
    pub states: &'a States,
    pub weights: Weights,
}

impl Follow<'_> {
    pub fn independent(&self, writer: &mut StreamWriter) -> Result<()> {
        self.walk("Writing steps", |step, given, follower| {
            let starts = self.gaps.starts_run(self.input, step)?;
            push(writer, step, if starts { follower.start(given) } else { follower.independent(given) })
        })
    }

    pub fn estimate(&self) -> Result<Matrix> {
        let mut estimator = MatrixEstimator::new(self.states.names().list().len());
        self.walk("Estimating the matrix", |step, given, follower| {
            if !self.gaps.starts_run(self.input, step)? {
                estimator.observe(follower.marginal(), given);
            }
            follower.start(given);
            Ok(())
        })?;
        Ok(estimator.finish())
    }

    pub fn transitions(&self, sorted: &Sorted, writer: &mut StreamWriter) -> Result<()> {
        let mut records = StepRecords::new(self.input, sorted)?;
        let mut transitions = Transitions::new(self.input, self.states, self.weights);
        self.walk("Writing steps", |step, given, follower| {
            if let Some(stray) = records.peek()?.filter(|next| self.input.precedes(next, &step.head)) {
                return Err(self.stray(&stray));
            }
            let rows = records.take(&step.head)?;
            if self.starts_run(step, rows.first())? {
                return push(writer, step, follower.start(given));
            }
            let fix = format_args!("give each step's own P(to | from), where {TRANSITION_TIMES}, or use --matrix");
            push(writer, step, self.explicit(step, given, rows, &mut transitions, follower, fix)?)
        })?;
        records.peek()?.map_or(Ok(()), |stray| Err(self.stray(&stray)))
    }

    pub fn joints(&self, tables: &Numbers, writer: &mut StreamWriter) -> Result<()> {
        let weights = if self.weights == Weights::Logits { Weights::Logits } else { Weights::Normalize };
        let (mut transitions, mut rows) = (Transitions::new(self.input, self.states, weights), Vec::new());
        let mut last_line = 0;
        self.walk("Writing steps", |step, given, follower| {
            let is_next = std::mem::replace(&mut last_line, step.head.origin.line()) + 1 == last_line;
            if self.gaps.starts_run(self.input, step)? {
                return push(writer, step, follower.start(given));
            }
            if !is_next {
                let error = self.input.error(&step.head, "the joint tables are not in order of time");
                return Err(error.fix("give times that rise along each sequence"));
            }
            tables.joint(&step.head, &mut rows);
            let fix = "give P(state at t, state at t + 1) with the earlier state down and the later across, so that \
                       each table's column sums are the row sums of the next";
            push(writer, step, self.explicit(step, given, &rows, &mut transitions, follower, fix)?)
        })
    }

    /// The step that `rows` lead to. `fix` is for when that is not the given one.
    fn explicit<'f>(
        &self,
        step: &InputStep,
        given: &Marginal,
        rows: &[Record],
        transitions: &mut Transitions,
        follower: &'f mut Follower,
        fix: impl Display,
    ) -> Result<Step<'f>> {
        let moves = transitions.moves(rows, follower.marginal())?;
        let next = follower.explicit(moves).map_err(|MissingRow { state, p }| {
            let (state, p) = (self.states.name(state), rounded(p));
            let cause = format!("no transitions leave `{state}`, which has probability {p} at the step before");
            self.input.error(&rows[0], cause).fix("add its row, which must sum to 1")
        })?;
        let (state, difference) = largest_difference(next.marginal, given);
        if !is_tolerable(difference) {
            return Err(self.disagreement(&step.head, state, given, next.marginal, "the transitions give").fix(fix));
        }
        Ok(next)
    }

    /// Visits each step with its own marginal.
    pub fn each_step(&self, stage: &str, mut visit: impl FnMut(&InputStep, &Marginal) -> Result<()>) -> Result<()> {
        self.input.context.stage(stage, Some(self.gaps.steps));
        let mut distributions = Distributions::new(self.input, self.states, self.numbers, self.weights);
        self.input.walk(self.marginals, |step| visit(step, distributions.of(step)?))
    }

    /// The same, with a follower that has come as far as the step before.
    fn walk(
        &self,
        stage: &str,
        mut visit: impl FnMut(&InputStep, &Marginal, &mut Follower) -> Result<()>,
    ) -> Result<()> {
        let mut follower = Follower::new(self.states.names().list().len());
        self.each_step(stage, |step, given| {
            if let Some(tail) = step.before.and_then(|before| before.tail) {
                follower.start(&tail.marginal);
            }
            visit(step, given, &mut follower)
        })
    }

    /// Whether a step starts a run, given the first of the transitions into it.
    fn starts_run(&self, step: &InputStep, row: Option<&Record>) -> Result<bool> {
        let starts = match step.before {
            None => true,
            Some(before) if before.tail.is_some() => row.is_none(),
            Some(before) if step.run.is_some() => step.run != before.run,
            Some(before) => row.is_none() && self.gaps.excuses(before.gap),
        };
        match row {
            // They might be surplus, or every row might be a step early. Dropping them could hide the second.
            Some(row) if starts => {
                let cause = "these transitions lead into the first step of a run, which has no step before it";
                Err(self
                    .input
                    .error(row, cause)
                    .fix(format_args!("{TRANSITION_TIMES}: shift the times, or drop the rows")))
            }
            None if !starts => {
                let reason = if step.run.is_some() { "no new `run` label" } else { "no long gap before it" };
                let cause = format!("the step has no transitions, and {reason} to start a run");
                let fix = format!("add them, where {TRANSITION_TIMES}, or state the runs in a `run` column");
                Err(self.input.error(&step.head, cause).fix(fix))
            }
            _ => Ok(starts),
        }
    }

    fn stray(&self, transition: &Record) -> Error {
        let error = self.input.error(transition, "there are transitions, but the marginals have no such step");
        error.fix("add its marginal, or check that both files name entities and times alike")
    }

    pub fn disagreement(&self, head: &Record, state: StateId, given: &Marginal, own: &Marginal, source: &str) -> Error {
        let p = |marginal: &Marginal| marginal.iter().find(|entry| entry.0 == state).map_or(0.0, |entry| entry.1);
        let (name, given, own) = (self.states.name(state), p(given), p(own));
        self.input.error(head, format_args!("`{name}` has probability {given:.4}, but {source} {own:.4}"))
    }
}

fn push(writer: &mut StreamWriter, input: &InputStep, step: Step) -> Result<()> {
    writer.push(input.entity, input.head.time, step)?;
    if let Some(label) = new_label(input) {
        writer.label_run(label);
    }
    Ok(())
}

/// The label of the step's run, unless the step before has given it to the writer.
pub fn new_label<'a>(step: &InputStep<'a>) -> Option<&'a str> {
    step.run.filter(|_| step.before.is_none_or(|before| before.tail.is_some() || before.run != step.run))
}
