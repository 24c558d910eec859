//! Rows with their places in event time.

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::{concat_batches, take};
use arrow::datatypes::SchemaRef;
use markhive_types::{Error, Result, gallop};

/// The turn of what a timer gives before the rows of its time, such as a window that ends there.
pub const BEFORE_ROWS: u64 = 0;
/// The turn of what a timer gives once no more rows of its time can come, such as an absence.
pub const AFTER_ROWS: u64 = u64::MAX;

/// Rows in order of time and turn.
#[derive(Clone, Debug)]
pub struct Events {
    pub rows: RecordBatch,
    /// When each event ends.
    pub times: ScalarBuffer<i64>,
    /// When each begins. For a point in time, this is `times` again.
    pub starts: ScalarBuffer<i64>,
    /// Orders the events of one time, across streams. The sources' rows are numbered from 1 as they are let in, and a
    /// result has the turn of the row that caused it. No batch ends within a turn, so no order depends on batches.
    pub turns: ScalarBuffer<u64>,
}

impl Events {
    pub fn empty(schema: SchemaRef) -> Self {
        Self::points(RecordBatch::new_empty(schema), Vec::new(), Vec::new())
    }

    /// Events that take no time.
    pub fn points(rows: RecordBatch, times: impl Into<ScalarBuffer<i64>>, turns: impl Into<ScalarBuffer<u64>>) -> Self {
        let times = times.into();
        Self { rows, starts: times.clone(), times, turns: turns.into() }
    }

    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// The time and the turn of one event.
    #[inline]
    pub fn place(&self, row: usize) -> (i64, u64) {
        (self.times[row], self.turns[row])
    }

    /// How many events come before this time and turn.
    pub fn count_before(&self, place: (i64, u64)) -> usize {
        gallop(0, self.len(), |row| self.place(row) < place)
    }

    /// Copies nothing, and so keeps the whole batch alive. State should hold what [`Self::take`] gives.
    #[must_use]
    pub fn slice(&self, start: usize, length: usize) -> Self {
        Self {
            rows: self.rows.slice(start, length),
            times: self.times.slice(start, length),
            starts: self.starts.slice(start, length),
            turns: self.turns.slice(start, length),
        }
    }

    /// A copy of these rows.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        fn pick<T: arrow::datatypes::ArrowNativeType>(values: &[T], rows: &[u32]) -> ScalarBuffer<T> {
            rows.iter().map(|&row| values[row as usize]).collect()
        }
        let times = pick(&self.times, rows);
        let starts = if self.starts.ptr_eq(&self.times) { times.clone() } else { pick(&self.starts, rows) };
        Ok(Self { rows: take_rows(&self.rows, rows)?, times, starts, turns: pick(&self.turns, rows) })
    }

    /// The parts, one after another.
    pub fn concat(schema: &SchemaRef, parts: &[Self]) -> Result<Self> {
        if let [only] = parts {
            return Ok(only.clone());
        }
        let times: ScalarBuffer<i64> = parts.iter().map(|part| &part.times[..]).collect::<Vec<_>>().concat().into();
        let starts = match parts.iter().all(|part| part.starts.ptr_eq(&part.times)) {
            true => times.clone(),
            false => parts.iter().map(|part| &part.starts[..]).collect::<Vec<_>>().concat().into(),
        };
        let turns = parts.iter().map(|part| &part.turns[..]).collect::<Vec<_>>().concat().into();
        let rows = concat_batches(schema, parts.iter().map(|part| &part.rows)).map_err(Error::limit)?;
        Ok(Self { rows, times, starts, turns })
    }

    /// The input and the row of every event, in order of time, turn and input.
    pub fn merged(inputs: &[Self]) -> Vec<(u32, u32)> {
        let rows = (0..).zip(inputs).flat_map(|(input, events)| (0..events.len() as u32).map(move |row| (input, row)));
        if inputs.iter().filter(|events| !events.is_empty()).count() < 2 {
            return rows.collect();
        }
        let mut order: Vec<_> =
            rows.map(|(input, row)| (inputs[input as usize].place(row as usize), input, row)).collect();
        // The sort is stable, and merges the runs that it finds.
        order.sort_by_key(|&(place, ..)| place);
        order.into_iter().map(|(_, input, row)| (input, row)).collect()
    }

    /// The memory that these events take, less any that they share with the rest of a larger batch.
    pub fn bytes(&self) -> usize {
        row_bytes(&self.rows) + 24 * self.len()
    }
}

/// A copy of these rows of a batch.
pub fn take_rows(batch: &RecordBatch, rows: &[u32]) -> Result<RecordBatch> {
    let indices = UInt32Array::from(rows.to_vec());
    let columns: Result<Vec<ArrayRef>, _> = batch.columns().iter().map(|column| take(column, &indices, None)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
    columns
        .and_then(|columns| RecordBatch::try_new_with_options(batch.schema(), columns, &options))
        .map_err(Error::limit)
}

/// The memory that a batch's own rows take.
pub fn row_bytes(batch: &RecordBatch) -> usize {
    let size = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(column.get_buffer_memory_size());
    batch.columns().iter().map(size).sum()
}
