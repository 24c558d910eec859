//! The readings that a stream keeps, as a run that a pass can read.

use std::ops::Range;

use markhive_hmm::Run;
use markhive_types::{Error, Result};

use crate::MarkovStream;

/// Consecutive stored steps of one run.
#[derive(Clone, Copy)]
pub(super) struct StoredSteps<'a> {
    stream: &'a MarkovStream,
    first: u64,
    steps: usize,
    /// How many columns the model has.
    width: usize,
}

impl<'a> StoredSteps<'a> {
    /// The whole run that holds a position.
    pub fn run_at(stream: &'a MarkovStream, position: u64, width: usize) -> Self {
        let run = stream.run_at(position);
        Self { stream, first: run.start, steps: (run.end - run.start) as usize, width }
    }

    pub fn slice(self, steps: Range<usize>) -> Self {
        Self { first: self.position(steps.start), steps: steps.len(), ..self }
    }

    pub fn position(&self, step: usize) -> u64 {
        self.first + step as u64
    }

    pub fn times(&self, steps: Range<usize>) -> Result<Vec<i64>> {
        let mut times = Vec::with_capacity(steps.len());
        for window in self.stream.windows(self.position(steps.start)..self.position(steps.end)) {
            let block = self.stream.times(&window)?;
            times.extend(window.steps.map(|offset| block.get(offset)));
        }
        Ok(times)
    }

    /// Returns false if some step has no readings of this width, since it was imported or had another model.
    pub fn try_read(&self, steps: Range<usize>, buffer: &mut Vec<f64>) -> Result<bool> {
        let mut fits = true;
        buffer.clear();
        self.stream.read_readings(self.position(steps.start)..self.position(steps.end), |steps, values| {
            fits &= values.len() == steps * self.width;
            buffer.extend_from_slice(values);
            Ok(())
        })?;
        Ok(fits)
    }

    pub fn blame(&self, entity: &str, step: usize, error: &Error) -> Error {
        match self.stream.time_at(self.position(step)) {
            Ok(time) => {
                Error::invalid(format!("entity `{entity}` at time {}: {error}", self.stream.clock().show(time)))
            }
            Err(damage) => damage,
        }
    }
}

impl Run for StoredSteps<'_> {
    fn steps(&self) -> usize {
        self.steps
    }

    fn read<'b>(&'b self, steps: Range<usize>, buffer: &'b mut Vec<f64>) -> Result<&'b [f64]> {
        if self.try_read(steps, buffer)? { Ok(buffer) } else { Err(Error::damaged("a stored run's list of readings")) }
    }
}
