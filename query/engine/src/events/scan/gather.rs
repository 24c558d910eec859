//! Makes batches of runs of rows. A long run is a batch by itself, with no copy, and short ones are copied together.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::error::ArrowError;
use markhive_types::{Error, Result};

use super::Plan;
use super::runs::{Run, copy_runs};
use crate::events::segment::layout::PAGE_ROWS;

/// Short runs are gathered until they reach either of these.
const FULL_ROWS: usize = 8192;
const FULL_BYTES: usize = 4 << 20;
/// A short run keeps its whole batch in memory.
const MOST_SOURCES: usize = 128;

/// Where a batch is among those being gathered from: the number of the output, and its place.
#[derive(Default)]
pub(super) struct Source(Option<(u64, usize)>);

pub(super) struct Gather {
    full_rows: usize,
    /// Counts the batches made.
    output: u64,
    sources: Vec<RecordBatch>,
    runs: Vec<Run>,
    rows: usize,
    has_long_run: bool,
}

impl Gather {
    pub fn new(plan: &Plan) -> Self {
        let full_rows = (FULL_BYTES / plan.row_bytes).clamp(1, FULL_ROWS);
        Self { full_rows, output: 0, sources: Vec::new(), runs: Vec::new(), rows: 0, has_long_run: false }
    }

    pub fn is_full(&self) -> bool {
        self.has_long_run || self.rows >= self.full_rows || self.sources.len() == MOST_SOURCES
    }

    /// Refuses a long run that would follow short ones.
    #[inline]
    pub fn push(&mut self, batch: &RecordBatch, source: &mut Source, rows: Range<usize>) -> bool {
        self.has_long_run = rows.len() >= PAGE_ROWS;
        if self.has_long_run && self.rows > 0 {
            return false;
        }
        let place = match source.0 {
            Some((output, place)) if output == self.output => place,
            _ => {
                source.0 = Some((self.output, self.sources.len()));
                self.sources.push(batch.clone());
                self.sources.len() - 1
            }
        };
        self.rows += rows.len();
        self.runs.push((place, rows));
        true
    }

    /// `None` if there are no runs.
    pub fn finish(&mut self, plan: &Plan) -> Result<Option<RecordBatch>> {
        let batch = match self.runs.as_slice() {
            [] => None,
            [(source, rows)] => Some(self.sources[*source].slice(rows.start, rows.len())),
            _ => {
                let columns = (0..plan.columns.len()).map(|column| self.copy(column).map_err(Error::limit));
                Some(plan.batch(columns.collect::<Result<_>>()?, self.rows)?)
            }
        };
        self.sources.clear();
        self.runs.clear();
        (self.output, self.rows, self.has_long_run) = (self.output + 1, 0, false);
        Ok(batch)
    }

    fn copy(&self, column: usize) -> Result<ArrayRef, ArrowError> {
        let sources: Vec<_> = self.sources.iter().map(|batch| batch.column(column).clone()).collect();
        copy_runs(&sources, &self.runs, self.rows)
    }
}
