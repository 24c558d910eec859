//! A buffer's rows in their order of delivery, in little memory.
//!
//! Invariant: of the rows that have been looked at, it holds all that wait and do not sort after its bound. So one pass
//! over the buffer serves many batches, and new rows need only be compared with the bound.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::row::{RowConverter, Rows, SortField};
use markhive_types::{Context, Error, Result};

use super::chunk::among;
use super::form::{Form, ids};
use super::{Buffer, Buffers, Ids};
use crate::{row_bytes, take_rows};

/// Gives each row a rank, which counts before the keys of the delivery order. The least goes first.
pub type Ranker = Box<dyn Fn(&RecordBatch) -> Result<ArrayRef>>;

pub struct Queue {
    ranker: Option<Ranker>,
    /// The form of the rows, and its place among the buffer's.
    form: Option<(usize, Form)>,
    held: Vec<RecordBatch>,
    /// The key of the last row that there was room for, if there was not room for all.
    bound: Option<Vec<u8>>,
    /// The number of the first row that has not been looked at.
    seen: u64,
}

/// The best rows of a buffer. They are in the order in which they were produced, which compresses well.
pub struct Batch {
    pub rows: RecordBatch,
    pub ids: Ids,
    /// The column of their times.
    pub time: Option<String>,
}

impl Queue {
    pub fn new(ranker: Option<Ranker>) -> Self {
        Self { ranker, form: None, held: Vec::new(), bound: None, seen: 0 }
    }

    /// Up to `count` rows, and none only if none wait. It keeps about `room` bytes of rows for the next call.
    pub fn best(
        &mut self,
        buffers: &Buffers,
        buffer: &Buffer,
        count: usize,
        room: usize,
        context: &Context,
    ) -> Result<Option<Batch>> {
        let Some(place) = buffer.next_form() else { return Ok(None) };
        let form = &buffer.forms[place];
        self.held = self.held.iter().map(|rows| among(rows, &buffer.waiting)).collect::<Result<_>>()?;
        let is_spent = self.bound.is_some() && self.held.iter().all(|rows| rows.num_rows() == 0);
        if is_spent || self.form.as_ref().is_none_or(|own| (own.0, &own.1) != (place, form)) {
            (self.form, self.held, self.bound, self.seen) = (Some((place, form.clone())), Vec::new(), None, 0);
        }
        let (seen, is_oldest_first) = (self.seen, self.ranker.is_none() && form.order.is_empty());
        for chunk in buffer.chunks.iter().filter(|chunk| chunk.form == place && chunk.last >= seen) {
            if is_oldest_first && self.bound.is_some() {
                break;
            }
            context.check_cancelled()?;
            self.offer(form, buffers.rows(buffer, chunk, seen)?)?;
            if self.held.iter().map(row_bytes).sum::<usize>() > room + room / 2 {
                self.sort(form, room)?;
            }
        }
        if std::mem::replace(&mut self.seen, buffer.produced) != buffer.produced {
            self.sort(form, room)?;
        }
        let Some(held) = self.held.first().filter(|held| held.num_rows() > 0) else { return Ok(None) };
        let mut chosen: Vec<u32> = (0..count.min(held.num_rows()) as u32).collect();
        let numbers = ids(held);
        chosen.sort_unstable_by_key(|&row| numbers[row as usize]);
        let rows = take_rows(held, &chosen)?;
        let ids = Ids(ids(&rows).iter().copied().collect());
        Ok(Some(Batch { rows: form.visible(&rows)?, ids, time: form.time.clone() }))
    }

    /// Bytes that compare as the rows should go.
    fn keys(&self, form: &Form, rows: &RecordBatch) -> Result<Rows> {
        let rank = self.ranker.as_ref().map(|ranker| ranker(&form.visible(rows)?)).transpose()?;
        let rank = rank.map(|rank| (SortField::new(rank.data_type().clone()), rank));
        let (fields, columns): (_, Vec<_>) = rank.into_iter().chain(form.keys(rows)).unzip();
        RowConverter::new(fields).and_then(|converter| converter.convert_columns(&columns)).map_err(Error::invalid)
    }

    fn offer(&mut self, form: &Form, mut rows: RecordBatch) -> Result<()> {
        if let Some(bound) = &self.bound {
            let keys = self.keys(form, &rows)?;
            let better = (0..).zip(keys.iter()).filter(|(_, key)| key.data() < bound.as_slice());
            rows = take_rows(&rows, &better.map(|(row, _)| row).collect::<Vec<_>>())?;
        }
        self.held.push(rows);
        Ok(())
    }

    /// Leaves one batch, in order, that fits the room.
    fn sort(&mut self, form: &Form, room: usize) -> Result<()> {
        let rows = concat_batches(form.schema(), &std::mem::take(&mut self.held)).map_err(Error::limit)?;
        let keys = self.keys(form, &rows)?;
        let key = |row: u32| keys.row(row as usize).data();
        let mut order: Vec<_> = (0..rows.num_rows() as u32).collect();
        // The sort is stable, and so merges the rows that were in order with the new ones.
        order.sort_by_key(|&row| key(row));
        let fitting = (room.saturating_mul(order.len()) / row_bytes(&rows).max(1)).max(1);
        if fitting < order.len() {
            order.truncate(fitting);
            self.bound = Some(key(order[fitting - 1]).to_vec());
        }
        self.held = vec![take_rows(&rows, &order)?];
        Ok(())
    }
}
