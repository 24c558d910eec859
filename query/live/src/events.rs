//! Rows with their places in event time.

use arrow::array::RecordBatch;
use arrow::buffer::ScalarBuffer;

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
