//! Turns one part's rows into batches of events. It can stop after any batch.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use markhive_explore::{Cell, Tally};
use markhive_types::{Context, Result, gallop};
use markhive_windows::{Cutter, Piece};

use super::Plan;
use super::block::Block;
use super::dimension::Dimension;
use super::held::{HeldRows, Prepared};
use super::source::Part;
use crate::columns;

/// A batch ends early once the rows that its measure keeps take this much.
const FULL_BYTES: usize = 2 << 20;

#[derive(Clone, PartialEq, Eq)]
enum Entity {
    Number(i64),
    Name(Arc<str>),
}

/// A block, and how many of its rows have been taken.
struct Current {
    entities: Option<ArrayRef>,
    block: Prepared,
    taken: usize,
}

/// The first columns of a batch.
#[derive(Default)]
struct Events {
    /// Each entity, with its number of events.
    entities: Vec<(Entity, usize)>,
    starts: Vec<i64>,
    ends: Vec<i64>,
    rows: Vec<i64>,
}

pub struct Worker {
    plan: Arc<Plan>,
    part: Part,
    current: Option<Current>,
    /// The entity that is being cut.
    cutting: Option<(Entity, Box<dyn Cutter>)>,
    held: HeldRows,
    tally: Box<dyn Tally>,
    events: Events,
    /// How many rows the unfinished event has.
    rows: usize,
    cells: Vec<Cell>,
    /// What all the workers hold, and this one's part of it.
    bytes: (Arc<AtomicUsize>, usize),
    context: Context,
}

impl Worker {
    pub fn new(plan: Arc<Plan>, part: Part, bytes: Arc<AtomicUsize>, context: Context) -> Self {
        let (tally, (held, events)) = (plan.measure.tally(&plan.space, &context), Default::default());
        Self {
            plan,
            part,
            current: None,
            cutting: None,
            held,
            tally,
            events,
            rows: 0,
            cells: Vec::new(),
            bytes: (bytes, 0),
            context,
        }
    }

    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let most_events = self.plan.space.batch_events();
        loop {
            self.context.check_cancelled()?;
            while let Some(piece) = self.cutting.as_mut().and_then(|(_, cutter)| cutter.next(&self.held.view())) {
                self.add(&piece)?;
                if piece.is_last && (self.events.starts.len() == most_events || self.tally.bytes() >= FULL_BYTES) {
                    return self.finish().map(Some);
                }
            }
            match &mut self.cutting {
                Some((_, cutter)) if !self.held.is_all => {
                    let first = cutter.first_needed(&self.held.view());
                    self.held.forget(first);
                }
                _ => {
                    self.cutting = None;
                    self.held.clear();
                }
            }
            if !self.take_rows()? {
                return (!self.events.starts.is_empty()).then(|| self.finish()).transpose();
            }
        }
    }

    /// Holds more of the entity's rows, or finds that it has no more, or starts on the next. It is false at the end.
    fn take_rows(&mut self) -> Result<bool> {
        if self.current.as_ref().is_none_or(|current| current.taken == current.block.times.len()) {
            self.current = self.part.next().map(|block| self.plan.prepare(&block?)).transpose()?;
        }
        let next = self.current.as_ref().map(|current| current.next_entity(self.plan.source.name()));
        let goes_on = |(entity, _): &(Entity, Range<usize>)| self.cutting.as_ref().is_none_or(|(own, _)| own == entity);
        let Some(((entity, rows), current)) = next.filter(goes_on).zip(self.current.as_mut()) else {
            self.held.is_all = true;
            return Ok(self.cutting.is_some());
        };
        if self.cutting.is_none() {
            self.cutting =
                Some((entity, self.plan.series.cutter(self.plan.source.clock(), current.block.times[rows.start])?));
        }
        current.taken = rows.end;
        self.held.push(&current.block, rows);
        self.account().map(|()| true)
    }

    fn add(&mut self, piece: &Piece) -> Result<()> {
        let Self { plan, tally, cells: own, rows: count, .. } = self;
        let (event, depends_on_event) =
            (self.events.starts.len(), plan.dimensions.iter().any(Dimension::depends_on_event));
        self.held.each(piece.rows.clone(), |arguments, rows, times, cells| {
            if depends_on_event {
                cells.clone_into(own);
                plan.dimensions.iter().for_each(|dimension| dimension.place_in_event(piece.start, times, own));
            }
            let cells = if depends_on_event { &own[..] } else { cells };
            *count += if plan.drops_rows { cells.iter().filter(|cell| cell.is_kept()).count() } else { cells.len() };
            tally.add(event, arguments, rows, cells)
        })?;
        if let Some((entity, _)) = self.cutting.as_ref().filter(|_| piece.is_last) {
            let Events { entities, starts, ends, rows } = &mut self.events;
            match entities.last_mut() {
                Some((last, count)) if last == entity => *count += 1,
                _ => entities.push((entity.clone(), 1)),
            }
            starts.push(piece.start);
            ends.push(piece.end);
            rows.push(std::mem::take(&mut self.rows) as i64);
        }
        if self.tally.bytes() >= FULL_BYTES { self.account() } else { Ok(()) }
    }

    /// Rows are held only for windows that overlap or may not close, and for a measure that needs them all at once.
    fn account(&mut self) -> Result<()> {
        let (now, (all, own)) = (self.held.bytes() + self.tally.bytes(), &mut self.bytes);
        let change = now.wrapping_sub(std::mem::replace(own, now));
        let total = all.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
        self.context
            .afford(total, "a window of so many rows")
            .map_err(|error| error.fix("raise --memory, or shorten the windows"))
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        let Events { entities, starts, ends, rows } = std::mem::take(&mut self.events);
        let (clock, width) = (self.plan.source.clock(), self.plan.schema.fields().len());
        let measures = self.tally.finish(starts.len())?;
        let each = || entities.iter().flat_map(|(entity, count)| std::iter::repeat_n(entity, *count));
        let entities: ArrayRef = match entities[0].0 {
            Entity::Number(_) => Arc::new(Int64Array::from(each().filter_map(Entity::number).collect::<Vec<_>>())),
            Entity::Name(_) => Arc::new(StringArray::from(each().filter_map(Entity::name).collect::<Vec<_>>())),
        };
        let first =
            [entities, columns::times(starts, clock), columns::times(ends, clock), Arc::new(Int64Array::from(rows))];
        Ok(columns::batch(&self.plan.schema, first.into_iter().chain(measures).take(width).collect()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.bytes.0.fetch_sub(self.bytes.1, Ordering::Relaxed);
    }
}

impl Entity {
    fn number(&self) -> Option<i64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

impl Current {
    /// The entity of the next row, and its rows in this block. A stream without entities is one, called `stream`.
    fn next_entity(&self, stream: &str) -> (Entity, Range<usize>) {
        let (first, count) = (self.taken, self.block.times.len());
        let Some(entities) = &self.entities else { return (Entity::Name(stream.into()), first..count) };
        if let Some(numbers) = entities.as_primitive_opt::<Int64Type>() {
            let own = numbers.value(first);
            return (Entity::Number(own), first..gallop(first, count, |row| numbers.value(row) == own));
        }
        let names = entities.as_string::<i32>();
        let own = names.value(first);
        (Entity::Name(own.into()), first..gallop(first, count, |row| names.value(row) == own))
    }
}

impl Plan {
    fn prepare(&self, block: &Block) -> Result<Current> {
        let [opens, closes] = match self.series.edges() {
            Some([opens, closes]) => [block.test(opens)?, block.test(closes)?],
            None => Default::default(),
        };
        let mut cells = vec![Cell::default(); block.len()];
        self.dimensions.iter().try_for_each(|dimension| dimension.place(block, &mut cells))?;
        let (times, arguments) = (block.times(self.source.time).clone(), self.measure.arguments(block)?.into());
        let entities = self.source.entity.map(|entity| block.column(entity).clone());
        Ok(Current { entities, block: Prepared { times, opens, closes, cells, arguments }, taken: 0 })
    }
}
