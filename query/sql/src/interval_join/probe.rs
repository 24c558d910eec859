//! Joins one partition of the probe input with the held input.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanBufferBuilder, RecordBatch, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::FilterBuilder;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::{DataFusionError, JoinSide, JoinType, Result};
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, TryEmitter};
use datafusion::physical_plan::metrics::{BaselineMetrics, RecordOutput, SpillMetrics};
use futures::TryStreamExt;
use tokio::task::coop::consume_budget;

use super::condition::Condition;
use super::held::{Chunks, Held, HeldRows, Spill, slices};
use super::index::Index;
use super::maxima::Maxima;
use super::output::{Alone, Layout, gives_pairs};

pub(super) struct Probe {
    pub condition: Arc<Condition>,
    pub kind: JoinType,
    pub layout: Layout,
    pub partitions: usize,
    pub context: Arc<TaskContext>,
    pub metrics: BaselineMetrics,
    pub output: TryEmitter<RecordBatch, DataFusionError>,
}

/// A chunk of the held input, as one partition sees it.
struct Chunk<'a> {
    held: &'a Held,
    index: &'a Index,
    first_row: usize,
    /// Where one match settles a held row, the partition retires it from its own copy.
    highs: Cow<'a, Maxima>,
}

impl<'a> Chunk<'a> {
    fn new(held: &'a Held, index: &'a Index, first_row: usize) -> Self {
        Self { held, index, first_row, highs: Cow::Borrowed(&index.highs) }
    }
}

/// Positions in the index, and the probe rows that they match.
type Pairs = (UInt32Array, UInt32Array);

impl Probe {
    pub async fn run(mut self, held: &Held, mut input: SendableRecordBatchStream, spills: SpillMetrics) -> Result<()> {
        match &held.rows {
            HeldRows::Indexed(index) if index.rows.is_empty() && self.alone(JoinSide::Right).is_none() => {}
            HeldRows::Indexed(index) => {
                let mut chunk = Chunk::new(held, index, 0);
                while let Some(batch) = input.try_next().await? {
                    let mut matched = unmatched(&batch);
                    self.join(&mut chunk, &batch, &mut matched).await?;
                    self.give_alone(JoinSide::Right, &batch, matched.finish()).await?;
                }
            }
            HeldRows::Spilled(spill) => {
                let probe = Spill::write(input, &self.context, spills).await?;
                self.join_spilled(held, spill, &probe).await?;
            }
        }
        match held.leave() {
            Some(matched) if self.alone(JoinSide::Left).is_some() => self.give_held(&held.rows, matched).await,
            _ => Ok(()),
        }
    }

    fn alone(&self, side: JoinSide) -> Option<Alone> {
        Alone::of(self.kind, side)
    }

    /// Reads the probe rows once for each chunk. Partitions never wait for each other, so each has its own chunks.
    async fn join_spilled(&mut self, held: &Held, spill: &Spill, probe: &Spill) -> Result<()> {
        let memory = MemoryConsumer::new("IntervalJoinExec").register(self.context.memory_pool());
        memory.try_grow(probe.rows / 8)?;
        let mut matched = Vec::new();
        let mut chunks = Chunks::new(spill.read()?, 2 * self.partitions, &self.context);
        let mut first_row = 0;
        while let Some(index) = chunks.next(&self.condition).await? {
            let mut chunk = Chunk::new(held, &index, first_row);
            first_row += index.batch.num_rows();
            let mut batches = probe.read()?;
            let mut number = 0;
            while let Some(batch) = batches.try_next().await? {
                if number == matched.len() {
                    matched.push(unmatched(&batch));
                }
                self.join(&mut chunk, &batch, &mut matched[number]).await?;
                if first_row == spill.rows {
                    self.give_alone(JoinSide::Right, &batch, matched[number].finish()).await?;
                }
                number += 1;
            }
        }
        Ok(())
    }

    async fn join(
        &mut self,
        chunk: &mut Chunk<'_>,
        batch: &RecordBatch,
        matched: &mut BooleanBufferBuilder,
    ) -> Result<()> {
        let clock = self.metrics.elapsed_compute().clone();
        let mut candidates = {
            let _timer = clock.timer();
            chunk.index.candidates(batch, &self.condition)?
        };
        let mut row = 0;
        while row < batch.num_rows() {
            let timer = clock.timer();
            let pairs = self.next_pairs(&chunk.highs, &mut candidates, &mut row, matched);
            let pairs = self.passing_residual(chunk.index, batch, pairs)?;
            self.mark(chunk, matched, &pairs);
            let joined =
                gives_pairs(self.kind).then(|| gather(&self.layout, chunk.index, batch, &pairs)).transpose()?;
            timer.done();
            self.give(joined).await;
        }
        Ok(())
    }

    /// Takes a batch of pairs out of the candidates, from `row` on.
    fn next_pairs(
        &self,
        highs: &Maxima,
        candidates: &mut [(Range<u32>, i64)],
        row: &mut usize,
        matched: &BooleanBufferBuilder,
    ) -> Pairs {
        let limit = self.context.session_config().batch_size();
        let one_settles = !gives_pairs(self.kind) && self.alone(JoinSide::Right).is_some();
        let first_settles = one_settles && self.condition.residual.is_none();
        let (mut positions, mut rows) = (Vec::with_capacity(limit), Vec::with_capacity(limit));
        while let Some((range, least)) = candidates.get_mut(*row).filter(|_| rows.len() < limit) {
            let mut from = if one_settles && matched.get_bit(*row) { range.end } else { range.start } as usize;
            while let Some(position) = highs.next(from, range.end as usize, *least) {
                if rows.len() == limit {
                    range.start = position as u32;
                    return (positions.into(), rows.into());
                }
                positions.push(position as u32);
                rows.push(*row as u32);
                from = if first_settles { range.end as usize } else { position + 1 };
            }
            *row += 1;
        }
        (positions.into(), rows.into())
    }

    fn passing_residual(&self, index: &Index, batch: &RecordBatch, pairs: Pairs) -> Result<Pairs> {
        let Some(residual) = self.condition.residual.as_ref().filter(|_| !pairs.0.is_empty()) else { return Ok(pairs) };
        let layout = Layout { schema: Arc::clone(residual.schema()), columns: residual.column_indices().to_vec() };
        let passes =
            residual.expression().evaluate(&gather(&layout, index, batch, &pairs)?)?.into_array(pairs.0.len())?;
        let passes = FilterBuilder::new(as_boolean_array(&passes)?).optimize().build();
        Ok((passes.filter(&pairs.0)?.as_primitive().clone(), passes.filter(&pairs.1)?.as_primitive().clone()))
    }

    fn mark(&self, chunk: &mut Chunk, matched: &mut BooleanBufferBuilder, (positions, rows): &Pairs) {
        if self.alone(JoinSide::Right).is_some() {
            rows.values().iter().for_each(|&row| matched.set_bit(row as usize, true));
        }
        if self.alone(JoinSide::Left).is_some() {
            for &position in positions.values() {
                chunk.held.mark(chunk.first_row + chunk.index.rows[position as usize] as usize);
                if !gives_pairs(self.kind) {
                    chunk.highs.to_mut().retire(position as usize);
                }
            }
        }
    }

    async fn give_held(&mut self, rows: &HeldRows, matched: BooleanBuffer) -> Result<()> {
        let mut first = 0;
        let mut next_bits = |batch: &RecordBatch| {
            first += batch.num_rows();
            matched.slice(first - batch.num_rows(), batch.num_rows())
        };
        match rows {
            HeldRows::Indexed(index) => {
                for batch in slices(&index.batch, self.context.session_config().batch_size()) {
                    self.give_alone(JoinSide::Left, &batch, next_bits(&batch)).await?;
                }
            }
            HeldRows::Spilled(spill) => {
                let mut batches = spill.read()?;
                while let Some(batch) = batches.try_next().await? {
                    self.give_alone(JoinSide::Left, &batch, next_bits(&batch)).await?;
                }
            }
        }
        Ok(())
    }

    async fn give_alone(&mut self, side: JoinSide, batch: &RecordBatch, matched: BooleanBuffer) -> Result<()> {
        let rows = self.alone(side).map(|which| self.layout.alone(which, side, batch, matched)).transpose()?;
        self.give(rows).await;
        Ok(())
    }

    /// Yields now and then even if there is nothing to give, so that the query can be cancelled.
    async fn give(&mut self, batch: Option<RecordBatch>) {
        if let Some(batch) = batch.filter(|batch| batch.num_rows() > 0) {
            self.output.emit(batch.record_output(&self.metrics)).await;
        }
        consume_budget().await;
    }
}

fn unmatched(batch: &RecordBatch) -> BooleanBufferBuilder {
    let mut bits = BooleanBufferBuilder::new(batch.num_rows());
    bits.append_n(batch.num_rows(), false);
    bits
}

fn gather(layout: &Layout, index: &Index, batch: &RecordBatch, (positions, rows): &Pairs) -> Result<RecordBatch> {
    let held_rows = match layout.columns.iter().any(|column| column.side == JoinSide::Left) {
        true => positions.unary(|position| index.rows[position as usize]),
        false => positions.clone(),
    };
    layout.pairs((&index.batch, &held_rows), (batch, rows))
}
