//! How a relation changes over some steps.
//!
//! A stage gives each row that enters its result a small number, its *tag*, and later names just that when the row
//! leaves. So every expression is evaluated once for a row. Tags are used again, and no result depends on them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use markhive_types::{Error, Result};
use markhive_windows::Expr;
use serde::{Deserialize, Serialize};

use crate::{BEFORE_ROWS, take_rows};

/// In place of a tag, a group or a row.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Step {
    pub time: i64,
    pub turn: u64,
    /// When its results begin.
    pub start: i64,
    /// Whether a stage has seen one of its rows enter or leave.
    pub counts: bool,
}

impl Step {
    /// The step at the end of a window.
    pub fn closing(start: i64, end: i64) -> Self {
        Self { time: end, turn: BEFORE_ROWS, start, counts: true }
    }
}

/// A row that enters with a tag in use takes the place of the old one. A tag that is not in use may leave, to no effect.
#[derive(Clone, Copy)]
pub struct Move {
    pub step: u32,
    pub tag: u32,
    pub enters: bool,
}

pub struct Changes {
    /// In order of step.
    pub moves: Vec<Move>,
    /// One for each move that enters.
    pub rows: RecordBatch,
}

impl Changes {
    /// A row that fails a test leaves instead of entering.
    pub fn filter(mut self, tests: &[Arc<dyn Expr>]) -> Result<Self> {
        let (rows, kept) = passing(self.rows, tests)?;
        if let Some(kept) = kept {
            let mut kept = kept.into_iter().peekable();
            for (row, entering) in (0..).zip(self.moves.iter_mut().filter(|change| change.enters)) {
                entering.enters = kept.next_if_eq(&row).is_some();
            }
        }
        Ok(Self { moves: self.moves, rows })
    }
}

/// Takes the moves of one step from the front of `moves`.
pub fn of_step<'a>(moves: &mut &'a [Move], step: u32) -> &'a [Move] {
    let (these, rest) = moves.split_at(moves.iter().take_while(|change| change.step == step).count());
    *moves = rest;
    these
}

/// The rows that pass every test and, unless that is all of them, their places. A test sees only rows that passed
/// those before it.
pub fn passing(mut rows: RecordBatch, tests: &[Arc<dyn Expr>]) -> Result<(RecordBatch, Option<Vec<u32>>)> {
    let mut places: Option<Vec<u32>> = None;
    for test in tests {
        if rows.num_rows() == 0 {
            break;
        }
        let answers = test.evaluate(&rows)?;
        let answers = answers.as_boolean();
        let passes = answers.nulls().map_or_else(|| answers.values().clone(), |known| known.inner() & answers.values());
        if passes.count_set_bits() < rows.num_rows() {
            let kept: Vec<_> = passes.set_indices_u32().collect();
            rows = take_rows(&rows, &kept)?;
            places = Some(among(places.as_deref(), kept));
        }
    }
    Ok((rows, places))
}

/// The `chosen` ones of `places`, for which `None` stands for 0, 1, 2 and so on.
pub fn among(places: Option<&[u32]>, mut chosen: Vec<u32>) -> Vec<u32> {
    if let Some(places) = places {
        chosen.iter_mut().for_each(|place| *place = places[*place as usize]);
    }
    chosen
}

pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let columns = columns.into_iter().zip(schema.fields()).map(|(column, field)| {
        if column.data_type() == field.data_type() { Ok(column) } else { cast(&column, field.data_type()) }
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let columns = columns.collect::<Result<_, _>>().map_err(Error::invalid)?;
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::invalid)
}

/// The entry for a tag, in a list that grows to hold it.
#[inline]
pub fn entry<T: Clone>(list: &mut Vec<T>, tag: u32, vacant: T) -> &mut T {
    if list.len() <= tag as usize {
        list.resize(tag as usize + 1, vacant);
    }
    &mut list[tag as usize]
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tags {
    made: u32,
    free: Vec<u32>,
}

impl Tags {
    /// Each tag in use takes memory, which runs out before the numbers do.
    #[inline]
    pub fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            self.made += 1;
            self.made - 1
        })
    }

    #[inline]
    pub fn give_back(&mut self, tag: u32) {
        self.free.push(tag);
    }

    /// The most that have been in use at once.
    pub fn made(&self) -> usize {
        self.made as usize
    }
}

/// A set of small numbers, in the order in which they were put in it.
#[derive(Default, Serialize, Deserialize)]
pub struct Marked {
    list: Vec<u32>,
    flags: Vec<bool>,
}

impl Marked {
    #[inline]
    pub fn mark(&mut self, number: u32) {
        if !std::mem::replace(entry(&mut self.flags, number, false), true) {
            self.list.push(number);
        }
    }

    pub fn has(&self, number: u32) -> bool {
        self.flags.get(number as usize) == Some(&true)
    }

    /// Empties the set. The iterator must be run to its end.
    pub fn drain(&mut self) -> impl Iterator<Item = u32> {
        self.list.drain(..).inspect(|&number| self.flags[number as usize] = false)
    }
}
