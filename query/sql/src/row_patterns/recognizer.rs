//! Runs a clause over sorted rows, one window after another.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{DFSchema, DataFusionError, Result};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, async_try_stream};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_plan::metrics::{
    BaselineMetrics, Count, ExecutionPlanMetricsSet, MetricBuilder, RecordOutput,
};
use futures::{Stream, TryStreamExt};
use markhive_rows::{Matcher, Matches};
use markhive_types::Error;

use super::columns::project;
use super::conditions::Conditions;
use super::held::{Held, Size};
use super::measures::Measures;
use super::plan::Recognition;
use crate::errors::wrap;

/// The batches of new rows in a window. Its columns should stay in the processor's cache.
const WINDOW_BATCHES: usize = 4;
/// What the search keeps of a row, beside its columns, and what each slot adds to that.
const ROW_BYTES: usize = 24;
const SLOT_BYTES: usize = 8;

pub struct Metrics {
    baseline: BaselineMetrics,
    tests: Count,
    matches: Count,
}

impl Metrics {
    pub fn new(set: &ExecutionPlanMetricsSet, partition: usize) -> Self {
        let count = |name| MetricBuilder::new(set).counter(name, partition);
        Self { baseline: BaselineMetrics::new(set, partition), tests: count("rows_tested"), matches: count("matches") }
    }
}

/// A compiled clause, which each thread runs on its own partitions.
pub struct Recognizer {
    pub recognition: Arc<Recognition>,
    /// The input's columns that windows hold.
    columns: Vec<usize>,
    conditions: Conditions,
    matcher: Matcher,
    measures: Measures,
}

impl Recognizer {
    pub fn new(
        recognition: Arc<Recognition>,
        input: &DFSchema,
        output: SchemaRef,
        props: &ExecutionProps,
    ) -> Result<Self> {
        let columns = recognition.held_columns(input);
        let held = project(input, &columns)?;
        let conditions = Conditions::new(&recognition, &held, props)?;
        let matcher = Matcher::new(conditions.search(), &recognition.context).map_err(wrap)?;
        let measures = Measures::new(&recognition, &held, output, props)?;
        Ok(Self { recognition, columns, conditions, matcher, measures })
    }

    pub fn is_general(&self) -> bool {
        self.matcher.is_general()
    }

    /// `input` is sorted, first by its columns `keys`.
    pub fn run(
        self: Arc<Self>,
        mut input: SendableRecordBatchStream,
        keys: Vec<usize>,
        batch_rows: usize,
        memory: MemoryReservation,
        metrics: Metrics,
    ) -> impl Stream<Item = Result<RecordBatch>> + Send {
        async_try_stream(move |mut output| async move {
            let mut held = Held::new(&input.schema(), keys, self.columns.clone());
            let mut matcher = self.matcher.clone();
            let (lookback, lookahead) = self.recognition.reach();
            let (mut unread, mut found, mut is_last) = (None, Matches::default(), false);
            let time = metrics.baseline.elapsed_compute();
            while !is_last {
                is_last = fill(&mut held, WINDOW_BATCHES * batch_rows, &mut unread, &mut input).await?;
                let mut timer = time.timer();
                let Some(rows) = held.rows()? else { break };
                let loaded = self.conditions.load(rows.batch, rows.starts)?;
                let settled = loop {
                    let tests = matcher.tests();
                    let progress = loaded.advance(&mut matcher, is_last, lookahead, &mut found).map_err(wrap)?;
                    metrics.tests.add((matcher.tests() - tests) as usize);
                    metrics.matches.add(found.len());
                    for batch in self.measures.batches(&rows, &found, batch_rows)? {
                        let batch = batch?.record_output(&metrics.baseline);
                        timer.stop();
                        output.emit(batch).await;
                        timer.restart();
                    }
                    if !progress.has_more {
                        break progress.settled;
                    }
                };
                let dropped = settled.saturating_sub(lookback);
                matcher.shift(dropped);
                self.reserve(held.shift(dropped)?, &memory)?;
            }
            Ok(())
        })
    }

    /// Makes room for the next window, which has as many new rows again, and is copied once.
    fn reserve(&self, kept: Size, memory: &MemoryReservation) -> Result<()> {
        let row_bytes = ROW_BYTES + SLOT_BYTES * self.recognition.slots().count();
        if kept.rows < 1 << 30 && memory.try_resize(4 * kept.bytes + 2 * kept.rows * row_bytes).is_ok() {
            return Ok(());
        }
        Err(too_long(kept.rows))
    }
}

/// Adds about `rows` rows, first from what is `unread` of the last batch. Says whether the input has ended.
async fn fill(
    held: &mut Held,
    rows: usize,
    unread: &mut Option<RecordBatch>,
    input: &mut SendableRecordBatchStream,
) -> Result<bool> {
    while !held.is_full(rows) {
        let batch = if unread.is_some() { unread.take() } else { input.try_next().await? };
        let Some(batch) = batch else { return Ok(true) };
        let length = batch.num_rows().min(rows);
        if length > 0 {
            held.push(&batch.slice(0, length))?;
        }
        *unread = (length < batch.num_rows()).then(|| batch.slice(length, batch.num_rows() - length));
    }
    Ok(false)
}

fn too_long(rows: usize) -> DataFusionError {
    let cause = format!("a row pattern must hold more than {rows} rows at once, which do not fit in the memory budget");
    wrap(Error::limit(cause).fix("bound its repeats, as in A{1,1000}, add WITHIN, or raise --memory"))
}
