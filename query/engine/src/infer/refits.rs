//! Walking forward: the model is fitted again for each period, on the steps before it.
//!
//! Invariant: a stored step is filtered with a model that has seen only earlier steps.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use markhive_hmm::{Model, Run};
use markhive_types::time::{Buckets, Clock, Duration};
use markhive_types::{Context, Error, Observer, Result};

use super::task::Task;
use crate::fit::refit;
use crate::readings::Prepared;

/// Keeps the stages and notices of each fit from the user.
struct Quiet;

impl Observer for Quiet {}

/// The models that took over from the given one.
pub(super) struct Refits {
    /// In the clock's units.
    pub every: i64,
    periods: Buckets,
    /// By the start of their periods.
    models: BTreeMap<i64, Model>,
}

impl Refits {
    /// Also gives the tasks: the steps after the model's fitted span, with the belief that those in it lead to.
    pub fn walk<'a>(
        model: &Model,
        readings: &'a Prepared,
        every: Duration,
        context: &Context,
    ) -> Result<(Self, Vec<Task<'a>>)> {
        let clock = readings.clock();
        let width = clock.span(every, "--refit-every")?;
        if width <= 0 {
            return Err(Error::invalid("--refit-every must be longer than zero"));
        }
        let mut refits = Self { every: width, periods: Buckets::new(clock, every, None)?, models: BTreeMap::new() };
        let fitted_until = fitted_until(model, clock)?;
        let (mut tasks, mut earliest) = (Vec::new(), i64::MAX);
        for run in 0..readings.runs().len() {
            earliest = earliest.min(Task::whole(readings, run).time(0)?);
            tasks.extend(warm_up(model, readings, run, fitted_until, context)?);
        }
        if let Some(until) = fitted_until.map(|until| clock.show(until)) {
            if tasks.is_empty() {
                return Err(Error::invalid(format!("the model was fitted up to {until}, and no step is later"))
                    .fix("fit it on the first part of the readings, with --until"));
            }
            context.notice(format_args!("the model was fitted up to {until}, so only later steps are stored"));
        }

        let mut starts = BTreeSet::new();
        for task in &tasks {
            starts.extend(refits.periods_of(task)?.into_iter().map(|(_, start)| start));
        }
        starts.retain(|&start| start > earliest && fitted_until.is_none_or(|until| start > until));
        context
            .afford(starts.len().saturating_mul(model.to_json().len()), "a model for each period of --refit-every")?;
        context.stage("Refitting", Some(starts.len() as u64));
        let quiet = context.clone().with_observer(Arc::new(Quiet));
        for start in starts {
            let latest = refits.models.values().next_back().unwrap_or(model);
            refits.models.insert(start, refit(latest, readings, start, &quiet)?);
            context.progress(1)?;
        }
        Ok((refits, tasks))
    }

    /// Each model that the task needs, with the first step that it is for.
    pub fn over<'a>(&'a self, task: &Task, given: &'a Model) -> Result<Vec<(usize, &'a Model)>> {
        let periods = self.periods_of(task)?.into_iter();
        Ok(periods.map(|(step, start)| (step, self.models.get(&start).unwrap_or(given))).collect())
    }

    /// The first step and the start of each period that has steps.
    fn periods_of(&self, task: &Task) -> Result<Vec<(usize, i64)>> {
        let (mut found, mut step) = (Vec::new(), 0);
        while step < task.steps() {
            let period = self.periods.containing(task.time(step)?);
            found.push((step, period.start));
            step = task.steps_before(period.end)?.max(step + 1);
        }
        Ok(found)
    }
}

/// The time of the last step that the model was fitted on.
pub(super) fn fitted_until(model: &Model, clock: Clock) -> Result<Option<i64>> {
    model.fitted().map(|fitted| clock.parse(&fitted.until, "the end of the model's fitted span")).transpose()
}

/// What is left of a run after the steps up to `until`.
fn warm_up<'a>(
    model: &Model,
    readings: &'a Prepared,
    run: usize,
    until: Option<i64>,
    context: &Context,
) -> Result<Option<Task<'a>>> {
    let task = Task::whole(readings, run);
    match until.map_or(Ok(0), |until| task.steps_before(until.saturating_add(1)))? {
        0 => Ok(Some(task)),
        seen if seen == task.steps() => Ok(None),
        seen => {
            let belief = task.belief_after(0..seen, None, model, context)?;
            Ok(Some(task.skip(seen, None, belief)))
        }
    }
}
