//! The rows that the search holds: those that it has not settled, some before them, and new ones.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, make_comparator, new_null_array};
use arrow::compute::{SortOptions, concat, concat_batches, take_arrays};
use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::common::float_semantics::normalize_floats;
use markhive_types::gallop;

use super::columns::batch_of;

/// So many new bytes fill a window, however few rows they are.
const FULL_BYTES: usize = 4 << 20;

/// A window's rows, in one piece.
pub struct Rows<'a> {
    pub batch: &'a RecordBatch,
    /// The rows that begin a partition.
    pub starts: &'a [usize],
    /// The keys of the partition before the first of `starts`, then those of each that starts.
    pub keys: &'a [ArrayRef],
}

impl Rows<'_> {
    /// Where in `keys` the partition of each of these rows is. They must be in order.
    pub fn partitions(&self, rows: &[u32]) -> UInt32Array {
        let mut partitions = Vec::with_capacity(rows.len());
        for (partition, &end) in self.starts.iter().enumerate() {
            let end = gallop(partitions.len(), rows.len(), |at| (rows[at] as usize) < end);
            partitions.resize(end, partition as u32);
        }
        partitions.resize(rows.len(), self.starts.len() as u32);
        partitions.into()
    }
}

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub rows: usize,
    pub bytes: usize,
}

/// Keys are held once for each partition, since they are often text, which is slow to copy.
pub struct Held {
    key_columns: Vec<usize>,
    columns: Vec<usize>,
    pieces: Vec<RecordBatch>,
    starts: Vec<usize>,
    /// [`Rows::keys`], in pieces, none of them empty.
    keys: Vec<Vec<ArrayRef>>,
    has_begun: bool,
    /// What the last window left.
    kept: Size,
    new: Size,
}

impl Held {
    /// Holds `columns` of rows that are sorted by `key_columns`.
    pub fn new(input: &Schema, key_columns: Vec<usize>, columns: Vec<usize>) -> Self {
        let no_keys = key_columns.iter().map(|&key| new_null_array(input.field(key).data_type(), 1)).collect();
        Self {
            key_columns,
            columns,
            pieces: Vec::new(),
            starts: Vec::new(),
            keys: vec![no_keys],
            has_begun: false,
            kept: Size::default(),
            new: Size::default(),
        }
    }

    /// The batch must have a row.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let keys: Vec<_> = self.key_columns.iter().map(|&key| normalize_floats(batch.column(key))).collect();
        let starts = self.starts_in(&keys, batch.num_rows())?;
        if !starts.is_empty() {
            self.starts.extend(starts.iter().map(|&start| self.kept.rows + self.new.rows + start as usize));
            self.keys.push(take_arrays(&keys, &UInt32Array::from(starts), None)?);
        }
        let piece = batch.project(&self.columns)?;
        self.new = Size { rows: self.new.rows + piece.num_rows(), bytes: self.new.bytes + bytes(&piece)? };
        self.pieces.push(piece);
        self.has_begun = true;
        Ok(())
    }

    /// Equal keys lie together, so most need no look.
    fn starts_in(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        let (mut starts, mut is_new, mut comparators) = (Vec::new(), !self.has_begun, Vec::new());
        for (key, open) in keys.iter().zip(&self.keys[self.keys.len() - 1]) {
            is_new |= make_comparator(open, key, SortOptions::default())?(open.len() - 1, 0).is_ne();
            comparators.push(make_comparator(key, key, SortOptions::default())?);
        }
        let mut start = 0;
        while start < rows {
            starts.extend((start > 0 || is_new).then_some(start as u32));
            start = gallop(start + 1, rows, |row| comparators.iter().all(|compare| compare(start, row).is_eq()));
        }
        Ok(starts)
    }

    /// Each window reads the kept rows again. It waits for as many new ones, so that the work stays linear.
    pub fn is_full(&self, rows: usize) -> bool {
        self.new.rows >= self.kept.rows && (self.new.rows >= rows || self.new.bytes >= FULL_BYTES)
    }

    /// `None` if there are no rows.
    pub fn rows(&mut self) -> Result<Option<Rows<'_>>> {
        if self.pieces.len() > 1 {
            self.pieces = vec![concat_batches(self.pieces[0].schema_ref(), &self.pieces)?];
        }
        let column = |key: usize| concat(&self.keys.iter().map(|piece| piece[key].as_ref()).collect::<Vec<_>>());
        self.keys = vec![(0..self.key_columns.len()).map(column).collect::<Result<_, _>>()?];
        Ok(self.pieces.first().map(|batch| Rows { batch, starts: &self.starts, keys: &self.keys[0] }))
    }

    /// Drops the first of the [`Self::rows`], and says what is left.
    pub fn shift(&mut self, rows: usize) -> Result<Size> {
        let ended = self.starts.partition_point(|&start| start < rows);
        self.starts.drain(..ended);
        self.starts.iter_mut().for_each(|start| *start -= rows);
        self.keys[0].iter_mut().for_each(|key| *key = tail(key, ended));
        (self.kept, self.new) = (Size::default(), Size::default());
        if let Some(batch) = self.pieces.pop().filter(|batch| batch.num_rows() > rows) {
            let columns = batch.columns().iter().map(|column| tail(column, rows)).collect();
            let kept = batch_of(batch.schema(), columns, batch.num_rows() - rows)?;
            self.kept = Size { rows: kept.num_rows(), bytes: bytes(&kept)? };
            self.pieces.push(kept);
        }
        Ok(self.kept)
    }
}

/// A copy of string views would keep the text of every row that was ever beside them.
fn tail(column: &ArrayRef, from: usize) -> ArrayRef {
    let tail = column.slice(from, column.len() - from);
    tail.as_string_view_opt().map_or_else(|| tail.clone(), |views| Arc::new(views.gc()))
}

fn bytes(batch: &RecordBatch) -> Result<usize> {
    batch.columns().iter().map(|column| Ok(column.to_data().get_slice_memory_size()?)).sum()
}
