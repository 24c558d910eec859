//! Reads the held input into memory, or into a spill file that is read back in chunks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use arrow::array::{Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::concat_batches;
use datafusion::common::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, SpillFile, TaskContext};
use datafusion::physical_plan::metrics::SpillMetrics;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{EmptyRecordBatchStream, SpillManager};
use futures::{StreamExt, TryStreamExt, stream};

use super::condition::Condition;
use super::index::Index;

/// A chunk that costs no more has under 2 GiB of values, as Arrow's offsets require.
const LARGEST_CHUNK: u64 = u32::MAX as u64;
/// Spilled batches are small, since a chunk must take at least one.
const SPILLED_ROWS: usize = 2048;

/// The held input, shared by all partitions.
pub(super) struct Held {
    pub rows: HeldRows,
    /// A bit for each row: whether it has matched.
    matched: Vec<AtomicU64>,
    probing: AtomicUsize,
    _memory: MemoryReservation,
}

pub(super) enum HeldRows {
    Indexed(Box<Index>),
    Spilled(Spill),
}

impl Held {
    pub async fn read(
        input: SendableRecordBatchStream,
        condition: Arc<Condition>,
        partitions: usize,
        context: Arc<TaskContext>,
        metrics: SpillMetrics,
    ) -> Result<Self> {
        let mut chunks = Chunks::new(input, 2, &context);
        let batches = chunks.fill(&condition).await?;
        let (count, rows) = match chunks.waiting.take() {
            None => {
                let index = Index::new(concat_batches(&chunks.input.schema(), &batches)?, &condition)?;
                // Half of the cost was for building.
                chunks.memory.shrink(chunks.memory.size() / 2);
                (index.batch.num_rows(), HeldRows::Indexed(index.into()))
            }
            Some(waiting) => {
                let read = stream::iter(batches.into_iter().chain([waiting]).map(Ok));
                let schema = chunks.input.schema();
                let all = Box::pin(RecordBatchStreamAdapter::new(schema, read.chain(chunks.input)));
                let spill = Spill::write(all, &context, metrics).await?;
                chunks.memory.free();
                (spill.rows, HeldRows::Spilled(spill))
            }
        };
        chunks.memory.try_grow(count / 8)?;
        let matched = (0..count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Ok(Self { rows, matched, probing: partitions.into(), _memory: chunks.memory })
    }

    pub fn mark(&self, row: usize) {
        let (word, bit) = (&self.matched[row / 64], 1 << (row % 64));
        // Reading first keeps the partitions from fighting over the cache line.
        if word.load(Ordering::Relaxed) & bit == 0 {
            word.fetch_or(bit, Ordering::Relaxed);
        }
    }

    /// Each partition calls this when it has probed. The last one learns which rows matched.
    pub fn leave(&self) -> Option<BooleanBuffer> {
        (self.probing.fetch_sub(1, Ordering::AcqRel) == 1).then(|| {
            let words: Vec<_> = self.matched.iter().map(|word| word.load(Ordering::Relaxed).to_le()).collect();
            BooleanBuffer::new(words.into(), 0, self.matched.len() * 64)
        })
    }
}

/// Cuts a stream into chunks that can be indexed within a share of the memory pool.
pub(super) struct Chunks {
    input: SendableRecordBatchStream,
    /// The batch that did not fit in the last chunk.
    waiting: Option<RecordBatch>,
    budget: usize,
    /// Kept from chunk to chunk, so that operators above cannot starve the join halfway.
    memory: MemoryReservation,
}

impl Chunks {
    /// A chunk takes at most one of `shares` equal parts of the pool.
    pub fn new(input: SendableRecordBatchStream, shares: usize, context: &TaskContext) -> Self {
        let budget = match context.memory_pool().memory_limit() {
            MemoryLimit::Finite(limit) => LARGEST_CHUNK.min((limit / shares) as u64),
            _ => LARGEST_CHUNK,
        };
        let memory = MemoryConsumer::new("IntervalJoinExec").register(context.memory_pool());
        Self { input, waiting: None, budget: budget as usize, memory }
    }

    pub async fn next(&mut self, condition: &Condition) -> Result<Option<Index>> {
        let mut batches = self.fill(condition).await?;
        if batches.is_empty() {
            let Some(batch) = self.waiting.take() else { return Ok(None) };
            self.memory.try_resize(cost(&batch, condition)?)?;
            batches.push(batch);
        }
        let batch = concat_batches(&self.input.schema(), &std::mem::take(&mut batches))?;
        Index::new(batch, condition).map(Some)
    }

    async fn fill(&mut self, condition: &Condition) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut bytes) = (Vec::new(), 0);
        loop {
            if self.waiting.is_none() {
                self.waiting = self.input.try_next().await?;
            }
            let Some(batch) = &self.waiting else { return Ok(batches) };
            bytes += cost(batch, condition)?;
            if bytes > self.budget || bytes > self.memory.size() && self.memory.try_resize(bytes).is_err() {
                return Ok(batches);
            }
            batches.extend(self.waiting.take());
        }
    }
}

/// Values count twice, since they are copied into one batch.
fn cost(batch: &RecordBatch, condition: &Condition) -> Result<usize> {
    let mut bytes = batch.num_rows() * Index::bytes_per_row(condition);
    for column in batch.columns() {
        bytes += 2 * column.to_data().get_slice_memory_size()?;
    }
    Ok(bytes)
}

/// Rows on disk, which can be read any number of times, always in the same batches.
pub(super) struct Spill {
    manager: SpillManager,
    file: Option<Arc<dyn SpillFile>>,
    pub rows: usize,
}

impl Spill {
    pub async fn write(
        mut input: SendableRecordBatchStream,
        context: &TaskContext,
        metrics: SpillMetrics,
    ) -> Result<Self> {
        let manager = SpillManager::new(context.runtime_env(), metrics, input.schema());
        let mut file = manager.create_in_progress_file("an interval join")?;
        let mut rows = 0;
        while let Some(batch) = input.try_next().await? {
            for part in slices(&batch, SPILLED_ROWS) {
                file.append_batch_async(&part).await?;
            }
            rows += batch.num_rows();
            tokio::task::yield_now().await;
        }
        Ok(Self { file: file.finish_async().await?, manager, rows })
    }

    pub fn read(&self) -> Result<SendableRecordBatchStream> {
        match &self.file {
            Some(file) => self.manager.read_spill_as_stream_unbuffered(Arc::clone(file), None),
            None => Ok(Box::pin(EmptyRecordBatchStream::new(Arc::clone(self.manager.schema())))),
        }
    }
}

pub(super) fn slices(batch: &RecordBatch, most_rows: usize) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(most_rows)
        .map(move |first| batch.slice(first, most_rows.min(batch.num_rows() - first)))
}
