//! An event stream's rows, as stretches of one entity's steps.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::kernels::partition::partition;
use arrow::datatypes::{Int64Type, TimestampNanosecondType};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};

use super::EventQuery;
use super::names::name_at;
use crate::{Condition, EventStream, ScanOptions};

/// A stream that has a time column.
pub struct Source {
    pub stream: Arc<EventStream>,
    pub time: usize,
    pub clock: Clock,
    pub context: Context,
}

impl Source {
    pub fn new(stream: &Arc<EventStream>, context: &Context) -> Result<Self> {
        let clock = EventQuery::clock(stream)?;
        let time = stream.shape().time.expect("a stream with a clock has a time column");
        Ok(Self { stream: stream.clone(), time, clock, context: context.clone() })
    }

    /// The columns to scan: the time, the entity, and `state` unless it is one of those.
    pub fn columns(&self, state: Option<usize>) -> Vec<usize> {
        let mut columns = Vec::from_iter([self.time].into_iter().chain(self.stream.shape().entity));
        columns.extend(state.filter(|state| !columns.contains(state)));
        columns
    }

    /// In order, on the caller's thread.
    pub fn read(&self, columns: Vec<usize>, condition: Condition) -> Result<impl Iterator<Item = Result<RecordBatch>>> {
        let scan = self.stream.scan(&ScanOptions { columns, condition, partitions: 1, cache: None }, &self.context)?;
        let batches = (0..scan.partitions()).flat_map(move |partition| scan.rows(partition));
        Ok(batches.map(|batch| self.context.check_cancelled().and(batch)))
    }

    /// The times in a batch of [`Self::columns`].
    pub fn times<'a>(&self, batch: &'a RecordBatch) -> &'a [i64] {
        match self.clock {
            Clock::Integer => batch.column(0).as_primitive::<Int64Type>().values(),
            Clock::Timestamp(_) => batch.column(0).as_primitive::<TimestampNanosecondType>().values(),
        }
    }

    pub fn states<'a>(&self, batch: &'a RecordBatch, state: usize) -> &'a ArrayRef {
        let position = self.columns(Some(state)).iter().position(|&column| column == state);
        batch.column(position.expect("the state is among the columns"))
    }

    /// Each entity in a batch of [`Self::columns`], with its rows.
    pub fn entities(&self, batch: &RecordBatch) -> Result<Vec<(String, Range<usize>)>> {
        if self.stream.shape().entity.is_none() {
            return Ok(vec![(self.stream.name().to_owned(), 0..batch.num_rows())]);
        }
        let entities: &dyn Array = batch.column(1);
        let stretches = partition(&batch.columns()[1..2]).map_err(Error::limit)?.ranges();
        Ok(stretches.into_iter().map(|rows| (name_at(entities, rows.start).unwrap_or_default(), rows)).collect())
    }
}
