//! Paths of states as rows, in batches of one size however long or short the paths are.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_types::chain::StateId;
use markhive_types::{Context, Result};

use crate::parallel::in_order;
use crate::{MarkovStream, Rows, columns};

const BATCH_ROWS: usize = 1 << 16;
/// Rows are wide, so a wave holds fewer of them than it would steps, and stays in the cache.
const ROW_COST: u64 = 4;

/// Some paths over the same steps of one entity.
pub(crate) struct Paths {
    pub positions: Range<u64>,
    pub first_sample: usize,
    /// One path after another.
    pub states: Vec<StateId>,
}

impl Paths {
    pub fn steps(&self) -> usize {
        (self.positions.end - self.positions.start) as usize
    }
}

/// Some of the states of some paths.
type Part = (Arc<Paths>, Range<usize>);

/// `entity,time,state`, or `entity,sample,time,state` if the paths are `numbered`.
pub(crate) fn path_rows(
    stream: &Arc<MarkovStream>,
    paths: impl Iterator<Item = Result<Paths>> + Send + 'static,
    numbered: bool,
    context: &Context,
) -> Rows {
    let mut fields = vec![columns::name_field("entity")];
    fields.extend(numbered.then(|| Field::new("sample", DataType::Int64, false)));
    fields.extend([columns::time_field("time", stream.clock()), columns::name_field("state")]);
    let schema = Arc::new(Schema::new(fields));
    let states = StringArray::from_iter_values(stream.states().list());
    let writer = Writer { stream: stream.clone(), schema: schema.clone(), states, numbered };
    let cost = |parts: &Vec<Part>| rows_in(parts) as u64 * ROW_COST;
    Rows::new(schema, in_order(batches(paths), cost, move |(): &mut (), parts| writer.batch(&parts), context.clone()))
}

fn rows_in(parts: &[Part]) -> usize {
    parts.iter().map(|(_, rows)| rows.len()).sum()
}

/// Ends at the first error, so that no more paths are worked out in vain.
fn batches(mut paths: impl Iterator<Item = Result<Paths>>) -> impl Iterator<Item = Result<Vec<Part>>> {
    let (mut left, mut has_failed) = (None::<Part>, false);
    iter::from_fn(move || {
        let (mut parts, mut room) = (Vec::new(), BATCH_ROWS);
        while room > 0 && !has_failed {
            let whole = |paths: Paths| {
                let rows = 0..paths.states.len();
                (Arc::new(paths), rows)
            };
            let (paths, rows) = match left.take().map(Ok).or_else(|| Some(paths.next()?.map(whole))) {
                Some(Ok(part)) => part,
                Some(Err(error)) => {
                    has_failed = true;
                    return Some(Err(error));
                }
                None => break,
            };
            let cut = rows.end.min(rows.start + room);
            room -= cut - rows.start;
            left = (cut < rows.end).then(|| (paths.clone(), cut..rows.end));
            parts.push((paths, rows.start..cut));
        }
        (!parts.is_empty()).then_some(Ok(parts))
    })
}

struct Writer {
    stream: Arc<MarkovStream>,
    schema: SchemaRef,
    states: StringArray,
    numbered: bool,
}

impl Writer {
    fn batch(&self, parts: &[Part]) -> Result<RecordBatch> {
        let (stream, count) = (&*self.stream, rows_in(parts));
        let [mut entities, mut states] = [(); 2].map(|()| Vec::<u32>::with_capacity(count));
        let [mut samples, mut times] = [count * usize::from(self.numbered), count].map(Vec::<i64>::with_capacity);
        for (paths, rows) in parts {
            entities.extend(iter::repeat_n(stream.entity_at(paths.positions.start) as u32, rows.len()));
            states.extend(paths.states[rows.clone()].iter().map(|&state| u32::from(state)));
            let (steps, mut row) = (paths.steps(), rows.start);
            while row < rows.end {
                let (path, step) = (row / steps, row % steps);
                let len = (steps - step).min(rows.end - row);
                if self.numbered {
                    samples.extend(iter::repeat_n((paths.first_sample + path) as i64, len));
                }
                if row - rows.start >= steps {
                    let earlier = times.len() - steps;
                    times.extend_from_within(earlier..earlier + len);
                } else {
                    let first = paths.positions.start + step as u64;
                    stream.read_times(first..first + len as u64, &mut times)?;
                }
                row += len;
            }
        }
        let mut all = vec![columns::names(entities, stream.entities())];
        if self.numbered {
            all.push(Arc::new(Int64Array::from(samples)));
        }
        all.extend([columns::times(times, stream.clock()), columns::names(states, &self.states)]);
        Ok(columns::batch(&self.schema, all))
    }
}
