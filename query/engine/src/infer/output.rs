//! Gives the steps of one run to the writer, with their times.

use std::borrow::Cow;

use markhive_hmm::Run;
use markhive_types::chain::{BLOCK, Step};
use markhive_types::{Context, Result};

use super::task::Task;
use crate::write::StreamWriter;

pub(super) struct Output<'a> {
    task: &'a Task<'a>,
    writer: &'a mut StreamWriter,
    context: &'a Context,
    /// Those of the current block of steps.
    times: Cow<'a, [i64]>,
}

impl<'a> Output<'a> {
    pub fn new(task: &'a Task, writer: &'a mut StreamWriter, context: &'a Context) -> Self {
        Self { task, writer, context, times: Cow::default() }
    }

    /// Steps must come in order, from number 0.
    pub fn push(&mut self, number: usize, step: Step) -> Result<()> {
        if number.is_multiple_of(BLOCK) {
            self.times = self.task.times(number..self.task.steps().min(number + BLOCK))?;
            self.context.progress(self.times.len() as u64)?;
        }
        self.writer.push(self.task.entity(), self.times[number % BLOCK], step)?;
        if let Some(label) = self.task.label().filter(|_| number == 0) {
            self.writer.label_run(label);
        }
        Ok(())
    }
}
