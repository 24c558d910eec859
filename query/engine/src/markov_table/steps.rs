//! What the long and the wide table share: finding the steps that can pass, and their entities and times.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::SchemaRef;
use markhive_types::chain::{Columns, StateId, TILE, each_tile, tiles_of};
use markhive_types::{Context, Error, Result};

use super::{ENTITY, Progress, TIME, batch_of};
use crate::matching::{Candidates, SLACK, Search, Selection};
use crate::narrowing::{Narrowing, Period};
use crate::stream::{BlocksRead, Window};
use crate::{Condition, MarkovStream, Rows, columns};

/// In every row that passes, one of `states` is possible, and has at least `least_p`.
pub struct Demand {
    pub states: Vec<StateId>,
    pub least_p: f64,
}

/// The columns after `entity` and `time`.
pub trait Form: Send + 'static {
    fn demands(&self, stream: &MarkovStream, condition: &Condition) -> Vec<Demand>;

    /// A batch ends once it has this many rows.
    fn batch_rows(&self) -> usize;

    /// The most rows that a step of a block with these marginals can make.
    fn rows_per_step(&self, marginals: Columns) -> usize;

    /// Adds the rows of the `steps` that lie in `tiles`, and puts each row's step in `offsets`.
    fn push(&mut self, marginals: Columns, steps: &Range<usize>, tiles: u64, offsets: &mut Vec<u16>) -> Result<()>;

    /// One of the table's columns, for the rows so far.
    fn column(&self, column: usize) -> Result<ArrayRef>;

    fn clear(&mut self);
}

/// Each tile, and the places in it that hold any of `steps`.
pub fn places(steps: &Range<usize>, tiles: u64) -> impl Iterator<Item = (usize, Range<usize>)> {
    each_tile(tiles).map(|tile| (tile, steps.start.saturating_sub(tile * TILE)..TILE.min(steps.end - tile * TILE)))
}

pub fn texts(keys: Vec<u32>, all: &StringArray) -> Result<ArrayRef> {
    take(all, &UInt32Array::from(keys), None).map_err(Error::limit)
}

struct Scan<F> {
    stream: Arc<MarkovStream>,
    form: F,
    schema: SchemaRef,
    columns: Vec<usize>,
    selection: Selection,
    /// For each demand, its threshold and what each segment's index says.
    candidates: Vec<(f64, Vec<Candidates>)>,
    blocks_read: Arc<BlocksRead>,
    context: Context,
    position: u64,
}

pub fn scan(
    stream: &Arc<MarkovStream>,
    form: impl Form,
    schema: SchemaRef,
    columns: &[usize],
    condition: &Condition,
    context: &Context,
) -> Result<(Rows, Progress)> {
    stream.begin_reading(context);
    let narrowing =
        Narrowing { condition: condition.clone(), period: Period::of(condition, TIME), ..Narrowing::default() };
    let selection = Selection::new(stream, &[], &narrowing)?;
    let look_up = |Demand { states, least_p }| {
        let least_p = least_p * (1.0 - SLACK);
        Ok((least_p, Search::for_states(stream, states, least_p).run(&selection)?))
    };
    let candidates = form.demands(stream, condition).into_iter().map(look_up).collect::<Result<_>>()?;
    let blocks_read = Arc::new(BlocksRead::new(stream));
    let mut scan = Scan {
        stream: stream.clone(),
        form,
        schema: schema.clone(),
        columns: columns.to_vec(),
        selection,
        candidates,
        blocks_read: blocks_read.clone(),
        context: context.clone(),
        position: 0,
    };
    Ok((
        Rows::new(schema, iter::from_fn(move || scan.next_batch().transpose())),
        Arc::new(move || Some(blocks_read.share())),
    ))
}

impl<F: Form> Scan<F> {
    fn tiles_left(&self, window: &Window) -> u64 {
        self.candidates.iter().fold(tiles_of(&window.steps), |tiles, (least_p, segments)| {
            let found = &segments[window.segment];
            if found.can_reach(window.block, *least_p) { tiles & found.tiles_in(window.block) } else { 0 }
        })
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (stream, most_rows) = (&*self.stream, self.form.batch_rows());
        let [has_entities, has_times] = [ENTITY, TIME].map(|column| self.columns.contains(&column));
        let (mut entities, mut times, mut offsets, mut rows) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for mut window in self.selection.from(self.position).flat_map(|positions| stream.windows(positions)) {
            self.position = window.first + window.steps.len() as u64;
            let tiles = self.tiles_left(&window);
            if tiles == 0 {
                continue;
            }
            self.context.check_cancelled()?;
            self.blocks_read.add(&window);
            let held = stream.chain(&window)?;
            let marginals = held.view().marginals;
            let most_steps = (most_rows / self.form.rows_per_step(marginals).max(1)).max(1);
            let is_cut = window.steps.len() > most_steps;
            if is_cut {
                window.steps.end = window.steps.start + most_steps;
                self.position = window.first + most_steps as u64;
            }
            offsets.clear();
            let pushed = self.form.push(marginals, &window.steps, tiles & tiles_of(&window.steps), &mut offsets);
            pushed.map_err(|error| stream.segments()[window.segment].locate(error))?;
            rows += offsets.len();
            if has_entities {
                add_entities(stream, &window, &offsets, &mut entities);
            }
            if has_times && !offsets.is_empty() {
                add_times(stream, &window, &offsets, &mut times)?;
            }
            if is_cut || rows >= most_rows {
                break;
            }
        }
        if rows == 0 && self.selection.from(self.position).next().is_none() {
            return Ok(None);
        }
        let (entities, times) = (texts(entities, stream.entities())?, columns::times(times, stream.clock()));
        let column = |&column: &usize| match column {
            ENTITY => Ok(entities.clone()),
            TIME => Ok(times.clone()),
            _ => self.form.column(column),
        };
        let arrays = self.columns.iter().map(column).collect::<Result<_>>()?;
        self.form.clear();
        batch_of(&self.schema, arrays, rows).map(Some)
    }
}

fn add_entities(stream: &MarkovStream, window: &Window, mut offsets: &[u16], entities: &mut Vec<u32>) {
    let position = |offset: u16| window.first + (usize::from(offset) - window.steps.start) as u64;
    while let Some(&first) = offsets.first() {
        let entity = stream.entity_at(position(first));
        let end = stream.entity_steps(entity).end;
        let count = offsets.partition_point(|&offset| position(offset) < end);
        entities.resize(entities.len() + count, entity as u32);
        offsets = &offsets[count..];
    }
}

fn add_times(stream: &MarkovStream, window: &Window, offsets: &[u16], times: &mut Vec<i64>) -> Result<()> {
    let block = stream.times(window)?;
    for step in offsets.chunk_by(|a, b| a == b) {
        times.extend(iter::repeat_n(block.get(step[0].into()), step.len()));
    }
    Ok(())
}
