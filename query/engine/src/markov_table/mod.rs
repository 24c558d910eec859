//! Markov streams and pattern queries as tables, for SQL to scan.

mod answer;
mod long;
mod steps;
mod wide;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};

use crate::matching::{self, EventQuery, bounded, narrowed_matches};
use crate::narrowing::{Narrowing, Period, least_p};
use crate::partition::Reach;
use crate::{Condition, EventStream, Explanation, MarkovStream, MatchOptions, Report, Rows, Share, columns};
pub use answer::AnswerTable;
use long::Long;
use wide::Wide;

const ENTITY: usize = 0;
const TIME: usize = 1;

/// Says how many blocks a scan has read so far, if it counts them.
pub type Progress = Arc<dyn Fn() -> Option<Share> + Send + Sync>;

/// A table whose rows are worked out as they are read. Its entities and states are plain text.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "a query has only a few tables")]
pub enum MarkovTable {
    /// `entity,time,state,p`, wherever `p` is above 0.
    Long(Arc<MarkovStream>),
    /// `entity,time`, and a column for each state.
    Wide(Arc<MarkovStream>),
    /// The rows of `match`, but with no threshold unless `options` has one.
    Matches { source: MatchSource, pattern: String, options: MatchOptions },
}

/// What a pattern is matched against.
#[derive(Clone)]
pub enum MatchSource {
    Markov(Arc<MarkovStream>),
    Events(Arc<EventStream>),
}

impl MatchSource {
    /// Which rows of the stream each row of such a query rests on.
    pub fn reach(&self, pattern: &str, options: &MatchOptions) -> Reach {
        match self {
            Self::Events(stream) if stream.shape().entity.is_none() => Reach::Shared,
            _ if options.top.is_some() => Reach::Across("`top` ranks the matches of all entities"),
            _ if options.report == Report::Across => Reach::Across("matches_across() counts over all entities"),
            _ if options.report == Report::Pairs || !options.joins.is_empty() => {
                Reach::Across("the pattern tests other entities")
            }
            Self::Events(_) => Reach::Entity { column: 0, needs_gaps: EventQuery::needs_gaps(pattern, options) },
            Self::Markov(_) => Reach::entity(0),
        }
    }

    pub(crate) fn run(
        &self,
        pattern: &str,
        options: &MatchOptions,
        narrowing: Narrowing,
        context: &Context,
    ) -> Result<(Rows, Explanation)> {
        match self {
            Self::Markov(stream) => narrowed_matches(stream, pattern, options, narrowing, context),
            Self::Events(stream) => EventQuery::run(stream, pattern, options, narrowing, context),
        }
    }

    pub(crate) fn clock(&self) -> Result<Clock> {
        match self {
            Self::Markov(stream) => Ok(stream.clock()),
            Self::Events(stream) => EventQuery::clock(stream),
        }
    }
}

impl MarkovTable {
    pub fn reach(&self) -> Reach {
        match self {
            Self::Matches { source, pattern, options } => source.reach(pattern, options),
            Self::Long(_) | Self::Wide(_) => Reach::entity(0),
        }
    }

    /// The table's columns. Fails if its pattern is wrong.
    pub fn schema(&self) -> Result<SchemaRef> {
        if let Self::Matches { source, pattern, options } = self {
            match source {
                MatchSource::Markov(stream) => matching::parse(stream, pattern, options).map(drop),
                MatchSource::Events(stream) => EventQuery::check(stream, pattern, options),
            }?;
        }
        self.columns()
    }

    fn columns(&self) -> Result<SchemaRef> {
        let entity = columns::text_field("entity");
        let (stream, values) = match self {
            Self::Long(stream) => (stream, Long::fields()),
            Self::Wide(stream) => (stream, Wide::fields(stream)),
            Self::Matches { source: MatchSource::Markov(stream), options, .. }
                if bounded::has_bounds(stream, options) =>
            {
                return Ok(bounded::schema(entity, stream, options));
            }
            Self::Matches { source, options, .. } => return Ok(matching::schema(entity, source.clock()?, options.per)),
        };
        let keys = [entity, columns::time_field("time", stream.clock())];
        Ok(Arc::new(Schema::new(keys.into_iter().chain(values).collect::<Vec<Field>>())))
    }

    /// Whether rows come in the order of their first two columns.
    pub fn is_ordered(&self) -> bool {
        match self {
            Self::Matches { options: MatchOptions { top: Some(_), .. }, .. } => false,
            // Entities that are stored as numbers put 9 before 10, which as text is out of order.
            Self::Matches { source: MatchSource::Events(stream), .. } => {
                let shape = stream.shape();
                shape.entity.is_none_or(|entity| shape.schema.field(entity).data_type() == &DataType::Utf8)
            }
            _ => true,
        }
    }

    /// A rough figure, for ordering joins.
    pub fn estimated_rows(&self) -> u64 {
        match self {
            Self::Long(stream) => stream.steps() * stream.states().list().len().min(8) as u64,
            Self::Wide(stream) => stream.steps(),
            Self::Matches { source, options, .. } => {
                let steps = match source {
                    MatchSource::Markov(stream) => stream.steps(),
                    MatchSource::Events(stream) => stream.rows(),
                };
                steps
                    .div_ceil(if options.per.is_some() { 100 } else { 4 })
                    .min(options.top.unwrap_or(usize::MAX) as u64)
            }
        }
    }

    /// These `columns` of every row that passes `condition`, and perhaps of others.
    pub fn scan(&self, columns: &[usize], condition: &Condition, context: &Context) -> Result<(Rows, Progress)> {
        let schema = Arc::new(self.columns()?.project(columns).map_err(Error::invalid)?);
        match self {
            Self::Long(stream) => {
                steps::scan(stream, Long::new(stream, condition), schema, columns, condition, context)
            }
            Self::Wide(stream) => steps::scan(stream, Wide::new(columns), schema, columns, condition, context),
            Self::Matches { source, pattern, options } => {
                let options = MatchOptions { min_p: options.min_p.or(Some(0.0)), ..options.clone() };
                let narrowing = narrowing_of_matches(condition, &options, source.clock()?)?;
                let (rows, explanation) = source.run(pattern, &options, narrowing, context)?;
                Ok((project(rows, schema, columns.to_vec()), Arc::new(move || explanation.blocks_read())))
            }
        }
    }
}

/// As much of `condition` as leaves the other rows of a pattern query as they are.
fn narrowing_of_matches(condition: &Condition, options: &MatchOptions, clock: Clock) -> Result<Narrowing> {
    if options.top.is_some() {
        return Ok(Narrowing::default());
    }
    let (period, p_column) = match (options.per, options.buckets(clock)?) {
        (None, _) => (Period::of(condition, TIME), 2),
        (Some(_), None) => (Period::default(), 3),
        (Some(_), Some(buckets)) => {
            // A bucket is counted whole or not at all.
            let [starts, ends] = [TIME, TIME + 1].map(|column| Period::of(condition, column));
            let Period { since, until } =
                starts.within(Period { since: ends.since.map(|end| end.saturating_sub(1)), until: ends.until });
            let since = since.map(|time| buckets.containing(time).start);
            (Period { since, until: until.map(|time| buckets.containing(time.saturating_sub(1)).end) }, 3)
        }
    };
    Ok(Narrowing { condition: condition.clone(), period, min_p: least_p(condition, p_column), keeps_digits: false })
}

fn project(rows: Rows, schema: SchemaRef, columns: Vec<usize>) -> Rows {
    Rows::new(
        schema.clone(),
        rows.map(move |batch| {
            let batch = batch?;
            let plain =
                columns.iter().zip(schema.fields()).map(|(&at, field)| cast(batch.column(at), field.data_type()));
            batch_of(&schema, plain.collect::<Result<_, _>>().map_err(Error::limit)?, batch.num_rows())
        }),
    )
}

/// There may be rows but no columns.
fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::limit)
}
