//! What is done to a stream's rows as they arrive: they are filtered, and joined with stored tables.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use markhive_types::{Error, Result};

use super::BATCH_ROWS;
use super::changes::{among, batch, passing};
use super::query::{Exprs, Join, Window, evaluate, key_table};
use crate::{Events, KeyTable, NO_KEY, take_rows};

pub struct Leg {
    /// Which of the operator's inputs it reads.
    pub input: usize,
    /// The input's columns that the query uses. The filters and the window's keys count among these.
    pub columns: Vec<usize>,
    pub schema: SchemaRef,
    pub filters: Exprs,
    pub lookups: Vec<Lookup>,
    pub window: Window,
}

/// The rows that some events have become. An event may have none, or several.
pub(super) struct Arrivals {
    pub rows: RecordBatch,
    /// Each row's event, unless they are one to one.
    events: Option<Vec<u32>>,
}

impl Arrivals {
    #[inline]
    pub fn event(&self, row: usize) -> usize {
        self.events.as_ref().map_or(row, |events| events[row] as usize)
    }

    /// The rows of an event, given that those of the events before it end at `start`.
    #[inline]
    pub fn of(&self, event: u32, start: u32) -> Range<u32> {
        let count = |events: &Vec<u32>| events[start as usize..].iter().take_while(|&&other| other == event).count();
        start..start + self.events.as_ref().map_or(1, count) as u32
    }

    fn filter(self, tests: &Exprs) -> Result<Self> {
        let (rows, kept) = passing(self.rows, tests)?;
        Ok(Self { rows, events: kept.map(|kept| among(self.events.as_deref(), kept)).or(self.events) })
    }
}

impl Leg {
    /// The columns of its [`Arrivals`].
    pub fn joined_schema(&self) -> &SchemaRef {
        self.lookups.last().map_or(&self.schema, |lookup| &lookup.join.schema)
    }

    /// How many events can become no more than a batch of rows.
    pub(super) fn events_at_once(&self) -> usize {
        self.lookups.iter().fold(BATCH_ROWS, |events, lookup| events / lookup.table.widest).max(1)
    }

    pub(super) fn used_columns(&self, events: &Events) -> Result<RecordBatch> {
        batch(
            &self.schema,
            self.columns.iter().map(|&column| events.rows.column(column).clone()).collect(),
            events.len(),
        )
    }

    pub(super) fn arrivals(&self, events: &Events) -> Result<Arrivals> {
        let arrivals = Arrivals { rows: self.used_columns(events)?, events: None }.filter(&self.filters)?;
        self.lookups.iter().try_fold(arrivals, |arrivals, lookup| lookup.apply(&arrivals))
    }

    /// The events of its input, in parts of [`Self::events_at_once`].
    pub(super) fn parts<'a>(&self, inputs: &'a [Events]) -> impl Iterator<Item = Events> + use<'a> {
        let most = self.events_at_once();
        inputs.get(self.input).into_iter().flat_map(move |events| {
            (0..events.len()).step_by(most).map(move |start| events.slice(start, most.min(events.len() - start)))
        })
    }
}

/// The id of each row's key, or [`NO_KEY`] if part of it is null, since such a key equals none.
pub(super) fn without_nulls(mut ids: Vec<u32>, keys: &[ArrayRef]) -> Vec<u32> {
    let nulls = keys.iter().fold(None, |nulls, key| NullBuffer::union(nulls.as_ref(), key.logical_nulls().as_ref()));
    for (id, is_valid) in ids.iter_mut().zip(nulls.iter().flatten()) {
        *id = if is_valid { *id } else { NO_KEY };
    }
    ids
}

/// The left rows beside the right ones at `places`, or nulls.
pub(super) fn side_by_side(
    join: &Join,
    left: &RecordBatch,
    right: &RecordBatch,
    places: &UInt32Array,
) -> Result<RecordBatch> {
    let right = right.columns().iter().map(|column| take(column, places, None).map_err(Error::limit));
    batch(&join.schema, left.columns().iter().cloned().map(Ok).chain(right).collect::<Result<_>>()?, places.len())
}

/// A stored table, by key.
pub struct Table {
    rows: RecordBatch,
    keys: KeyTable,
    /// The rows, in order of their keys' ids, and where those of each id start.
    order: Vec<u32>,
    starts: Vec<usize>,
    /// The most rows that share a key, or 1.
    widest: usize,
}

impl Table {
    pub fn new(rows: RecordBatch, keys: &Exprs) -> Result<Self> {
        let (values, mut keys) = (evaluate(keys, &rows)?, key_table(keys)?);
        let ids = without_nulls(keys.ids(&values, rows.num_rows())?, &values);
        let mut order: Vec<_> = (0..ids.len() as u32).collect();
        order.sort_by_key(|&row| ids[row as usize]);
        let start = |id| order.partition_point(|&row| ids[row as usize] < id);
        let starts: Vec<_> = (0..=keys.slots() as u32).map(start).collect();
        let widest = starts.windows(2).map(|ends| ends[1] - ends[0]).fold(1, usize::max);
        Ok(Self { rows, keys, order, starts, widest })
    }

    fn rows_with(&self, id: u32) -> &[u32] {
        if id == NO_KEY { &[] } else { &self.order[self.starts[id as usize]..self.starts[id as usize + 1]] }
    }
}

/// A join with a stored table. A row is joined once, when it arrives.
pub struct Lookup {
    pub join: Join,
    pub table: Table,
}

impl Lookup {
    fn apply(&self, arrivals: &Arrivals) -> Result<Arrivals> {
        let (Self { join, table }, count) = (self, arrivals.rows.num_rows());
        let keys = evaluate(&join.keys[0], &arrivals.rows)?;
        let (mut lefts, mut rights) = (Vec::new(), Vec::new());
        for (left, id) in (0..).zip(table.keys.find(&keys, count)?) {
            rights.extend_from_slice(table.rows_with(id));
            lefts.resize(rights.len(), left);
        }
        let joined =
            |lefts: &[u32], rights| side_by_side(join, &take_rows(&arrivals.rows, lefts)?, &table.rows, &rights);
        let (mut rows, kept) = passing(joined(&lefts, rights.clone().into())?, &join.on)?;
        if let Some(kept) = kept {
            (lefts, rights) = (among(Some(&lefts), kept.clone()), among(Some(&rights), kept));
        }
        if join.is_left {
            let (mut matches, mut pairs) = (lefts.into_iter().zip(rights).peekable(), Vec::new());
            for left in 0..count as u32 {
                let mut next = || matches.next_if(|pair| pair.0 == left).map(|(_, right)| (left, Some(right)));
                pairs.push(next().unwrap_or((left, None)));
                pairs.extend(std::iter::from_fn(next));
            }
            lefts = pairs.iter().map(|pair| pair.0).collect();
            rows = joined(&lefts, pairs.iter().map(|pair| pair.1).collect())?;
        }
        Arrivals { rows, events: Some(among(arrivals.events.as_deref(), lefts)) }.filter(&join.filters)
    }
}
