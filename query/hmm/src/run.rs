//! One run's readings, and how a pass over them can fail.

use std::ops::Range;

use markhive_types::{Context, Error, Result};

/// One run's readings, in memory or on disk.
///
/// Each step has one value for each of the model's columns: a number, or a symbol's position. NaN is missing.
pub trait Run: Sync {
    fn steps(&self) -> usize;

    /// The readings of `steps`, step by step. They are put in `buffer` unless they can be lent.
    fn read<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<&'a [f64]>;
}

/// A run in memory, with `width` values for each step.
#[derive(Clone, Copy, Debug)]
pub struct Readings<'a> {
    pub width: usize,
    pub values: &'a [f64],
}

impl Run for Readings<'_> {
    fn steps(&self) -> usize {
        self.values.len() / self.width
    }

    fn read<'a>(&'a self, steps: Range<usize>, _: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        Ok(&self.values[steps.start * self.width..steps.end * self.width])
    }
}

/// A pass may read for a long time before it emits anything.
pub struct Cancellable<'a> {
    pub run: &'a dyn Run,
    pub context: &'a Context,
}

impl Run for Cancellable<'_> {
    fn steps(&self) -> usize {
        self.run.steps()
    }

    fn read<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        self.context.check_cancelled()?;
        self.run.read(steps, buffer)
    }
}

/// Why a pass over a run failed.
#[derive(Debug)]
pub enum PassError {
    /// The readings up to and including `step`, which counts from 0, have probability zero.
    Impossible { step: usize },
    /// The readings could not be read, or the caller's `emit` failed.
    Other(Error),
}

impl PassError {
    /// The error for the user. `blame` says where a step is.
    pub fn explain(self, blame: impl FnOnce(usize, Error) -> Error) -> Error {
        match self {
            Self::Impossible { step } => blame(
                step,
                Error::invalid("the model gives this reading no chance, after those before it")
                    .fix("allow it a small probability in the model, or leave the cell empty"),
            ),
            Self::Other(error) => error,
        }
    }
}

impl From<Error> for PassError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
