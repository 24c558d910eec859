//! Smoothing alone, for timing.

use std::sync::Arc;

use markhive_archive::{Archive, MemoryStore};
use markhive_hmm::Model;
use markhive_types::{Context, Error, Result};

use super::smoothing::smooth_only;
use super::task::{Task, longest_entity};
use super::{InferOptions, read_model};
use crate::readings::{Prepared, Wanted, prepare};

/// A model and its readings, read once so that they can be smoothed many times.
pub struct InferBench {
    model: Model,
    readings: Prepared,
    context: Context,
}

impl InferBench {
    /// The archive is needed only if the readings are one of its streams.
    pub fn open(archive: Option<&Archive>, options: &InferOptions, context: &Context) -> Result<Self> {
        options.check()?;
        if options.lag.is_some() || options.particles.is_some() {
            return Err(Error::invalid("only exact smoothing can be timed").fix("leave out --lag and --particles"));
        }
        let archive = archive.cloned().unwrap_or_else(|| Archive::with_store(Arc::new(MemoryStore::default())));
        let (model, reading) = (read_model(&options.model, context)?, options.reading_options());
        let readings = prepare(&archive, &options.from, Wanted::Model(&model), None, &reading, None, None, context)?;
        Ok(Self { model, readings, context: context.clone() })
    }

    /// Works out every marginal and stores nothing. Returns the number of steps, and the number and the sum of the
    /// marginals of at least 0.1.
    pub fn run(&self) -> Result<(u64, u64, f64)> {
        let tasks = Task::all(&self.readings);
        let (_, rows, total) = smooth_only(&self.model, &tasks, longest_entity(&tasks), &self.context)?;
        Ok((self.readings.runs().iter().map(|run| run.steps).sum(), rows, total))
    }
}
