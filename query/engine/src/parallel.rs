//! Runs a job's tasks on every core, a wave at a time, so that their results stream in order and in bounded memory.

use std::sync::Arc;

use markhive_types::{Context, ErrorKind, Result};
use rayon::prelude::*;

/// The most that a wave's tasks cost together, beyond one task for each thread.
const WAVE_COST: u64 = 1 << 20;
/// What a task costs at least.
const OVERHEAD: u64 = 64;
/// Tasks' rows are gathered into batches of at least this many.
const LEAST_BATCH: usize = 1 << 12;

/// The results of `run` on each task. Nothing is done until the first is asked for.
///
/// A task's `cost` is about how many steps it reads or rows it gives, whichever is more. `run` is lent a `Scratch` that
/// an earlier task may have used.
pub(crate) fn in_order<Task: Send, Scratch: Default, Output: Send>(
    mut tasks: impl Iterator<Item = Result<Task>> + Send,
    cost: impl Fn(&Task) -> u64 + Send,
    run: impl Fn(&mut Scratch, Task) -> Result<Output> + Send + Sync,
    context: Context,
) -> impl Iterator<Item = Result<Output>> + Send {
    let waves = std::iter::from_fn(move || {
        let (mut wave, mut total) = (Vec::new(), 0);
        while total < WAVE_COST || wave.len() < rayon::current_num_threads() {
            let Some(task) = tasks.next() else { break };
            total += task.as_ref().map_or(0, &cost).max(OVERHEAD);
            wave.push(task);
        }
        let checked = |scratch: &mut Scratch, task: Result<Task>| {
            context.check_cancelled().and(task).and_then(|task| run(scratch, task))
        };
        (!wave.is_empty()).then(|| wave.into_par_iter().map_init(Scratch::default, checked).collect::<Vec<_>>())
    });
    waves.flatten()
}

/// [`in_order`], for tasks whose memory grows with their length. `run` is told how many tasks share the budget, and one
/// that outgrows its share is run again on its own.
pub(crate) fn in_order_or_alone<Task: Send, Scratch: Default, Output: Send>(
    tasks: impl Iterator<Item = Result<Task>> + Send,
    cost: impl Fn(&Task) -> u64 + Send,
    run: impl Fn(&mut Scratch, &Task, usize) -> Result<Output> + Send + Sync,
    context: Context,
) -> impl Iterator<Item = Result<Output>> + Send {
    let run = Arc::new(run);
    let alone = run.clone();
    let sharing = move |scratch: &mut Scratch, task: Task| match run(scratch, &task, rayon::current_num_threads()) {
        Err(error) if error.kind() == ErrorKind::Limit => Ok(Err(task)),
        output => output.map(Ok),
    };
    let outputs = in_order(tasks, cost, sharing, context);
    outputs.map(move |output| output?.or_else(|task| alone(&mut Scratch::default(), &task, 1)))
}

/// Joins small parts, and drops empty ones.
pub(crate) fn batched<R>(
    mut parts: impl Iterator<Item = Result<Vec<R>>> + Send,
) -> impl Iterator<Item = Result<Vec<R>>> + Send {
    let mut next_batch = move || -> Result<_> {
        let mut rows = Vec::new();
        while rows.len() < LEAST_BATCH
            && let Some(part) = parts.next()
        {
            rows.append(&mut part?);
        }
        Ok((!rows.is_empty()).then_some(rows))
    };
    std::iter::from_fn(move || next_batch().transpose())
}
