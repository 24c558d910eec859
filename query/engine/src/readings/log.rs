//! Rows or steps, column by column, in bounded memory.

use std::array;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use markhive_archive::Scratch;
use markhive_archive::sort::{Order, Sorter};
use markhive_types::{Context, Result};

use super::series::{ABSENT, Series};
use super::spool::Spool;
use crate::input::{Origin, sort_memory};

/// About how many cells are worked on at once. They stay in the processor's cache.
const CHUNK_CELLS: usize = 16 << 10;

/// What is kept beside a row's values. Every row has the first three.
#[derive(Clone, Copy)]
pub enum Side {
    Entity,
    Time,
    Origin,
    /// The number of its label in the `run` column.
    Run,
    End,
    Label,
}

const SIDES: usize = Side::Label as usize + 1;

/// Rows on their way into a log. A side has a value for each row, or none.
#[derive(Default)]
pub struct Chunk {
    sides: [Vec<i64>; SIDES],
    pub values: Vec<f64>,
}

impl Chunk {
    pub fn side(&mut self, side: Side) -> &mut Vec<i64> {
        &mut self.sides[side as usize]
    }

    pub fn is_full(&self) -> bool {
        self.values.len().max(self.sides[Side::Time as usize].len()) >= CHUNK_CELLS
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub time: i64,
    pub origin: Origin,
    pub run: Option<u32>,
    pub end: Option<i64>,
    pub values: &'a [f64],
}

pub struct Log {
    sides: [Series; SIDES],
    values: Spool<f64>,
    width: usize,
    len: usize,
    /// The rows of each entity, by its number, as long as they are in order.
    spans: Option<Vec<Range<usize>>>,
    last_time: i64,
    scratch: Scratch,
    context: Context,
}

impl Log {
    pub fn new(width: usize, scratch: &Scratch, context: &Context) -> Self {
        Self {
            sides: array::from_fn(|_| Series::new(context.memory() / 128, scratch)),
            values: Spool::new(context.memory() / 16, scratch),
            width,
            len: 0,
            spans: Some(Vec::new()),
            last_time: i64::MIN,
            scratch: scratch.clone(),
            context: context.clone(),
        }
    }

    /// An empty log with the same place to spill to.
    pub fn another(&self, width: usize) -> Self {
        Self::new(width, &self.scratch, &self.context)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn reserve(&mut self, rows: usize) {
        self.values.reserve(rows.saturating_mul(self.width));
    }

    /// Leaves the chunk empty.
    pub fn take(&mut self, chunk: &mut Chunk) -> Result<()> {
        let [entities, times, ..] = &chunk.sides;
        let rows = times.len();
        self.follow_order(entities, times);
        for (series, side) in self.sides.iter_mut().zip(&mut chunk.sides) {
            series.put(self.len, side)?;
            side.clear();
        }
        self.values.extend(&chunk.values)?;
        chunk.values.clear();
        self.len += rows;
        Ok(())
    }

    /// Rows are in order if each entity's are together, and their times never fall.
    fn follow_order(&mut self, entities: &[i64], times: &[i64]) {
        let mut done = 0;
        for stretch in entities.chunk_by(|a, b| a == b) {
            let Some(spans) = &mut self.spans else { return };
            let (entity, start, times) = (stretch[0] as usize, self.len + done, &times[done..][..stretch.len()]);
            spans.resize(spans.len().max(entity + 1), 0..0);
            let span = &mut spans[entity];
            if Range::is_empty(span) {
                (*span, self.last_time) = (start..start, i64::MIN);
            }
            if span.end == start && self.last_time <= times[0] && times.is_sorted() {
                (span.end, self.last_time) = (start + times.len(), times[times.len() - 1]);
            } else {
                self.spans = None;
            }
            done += stretch.len();
        }
    }

    /// An entity's rows, once the log is in order.
    pub fn span(&self, entity: u32) -> Range<usize> {
        self.spans.as_ref().and_then(|spans| spans.get(entity as usize)).cloned().unwrap_or(0..0)
    }

    pub fn side(&self, side: Side) -> &Series {
        &self.sides[side as usize]
    }

    pub fn origin(&self, row: usize) -> Result<Origin> {
        self.side(Side::Origin).at(row).map(bytemuck::cast)
    }

    pub fn values<'a>(&'a self, rows: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        self.values.read(rows.start * self.width..rows.end * self.width, buffer)
    }

    /// Cuts rows into stretches of a bounded size.
    pub fn chunks(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = (CHUNK_CELLS / self.width.max(1)).max(1);
        rows.clone().step_by(size).map(move |start| start..rows.end.min(start + size))
    }

    pub fn each_row(&self, rows: Range<usize>, mut visit: impl FnMut(Row) -> Result<()>) -> Result<()> {
        let mut buffer = Vec::new();
        for rows in self.chunks(rows) {
            self.context.check_cancelled()?;
            let read = |side| self.side(side).read(rows.clone());
            let [times, origins, runs, ends] =
                [read(Side::Time)?, read(Side::Origin)?, read(Side::Run)?, read(Side::End)?];
            let values = self.values(rows, &mut buffer)?;
            for (row, &time) in times.iter().enumerate() {
                visit(Row {
                    time,
                    origin: bytemuck::cast(origins[row]),
                    run: runs[row].try_into().ok(),
                    end: Some(ends[row]).filter(|&end| end != ABSENT),
                    values: &values[row * self.width..][..self.width],
                })?;
            }
        }
        Ok(())
    }

    /// Replaces each value of a column, unless it is missing, by the entry at that position in the column's table.
    pub fn recode(&mut self, tables: &[(usize, Vec<f64>)]) -> Result<()> {
        let width = self.width;
        for rows in self.chunks(0..if tables.is_empty() { 0 } else { self.len }) {
            self.context.check_cancelled()?;
            self.values.edit(rows.start * width..rows.end * width, |values| {
                for (column, table) in tables {
                    let present = values[*column..].iter_mut().step_by(width).filter(|value| !value.is_nan());
                    present.for_each(|value| *value = table[*value as usize]);
                }
            })?;
        }
        Ok(())
    }

    /// Sorts the rows if they need it. Those of one entity and time keep their order.
    pub fn in_order(self) -> Result<Self> {
        if self.spans.is_some() {
            return Ok(self);
        }
        self.context.stage("Sorting", None);
        let carried: Vec<_> = (Side::Origin as usize..SIDES).filter(|&side| !self.sides[side].is_empty()).collect();
        let mut sorter = Sorter::new(sort_memory(&self.context), self.scratch.clone());
        for rows in self.chunks(0..self.len) {
            self.context.check_cancelled()?;
            sorter.extend(&self.slips(rows, &carried)?, &mut ByEntityAndTime)?;
        }
        let (mut log, row_words) = (self.another(self.width), carried.len() + self.width);
        drop(self);
        let sorted = sorter.finish(&mut ByEntityAndTime)?;
        let (mut merge, mut chunk, mut words) = (sorted.read(&ByEntityAndTime)?, Chunk::default(), Vec::new());
        while let slips @ [_, ..] = merge.peek()? {
            for slip in slips {
                words.extend(slip.words);
                if words.len() < row_words {
                    continue;
                }
                chunk.side(Side::Entity).push(slip.entity);
                chunk.side(Side::Time).push(slip.time);
                carried.iter().zip(&words).for_each(|(&side, &word)| chunk.sides[side].push(word));
                chunk.values.extend_from_slice(bytemuck::cast_slice(&words[carried.len()..row_words]));
                words.clear();
                if chunk.is_full() {
                    log.context.check_cancelled()?;
                    log.take(&mut chunk)?;
                }
            }
            let count = slips.len();
            merge.consume(count);
        }
        log.take(&mut chunk)?;
        Ok(log)
    }

    fn slips(&self, rows: Range<usize>, carried: &[usize]) -> Result<Vec<Slip>> {
        let (entities, times) =
            (self.side(Side::Entity).read(rows.clone())?, self.side(Side::Time).read(rows.clone())?);
        let sides = carried.iter().map(|&side| self.sides[side].read(rows.clone())).collect::<Result<Vec<_>>>()?;
        let (mut slips, mut words, mut buffer) = (Vec::new(), Vec::new(), Vec::new());
        let values = self.values(rows, &mut buffer)?;
        for (row, (&entity, &time)) in entities.iter().zip(&times).enumerate() {
            words.clear();
            words.extend(sides.iter().map(|side| side[row]));
            words.extend_from_slice(bytemuck::cast_slice(&values[row * self.width..][..self.width]));
            words.resize(words.len().next_multiple_of(2), 0);
            slips.extend(words.as_chunks().0.iter().map(|&words| Slip { entity, time, words }));
        }
        Ok(slips)
    }
}

/// Part of a row, as the sorter takes records of one size. A stable sort keeps a row's parts together.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slip {
    entity: i64,
    time: i64,
    words: [i64; 2],
}

struct ByEntityAndTime;

impl Order<Slip> for ByEntityAndTime {
    type Key = (i64, i64);

    #[inline]
    fn key(&self, slip: &Slip) -> Self::Key {
        (slip.entity, slip.time)
    }
}
