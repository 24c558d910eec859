//! Smooths runs on every core, and hands their steps to the writer in order.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{io, mem, thread};

use markhive_hmm::{Cancellable, Model, Run, Smoothed, Smoother};
use markhive_types::{Context, Error, ErrorKind, Result};

use super::parcel::{Parcel, Part};
use super::task::Task;
use crate::partition::has_one_thread;
use crate::write::StreamWriter;

/// Short runs go to a thread together, until they have this many steps.
const BATCH_STEPS: usize = 16 << 10;
const PARCEL_BYTES: usize = 256 << 10;
/// About what a parcel needs for one state at one step.
const STATE_BYTES: usize = 16;
/// The most that one thread holds of weights, and of steps that wait for their turn.
const THREAD_BYTES: usize = 32 << 20;
/// What a thread needs to be worth starting.
const LEAST_THREAD_BYTES: usize = 1 << 20;
const TIMES_AT_ONCE: usize = 4096;
/// The marginals that [`smooth_only`] counts.
const COUNTED: f64 = 0.1;

/// Writes the tasks, which are in order of entity and time, and returns their log-likelihood.
pub(crate) fn write_smoothed(
    model: &Model,
    tasks: &[Task],
    horizon: u64,
    writer: &mut StreamWriter,
    context: &Context,
) -> Result<f64> {
    let job = &Job::new(model, tasks, horizon, context);
    if has_one_thread() {
        let mut smoother = Smoother::new(model, job.thread_bytes);
        return job.batches.iter().try_fold(0.0, |sum, batch| {
            let mut sink = Sink::of(&tasks[batch.clone()]);
            job.make_parcels(&mut smoother, batch, |parcel| sink.write(&parcel, writer, context))?;
            Ok(sum + sink.log_likelihood)
        });
    }
    thread::scope(|scope| {
        let mut queues = Vec::new();
        for thread in 0..job.threads {
            let (queue, parcels) = mpsc::sync_channel(job.queued_parcels());
            thread::Builder::new().spawn_scoped(scope, move || {
                if let Err(error) = job.send_parcels(thread, &queue) {
                    let _ = queue.send(Err(error));
                }
            })?;
            queues.push(parcels);
        }
        let mut turns = job.batches.iter().zip(queues.iter().cycle());
        let written = turns
            .try_fold(0.0, |sum, (batch, queue)| Ok(sum + write_batch(&tasks[batch.clone()], queue, writer, context)?));
        job.context.cancel();
        written
    })
}

/// Computes every marginal and stores none. Returns the log-likelihood, and the count and sum of those of 0.1 or more.
pub(crate) fn smooth_only(model: &Model, tasks: &[Task], horizon: u64, context: &Context) -> Result<(f64, u64, f64)> {
    let (job, next) = (Job::new(model, tasks, horizon, context), AtomicUsize::new(0));
    let by_thread = rayon::broadcast(|thread| {
        let mut smoother = Smoother::new(model, job.thread_bytes);
        let take = || job.batches.get(next.fetch_add(1, Ordering::Relaxed));
        let batches = std::iter::from_fn(take).take(if thread.index() < job.threads { usize::MAX } else { 0 });
        batches.map(|batch| (batch.start, job.digest(&mut smoother, batch))).collect::<Vec<_>>()
    });
    let mut digests: Vec<_> = by_thread.into_iter().flatten().collect();
    digests.sort_unstable_by_key(|&(first, _)| first);
    digests.into_iter().try_fold((0.0, 0, 0.0), |all, (_, digest)| {
        digest.map(|(log_likelihood, count, sum)| (all.0 + log_likelihood, all.1 + count, all.2 + sum))
    })
}

struct Job<'a> {
    model: &'a Model,
    tasks: &'a [Task<'a>],
    horizon: u64,
    /// Stretches of tasks. They do not depend on the number of threads, so neither does any sum.
    batches: Vec<Range<usize>>,
    threads: usize,
    thread_bytes: usize,
    /// Cancelled when the threads' work is no longer wanted.
    context: Context,
}

impl<'a> Job<'a> {
    fn new(model: &'a Model, tasks: &'a [Task<'a>], horizon: u64, context: &Context) -> Self {
        let (mut batches, mut first, mut steps) = (Vec::new(), 0, 0);
        for (end, task) in (1..).zip(tasks) {
            steps += task.steps();
            if steps >= BATCH_STEPS || end == tasks.len() {
                batches.push(first..end);
                (first, steps) = (end, 0);
            }
        }
        let bytes = context.memory() / 16;
        let threads = rayon::current_num_threads().min(batches.len()).min(bytes / LEAST_THREAD_BYTES).max(1);
        let thread_bytes = THREAD_BYTES.min(bytes / threads);
        Self { model, tasks, horizon, batches, threads, thread_bytes, context: context.for_one_job() }
    }

    /// Room for a whole batch, if memory allows. Running further ahead would only leave the cache.
    fn queued_parcels(&self) -> usize {
        let steps = self.batches.iter().map(|batch| self.tasks[batch.clone()].iter().map(Run::steps).sum());
        let bytes = (self.model.states().len() * STATE_BYTES).saturating_mul(steps.max().unwrap_or(0));
        bytes.min(self.thread_bytes).div_ceil(PARCEL_BYTES)
    }

    fn smooth(
        &self,
        smoother: &mut Smoother,
        task: &Task,
        mut emit: impl FnMut(Smoothed) -> Result<()>,
    ) -> Result<f64> {
        let run = Cancellable { run: task, context: &self.context };
        let smoothed = smoother.smooth(&run, task.before(), self.horizon, &mut |_, steps| emit(steps));
        smoothed.map_err(|error| task.explain(error))
    }

    fn send_parcels(&self, thread: usize, queue: &SyncSender<Result<Parcel>>) -> Result<()> {
        let mut smoother = Smoother::new(self.model, self.thread_bytes);
        let send = |parcel| queue.send(Ok(parcel)).map_err(|_| Error::new(ErrorKind::Cancelled, "cancelled"));
        let mut own = self.batches.iter().skip(thread).step_by(self.threads);
        own.try_for_each(|batch| self.make_parcels(&mut smoother, batch, send))
    }

    fn make_parcels(
        &self,
        smoother: &mut Smoother,
        batch: &Range<usize>,
        mut send: impl FnMut(Parcel) -> Result<()>,
    ) -> Result<()> {
        let mut parcel = Parcel::default();
        for task in &self.tasks[batch.clone()] {
            let log_likelihood = self.smooth(smoother, task, |steps| {
                if parcel.bytes() >= PARCEL_BYTES {
                    send(mem::take(&mut parcel))?;
                }
                parcel.push(steps);
                Ok(())
            })?;
            parcel.end_run(log_likelihood);
        }
        send(parcel)
    }

    fn digest(&self, smoother: &mut Smoother, batch: &Range<usize>) -> Result<(f64, u64, f64)> {
        let (mut log_likelihood, mut counts, mut sums) = (0.0, [0.0; 4], [0.0; 4]);
        for task in &self.tasks[batch.clone()] {
            log_likelihood += self.smooth(smoother, task, |steps| {
                let (mut own_counts, mut own_sums) = (counts, sums);
                let mut add = |lane: usize, p: f64| {
                    own_counts[lane] += if p >= COUNTED { 1.0 } else { 0.0 };
                    own_sums[lane] += if p >= COUNTED { p } else { 0.0 };
                };
                match steps {
                    Smoothed::Step(step) => step.marginal.iter().for_each(|&(_, p)| add(0, p)),
                    Smoothed::Rows(rows) => {
                        let (whole, rest) = rows.marginals.as_chunks::<4>();
                        whole.iter().for_each(|values| (0..4).for_each(|lane| add(lane, values[lane])));
                        rest.iter().for_each(|&p| add(0, p));
                    }
                }
                (counts, sums) = (own_counts, own_sums);
                Ok(())
            })?;
        }
        Ok((log_likelihood, counts.iter().sum::<f64>() as u64, sums.iter().sum()))
    }
}

fn write_batch(
    tasks: &[Task],
    queue: &Receiver<Result<Parcel>>,
    writer: &mut StreamWriter,
    context: &Context,
) -> Result<f64> {
    let mut sink = Sink::of(tasks);
    while !sink.tasks.is_empty() {
        let parcel = queue.recv().map_err(|_| io::Error::other("a smoothing thread stopped"))??;
        sink.write(&parcel, writer, context)?;
    }
    Ok(sink.log_likelihood)
}

/// Takes the parcels of one batch.
struct Sink<'a> {
    /// Those that have not ended.
    tasks: &'a [Task<'a>],
    times: Times<'a>,
    log_likelihood: f64,
}

impl<'a> Sink<'a> {
    fn of(tasks: &'a [Task<'a>]) -> Self {
        Self { tasks, times: Times::default(), log_likelihood: 0.0 }
    }

    fn write(&mut self, parcel: &Parcel, writer: &mut StreamWriter, context: &Context) -> Result<()> {
        for part in parcel.parts() {
            let (tasks, times) = (self.tasks, &mut self.times);
            let task = &tasks[0];
            match part {
                Part::Step(step) => writer.push(task.entity(), times.next(task, 1)?[0], step)?,
                Part::Sheet(sheet) => writer.push_sheet(task.entity(), times.next(task, sheet.steps())?, sheet)?,
                Part::End(own) => {
                    if let Some(label) = task.label() {
                        writer.label_run(label);
                    }
                    *self = Self { log_likelihood: self.log_likelihood + own, ..Self::of(&tasks[1..]) };
                }
            }
        }
        context.progress(parcel.steps() as u64)
    }
}

/// A task's times, from its first step on.
#[derive(Default)]
struct Times<'a> {
    held: Cow<'a, [i64]>,
    /// The step of the first that is held, and how many have been handed out since.
    first: usize,
    used: usize,
}

impl<'a> Times<'a> {
    fn next(&mut self, task: &'a Task, count: usize) -> Result<&[i64]> {
        if self.used + count > self.held.len() {
            self.first += mem::take(&mut self.used);
            self.held = task.times(self.first..task.steps().min(self.first + count.max(TIMES_AT_ONCE)))?;
        }
        self.used += count;
        Ok(&self.held[self.used - count..self.used])
    }
}
