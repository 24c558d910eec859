//! Posteriors, best paths and likelihoods of sequences that are held in arrays, on every core.

use std::ops::Range;
use std::sync::Mutex;

use markhive_types::{Context, Error, Result};
use rayon::prelude::*;

use crate::viterbi::Viterbi;
use crate::{Cancellable, Model, PassError, Readings, Smoother};

/// Short sequences go to a thread together, until they have this many steps.
const BATCH_STEPS: usize = 4 << 10;
/// The most that one thread holds of a long sequence's weights.
const THREAD_BYTES: usize = 32 << 20;

/// Sequences of readings, one after another.
#[derive(Clone, Copy, Debug)]
pub struct Sequences<'a> {
    /// What messages call them.
    pub name: &'a str,
    /// For each step, a value for each of the model's columns: a number, or a symbol's position. NaN is missing.
    pub values: &'a [f64],
    /// The steps in each sequence. Each starts the chain afresh.
    pub lengths: &'a [usize],
}

/// Some consecutive sequences, and their part of the output.
struct Batch<'a, T> {
    first_step: usize,
    lengths: &'a [usize],
    out: &'a mut [T],
}

impl Model {
    /// Fills in each step's probability of each state, given its whole sequence. Returns the log-likelihood.
    pub fn predict_proba(&self, sequences: Sequences, out: &mut [f64], context: &Context) -> Result<f64> {
        let job = Job::new(self, sequences, context)?;
        let bytes = job.smoother_bytes();
        job.run(
            out,
            self.states().len(),
            bytes,
            || Smoother::new(self, bytes),
            |smoother, run, out| smoother.marginals(run, out),
        )
    }

    /// Fills in the position of each step's state on the likeliest path.
    pub fn predict(&self, sequences: Sequences, out: &mut [u16], context: &Context) -> Result<()> {
        let job = Job::new(self, sequences, context)?;
        let bytes = Viterbi::bytes(self, sequences.lengths.iter().copied().max().unwrap_or(0));
        context.afford(bytes, "the best path of the longest sequence")?;
        job.run(out, 1, bytes, || Viterbi::new(self), |viterbi, run, out| viterbi.decode(run, out).map(|()| 0.0))?;
        Ok(())
    }

    /// The log-likelihood of all the sequences, which is minus infinity if the model makes one impossible.
    pub fn score(&self, sequences: Sequences, context: &Context) -> Result<f64> {
        let job = Job::new(self, sequences, context)?;
        job.run(
            &mut [(); 0],
            0,
            0,
            || Smoother::new(self, 0),
            |smoother, run, _| match smoother.score(run) {
                Err(PassError::Impossible { .. }) => Ok(f64::NEG_INFINITY),
                score => score,
            },
        )
    }
}

struct Job<'a> {
    model: &'a Model,
    sequences: Sequences<'a>,
    steps: usize,
    context: &'a Context,
}

impl<'a> Job<'a> {
    fn new(model: &'a Model, sequences: Sequences<'a>, context: &'a Context) -> Result<Self> {
        let (values, width) = (sequences.values.len(), model.columns().len());
        let (steps, sum) = (values / width, sequences.lengths.iter().fold(0, |sum, &n| n.saturating_add(sum)));
        let (cause, fix) = if !values.is_multiple_of(width) {
            (format!("{values} values are not whole steps of {width} columns"), "give a value for each column")
        } else if steps == 0 {
            ("there are no readings".to_owned(), "give at least one step")
        } else if sum != steps {
            (format!("the lengths sum to {sum}, but there are {steps} steps"), "give the length of each sequence")
        } else if sequences.lengths.contains(&0) {
            ("a sequence has no steps".to_owned(), "leave it out")
        } else {
            return Ok(Self { model, sequences, steps, context });
        };
        Err(Error::invalid(cause).fix(fix).in_file(sequences.name))
    }

    fn smoother_bytes(&self) -> usize {
        THREAD_BYTES.min(self.context.memory() / 16)
    }

    /// Sums what `pass` returns for each sequence, in an order that does not depend on the threads. Each of those has
    /// a `worker` of about `bytes` bytes.
    fn run<T: Send, Worker>(
        &self,
        out: &mut [T],
        per_step: usize,
        bytes: usize,
        worker: impl Fn() -> Worker + Sync,
        pass: impl Fn(&mut Worker, &Cancellable, &mut [T]) -> Result<f64, PassError> + Sync,
    ) -> Result<f64> {
        let batches = self.batches(out, per_step)?;
        let threads = batches.len().min(self.context.memory() / 4 / bytes.max(1));
        let queue = Mutex::new(batches.into_iter());
        self.context.stage("Predicting", Some(self.steps as u64));
        let work = || {
            let mut worker = worker();
            let batches = std::iter::from_fn(|| queue.lock().ok()?.next());
            let mut pass = |run: &Cancellable, out: &mut [T]| pass(&mut worker, run, out);
            batches.map(|batch| (batch.first_step, self.run_batch(batch, per_step, &mut pass))).collect::<Vec<_>>()
        };
        let mut sums: Vec<_> = match threads {
            ..=1 => work(),
            _ => (0..threads.min(rayon::current_num_threads())).into_par_iter().flat_map_iter(|_| work()).collect(),
        };
        sums.sort_unstable_by_key(|&(first_step, _)| first_step);
        sums.into_iter().map(|(_, sum)| sum).sum()
    }

    fn batches<'b, T>(&'b self, mut out: &'b mut [T], per_step: usize) -> Result<Vec<Batch<'b, T>>> {
        let needed = self.steps.saturating_mul(per_step);
        if out.len() != needed {
            let cause = format!("the output has room for {} values", out.len());
            return Err(Error::invalid(cause).fix(format_args!("give it {needed}")));
        }
        let (lengths, mut batches) = (self.sequences.lengths, Vec::new());
        let (mut first, mut first_step, mut steps) = (0, 0, 0);
        for (end, length) in (1..).zip(lengths) {
            steps += length;
            if steps >= BATCH_STEPS || end == lengths.len() {
                let (own, rest) = std::mem::take(&mut out).split_at_mut(steps * per_step);
                batches.push(Batch { first_step, lengths: &lengths[first..end], out: own });
                (out, first, first_step, steps) = (rest, end, first_step + steps, 0);
            }
        }
        Ok(batches)
    }

    fn run_batch<T>(
        &self,
        batch: Batch<T>,
        per_step: usize,
        pass: &mut impl FnMut(&Cancellable, &mut [T]) -> Result<f64, PassError>,
    ) -> Result<f64> {
        let (mut done, mut sum) = (0, 0.0);
        for length in batch.lengths {
            let first = batch.first_step + done;
            let run = Cancellable { run: &self.checked(first..first + length)?, context: self.context };
            let out = &mut batch.out[done * per_step..][..length * per_step];
            sum += pass(&run, out).map_err(|error| error.explain(|step, error| self.blame(first + step, error)))?;
            done += length;
        }
        self.context.progress(done as u64)?;
        Ok(sum)
    }

    fn checked(&self, steps: Range<usize>) -> Result<Readings<'a>> {
        self.context.check_cancelled()?;
        let width = self.model.columns().len();
        let values = &self.sequences.values[steps.start * width..steps.end * width];
        for (step, row) in steps.zip(values.chunks_exact(width)) {
            for (column, &value) in self.model.columns().iter().zip(row) {
                column.check_coded(value).map_err(|error| self.blame(step, error))?;
            }
        }
        Ok(Readings { width, values })
    }

    fn blame(&self, step: usize, error: Error) -> Error {
        error.at(self.sequences.name, step as u64 + 1)
    }
}
