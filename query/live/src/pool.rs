//! Rows of past batches, by number.

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_empty_array};
use arrow::compute::interleave;
use arrow::datatypes::SchemaRef;
use markhive_types::{Error, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{row_bytes, saved};

/// What a column of a batch costs beside its values.
const COLUMN_BYTES: usize = 256;
/// A pool may grow by so much before it is worth compacting.
const SLACK_BYTES: usize = 128 << 10;

/// Numbers rows in order of arrival. Its owner says from time to time which of them it still needs.
pub struct Pool {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// The number of each batch's first row.
    firsts: Vec<u32>,
    rows: u32,
    bytes: usize,
    kept_bytes: usize,
}

/// Where some rows are, for [`Pool::column`].
pub struct Places {
    batches: Vec<usize>,
    /// Each an index into `batches`, and a row.
    rows: Vec<(usize, usize)>,
}

/// The number that each kept row has after [`Pool::keep`].
pub struct Renumbering(Vec<u32>);

impl Renumbering {
    #[inline]
    pub fn of(&self, row: u32) -> u32 {
        self.0[row as usize]
    }
}

impl Pool {
    pub fn new(schema: SchemaRef) -> Self {
        Self { schema, batches: Vec::new(), firsts: Vec::new(), rows: 0, bytes: 0, kept_bytes: 0 }
    }

    /// The number that the next row will get.
    pub fn end(&self) -> u32 {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Adds so many rows, and gives the number of the first.
    pub fn push(&mut self, columns: Vec<ArrayRef>, rows: usize) -> Result<u32> {
        let first = self.rows;
        if rows > 0 {
            let end = u32::try_from(first as usize + rows);
            self.rows = end.map_err(|_| Error::limit("a statement holds more than four billion rows"))?;
            let batch = self.batch(columns, rows)?;
            // A row with no columns still costs its owner something.
            self.bytes += row_bytes(&batch) + 4 * rows + COLUMN_BYTES * (1 + batch.num_columns());
            self.firsts.push(first);
            self.batches.push(batch);
        }
        Ok(first)
    }

    /// A row's batch, and its place there.
    #[inline]
    pub fn find(&self, row: u32) -> (&RecordBatch, usize) {
        let (batch, place) = self.locate(row);
        (&self.batches[batch], place)
    }

    #[inline]
    fn locate(&self, row: u32) -> (usize, usize) {
        let batch = self.firsts.partition_point(|&first| first <= row) - 1;
        (batch, (row - self.firsts[batch]) as usize)
    }

    pub fn places(&self, rows: impl Iterator<Item = u32>) -> Places {
        let mut rows: Vec<_> = rows.map(|row| self.locate(row)).collect();
        if self.batches.len() <= rows.len() {
            return Places { batches: (0..self.batches.len()).collect(), rows };
        }
        // Arrow looks at every batch that it is given.
        let batches = rows.iter_mut().enumerate().map(|(at, (batch, _))| std::mem::replace(batch, at)).collect();
        Places { batches, rows }
    }

    pub fn column(&self, column: usize, places: &Places) -> Result<ArrayRef> {
        if places.rows.is_empty() {
            return Ok(new_empty_array(self.schema.field(column).data_type()));
        }
        let arrays = places.batches.iter().map(|&batch| self.batches[batch].column(column).as_ref());
        interleave(&arrays.collect::<Vec<&dyn Array>>(), &places.rows).map_err(Error::limit)
    }

    /// A copy of these rows.
    pub fn gather(&self, rows: impl Iterator<Item = u32>) -> Result<RecordBatch> {
        let places = self.places(rows);
        let columns = (0..self.schema.fields().len()).map(|column| self.column(column, &places));
        self.batch(columns.collect::<Result<_>>()?, places.rows.len())
    }

    /// Drops the rows that are not `wanted`. The others keep their order.
    pub fn keep(&mut self, wanted: &[bool]) -> Result<Renumbering> {
        let kept = self.gather((0..self.rows).filter(|&row| wanted[row as usize]))?;
        *self = Self::of(kept)?;
        let number = |count: &mut u32, &is_wanted: &bool| Some(std::mem::replace(count, *count + u32::from(is_wanted)));
        Ok(Renumbering(wanted.iter().scan(0, number).collect()))
    }

    fn of(rows: RecordBatch) -> Result<Self> {
        let mut pool = Self::new(rows.schema());
        pool.push(rows.columns().to_vec(), rows.num_rows())?;
        pool.kept_bytes = pool.bytes;
        Ok(pool)
    }

    fn batch(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options).map_err(Error::invalid)
    }

    /// Takes up saved rows, whose columns may have been widened since.
    pub fn restore(&mut self, saved: Self) -> Result<()> {
        let rows = saved.gather(0..saved.rows)?;
        if rows.num_columns() != self.schema.fields().len() {
            return Err(saved::damaged());
        }
        let columns = rows.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| arrow::compute::cast(column, field.data_type()));
        let columns = columns.collect::<Result<_, _>>().map_err(|_| saved::damaged())?;
        *self = Self::of(self.batch(columns, rows.num_rows())?)?;
        Ok(())
    }
}

/// Whether the pools have grown enough to pay for a [`Pool::keep`] of each, and for a walk through so much other state.
pub fn are_loose(pools: &[Pool], other_bytes: usize) -> bool {
    let sum = |bytes: fn(&Pool) -> usize| pools.iter().map(bytes).sum::<usize>();
    sum(|pool| pool.bytes) > 3 * sum(|pool| pool.kept_bytes) + other_bytes / 2 + SLACK_BYTES
}

impl Serialize for Pool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        saved::rows::serialize(&self.gather(0..self.rows).map_err(serde::ser::Error::custom)?, serializer)
    }
}

impl<'a> Deserialize<'a> for Pool {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Self::of(saved::rows::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
