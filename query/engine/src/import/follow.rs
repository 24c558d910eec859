//! Following each run from its first marginal, by one kind of correlation or another, and writing its steps.

use std::sync::Arc;

use markhive_markov::{Follower, MatrixEstimator, MissingRow, largest_difference};
use markhive_types::chain::{Matrix, StateId, Step};
use markhive_types::{Error, Result};

use super::distributions::Distributions;
use super::states::States;
use super::transitions::Transitions;
use super::weights::{Weights, is_tolerable, rounded};
use crate::input::{Gaps, Input, InputStep, Record, Sorted, StepRecords};
use crate::write::StreamWriter;

/// A smaller move of a marginal is within what is stored, and not worth a notice.
const NOTABLE_MOVE: f64 = 1e-6;

const TRANSITION_TIMES: &str = "a transition's time is that of its `to` state";

type Marginal = [(StateId, f64)];

/// The sorted marginals, and what is needed to make a chain of them.
pub struct Follow<'a> {
    pub input: &'a Input<'a>,
    pub marginals: &'a Sorted,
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

    pub fn matrix(&self, matrix: Matrix, writer: &mut StreamWriter) -> Result<()> {
        let matrix = Arc::new(matrix);
        let (mut largest, mut moved) = (NOTABLE_MOVE, None);
        self.walk("Writing steps", |step, given, follower| {
            if self.gaps.starts_run(self.input, step)? {
                return push(writer, step, follower.start(given));
            }
            let joined = follower.joined(&matrix, given);
            let (state, difference) = largest_difference(joined.marginal, given);
            if !is_tolerable(difference) {
                let fix = "check that the matrix is the model's own and has a row for each `from` state, and that \
                           separate sequences are separate entities or runs";
                return Err(self.disagreement(step, state, given, joined.marginal, "the matrix allows").fix(fix));
            }
            if difference > largest {
                (largest, moved) = (difference, Some((step.head, state)));
            }
            push(writer, step, joined)
        })?;
        if let Some((head, state)) = moved {
            let (state, step) = (self.states.name(state), self.input.step_name(&head));
            self.input.context.notice(format_args!(
                "to fit the matrix, marginals were moved by at most {largest:.1e} (`{state}`, {step})"
            ));
        }
        Ok(())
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
            let moves = transitions.moves(rows, follower.marginal())?;
            let next = follower.explicit(moves).map_err(|MissingRow { state, p }| {
                let (state, p) = (self.states.name(state), rounded(p));
                let cause = format!("no transitions leave `{state}`, which has probability {p} at the step before");
                self.input.error(&rows[0], cause).fix("add its row, which must sum to 1")
            })?;
            let (state, difference) = largest_difference(next.marginal, given);
            if !is_tolerable(difference) {
                let fix = format!("give each step's own P(to | from), where {TRANSITION_TIMES}, or use --matrix");
                return Err(self.disagreement(step, state, given, next.marginal, "the transitions give").fix(fix));
            }
            push(writer, step, next)
        })?;
        records.peek()?.map_or(Ok(()), |stray| Err(self.stray(&stray)))
    }

    /// Visits each step with its own marginal, and a follower that has come as far as the step before.
    fn walk(
        &self,
        stage: &str,
        mut visit: impl FnMut(&InputStep, &Marginal, &mut Follower) -> Result<()>,
    ) -> Result<()> {
        self.input.context.stage(stage, Some(self.gaps.steps));
        let mut distributions = Distributions::new(self.input, self.states, self.weights);
        let mut follower = Follower::new(self.states.names().list().len());
        self.input.walk(self.marginals, |step| {
            if let Some(tail) = step.before.and_then(|before| before.tail) {
                follower.start(&tail.marginal);
            }
            visit(step, distributions.of(step)?, &mut follower)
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

    fn disagreement(&self, step: &InputStep, state: StateId, given: &Marginal, own: &Marginal, source: &str) -> Error {
        let p = |marginal: &Marginal| marginal.iter().find(|entry| entry.0 == state).map_or(0.0, |entry| entry.1);
        let (name, given, own) = (self.states.name(state), p(given), p(own));
        self.input.error(&step.head, format_args!("`{name}` has probability {given:.4}, but {source} {own:.4}"))
    }
}

fn push(writer: &mut StreamWriter, input: &InputStep, step: Step) -> Result<()> {
    writer.push(input.entity, input.head.time, step)?;
    if let Some(label) = input.run
        && input.before.is_none_or(|before| before.tail.is_some() || before.run != input.run)
    {
        writer.label_run(label);
    }
    Ok(())
}
