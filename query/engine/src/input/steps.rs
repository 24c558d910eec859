//! Sorted records, a step at a time.

use std::fmt::Display;
use std::sync::Arc;

use markhive_archive::sort::{Merge, Order};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};

use super::entities::{BoundedNames, Entities};
use super::sources::Sources;
use super::{Origin, Record};
use crate::stream::{MarkovStream, Tail};

pub type Sorted = markhive_archive::sort::Sorted<Record>;

/// Steps between two reports of progress.
const PROGRESS_STEPS: u64 = 4096;

/// All that gives meaning to sorted records.
pub struct Input<'a> {
    pub context: &'a Context,
    pub clock: Clock,
    /// The stream that is being appended to.
    pub stored: Option<Arc<MarkovStream>>,
    pub(super) files: Sources,
    pub(super) entities: Entities,
    pub(super) run_labels: BoundedNames,
}

/// One entity at one time.
pub struct InputStep<'a> {
    pub entity: &'a str,
    /// The first record that was read. It stands for the step in errors.
    pub head: Record,
    /// In order of their codes. Never empty.
    pub records: &'a [Record],
    /// The label in the `run` column.
    pub run: Option<&'a str>,
    pub before: Option<Before<'a>>,
}

/// The entity's step before this one.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub gap: i64,
    pub run: Option<&'a str>,
    /// Present if that step is stored, and not part of the input.
    pub tail: Option<&'a Tail>,
}

impl Input<'_> {
    /// Visits the steps in order of entity and time.
    pub fn walk(&self, sorted: &Sorted, mut visit: impl FnMut(&InputStep) -> Result<()>) -> Result<()> {
        let mut steps = StepRecords::new(self, sorted)?;
        let mut last: Option<(Record, Option<&str>)> = None;
        let mut count = 0;
        while let Some(head) = steps.peek()? {
            let (records, run) = self.split_off_run(steps.take(&head)?)?;
            let entity = self.entity(&head);
            let previous = last.replace((head, run)).filter(|(previous, _)| previous.entity == head.entity);
            let tail = if previous.is_none() { self.tail(&head)? } else { None };
            let gap_since = |time| head.time.saturating_sub(time);
            let before = match &tail {
                Some(tail) => Some(Before { gap: gap_since(tail.time), run: tail.run.as_deref(), tail: Some(tail) }),
                None => previous.map(|(previous, run)| Before { gap: gap_since(previous.time), run, tail: None }),
            };
            visit(&InputStep { entity, head, records, run, before })?;
            count += 1;
            if count == PROGRESS_STEPS {
                self.context.progress(std::mem::take(&mut count))?;
            }
        }
        self.context.progress(count)
    }

    fn split_off_run<'r>(&self, records: &'r [Record]) -> Result<(&'r [Record], Option<&str>)> {
        let count = records.iter().rev().take_while(|record| record.codes[0] == Record::RUN).count();
        let (values, labels) = records.split_at(records.len() - count);
        let Some(first) = labels.first() else { return Ok((values, None)) };
        let label = |record: &Record| self.run_labels.name(record.value as u32);
        match labels.iter().find(|other| other.value != first.value) {
            Some(other) => {
                let (here, there, place) = (label(other), label(first), self.files.place(first.origin));
                Err(self.error(other, format_args!("the run is `{here}` here, but `{there}` at {place}")))
            }
            None => Ok((values, Some(label(first)))),
        }
    }

    /// The stored end of the entity whose first new step is `head`.
    fn tail(&self, head: &Record) -> Result<Option<Tail>> {
        let Some(stream) = &self.stored else { return Ok(None) };
        match stream.find_entity(self.entity(head)).map(|entity| stream.tail(entity)).transpose()? {
            Some(tail) if tail.time >= head.time => Err(self.error(head, too_early(self.clock, tail.time))),
            tail => Ok(tail),
        }
    }

    pub fn entity(&self, record: &Record) -> &str {
        self.entity_name(record.entity)
    }

    pub fn entity_name(&self, entity: u32) -> &str {
        self.entities.known.name(entity)
    }

    pub fn entity_number(&self, name: &str) -> Option<u32> {
        self.entities.known.names.number(name)
    }

    pub fn run_label(&self, number: u32) -> &str {
        self.run_labels.name(number)
    }

    /// Whether the first record's step comes before the second's.
    pub fn precedes(&self, first: &Record, second: &Record) -> bool {
        self.entities.key(first) < self.entities.key(second)
    }

    /// An error that names the record's file, line, entity and time.
    #[cold]
    pub fn error(&self, record: &Record, cause: impl Display) -> Error {
        self.blame(record.entity, record.time, record.origin, Error::invalid(cause))
    }

    pub fn blame(&self, entity: u32, time: i64, origin: Origin, error: Error) -> Error {
        self.files.blame(self.entity_name(entity), self.clock, time, origin, error)
    }

    /// The place of a second row, in an error about a first.
    pub fn place(&self, origin: Origin) -> String {
        self.files.place(origin)
    }

    pub fn into_sources(self) -> Sources {
        self.files
    }

    /// The error for two records that say the same thing, in either order.
    #[cold]
    pub fn duplicate(&self, what: &str, a: &Record, b: &Record) -> Error {
        let (first, second) = if a.origin < b.origin { (a, b) } else { (b, a) };
        self.error(second, format_args!("{what} is given twice, here and at {}", self.files.place(first.origin)))
            .fix("remove one, or tell them apart with --entity-column or --time-column")
    }

    pub fn at(&self, origin: Origin, error: Error) -> Error {
        self.files.at(origin, error)
    }

    pub fn step_name(&self, record: &Record) -> String {
        Self::name_step(self.entity(record), self.clock, record.time)
    }

    pub(super) fn name_step(entity: &str, clock: Clock, time: i64) -> String {
        format!("entity `{entity:.60}` at time {}", clock.show(time))
    }
}

/// The error for a step that an append cannot add.
pub fn too_early(clock: Clock, stored_until: i64) -> Error {
    Error::invalid(format!("the stream already has this entity up to {}", clock.show(stored_until)))
        .fix("append only later steps, or use --replace")
}

/// Hands out the records of one step after another.
pub struct StepRecords<'a> {
    input: &'a Input<'a>,
    merge: Merge<'a, Record, Entities>,
    step: Vec<Record>,
}

impl<'a> StepRecords<'a> {
    pub fn new(input: &'a Input, sorted: &'a Sorted) -> Result<Self> {
        Ok(Self { input, merge: sorted.read(&input.entities)?, step: Vec::new() })
    }

    /// The first record that has not been taken.
    pub fn peek(&mut self) -> Result<Option<Record>> {
        Ok(self.merge.peek()?.first().copied())
    }

    /// Takes the next records if they are of the same step as `head`, and puts them in order of their codes.
    pub fn take(&mut self, head: &Record) -> Result<&[Record]> {
        self.step.clear();
        loop {
            // A bounded bite, so that the budget is checked before a huge step is copied.
            let next = self.merge.peek()?.iter().take(1 << 12);
            let count = next.take_while(|record| record.time == head.time && record.entity == head.entity).count();
            if count == 0 {
                break;
            }
            self.step.extend_from_slice(&self.merge.peek()?[..count]);
            self.merge.consume(count);
            let afforded = self.input.context.afford(2 * size_of_val(self.step.as_slice()), "one step's rows");
            afforded.map_err(|error| self.input.at(head.origin, error))?;
        }
        let code = |record: &Record| u32::from(record.codes[0]) << 16 | u32::from(record.codes[1]);
        if !self.step.is_sorted_by_key(code) {
            self.step.sort_unstable_by_key(|record| (code(record), record.origin));
        }
        Ok(&self.step)
    }
}
