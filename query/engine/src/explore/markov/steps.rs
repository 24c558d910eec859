//! A Markov stream's steps, as blocks of rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, RecordBatch, StringArray, UInt64Array};
use arrow::datatypes::{Float64Type, UInt32Type};
use markhive_types::chain::Column;
use markhive_types::{Context, Result};

use super::{Expectation, FIRST_STATE};
use crate::explore::block::{Block, integers};
use crate::explore::source::{PART_ROWS, Part, readers};
use crate::matching::{Selection, narrowed_matches};
use crate::narrowing::{Narrowing, Period};
use crate::noise::without_noise;
use crate::{Condition, MarkovStream, MatchOptions, Rows, columns};

const ENTITY: usize = 0;
const TIME: usize = 1;
/// A block has at most so many steps, and about so many values.
const BLOCK_STEPS: u64 = 1 << 14;
const BLOCK_VALUES: u64 = 1 << 18;

/// The steps of the entities and times that can meet the condition, and how many they are.
pub fn parts(
    stream: &Arc<MarkovStream>,
    columns: Vec<usize>,
    condition: &Condition,
    expectation: Option<&Arc<Expectation>>,
    context: &Context,
) -> Result<(Vec<Part>, u64)> {
    stream.begin_reading(context);
    let period = Period::of(condition, TIME);
    let selection =
        Selection::new(stream, &[], &Narrowing { condition: condition.clone(), period, ..Narrowing::default() })?;
    let (steps, mut groups, mut filled) = (selection.steps(), Vec::<Vec<_>>::new(), u64::MAX);
    let part_steps = (steps / readers(context) as u64).clamp(BLOCK_STEPS, PART_ROWS);
    for positions in selection.by_entity(stream.clone()) {
        if filled >= part_steps {
            groups.push(Vec::new());
            filled = 0;
        }
        filled += positions.end - positions.start;
        groups.last_mut().into_iter().for_each(|group| group.push(positions.clone()));
    }
    let part = |entities: Vec<Range<u64>>| {
        let (stream, columns, expectation) = (stream.clone(), columns.clone(), expectation.cloned());
        let most = (BLOCK_VALUES / (columns.len() as u64).max(1)).clamp(1, BLOCK_STEPS);
        let blocks = entities
            .clone()
            .into_iter()
            .flat_map(move |own| own.clone().step_by(most as usize).map(move |first| first..own.end.min(first + most)));
        let mut reader =
            Reader { stream, columns, expectation, entities, period, matches: None, context: context.clone() };
        Box::new(blocks.map(move |positions| reader.block(positions))) as Part
    };
    Ok((groups.into_iter().map(part).collect(), steps))
}

struct Reader {
    stream: Arc<MarkovStream>,
    columns: Vec<usize>,
    expectation: Option<Arc<Expectation>>,
    /// The positions of each of the part's entities.
    entities: Vec<Range<u64>>,
    period: Period,
    /// For each pattern, once the first block has been read.
    matches: Option<Vec<Matches>>,
    context: Context,
}

impl Reader {
    /// The positions are of one entity.
    fn block(&mut self, positions: Range<u64>) -> Result<Block> {
        let (stream, mut times) = (self.stream.clone(), Vec::new());
        stream.read_times(positions.clone(), &mut times)?;
        let entity = stream.entity_at(positions.start);
        let column = |&place: &usize| {
            let name = stream.entities().value(entity);
            let array = match place {
                ENTITY => Arc::new(StringArray::from_iter_values(std::iter::repeat_n(name, times.len()))) as ArrayRef,
                TIME => columns::times(times.clone(), stream.clock()),
                _ => probabilities(&stream, place - FIRST_STATE, positions.clone())?,
            };
            Ok((place, array))
        };
        let mut columns = self.columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        if let Some(expectation) = self.expectation.clone() {
            let numbers = Arc::new(UInt64Array::from_iter_values(positions.clone())) as ArrayRef;
            let mut arguments = vec![numbers, lengths(&expectation, positions, &times)?];
            let matches = self.matches.take().map_or_else(|| self.start_matching(&expectation), Ok)?;
            for matches in self.matches.insert(matches) {
                arguments.push(columns::numbers(matches.at(entity as u32, &times)?));
            }
            columns.extend(expectation.places().zip(arguments));
        }
        Ok(Block::new(columns, times.len()))
    }

    fn start_matching(&self, expectation: &Expectation) -> Result<Vec<Matches>> {
        let name = |own: &Range<u64>| self.stream.entities().value(self.stream.entity_at(own.start)).to_owned();
        let start = |pattern: &String| {
            let options =
                MatchOptions { entities: self.entities.iter().map(name).collect(), ..expectation.matching.clone() };
            let narrowing = Narrowing { period: self.period, ..Narrowing::default() };
            let (rows, _) = narrowed_matches(&self.stream, pattern, &options, narrowing, &self.context)?;
            Ok(Matches { batch: RecordBatch::new_empty(rows.schema()), rows, taken: 0 })
        };
        expectation.patterns.iter().map(start).collect()
    }
}

fn probabilities(stream: &MarkovStream, state: usize, positions: Range<u64>) -> Result<ArrayRef> {
    let mut values = Vec::new();
    for window in stream.windows(positions) {
        let held = stream.chain(&window)?;
        let chain = held.view();
        let found = chain.marginals.find(state as u32).map(|found| chain.marginals.column(found)).transpose();
        let column: Column =
            found.map_err(|error| stream.segments()[window.segment].locate(error))?.unwrap_or_default();
        values.extend(window.steps.map(|step| without_noise(column.value(step).into())));
    }
    Ok(columns::numbers(values))
}

/// How long each step lasts, in the measure's unit.
fn lengths(expectation: &Expectation, positions: Range<u64>, times: &[i64]) -> Result<ArrayRef> {
    let Expectation { stream, unit, .. } = expectation;
    let (mut lengths, mut run_end) = (Vec::with_capacity(times.len()), 0);
    for (position, &time) in positions.zip(times) {
        if position >= run_end {
            run_end = stream.run_at(position).end;
        }
        lengths.push(unit.measure(unit.moment(stream, position, time, position + 1 == run_end)?.duration as f64));
    }
    Ok(Arc::new(Float64Array::from(lengths)))
}

/// The rows of `match`, which leaves out the steps at which no match can end.
struct Matches {
    rows: Rows,
    batch: RecordBatch,
    taken: usize,
}

impl Matches {
    /// The probability at each of an entity's next times.
    fn at(&mut self, entity: u32, times: &[i64]) -> Result<Vec<f64>> {
        let (mut found, mut step) = (vec![0.0; times.len()], 0);
        loop {
            let entities = self.batch.column(0).as_dictionary::<UInt32Type>().keys().values();
            let (ends, p) = (integers(self.batch.column(1)), self.batch.column(2).as_primitive::<Float64Type>());
            for row in self.taken..self.batch.num_rows() {
                step += times[step..].iter().take_while(|&&time| (entity, time) < (entities[row], ends[row])).count();
                if step == times.len() {
                    self.taken = row;
                    return Ok(found);
                }
                found[step] = p.value(row);
            }
            self.taken = self.batch.num_rows();
            let Some(batch) = self.rows.next() else { return Ok(found) };
            (self.batch, self.taken) = (batch?, 0);
        }
    }
}
