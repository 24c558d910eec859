//! The entity and the time of each row of a batch, and how many bytes its rows take.

use std::ops::Range;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use markhive_files::Shape;

use crate::events::keys::{Entity, Keys};

/// A batch, with its keys at hand.
pub(super) struct Keyed {
    pub batch: RecordBatch,
    keys: Keys,
    /// Of the text and binary columns.
    offsets: Vec<OffsetBuffer<i32>>,
    /// What a row takes besides those columns' values, on average.
    other_bytes: usize,
}

impl Keyed {
    pub fn new(batch: RecordBatch, shape: &Shape) -> Self {
        let keys = Keys::new(shape.entity.map(|key| batch.column(key)), shape.time.map(|key| batch.column(key)));
        let (mut offsets, mut other_bytes) = (Vec::new(), 1);
        for column in batch.columns() {
            match column.data_type() {
                DataType::Utf8 => offsets.push(column.as_string::<i32>().offsets().clone()),
                DataType::Binary => offsets.push(column.as_binary::<i32>().offsets().clone()),
                kind => {
                    let bytes = || column.to_data().get_slice_memory_size().unwrap_or(0).div_ceil(column.len().max(1));
                    other_bytes += kind.primitive_width().unwrap_or_else(bytes);
                }
            }
        }
        other_bytes += offsets.len() * size_of::<i32>();
        Self { batch, keys, offsets, other_bytes }
    }

    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    pub fn slice(&self, rows: Range<usize>, shape: &Shape) -> Self {
        // Measured again, a slice of a nested column would count all the values of the whole.
        Self { other_bytes: self.other_bytes, ..Self::new(self.batch.slice(rows.start, rows.len()), shape) }
    }

    #[inline]
    pub fn entity(&self, row: usize) -> Entity<'_> {
        self.keys.at(row).0
    }

    #[inline]
    pub fn time(&self, row: usize) -> i64 {
        self.keys.at(row).1
    }

    #[inline]
    pub fn key(&self, row: usize) -> (Entity<'_>, i64) {
        self.keys.at(row)
    }

    pub fn is_sorted(&self) -> bool {
        (0..self.len()).map(|row| self.key(row)).is_sorted()
    }

    #[inline]
    pub fn bytes(&self, rows: Range<usize>) -> usize {
        let values = self.offsets.iter().map(|offsets| (offsets[rows.end] - offsets[rows.start]) as usize);
        values.sum::<usize>() + rows.len() * self.other_bytes
    }
}
