//! A stable sort of rows by (entity, time), within the memory budget.
//!
//! Rows are sorted block by block as they arrive, and the blocks are woven together at the end. Whenever they fill
//! their share of memory they are woven into a run on disk, and then the runs are merged in the same way.

mod block;
mod keyed;
mod runs;
mod weave;

use std::mem;

use arrow::array::RecordBatch;
use markhive_archive::Scratch;
use markhive_files::Shape;
use markhive_types::{Context, Result, gallop};
use rayon::prelude::*;

use self::keyed::Keyed;
use self::runs::{Merge, Run};
use self::weave::Weave;

const BLOCK_ROWS: usize = 64 << 10;
const BLOCK_BYTES: usize = 4 << 20;
/// The most that planning a weave needs for each row.
const PLAN_BYTES: usize = 64;
/// This bounds the number of open files.
const MOST_RUNS_MERGED: usize = 64;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Reads all the batches, which have the shape's schema and no null keys, and gives their rows in order.
pub(super) fn sort(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    shape: &Shape,
    scratch: Scratch,
    context: &Context,
) -> Result<Batches> {
    let mut sorter = Sorter {
        shape,
        scratch,
        context,
        // The reader and the segment writer need the rest.
        memory: context.memory() / 3,
        block_bytes: BLOCK_BYTES.min(context.memory() / 256),
        filling: Vec::new(),
        filled: (0, 0),
        unsorted: Vec::new(),
        sorted: Vec::new(),
        held: 0,
        runs: Vec::new(),
    };
    for batch in batches {
        context.check_cancelled()?;
        sorter.push(&Keyed::new(batch?, shape))?;
    }
    sorter.finish()
}

/// How many blocks are worked on at once.
fn in_flight() -> usize {
    (2 * rayon::current_num_threads()).min(16)
}

/// Whether so many rows and bytes make a block. Adding to one that is half full would only copy it.
fn is_enough(rows: usize, bytes: usize, block_bytes: usize) -> bool {
    2 * rows >= BLOCK_ROWS || 2 * bytes >= block_bytes
}

fn cost(block: &Keyed) -> usize {
    block.bytes(0..block.len()) + block.len() * PLAN_BYTES
}

struct Sorter<'a> {
    shape: &'a Shape,
    scratch: Scratch,
    context: &'a Context,
    memory: usize,
    block_bytes: usize,
    /// The parts of the next block, and their rows and bytes.
    filling: Vec<Keyed>,
    filled: (usize, usize),
    unsorted: Vec<Vec<Keyed>>,
    sorted: Vec<Keyed>,
    /// The cost of all those.
    held: usize,
    /// Oldest first, each with the number of merges that made it.
    runs: Vec<(Run, u32)>,
}

impl Sorter<'_> {
    fn push(&mut self, batch: &Keyed) -> Result<()> {
        // Many tiny batches take more memory than their rows do.
        const MOST_PARTS: usize = 256;
        let mut start = 0;
        while start < batch.len() {
            let fits = |row| row - start < BLOCK_ROWS && batch.bytes(start..row + 1) <= self.block_bytes;
            let end = gallop(start + 1, batch.len(), fits);
            let part = batch.slice(start..end, self.shape);
            self.held += cost(&part);
            self.filled = (self.filled.0 + part.len(), self.filled.1 + batch.bytes(start..end));
            self.filling.push(part);
            start = end;
            if is_enough(self.filled.0, self.filled.1, self.block_bytes) || self.filling.len() == MOST_PARTS {
                self.end_block();
            }
            if self.held >= self.memory {
                self.spill()?;
            } else if self.unsorted.len() >= in_flight() {
                self.sort_blocks()?;
            }
        }
        Ok(())
    }

    fn end_block(&mut self) {
        self.unsorted.extend(Some(mem::take(&mut self.filling)).filter(|parts| !parts.is_empty()));
        self.filled = (0, 0);
    }

    fn sort_blocks(&mut self) -> Result<()> {
        let blocks = mem::take(&mut self.unsorted).into_par_iter().map(|parts| block::sort_block(parts, self.shape));
        self.sorted.extend(blocks.collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    fn weave(&mut self) -> Result<Weave> {
        self.end_block();
        self.sort_blocks()?;
        self.held = 0;
        Ok(Weave::new(mem::take(&mut self.sorted), self.block_bytes))
    }

    fn spill(&mut self) -> Result<()> {
        let run = Run::write(self.weave()?, self.shape, &self.scratch, self.context)?;
        self.runs.push((run, 0));
        // Merging runs of like length as they pile up writes each row only logarithmically often.
        while let Some(first) = self.runs.len().checked_sub(self.fan_in())
            && self.runs[first].1 == self.runs[self.runs.len() - 1].1
        {
            self.merge_from(first)?;
        }
        Ok(())
    }

    /// How many runs can be merged at once.
    fn fan_in(&self) -> usize {
        let batch_cost = self.runs.iter().map(|(run, _)| run.batch_cost).max().unwrap_or(0);
        (self.memory / batch_cost.max(1)).clamp(2, MOST_RUNS_MERGED)
    }

    fn merge_from(&mut self, first: usize) -> Result<()> {
        let merges = self.runs[first].1 + 1;
        let merge = Merge::new(self.runs.drain(first..).map(|(run, _)| run), self.shape, self.block_bytes)?;
        self.runs.push((Run::write(merge, self.shape, &self.scratch, self.context)?, merges));
        Ok(())
    }

    fn finish(mut self) -> Result<Batches> {
        if self.runs.is_empty() {
            return Ok(Box::new(self.weave()?));
        }
        self.spill()?;
        while self.runs.len() > self.fan_in() {
            let merged = self.fan_in().min(self.runs.len() + 1 - self.fan_in());
            self.merge_from(self.runs.len() - merged)?;
        }
        Ok(Box::new(Merge::new(self.runs.into_iter().map(|(run, _)| run), self.shape, self.block_bytes)?))
    }
}
