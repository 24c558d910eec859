//! Results on their way out: they are given their steps' times, and gathered into batches that end between turns.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::buffer::ScalarBuffer;
use markhive_types::{Context, Result};

use super::BATCH_ROWS;
use super::changes::{Step, batch};
use super::query::Query;
use crate::{Emit, Events};

pub struct Results<'a> {
    query: &'a Query,
    context: &'a Context,
    emit: Emit<'a>,
    parts: Vec<Events>,
    rows: usize,
}

impl<'a> Results<'a> {
    pub fn new(query: &'a Query, context: &'a Context, emit: Emit<'a>) -> Self {
        Self { query, context, emit, parts: Vec::new(), rows: 0 }
    }

    /// Takes rows of the selected columns, and the step of each.
    pub fn push<'s>(&mut self, rows: &RecordBatch, steps: impl Iterator<Item = &'s Step>) -> Result<()> {
        let count = rows.num_rows();
        if count == 0 {
            return Ok(());
        }
        let mut lists = (Vec::with_capacity(count), Vec::with_capacity(count), Vec::with_capacity(count));
        lists.extend(steps.map(|step| (step.start, step.time, step.turn)));
        let (starts, times): (ScalarBuffer<i64>, ScalarBuffer<i64>) = (lists.0.into(), lists.1.into());
        let edges = [&starts, &times].map(|edges| Arc::new(Int64Array::new(edges.clone(), None)) as ArrayRef);
        let rows = self.query.output.apply(&batch(&self.query.stepped, [rows.columns(), &edges].concat(), count)?)?;
        let events = Events { rows, starts, times, turns: lists.2.into() };
        if self.rows >= BATCH_ROWS / 2
            && self.parts.last().is_some_and(|last| last.place(last.len() - 1) < events.place(0))
        {
            self.context.check_cancelled()?;
            self.flush()?;
        }
        self.rows += count;
        self.parts.push(events);
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        (self.emit)(Events::concat(&self.query.output.schema, &std::mem::take(&mut self.parts))?)
    }
}
