//! The rows that some tags stand for.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use markhive_types::Result;
use serde::{Deserialize, Serialize};

use super::changes::{NONE, entry};
use crate::pool::{Pool, are_loose};

/// A row's number holds until the next [`Self::tidy`], even if its tag leaves.
#[derive(Serialize, Deserialize)]
pub struct Held {
    pool: Pool,
    /// By tag.
    rows: Vec<u32>,
    count: usize,
}

impl Held {
    pub fn new(schema: SchemaRef) -> Self {
        Self { pool: Pool::new(schema), rows: Vec::new(), count: 0 }
    }

    /// Adds rows that have no tags yet, and gives the number of the first.
    pub fn push(&mut self, rows: &RecordBatch) -> Result<u32> {
        self.pool.push(rows.columns().to_vec(), rows.num_rows())
    }

    /// Gives the row that the tag stood for until now.
    #[inline]
    pub fn put(&mut self, tag: u32, row: u32) -> Option<u32> {
        let old = self.take(tag);
        *entry(&mut self.rows, tag, NONE) = row;
        self.count += 1;
        old
    }

    #[inline]
    pub fn take(&mut self, tag: u32) -> Option<u32> {
        let row = self.rows.get_mut(tag as usize).filter(|row| **row != NONE)?;
        self.count -= 1;
        Some(std::mem::replace(row, NONE))
    }

    /// The row of a tag that is in use.
    #[inline]
    pub fn row(&self, tag: u32) -> u32 {
        self.rows[tag as usize]
    }

    pub fn gather(&self, rows: &[u32]) -> Result<RecordBatch> {
        self.pool.gather(rows.iter().copied())
    }

    /// Drops the rows that have no tag, if there are enough to pay for it.
    pub fn tidy(&mut self) -> Result<()> {
        let pooled = self.pool.end() as usize;
        let has_emptied = pooled > 4 * self.count + self.rows.len() / 4 + 1024;
        if !has_emptied && !are_loose(std::slice::from_ref(&self.pool), size_of_val(&self.rows[..])) {
            return Ok(());
        }
        let mut wanted = vec![false; pooled];
        self.rows.iter().filter(|&&row| row != NONE).for_each(|&row| wanted[row as usize] = true);
        let renumbering = self.pool.keep(&wanted)?;
        self.rows.iter_mut().filter(|row| **row != NONE).for_each(|row| *row = renumbering.of(*row));
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        self.pool.bytes() + size_of_val(&self.rows[..])
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        (self.rows, self.count) = (saved.rows, saved.count);
        self.pool.restore(saved.pool)
    }
}
