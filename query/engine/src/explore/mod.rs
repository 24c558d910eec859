//! The `explore` job: cuts a stream into events, and describes each by features.
//!
//! A survey first finds the values that hierarchies of columns have, since those name the result's columns. One pass
//! then gives each row its cell, cuts each entity's rows into events, and tallies them.

mod block;
mod by;
mod dimension;
mod held;
mod hierarchy_file;
mod lanes;
mod markov;
mod options;
mod series;
mod source;
mod values;
mod worker;

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_explore::{Refinements, Space, Tally, refine};
use markhive_types::{Context, Error, Result};
use markhive_windows::{Aggregate, Expr};

use self::block::Block;
use self::by::By;
use self::dimension::{Dimension, dimensions};
use self::markov::Expectation;
use crate::clustering::cluster_rows;
use crate::{AnyStream, ClusterOptions, Rows, columns};
pub use options::ExploreOptions;
pub use series::{Series, Windows};
pub use source::Source;
pub(crate) use values::Values;

/// The place of `total`, which the features follow.
const TOTAL: usize = 4;

/// A series whose features are known, ready to be cut.
#[derive(Clone)]
pub struct Exploration {
    plan: Arc<Plan>,
    cluster: ClusterOptions,
}

struct Plan {
    source: Source,
    series: Series,
    dimensions: Vec<Dimension>,
    space: Arc<Space>,
    measure: Measure,
    /// Whether a slice or a dice takes any rows out of their events.
    drops_rows: bool,
    schema: SchemaRef,
}

enum Measure {
    Aggregate(Arc<dyn Aggregate>),
    Expectation(Arc<Expectation>),
}

/// A series and its measure, bound to a stream's columns.
pub struct BoundSeries {
    pub source: Source,
    pub series: Series,
    /// The measure of an event stream. A Markov stream has none.
    pub aggregate: Option<Arc<dyn Aggregate>>,
}

impl BoundSeries {
    /// Finds the features, which reads the columns of any hierarchy that is made of their values.
    pub fn explore(self, options: &ExploreOptions, context: &Context) -> Result<Exploration> {
        let values = self.values(options, context)?;
        Exploration::new(self, values, options, context)
    }

    /// The columns of each such hierarchy.
    pub(crate) fn surveyed_columns(&self, options: &ExploreOptions, context: &Context) -> Result<Vec<Vec<usize>>> {
        let asked = By::parse_all(options, &self.source, context)?.into_iter();
        Ok(asked.filter_map(|by| if let By::Columns(list) = by { Some(list) } else { None }).collect())
    }

    pub(crate) fn values(&self, options: &ExploreOptions, context: &Context) -> Result<Values> {
        values::survey(&self.source, &self.series, &self.surveyed_columns(options, context)?, context)
    }
}

/// What the options make of the whole table of events.
pub(crate) fn cluster_events(events: Rows, options: &ClusterOptions, context: &Context) -> Result<Rows> {
    let width = events.schema().fields().len();
    cluster_rows(events, (TOTAL + 1).min(width - 1)..width, options, context)
}

impl Exploration {
    pub(crate) fn new(
        BoundSeries { source, series, aggregate }: BoundSeries,
        values: Values,
        options: &ExploreOptions,
        context: &Context,
    ) -> Result<Self> {
        let markov_flag = options.patterns.first().map(|_| "--pattern").or(options.groups.first().map(|_| "--group"));
        if let (Some(flag), AnyStream::Events(stream)) = (markov_flag, &source.stream) {
            return Err(Error::invalid(format!(
                "{flag} needs a Markov stream, and `{}` is an event stream",
                stream.name()
            ))
            .fix("group its values with --by, and count its patterns with `match --state`"));
        }
        let (mut hierarchies, mut dimensions) = dimensions(&source, options, values, context)?;
        let ExploreOptions { roll_up, drill_down, dice, slice, .. } = options;
        refine(&mut hierarchies, Refinements { roll_up, drill_down, dice, slice })?;
        let space = Arc::new(Space::new(&hierarchies, options.hybrid, source.cache.spare.clone())?);
        dimensions.iter_mut().enumerate().for_each(|(number, dimension)| dimension.settle(&space, number));
        let measure = match (&source.stream, aggregate, dimensions.iter().find_map(Dimension::of_states)) {
            (AnyStream::Markov(stream), None, Some(cells)) => {
                Measure::Expectation(Arc::new(Expectation::new(stream, cells, options)?))
            }
            (AnyStream::Events(_), Some(aggregate), _) => Measure::Aggregate(aggregate),
            _ => return Err(Error::invalid("an event stream needs an aggregate, and a Markov stream takes none")),
        };
        // With no hierarchy, the one feature is the total.
        let schema = schema(&source, &measure.data_type(), if hierarchies.is_empty() { &[] } else { space.names() });
        let drops_rows = !dice.is_empty() || !slice.is_empty();
        let plan = Plan { source, series, dimensions, space, measure, drops_rows, schema };
        Ok(Self { plan: Arc::new(plan), cluster: options.cluster.clone() })
    }

    /// `entity,start,end,rows,total` and the features, by entity and start, or what the options make of that table.
    /// Nothing is read until a batch is asked for.
    pub fn rows(&self, context: &Context) -> Result<Rows> {
        let events = Rows::new(self.plan.schema.clone(), lanes::Lanes::new(self.plan.clone(), context.clone()));
        cluster_events(events, &self.cluster, context)
    }
}

fn schema(source: &Source, kind: &DataType, features: &[String]) -> SchemaRef {
    let entity = source.entity.map_or(&DataType::Utf8, |entity| source.schema().field(entity).data_type());
    let first = [
        Field::new("entity", entity.clone(), false),
        columns::time_field("start", source.clock()),
        columns::time_field("end", source.clock()),
        Field::new("rows", DataType::Int64, false),
    ];
    let measures = ["total"].into_iter().chain(features.iter().map(String::as_str));
    let fields = first.into_iter().chain(measures.map(|name| Field::new(name, kind.clone(), true)));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

impl Plan {
    fn parts(&self, context: &Context) -> Result<Vec<source::Part>> {
        let mut columns: Vec<_> = self.source.entity.into_iter().chain([self.source.time]).collect();
        columns.extend(self.dimensions.iter().flat_map(Dimension::columns));
        columns.extend(self.series.edges().into_iter().flatten().flat_map(Expr::columns));
        let expectation = match &self.measure {
            Measure::Aggregate(aggregate) => {
                columns.extend(aggregate.arguments().iter().flat_map(|argument| argument.columns()));
                None
            }
            Measure::Expectation(expectation) => Some(expectation),
        };
        self.source.parts(&self.series, (columns, expectation), "Cutting events", context)
    }
}

impl Measure {
    fn data_type(&self) -> DataType {
        match self {
            Self::Aggregate(aggregate) => aggregate.data_type().clone(),
            Self::Expectation(_) => DataType::Float64,
        }
    }

    fn arguments(&self, block: &Block) -> Result<Vec<ArrayRef>> {
        match self {
            Self::Aggregate(aggregate) => {
                aggregate.arguments().iter().map(|argument| block.evaluate(&**argument)).collect()
            }
            Self::Expectation(expectation) => {
                Ok(expectation.places().map(|place| block.column(place).clone()).collect())
            }
        }
    }

    fn tally(&self, space: &Arc<Space>, context: &Context) -> Box<dyn Tally> {
        match self {
            Self::Aggregate(aggregate) => markhive_explore::tally(space, aggregate, context),
            Self::Expectation(expectation) => expectation.tally(space),
        }
    }
}
