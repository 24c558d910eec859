//! Walking an entity's rows and the grid's steps together.

use std::ops::Range;

use markhive_hmm::Column;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Gatherer, Grid};
use crate::input::Origin;
use crate::readings::intake::Raw;
use crate::readings::log::{Chunk, Log, Row, Side};
use crate::readings::prepared::Runs;
use crate::readings::runs::check_step;
use crate::readings::{History, too_early};

/// An entity's state just after a row. That after its last row is stored, so that an append can go on from it.
#[derive(Serialize, Deserialize)]
struct Carry {
    /// Of what gives the gatherer's numbers their meaning.
    checksum: u32,
    last_row: i64,
    /// The latest time in any row, which may be the end of an interval.
    reach: i64,
    step: Range<i64>,
    run: Option<String>,
    gatherer: Gatherer,
}

/// The start of the step that holds the last row of a stored carry.
pub fn open_from(carry: &[u8]) -> Option<i64> {
    serde_json::from_slice::<Carry>(carry).ok().map(|carry| carry.step.start)
}

pub struct Walk<'a, 'r> {
    grid: &'a Grid,
    raw: &'a Raw<'a>,
    columns: &'a [Column],
    blank: &'a Gatherer,
    runs: &'a mut Runs<'r>,
    checksum: u32,
    steps: Log,
    chunk: Chunk,
    made: usize,
    entity: u32,
    origin: Origin,
    /// Steps that start before this are passed over.
    first_wanted: i64,
    /// Present until the run has a step, and says whether it follows a stored one.
    unstarted: Option<bool>,
}

impl<'a, 'r> Walk<'a, 'r> {
    pub fn new(
        grid: &'a Grid,
        raw: &'a Raw<'a>,
        columns: &'a [Column],
        blank: &'a Gatherer,
        runs: &'a mut Runs<'r>,
    ) -> Self {
        let meaning = (grid.width, blank, columns.iter().map(|column| &column.symbols).collect::<Vec<_>>());
        Self {
            checksum: crc32fast::hash(&encode(&(
                meaning,
                columns.iter().map(|column| &column.name).collect::<Vec<_>>(),
            ))),
            steps: raw.log.another(columns.len()),
            chunk: Chunk::default(),
            made: 0,
            entity: 0,
            origin: Origin::default(),
            first_wanted: i64::MIN,
            unstarted: None,
            grid,
            raw,
            columns,
            blank,
            runs,
        }
    }

    /// Makes the entity's steps. If there are any, returns its carry.
    pub fn entity(&mut self, entity: u32, history: History) -> Result<Option<Vec<u8>>> {
        let (raw, made) = (self.raw, self.made);
        let (name, rows) = (raw.input.entity_name(entity), raw.log.span(entity));
        self.runs.begin_entity(entity, name);
        (self.entity, self.first_wanted) = (entity, raw.period.start);
        let mut stored_until = history.tail(name)?.map(|tail| tail.time);
        let mut carry = if stored_until.is_some() { self.restore(name, history)? } else { None };
        let first_row = raw.log.side(Side::Time).at(rows.start)?;
        if history.is_whole && carry.as_ref().is_none_or(|carry| first_row <= carry.last_row) {
            (stored_until, carry) = (None, None);
        }
        raw.log.each_row(rows, |row| {
            if let Some(tail) = stored_until {
                // With `--since`, the rows that are already stored may come again before it.
                if row.time < raw.period.start && row.time <= carry.as_ref().map_or(tail, |carry| carry.last_row) {
                    return Ok(());
                }
                self.resume(carry.as_ref(), tail, &row)?;
                stored_until = None;
            }
            self.add(&mut carry, &row)
        })?;
        let Some(mut carry) = carry.filter(|_| stored_until.is_none()) else { return Ok(None) };
        let encoded = encode(&carry);
        self.end_run(&mut carry)?;
        Ok((self.made > made).then_some(encoded))
    }

    pub fn finish(mut self) -> Result<Log> {
        self.steps.take(&mut self.chunk)?;
        Ok(self.steps)
    }

    fn restore(&self, entity: &str, history: History) -> Result<Option<Carry>> {
        let Some(bytes) = history.stored.map_or(Ok(None), |stored| (stored.carry)(entity))? else { return Ok(None) };
        match serde_json::from_slice::<Carry>(&bytes).ok().filter(|carry| carry.checksum == self.checksum) {
            None if !history.is_whole => {
                Err(Error::invalid(format!("the stored steps of entity `{entity:.60}` were made by another recipe"))
                    .fix("append with the same --step, columns and symbols, or infer from all the rows with --replace"))
            }
            carry => Ok(carry),
        }
    }

    /// Checks the first new row, and settles which stored steps are made again.
    fn resume(&mut self, carry: Option<&Carry>, tail: i64, row: &Row) -> Result<()> {
        let step = self.grid.buckets.containing(row.time);
        let stored_until = match carry {
            // A tie is a new row, unless `--since` shows that old ones are being read.
            Some(carry)
                if row.time < carry.last_row || row.time == carry.last_row && self.raw.period.start > i64::MIN =>
            {
                carry.last_row
            }
            Some(carry) => {
                self.first_wanted = if self.breaks(carry, row) { tail.saturating_add(1) } else { tail.min(step.start) };
                (self.unstarted, self.origin) = (Some(true), row.origin);
                return Ok(());
            }
            None if step.start <= tail => tail,
            None => return Ok(()),
        };
        Err(self.raw.input.blame(self.entity, row.time, row.origin, too_early(self.raw.input.clock, stored_until)))
    }

    fn label(&self, row: &Row) -> Option<&'a str> {
        row.run.map(|label| self.raw.input.run_label(label))
    }

    fn breaks(&self, carry: &Carry, row: &Row) -> bool {
        self.grid.breaks(carry.reach, row.time, self.label(row).map(|label| carry.run.as_deref() != Some(label)))
    }

    fn add(&mut self, carry: &mut Option<Carry>, row: &Row) -> Result<()> {
        if let Some(mut ended) = carry.take_if(|carry| self.breaks(carry, row)) {
            self.end_run(&mut ended)?;
        }
        let label = self.label(row);
        let carry = carry.get_or_insert_with(|| {
            (self.unstarted, self.origin) = (Some(false), row.origin);
            let (step, run) = (self.grid.buckets.containing(row.time), label.map(str::to_owned));
            Carry {
                checksum: self.checksum,
                last_row: row.time,
                reach: row.time,
                step,
                run,
                gatherer: self.blank.clone(),
            }
        });
        if label.is_some() && label != carry.run.as_deref() {
            let error = Error::invalid("a new run starts here, in a step that belongs to the run before")
                .fix("give a shorter --step, or make each run an entity");
            return Err(self.raw.input.blame(self.entity, row.time, row.origin, error));
        }
        self.advance(carry, row.time)?;
        carry.gatherer.add(row, &carry.step);
        (carry.last_row, carry.reach) = (row.time, carry.reach.max(row.end.unwrap_or(row.time)));
        self.origin = row.origin;
        Ok(())
    }

    fn end_run(&mut self, carry: &mut Carry) -> Result<()> {
        self.advance(carry, carry.reach.min(self.raw.period.end - 1))?;
        self.close(carry)
    }

    /// Closes the steps before the one that holds `time`.
    fn advance(&mut self, carry: &mut Carry, time: i64) -> Result<()> {
        while carry.step.end <= time && carry.step.end < i64::MAX {
            self.close(carry)?;
            carry.step = self.grid.buckets.containing(carry.step.end.max(time.min(self.first_wanted)));
            carry.gatherer.open(&carry.step);
        }
        Ok(())
    }

    fn close(&mut self, carry: &mut Carry) -> Result<()> {
        let (time, first_value) = (carry.step.start, self.chunk.values.len());
        if time < self.first_wanted {
            return Ok(());
        }
        carry.gatherer.close(&carry.step, &mut self.chunk.values);
        check_step(self.columns, &self.chunk.values[first_value..])
            .map_err(|error| self.raw.input.blame(self.entity, time, self.origin, error))?;
        self.chunk.side(Side::Entity).push(self.entity.into());
        self.chunk.side(Side::Time).push(time);
        self.chunk.side(Side::Origin).push(bytemuck::cast(self.origin));
        match self.unstarted.take() {
            Some(follows_stored) => self.runs.start(self.made..self.made + 1, carry.run.as_deref(), follows_stored)?,
            None => self.runs.lengthen(1),
        }
        self.made += 1;
        if self.chunk.is_full() {
            self.raw.input.context.check_cancelled()?;
            self.steps.take(&mut self.chunk)?;
        }
        Ok(())
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it has no map, whose keys could fail")
}
