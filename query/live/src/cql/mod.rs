//! CQL: windows turn streams into a relation, which is joined, grouped and projected, and reported as a stream again.
//!
//! The relation changes in *steps*. A *front* turns events into the steps' [`Changes`](changes::Changes), as far as the
//! grouping, and the [`Tail`] does the rest. Each stage takes many steps at a time, so that expressions work on batches.

mod changes;
mod grouper;
mod groups;
mod held;
mod join;
mod lanes;
mod leg;
mod members;
mod output;
mod panes;
mod query;
mod relation;
mod results;
mod schedule;
mod sessions;
mod tail;
mod window;

use markhive_types::{Context, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::leg::{Leg, Lookup, Table};
pub use self::query::{Column, Exprs, Grouping, Join, Projection, Query, Report, Window};

use self::changes::{Changes, Step};
use self::results::Results;
use self::tail::Tail;
use crate::{Emit, Events, Operator, saved};

/// About the most rows that a stage is given at once.
const BATCH_ROWS: usize = 1 << 15;

/// Takes some steps, and what changed in them.
type Sink<'a> = &'a mut dyn FnMut(Changes, &mut [Step]) -> Result<()>;

trait Front: Serialize + DeserializeOwned + Send + 'static {
    fn new(query: &Query) -> Result<Self>;

    /// As [`Operator::advance`].
    fn advance(&mut self, query: &Query, inputs: &[Events], now: i64, context: &Context, sink: Sink) -> Result<()>;

    fn next_timer(&self) -> Option<i64>;

    fn bytes(&self) -> usize;

    /// Takes up a state whose columns may have been widened since.
    fn restore(&mut self, saved: Self) -> Result<()>;
}

impl Query {
    pub fn into_operator(self, context: &Context) -> Result<Box<dyn Operator>> {
        let has_statistics = self.grouping.as_ref().is_some_and(Grouping::has_only_statistics);
        match self.legs[..] {
            [Leg { window: Window::Sessions { .. }, .. }] => Standing::<sessions::Sessions>::boxed(self, context),
            [Leg { window: Window::Slides(_), .. }] if has_statistics => Standing::<panes::Panes>::boxed(self, context),
            _ => Standing::<relation::Relation>::boxed(self, context),
        }
    }
}

struct Standing<F> {
    query: Query,
    front: F,
    tail: Tail,
    context: Context,
}

impl<F: Front> Standing<F> {
    fn boxed(query: Query, context: &Context) -> Result<Box<dyn Operator>> {
        Ok(Box::new(Self { front: F::new(&query)?, tail: Tail::new(&query)?, query, context: context.clone() }))
    }

    /// Which aggregates are statistics. That decides what the state is like, and can change with a column's type.
    fn layout(&self) -> Vec<bool> {
        let aggregates = self.query.grouping.iter().flat_map(|grouping| &grouping.aggregates);
        aggregates.map(|aggregate| aggregate.statistic().is_some()).collect()
    }
}

impl<F: Front> Operator for Standing<F> {
    fn advance(&mut self, inputs: &[Events], now: i64, emit: Emit) -> Result<()> {
        let Self { query, front, tail, context } = self;
        let mut results = Results::new(query, context, emit);
        front.advance(query, inputs, now, context, &mut |changes, steps| {
            context.check_cancelled()?;
            tail.apply(query, changes, steps, &mut results)
        })?;
        tail.catch_up(query, now, &mut results)?;
        results.flush()
    }

    fn next_timer(&self) -> Option<i64> {
        self.front.next_timer().into_iter().chain(self.tail.next_timer(&self.query)).min()
    }

    fn finish(&mut self, emit: Emit) -> Result<()> {
        self.advance(&[], i64::MAX, emit)
    }

    fn bytes(&self) -> usize {
        self.front.bytes() + self.tail.bytes()
    }

    fn save(&self) -> Result<Vec<u8>> {
        saved::encode(&(self.layout(), &self.front, &self.tail))
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        if saved::decode::<Vec<bool>>(bytes)? != self.layout() {
            return Err(Error::invalid("a column that is aggregated no longer holds numbers")
                .fix("cast it, as in max(TRY_CAST(v AS DOUBLE))"));
        }
        let (_, front, tail): (Vec<bool>, F, Tail) = saved::decode(bytes)?;
        self.front.restore(front)?;
        self.tail.restore(tail)
    }
}
