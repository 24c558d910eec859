//! Telling which rows of a stored stream are new, although appends are merged and sorted among the old ones.
//!
//! A row that a watch stored has its number of arrival. In any other stream the new rows are those of the new segments,
//! which are merged with the old only once they have been taken. Failing that, as after a compaction, a row is new if
//! it comes after the last that was taken of its entity, and tied rows keep their order. One that was put before that
//! cannot be told apart, but can be counted.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::DataType;
use markhive_engine::{Comparison, Condition, EventStream, Rows, ScanOptions, Value, sort_rows};
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::Stored;
use crate::run::integers;

/// A time, and a place among an entity's rows of that time.
type Mark = (i64, u64);

/// How much of a stream has been taken.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// The stream's. If it is replaced, all its rows are new.
    pub id: String,
    /// How many it had.
    pub rows: u64,
    arrival: i64,
    entities: BTreeMap<String, Mark>,
}

impl Cursor {
    /// Whether it has had only rows that no watch numbered.
    pub fn goes_by_segments(&self) -> bool {
        self.arrival == 0
    }
}

/// Goes through a stream's rows in their stored order.
struct Sieve {
    before: Cursor,
    after: Arc<Mutex<Cursor>>,
    /// Whether the new rows are wanted or the old. `None` if all are.
    wants_new: Option<bool>,
    /// The columns of the arrival, the entity and the time.
    columns: (Option<usize>, Option<usize>, usize),
    /// The last row that had no arrival.
    latest: Option<(String, Mark)>,
}

impl Sieve {
    fn sift(&mut self, rows: &RecordBatch) -> Result<RecordBatch> {
        let (arrival, entity, time) = self.columns;
        let arrivals = arrival.map(|column| (rows.column(column), integers(rows.column(column))));
        let entities = entity.map(|column| cast(rows.column(column), &DataType::Utf8)).transpose();
        let (entities, times) = (entities.map_err(Error::invalid)?, integers(rows.column(time)));
        let entities = entities.as_ref().map(|entities| entities.as_string::<i32>());
        let mut after = self.after.lock().unwrap_or_else(PoisonError::into_inner);
        let is_wanted = |row: usize| {
            if let Some((_, numbers)) = arrivals.as_ref().filter(|(column, _)| column.is_valid(row)) {
                after.arrival = after.arrival.max(numbers[row]);
                return self.wants_new.is_none_or(|wanted| wanted == (numbers[row] > self.before.arrival));
            }
            let (entity, time) = (entities.map_or("", |entities| entities.value(row)), times[row]);
            self.latest.take_if(|(latest, _)| latest != entity);
            let (_, mark) = self.latest.get_or_insert_with(|| (entity.to_owned(), (time, 0)));
            let last = self.before.entities.get(entity);
            if mark.0 != time || mark.1 == 0 {
                // Where only the new segments are read, their ties come after those that were taken.
                let earlier = last.filter(|last| self.wants_new.is_none() && last.0 == time);
                *mark = (time, earlier.map_or(0, |last| last.1));
            }
            mark.1 += 1;
            let is_new = last.is_none_or(|last| *mark > *last);
            match after.entities.get_mut(entity) {
                Some(last) => *last = (*mark).max(*last),
                None => _ = after.entities.insert(entity.to_owned(), *mark),
            }
            self.wants_new.is_none_or(|wanted| wanted == is_new)
        };
        let mask: Vec<_> = (0..rows.num_rows()).map(is_wanted).collect();
        filter_record_batch(rows, &BooleanArray::from(mask)).map_err(Error::limit)
    }
}

impl Stored {
    /// The cursor before the first row that it still has.
    pub fn start(&self, id: &str) -> Cursor {
        Cursor { id: id.to_owned(), rows: self.dropped, arrival: self.dropped as i64, entities: BTreeMap::new() }
    }

    /// The rows before the cursor and those after it, if they are in different segments.
    fn split_at(&self, cursor: &Cursor) -> Option<[Arc<EventStream>; 2]> {
        self.stream.split_after(cursor.rows).filter(|_| self.arrival_column().is_none())
    }

    /// The rows after the cursor, in order of time, and the cursor as it is once they have all been read.
    pub fn after(&self, cursor: &Cursor, context: &Context) -> Result<(Rows, Arc<Mutex<Cursor>>)> {
        match self.split_at(cursor) {
            Some([_, new]) => self.sifted(new.all_rows(context)?, cursor, None, context),
            None => self.sifted(self.meeting(self.narrowing(cursor, context)?, context)?, cursor, Some(true), context),
        }
    }

    /// The others.
    pub fn before(&self, cursor: &Cursor, context: &Context) -> Result<Rows> {
        let (stream, wants_new) = match self.split_at(cursor) {
            Some([old, _]) => (old, None),
            None => (self.stream.clone(), Some(false)),
        };
        Ok(self.sifted(stream.all_rows(context)?, cursor, wants_new, context)?.0)
    }

    fn meeting(&self, condition: Condition, context: &Context) -> Result<Rows> {
        self.scan((0..self.stream.shape().schema.fields().len()).collect(), condition, context)
    }

    fn scan(&self, columns: Vec<usize>, condition: Condition, context: &Context) -> Result<Rows> {
        Ok(self.stream.scan(&ScanOptions { columns, condition, partitions: 1, cache: None }, context)?.rows(0))
    }

    /// What all the new rows meet. It spares reading the old ones, in the usual case that they are all earlier.
    fn narrowing(&self, cursor: &Cursor, context: &Context) -> Result<Condition> {
        let beyond = |column, last| Condition::Compare(column, Comparison::Greater, Value::Integer(last));
        let new = self.rows().saturating_sub(cursor.rows);
        if new == 0 {
            return Ok(Condition::Any(Vec::new()));
        }
        if let Some(column) = self.arrival_column()
            && self.last_arrival()?.checked_sub(cursor.arrival) == Some(new as i64)
        {
            return Ok(beyond(column, cursor.arrival));
        }
        let newest = cursor.entities.values().map(|mark| mark.0).max().filter(|_| self.arrival_column().is_none());
        let Some((time, newest)) = self.stream.shape().time.zip(newest) else { return Ok(Condition::Anything) };
        let mut later = 0;
        for rows in self.scan(vec![time], beyond(time, newest), context)? {
            later += integers(rows?.column(0)).iter().filter(|&&time| time > newest).count() as u64;
        }
        Ok(if later == new { beyond(time, newest) } else { Condition::Anything })
    }

    fn sifted(
        &self,
        rows: Rows,
        cursor: &Cursor,
        wants_new: Option<bool>,
        context: &Context,
    ) -> Result<(Rows, Arc<Mutex<Cursor>>)> {
        let shape = self.stream.shape();
        let time = shape.time.ok_or_else(crate::saved::damaged)?;
        let after = Arc::new(Mutex::new(Cursor { rows: self.rows(), ..cursor.clone() }));
        let columns = (self.arrival_column(), shape.entity, time);
        let mut sieve = Sieve { before: cursor.clone(), after: after.clone(), wants_new, columns, latest: None };
        let rows = Rows::new(rows.schema(), rows.map(move |rows| sieve.sift(&rows?)));
        let rows = if shape.entity.is_some() { sort_rows(rows, time, self.archive.scratch(), context)? } else { rows };
        Ok((rows, after))
    }
}
