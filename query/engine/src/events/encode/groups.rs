//! Cuts batches into row groups.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::concat;
use markhive_types::Result;

use super::unwritable;
use crate::events::segment::layout::GROUP_ROWS;

/// The rows of one row group, not yet copied together.
#[derive(Default)]
pub struct Group {
    batches: Vec<RecordBatch>,
    starts: Vec<usize>,
    pub rows: usize,
    pub bytes: usize,
}

impl Group {
    pub fn parts(&self, column: usize) -> impl Iterator<Item = &ArrayRef> {
        self.batches.iter().map(move |batch| batch.column(column))
    }

    /// The batch that holds a row, and the row's place in it.
    pub fn find_row(&self, row: usize) -> (&RecordBatch, usize) {
        let batch = self.starts.partition_point(|&start| start <= row) - 1;
        (&self.batches[batch], row - self.starts[batch])
    }

    pub fn column(&self, column: usize) -> Result<ArrayRef> {
        concat(&self.parts(column).map(AsRef::as_ref).collect::<Vec<_>>()).map_err(unwritable)
    }
}

pub struct Groups<I> {
    batches: std::iter::Fuse<I>,
    most_bytes: usize,
    /// What is left of a batch, and the bytes in each of its rows.
    rest: Option<(RecordBatch, usize)>,
}

impl<I: Iterator<Item = Result<RecordBatch>>> Groups<I> {
    pub fn new(batches: I, most_bytes: usize) -> Self {
        Self { batches: batches.fuse(), most_bytes, rest: None }
    }

    /// A row group for each thread, as far as they fit in `bytes`. None at the end.
    pub fn next_wave(&mut self, bytes: usize) -> Result<Vec<Group>> {
        let (mut wave, mut used) = (Vec::new(), 0);
        while wave.len() < rayon::current_num_threads() && used + self.most_bytes <= bytes {
            let Some(group) = self.next_group()? else { break };
            used += group.bytes;
            wave.push(group);
        }
        Ok(wave)
    }

    fn next_group(&mut self) -> Result<Option<Group>> {
        let mut group = Group::default();
        while group.rows < GROUP_ROWS && group.bytes < self.most_bytes {
            let Some((batch, row_bytes)) = self.next_batch()? else { break };
            let room = (GROUP_ROWS - group.rows).min((self.most_bytes - group.bytes).div_ceil(row_bytes));
            let rows = batch.num_rows().min(room);
            self.rest = (rows < batch.num_rows()).then(|| (batch.slice(rows, batch.num_rows() - rows), row_bytes));
            group.batches.push(batch.slice(0, rows));
            group.starts.push(group.rows);
            group.rows += rows;
            group.bytes += rows * row_bytes;
        }
        Ok((group.rows > 0).then_some(group))
    }

    fn next_batch(&mut self) -> Result<Option<(RecordBatch, usize)>> {
        if self.rest.is_some() {
            return Ok(self.rest.take());
        }
        let batch = self.batches.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)).transpose()?;
        Ok(batch.map(|batch| {
            let row_bytes = batch.columns().iter().map(|column| bytes_of(column)).sum::<usize>() / batch.num_rows();
            (batch, row_bytes.max(1))
        }))
    }
}

/// What the array's own rows take, though it may be a slice of a larger one.
fn bytes_of(array: &dyn Array) -> usize {
    let entries = |values: &dyn Array, offsets: &[i32]| {
        let (start, end) = (offsets[0] as usize, offsets[array.len()] as usize);
        size_of_val(offsets) + bytes_of(&values.slice(start, end - start))
    };
    if let Some(lists) = array.as_list_opt::<i32>() {
        entries(lists.values(), lists.value_offsets())
    } else if let Some(maps) = array.as_map_opt() {
        entries(maps.entries(), maps.value_offsets())
    } else if let Some(structs) = array.as_struct_opt() {
        structs.columns().iter().map(|column| bytes_of(column)).sum()
    } else {
        array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size())
    }
}
