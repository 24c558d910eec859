//! What is left to infer of one run.

use std::borrow::Cow;
use std::ops::Range;

use markhive_hmm::{Belief, Model, PassError, Run, filter};
use markhive_types::chain::StateId;
use markhive_types::{Context, Error, Result};

use super::stored::StoredSteps;
use crate::readings::{Prepared, RunView};

/// Stored readings from the cut on, and then new ones. Never empty.
#[derive(Clone)]
pub(crate) struct Task<'a> {
    entity: &'a str,
    label: Option<Cow<'a, str>>,
    stored: Option<StoredSteps<'a>>,
    new: RunView<'a>,
    before: Option<Vec<(StateId, f64)>>,
    belief: Option<Belief>,
}

impl<'a> Task<'a> {
    /// One of the prepared runs, from its start.
    pub fn whole(readings: &'a Prepared, run: usize) -> Self {
        let about = &readings.runs()[run];
        let label = about.label.as_deref().map(Cow::from);
        Self { entity: &about.entity, label, stored: None, new: readings.run(run), before: None, belief: None }
    }

    pub fn all(readings: &'a Prepared) -> Vec<Self> {
        (0..readings.runs().len()).map(|run| Self::whole(readings, run)).collect()
    }

    /// Puts the steps of a stored run, which has this label, in front.
    pub(super) fn after(self, stored: StoredSteps<'a>, label: Option<String>) -> Self {
        Self { stored: Some(stored), label: self.label.or(label.map(Cow::from)), ..self }
    }

    /// Leaves out the first steps. `before` and `belief` describe the last of them.
    pub(super) fn skip(self, steps: usize, before: Option<Vec<(StateId, f64)>>, belief: Option<Belief>) -> Self {
        let rest = steps..self.steps();
        Self { before, belief, ..self.slice(rest) }
    }

    fn slice(self, steps: Range<usize>) -> Self {
        let (stored, new) = self.split(steps);
        let stored = self.stored.filter(|_| !stored.is_empty()).map(|all| all.slice(stored));
        Self { stored, new: self.new.slice(new), ..self }
    }

    pub fn entity(&self) -> &'a str {
        self.entity
    }

    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// The stored marginal of the step before the first, unless the first starts a run.
    pub fn before(&self) -> Option<&[(StateId, f64)]> {
        self.before.as_deref()
    }

    /// What a filter starts from, unless it is the model's initial distribution.
    pub(super) fn belief(&self) -> Option<&Belief> {
        self.belief.as_ref()
    }

    /// Filters some steps and writes none of them.
    pub(super) fn belief_after(
        &self,
        steps: Range<usize>,
        before: Option<&Belief>,
        model: &Model,
        context: &Context,
    ) -> Result<Option<Belief>> {
        let part = self.clone().slice(steps);
        let filtered = filter(&[(0, model)], &part, before, 0, part.steps(), |_, _| context.check_cancelled());
        Ok(filtered.map_err(|error| part.explain(error))?.1)
    }

    pub(super) fn time(&self, step: usize) -> Result<i64> {
        Ok(self.times(step..step + 1)?[0])
    }

    /// `time` must be after the stored steps.
    pub(super) fn steps_before(&self, time: i64) -> Result<usize> {
        Ok(self.stored_steps() + self.new.steps_before(time)?)
    }

    pub fn times(&self, steps: Range<usize>) -> Result<Cow<'_, [i64]>> {
        match (&self.stored, self.split(steps)) {
            (Some(stored), (old, new)) if !old.is_empty() => {
                let mut times = stored.times(old)?;
                times.extend_from_slice(&self.new.times(new)?);
                Ok(times.into())
            }
            (_, (_, new)) => self.new.times(new),
        }
    }

    /// Says where an exact pass failed.
    pub fn explain(&self, error: PassError) -> Error {
        error.explain(|step, error| self.blame(step, error))
    }

    /// Names the entity and the time of a step.
    pub(super) fn blame(&self, step: usize, error: Error) -> Error {
        match &self.stored {
            Some(stored) if step < stored.steps() => stored.blame(self.entity, step, &error),
            _ => self.new.blame(step - self.stored_steps(), error),
        }
    }

    fn stored_steps(&self) -> usize {
        self.stored.as_ref().map_or(0, Run::steps)
    }

    /// Which of `steps` are stored and which are new, each counted from its own start.
    fn split(&self, steps: Range<usize>) -> (Range<usize>, Range<usize>) {
        let edge = self.stored_steps();
        (steps.start.min(edge)..steps.end.min(edge), steps.start.saturating_sub(edge)..steps.end.saturating_sub(edge))
    }
}

impl Run for Task<'_> {
    fn steps(&self) -> usize {
        self.stored_steps() + self.new.steps()
    }

    fn read<'b>(&'b self, steps: Range<usize>, buffer: &'b mut Vec<f64>) -> Result<&'b [f64]> {
        match (&self.stored, self.split(steps)) {
            (Some(stored), (old, new)) if !old.is_empty() => {
                stored.read(old, buffer)?;
                buffer.extend_from_slice(self.new.read(new, &mut Vec::new())?);
                Ok(buffer)
            }
            (_, (_, new)) => self.new.read(new, buffer),
        }
    }
}

pub(super) fn by_entity<'a, 'b>(tasks: &'a [Task<'b>]) -> impl Iterator<Item = &'a [Task<'b>]> {
    tasks.chunk_by(|a, b| a.entity == b.entity)
}

pub(super) fn total_steps(tasks: &[Task]) -> u64 {
    tasks.iter().map(|task| task.steps() as u64).sum()
}

/// The most steps that one entity has.
pub(super) fn longest_entity(tasks: &[Task]) -> u64 {
    by_entity(tasks).map(total_steps).max().unwrap_or(0)
}

/// Cuts a run into stretches whose readings fit in the cache.
pub(super) fn chunks(steps: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    const VALUES: usize = 1 << 14;
    let length = VALUES.div_ceil(width.max(1));
    (0..steps).step_by(length).map(move |first| first..steps.min(first + length))
}
