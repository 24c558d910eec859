//! Runs several parts' workers at once, and gives their batches in order. Each runs ahead only by its share of memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::array::{Array, ArrayRef, RecordBatch};
use markhive_types::{Context, Result};
use rayon::prelude::*;

use super::Plan;
use super::source::{Part, readers};
use super::worker::Worker;

/// What an array takes besides its values, roughly.
const ARRAY_BYTES: usize = 160;

struct Lane {
    /// `None` once it has ended.
    worker: Option<Worker>,
    ready: VecDeque<Result<RecordBatch>>,
    /// Of the batches that it has made since it last had none.
    bytes: usize,
}

pub struct Lanes {
    plan: Arc<Plan>,
    /// `None` until the first batch is asked for.
    waiting: Option<std::vec::IntoIter<Part>>,
    lanes: VecDeque<Lane>,
    held_bytes: Arc<AtomicUsize>,
    context: Context,
}

impl Lanes {
    pub fn new(plan: Arc<Plan>, context: Context) -> Self {
        Self { plan, waiting: None, lanes: VecDeque::new(), held_bytes: Arc::default(), context }
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(lane) = self.lanes.front_mut() {
                if let Some(batch) = lane.ready.pop_front() {
                    return batch.map(Some);
                }
                lane.bytes = 0;
                if lane.worker.is_none() {
                    self.lanes.pop_front();
                    continue;
                }
            }
            let (width, parts) = (readers(&self.context), self.waiting.take());
            let parts =
                self.waiting.insert(parts.map_or_else(|| self.plan.parts(&self.context).map(Vec::into_iter), Ok)?);
            for part in parts.take(width - self.lanes.len()) {
                let worker = Worker::new(self.plan.clone(), part, self.held_bytes.clone(), self.context.clone());
                self.lanes.push_back(Lane { worker: Some(worker), ready: VecDeque::new(), bytes: 0 });
            }
            if self.lanes.is_empty() {
                return Ok(None);
            }
            let share = self.context.memory() / 8 / width;
            self.lanes.par_iter_mut().with_max_len(1).for_each(|lane| lane.fill(share));
        }
    }
}

impl Iterator for Lanes {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

impl Lane {
    fn fill(&mut self, share: usize) {
        while self.bytes < share
            && let Some(worker) = &mut self.worker
        {
            let next = worker.next_batch().transpose();
            match &next {
                Some(Ok(batch)) => self.bytes += batch.columns().iter().map(bytes_of).sum::<usize>(),
                _ => self.worker = None,
            }
            self.ready.extend(next);
        }
    }
}

/// Columns share buffers, so each counts only its own stretch.
fn bytes_of(column: &ArrayRef) -> usize {
    let whole = || column.to_data().get_slice_memory_size().unwrap_or_else(|_| column.get_buffer_memory_size());
    ARRAY_BYTES + column.data_type().primitive_width().map_or_else(whole, |width| width * column.len())
}
