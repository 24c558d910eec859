//! The conditions of `DEFINE`, in the forms that the matcher takes.
//!
//! Each condition is split at its `AND`s. The parts that read only the row under test and its neighbours become bitmaps,
//! and the rest are evaluated when the matcher asks.

mod aggregates;
mod bitmaps;
mod cells;
mod durations;
mod floats;
mod formula;
mod implications;
mod implied_limit;
mod interpreter;
mod lane;
mod orders;
mod terms;
mod within;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::buffer::ScalarBuffer;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::utils::split_conjunction_owned;
use markhive_rows::{Future, LiveMatcher, Matcher, Matches, Progress, Search, Standing, Window};
use markhive_types::Context;

use super::plan::{Recognition, argument_schema};
use aggregates::{Aggregates, Call};
use bitmaps::{Bitmap, RowTests};
use cells::Cells;
pub(super) use cells::is_under_test;
pub(crate) use formula::Formula;
pub(super) use formula::compile_aggregate;
use interpreter::Interpreter;
use lane::Lane;
use terms::MatchTests;
use within::{Deadlines, TimeLimit};

/// Clones share everything.
#[derive(Clone)]
pub struct Conditions(Arc<Compiled>);

struct Compiled {
    search: Search,
    names: Vec<String>,
    cells: Cells,
    row_tests: RowTests,
    match_tests: MatchTests,
    calls: Vec<Call>,
    limit: Option<TimeLimit>,
    context: Context,
}

/// The conditions over one window of rows.
pub struct Loaded {
    compiled: Arc<Compiled>,
    rows: RecordBatch,
    partition_starts: Vec<usize>,
    bitmaps: Vec<Bitmap>,
    /// For each hoisted expression, unless it fails on some row.
    lanes: Vec<Option<Lane>>,
    aggregates: Aggregates,
    deadlines: Option<Deadlines>,
}

impl Conditions {
    /// A window's leading columns must be those of `input`.
    pub fn new(recognition: &Recognition, input: &DFSchema, props: &ExecutionProps) -> Result<Self> {
        let arguments = argument_schema(input)?;
        let (cells, conditions) = Cells::new(recognition, &arguments)?;
        let (mut local, mut rest) = (Vec::new(), Vec::new());
        for condition in conditions {
            let condition = condition.map(|condition| durations::fix(condition, &cells.schema)).transpose()?;
            let parts = condition.into_iter().flat_map(split_conjunction_owned);
            let (own, other): (Vec<_>, Vec<_>) = parts.partition(|part| cells.is_row_local(part));
            local.push(own);
            rest.push(other);
        }
        let limit = TimeLimit::new(recognition, &mut rest, &cells, input);
        let (excludes, implies) = implications::between(&local);
        let search = Search {
            pattern: recognition.pattern.clone(),
            variables: recognition.names.len(),
            skip: recognition.skip.clone(),
            pointers: cells.pointers.clone(),
            aggregates: cells.aggregates.iter().map(|aggregate| aggregate.variables.clone()).collect(),
            needs: rest.iter().map(|parts| cells.needs(parts)).collect(),
            within: limit.is_some(),
            excludes,
            implies,
        };
        let calls = cells.aggregates.iter().map(|aggregate| Call::new(aggregate, &arguments, props));
        Ok(Self(Arc::new(Compiled {
            search,
            names: recognition.names.clone(),
            row_tests: RowTests::new(&local, &cells, props)?,
            match_tests: MatchTests::new(&rest, &cells, props)?,
            calls: calls.collect::<Result<_>>()?,
            limit,
            context: recognition.context.clone(),
            cells,
        })))
    }

    pub fn search(&self) -> &Search {
        &self.0.search
    }

    /// `partition_starts` are as in [`Window`].
    pub fn load(&self, rows: &RecordBatch, partition_starts: &[usize]) -> Result<Loaded> {
        let Compiled { cells, row_tests, match_tests, calls, limit, context, .. } = &*self.0;
        Ok(Loaded {
            bitmaps: row_tests.bitmaps(cells, rows, partition_starts, context)?,
            lanes: match_tests.lanes(cells, rows),
            aggregates: Aggregates::new(calls, rows),
            deadlines: limit.as_ref().map(|limit| limit.deadlines(rows)).transpose()?,
            compiled: self.0.clone(),
            rows: rows.clone(),
            partition_starts: partition_starts.to_vec(),
        })
    }
}

impl Loaded {
    /// Runs [`Matcher::advance`] over these rows. `is_last` and `lookahead` are as in [`Window`].
    pub fn advance(
        &self,
        matcher: &mut Matcher,
        is_last: bool,
        lookahead: usize,
        found: &mut Matches,
    ) -> markhive_types::Result<Progress> {
        let advance = |window: &Window| matcher.advance(window, &mut Interpreter(self), &mut &*self, found);
        let progress = self.in_window(is_last, lookahead, advance)?;
        self.check(found).map(|()| progress)
    }

    /// The same for [`LiveMatcher::advance`].
    pub fn advance_live(
        &self,
        matcher: &mut LiveMatcher,
        standings: &mut [Standing],
        is_last: bool,
        lookahead: usize,
        future: Future,
    ) -> markhive_types::Result<()> {
        let advance =
            |window: &Window| matcher.advance(window, standings, future, (&mut Interpreter(self), &mut &*self));
        self.in_window(is_last, lookahead, advance)?;
        self.check(&matcher.found)
    }

    /// By row, the latest time that a match from there may reach.
    pub fn deadlines(&self) -> Option<ScalarBuffer<i64>> {
        self.deadlines.as_ref().map(|all| all.deadlines.clone())
    }

    fn in_window<T>(&self, is_last: bool, lookahead: usize, search: impl FnOnce(&Window) -> T) -> T {
        let bitmaps: Vec<_> = self.bitmaps.iter().map(|bitmap| bitmap.words.as_slice()).collect();
        search(&Window {
            rows: self.rows.num_rows(),
            bitmaps: &bitmaps,
            partition_starts: &self.partition_starts,
            is_last,
            lookahead,
            within: self.deadlines.as_ref().map(Deadlines::borrowed),
        })
    }

    fn check(&self, found: &Matches) -> markhive_types::Result<()> {
        (0..).zip(&self.bitmaps).try_for_each(|(variable, bitmap)| bitmap.check(variable, found))
    }
}
