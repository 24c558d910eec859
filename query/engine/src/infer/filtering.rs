//! Filters runs, or smooths them over a fixed lag.

use markhive_hmm::{Model, Run, filter, filter_bytes};
use markhive_types::chain::{Step, StepMoves};
use markhive_types::{Context, Result};

use super::note::Checkpoint;
use super::output::Output;
use super::refits::Refits;
use super::task::{Task, by_entity};
use crate::readings::Prepared;
use crate::write::StreamWriter;

pub(super) struct Filtering<'a> {
    pub model: &'a Model,
    pub readings: &'a Prepared,
    pub refits: Option<Refits>,
    pub lag: usize,
}

/// An append may change the last steps of a grid, and with them those that look ahead to them.
pub(super) fn settled_steps(task: &Task, readings: &Prepared, lag: usize) -> Result<usize> {
    let open_from = readings.open_from(task.entity());
    Ok(open_from.map_or(Ok(task.steps()), |time| task.steps_before(time))?.saturating_sub(lag))
}

impl Filtering<'_> {
    /// Returns the log-likelihood, and where each entity's last run can be taken up again.
    pub fn write(
        &self,
        tasks: &[Task],
        writer: &mut StreamWriter,
        context: &Context,
    ) -> Result<(f64, Vec<Checkpoint>)> {
        let (mut log_likelihood, mut checkpoints) = (0.0, Vec::new());
        for tasks in by_entity(tasks) {
            let mut last = Checkpoint::default();
            for task in tasks {
                last = self.write_run(task, writer, &mut log_likelihood, context)?;
            }
            checkpoints.push(last);
        }
        Ok((log_likelihood, checkpoints))
    }

    fn write_run(
        &self,
        task: &Task,
        writer: &mut StreamWriter,
        log_likelihood: &mut f64,
        context: &Context,
    ) -> Result<Checkpoint> {
        let models =
            self.refits.as_ref().map_or_else(|| Ok(vec![(0, self.model)]), |refits| refits.over(task, self.model))?;
        context.afford(filter_bytes(self.model, task.steps(), self.lag), "a filter with so long a --lag")?;
        let settled = settled_steps(task, self.readings, self.lag)?;
        let mut output = Output::new(task, writer, context);
        let filtered = filter(&models, task, task.belief(), self.lag, settled, |number, step| {
            // After a warm-up there is a belief, but no stored step to follow.
            let starts_run = number == 0 && task.before().is_none();
            output.push(number, if starts_run { Step { moves: StepMoves::Start, ..step } } else { step })
        });
        let (of_run, belief) = filtered.map_err(|error| task.explain(error))?;
        *log_likelihood += of_run;
        Ok(Checkpoint { belief: belief.or_else(|| task.belief().cloned()), steps_after: task.steps() - settled })
    }
}
