//! The rows of one entity that an event may still need.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::ScalarBuffer;
use markhive_explore::Cell;
use markhive_types::Result;
use markhive_windows::Held;

/// What a row's time, marks and cell take, with room for their lists to double.
const ROW_BYTES: usize = 32;

/// What events need to know of each row of a block.
pub struct Prepared {
    pub times: ScalarBuffer<i64>,
    /// Both are empty for sliding windows.
    pub opens: Vec<bool>,
    pub closes: Vec<bool>,
    pub cells: Vec<Cell>,
    pub arguments: Arc<[ArrayRef]>,
}

/// The measure's arguments for consecutive rows. They are never copied.
struct Chunk {
    rows: Range<usize>,
    arguments: Arc<[ArrayRef]>,
    /// The place of the first row in them.
    offset: usize,
    bytes: usize,
}

/// Rows are numbered from the entity's first.
#[derive(Default)]
pub struct HeldRows {
    pub is_all: bool,
    first: usize,
    times: Vec<i64>,
    opens: Vec<bool>,
    closes: Vec<bool>,
    cells: Vec<Cell>,
    chunks: VecDeque<Chunk>,
    chunk_bytes: usize,
}

impl HeldRows {
    pub fn view(&self) -> Held<'_> {
        Held { first: self.first, times: &self.times, opens: &self.opens, closes: &self.closes, is_all: self.is_all }
    }

    pub fn bytes(&self) -> usize {
        self.times.len() * ROW_BYTES + self.chunk_bytes
    }

    pub fn push(&mut self, block: &Prepared, rows: Range<usize>) {
        let next = self.first + self.times.len();
        self.times.extend_from_slice(&block.times[rows.clone()]);
        self.opens.extend_from_slice(block.opens.get(rows.clone()).unwrap_or_default());
        self.closes.extend_from_slice(block.closes.get(rows.clone()).unwrap_or_default());
        self.cells.extend_from_slice(&block.cells[rows.clone()]);
        let bytes_of = |values: &ArrayRef| match values.data_type().primitive_width() {
            Some(width) => width * rows.len(),
            None => values.get_buffer_memory_size() * rows.len() / values.len(),
        };
        let (bytes, arguments) = (block.arguments.iter().map(bytes_of).sum(), block.arguments.clone());
        self.chunk_bytes += bytes;
        self.chunks.push_back(Chunk { rows: next..next + rows.len(), arguments, offset: rows.start, bytes });
    }

    /// Lets go of the rows before this one, once they are at least half, so that each is moved about once.
    pub fn forget(&mut self, row: usize) {
        while let Some(chunk) = self.chunks.pop_front_if(|chunk| chunk.rows.end <= row) {
            self.chunk_bytes -= chunk.bytes;
        }
        let count = row - self.first;
        if 2 * count >= self.times.len() {
            self.times.drain(..count);
            self.opens.drain(..count.min(self.opens.len()));
            self.closes.drain(..count.min(self.closes.len()));
            self.cells.drain(..count);
            self.first = row;
        }
    }

    /// Makes ready for another entity.
    pub fn clear(&mut self) {
        self.forget(self.first + self.times.len());
        (self.first, self.is_all) = (0, false);
    }

    /// Gives `visit` these rows a stretch at a time: their arguments and their places in those, their times and their cells.
    #[inline]
    pub fn each(
        &self,
        mut rows: Range<usize>,
        mut visit: impl FnMut(&[ArrayRef], Range<usize>, &[i64], &[Cell]) -> Result<()>,
    ) -> Result<()> {
        let mut next = self.chunks.partition_point(|chunk| chunk.rows.end <= rows.start);
        while !rows.is_empty() {
            let chunk = &self.chunks[next];
            let (offset, count) =
                (chunk.offset + rows.start - chunk.rows.start, rows.end.min(chunk.rows.end) - rows.start);
            let own = rows.start - self.first..rows.start - self.first + count;
            visit(&chunk.arguments, offset..offset + count, &self.times[own.clone()], &self.cells[own])?;
            (rows.start, next) = (rows.start + count, next + 1);
        }
        Ok(())
    }
}
