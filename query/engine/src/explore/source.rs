//! The rows of a stream of either kind that a series takes, in parts that keep entities whole.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};

use super::Series;
use super::block::Block;
use super::markov::{self, Expectation};
use crate::{AnyStream, ColumnCache, EventStream, MarkovTable, ScanOptions};

/// Parts are of about this many rows, once there are enough of them for every thread.
pub const PART_ROWS: u64 = 1 << 20;
/// The least memory that is worth a reader of its own.
const READER_BYTES: usize = 32 << 20;

/// Some entities' rows, in order.
pub type Part = Box<dyn Iterator<Item = Result<Block>> + Send>;

/// A stream as a series sees it. A Markov stream has a row for each step: its entity, its time, and each state's
/// probability.
#[derive(Clone)]
pub struct Source {
    pub(super) stream: AnyStream,
    pub(super) entity: Option<usize>,
    pub(super) time: usize,
    schema: SchemaRef,
    clock: Clock,
    pub(super) cache: ColumnCache,
}

/// How many parts are read at once.
pub fn readers(context: &Context) -> usize {
    (context.memory() / READER_BYTES).clamp(1, 4 * rayon::current_num_threads())
}

impl Source {
    pub fn new(stream: &AnyStream, cache: &ColumnCache) -> Result<Self> {
        let (schema, entity, time, clock) = match stream {
            AnyStream::Markov(markov) => (MarkovTable::Wide(markov.clone()).schema()?, Some(0), 1, markov.clock()),
            AnyStream::Events(events) => {
                let shape = events.shape();
                let (time, clock) = shape.time.zip(events.clock()).ok_or_else(|| {
                    Error::invalid(format!("`{}` has no times to cut at", events.name()))
                        .fix("ingest it with --time-column, or use `cluster` on a table of numbers")
                })?;
                (shape.schema.clone(), shape.entity, time, clock)
            }
        };
        Ok(Self { stream: stream.clone(), entity, time, schema, clock, cache: cache.clone() })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn name(&self) -> &str {
        match &self.stream {
            AnyStream::Markov(stream) => stream.name(),
            AnyStream::Events(stream) => stream.name(),
        }
    }

    /// The column of this name, or else of this name in another letter case.
    pub(super) fn find(&self, name: &str) -> Option<usize> {
        let names = || self.schema.fields().iter().map(|field| field.name());
        names()
            .position(|own| own == name)
            .or_else(|| names().position(|own| own.to_lowercase() == name.to_lowercase()))
    }

    /// No block is empty. Steps also have the columns that an `expectation` needs. It begins a stage of the job.
    pub(super) fn parts(
        &self,
        series: &Series,
        (mut columns, expectation): (Vec<usize>, Option<&Arc<Expectation>>),
        stage: &str,
        context: &Context,
    ) -> Result<Vec<Part>> {
        let cuts_rows = self.has_rows_outside(series)?;
        columns.extend(series.filter.iter().flat_map(|filter| filter.columns()).chain(cuts_rows.then_some(&self.time)));
        columns.sort_unstable();
        columns.dedup();
        let condition = if cuts_rows { series.whole_condition(self.time) } else { series.condition.clone() };
        let (parts, rows) = match &self.stream {
            AnyStream::Markov(stream) => markov::parts(stream, columns, &condition, expectation, context)?,
            AnyStream::Events(stream) => {
                let partitions = readers(context).max((stream.rows() / PART_ROWS) as usize);
                event_parts(
                    stream,
                    ScanOptions { columns, condition, partitions, cache: Some(self.cache.clone()) },
                    context,
                )?
            }
        };
        context.stage(stage, Some(rows));
        let filtered = |part: Part| {
            let (series, time, context) = (series.clone(), cuts_rows.then_some(self.time), context.clone());
            let blocks = part.map(move |block| {
                let block = block?;
                context.progress(block.len() as u64)?;
                passing(block, &series, time)
            });
            Box::new(blocks.filter(|block| !block.as_ref().is_ok_and(|block| block.len() == 0))) as Part
        };
        Ok(parts.into_iter().map(filtered).collect())
    }

    /// Whether any row may lie before the series' start or after its end.
    fn has_rows_outside(&self, series: &Series) -> Result<bool> {
        let (first, last) = match &self.stream {
            _ if series.start.or(series.end).is_none() => return Ok(false),
            AnyStream::Events(stream) => stream.time_range()?.unwrap_or_default(),
            AnyStream::Markov(_) => return Ok(true),
        };
        Ok(series.start.is_some_and(|start| first < start) || series.end.is_some_and(|end| last >= end))
    }
}

fn event_parts(stream: &Arc<EventStream>, options: ScanOptions, context: &Context) -> Result<(Vec<Part>, u64)> {
    let scan = stream.scan_entities(&options, readers(context), context)?;
    let part = |partition| {
        let places = options.columns.clone();
        let blocks = scan.rows(partition).map(move |batch| {
            let (_, columns, rows) = batch?.into_parts();
            Ok(Block::new(places.iter().copied().zip(columns).collect(), rows))
        });
        Box::new(blocks) as Part
    };
    Ok(((0..scan.partitions()).map(part).collect(), scan.most_rows()))
}

/// The rows that pass the filter. With a `time` column, only those between the series' start and its end.
fn passing(mut block: Block, series: &Series, time: Option<usize>) -> Result<Block> {
    if let Some(time) = time {
        let period = series.start.unwrap_or(i64::MIN)..=series.end.map_or(i64::MAX, |end| end.saturating_sub(1));
        let inside = block.times(time).iter().map(|time| period.contains(time)).collect();
        block = block.keep(inside)?;
    }
    let Some(filter) = &series.filter else { return Ok(block) };
    let passes = block.test(&**filter)?;
    block.keep(passes)
}
