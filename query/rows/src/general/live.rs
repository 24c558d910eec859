//! The search through rows that are still arriving, for many partitions at once.
//!
//! It does not look ahead, so the furthest row that it has had to read is the one that makes a match certain. That row
//! is the same however the rows came in batches. Nothing is kept between calls but each partition's [`Standing`].

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use markhive_types::{Context, Result};

use super::guide::Guide;
use super::{General, Outcome};
use crate::matches::Group;
use crate::program::{Choice, Node, Program};
use crate::window::Partition;
use crate::{Aggregate, Expr, Matches, Scene, Search, State, Variable, Window, bits};

/// Where the search of one partition stands. Rows count from the first of the partition's that is in the window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Standing {
    /// Where the next attempt starts.
    pub next: u32,
    /// The end of the rows that matches have held.
    pub covered: u32,
    /// How many matches there have been.
    pub matches: u64,
    /// Whether the partition has rows before those in the window.
    pub has_earlier: bool,
}

impl Standing {
    /// Says that the caller has dropped so many leading rows, all of them before `next`.
    pub fn shift(&mut self, rows: u32) {
        (self.next, self.covered) = (self.next - rows, self.covered.saturating_sub(rows));
        self.has_earlier |= rows > 0;
    }
}

/// What had to be known before an attempt, and all before it, could be decided.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The rows up to this one. `None` if it was the end of the partition.
    pub row: Option<u32>,
    /// That no more rows would come by this time.
    pub deadline: Option<i64>,
}

/// What the caller knows of rows that have not come.
#[derive(Clone, Copy)]
pub struct Future {
    /// None has an earlier time. Give `i64::MIN` if a match can depend on a row past its time limit.
    pub earliest: i64,
    /// Whether decisions are wanted on failed attempts too.
    pub times_failures: bool,
}

/// The bitmaps alone, which note how far an attempt reads.
struct Reader<'a> {
    bitmaps: &'a [&'a [u64]],
    furthest: Cell<usize>,
}

impl Guide for Reader<'_> {
    type Row = usize;

    #[inline]
    fn reach(&self, row: usize, node: &Node) -> usize {
        if !node.is_final() {
            self.furthest.set(self.furthest.get().max(row));
        }
        row
    }

    #[inline]
    fn reach_end(&self, row: usize, node: &Node) {
        self.reach(row, node);
    }

    #[inline]
    fn allows(&self, row: usize, choice: Choice) -> bool {
        bits::get(self.bitmaps[usize::from(choice.mark.variable())], row)
    }
}

/// For a search whose conditions are all bitmaps.
struct NoNeeds;

impl Expr for NoNeeds {
    fn holds(&mut self, _: Variable, _: &Scene, _: &mut impl Aggregate) -> Result<bool> {
        Ok(true)
    }
}

impl Aggregate for NoNeeds {
    fn empty(&mut self, _: usize) -> State {
        State::default()
    }

    fn add(&mut self, _: usize, state: State, _: usize, _: Variable, _: u64) -> Result<State> {
        Ok(state)
    }

    fn forget(&mut self) {}
}

/// Finds the same matches as [`crate::Matcher`], and says when each was certain.
pub struct LiveMatcher {
    general: General,
    variables: usize,
    has_needs: bool,
    pub found: Matches,
    /// By row, for each at which a decided attempt started.
    pub decisions: Vec<Decision>,
}

impl LiveMatcher {
    pub fn new(search: &Search, context: &Context) -> Result<Self> {
        Ok(Self {
            general: General::new(search, Arc::new(Program::new(search, context)?), context),
            variables: search.variables,
            has_needs: search.needs.iter().any(Option::is_some) || !search.aggregates.is_empty(),
            found: Matches::default(),
            decisions: Vec::new(),
        })
    }

    /// Finds the matches that are now decided, and moves each partition's standing on.
    ///
    /// The window lists the first row of every partition, and [`Window::is_last`] says whether they all end.
    pub fn advance(
        &mut self,
        window: &Window,
        standings: &mut [Standing],
        future: Future,
        (expr, aggregates): (&mut impl Expr, &mut impl Aggregate),
    ) -> Result<()> {
        if self.has_needs {
            self.search(window, standings, future, expr, aggregates)
        } else {
            self.search_bitmaps(window, standings, future)
        }
    }

    fn search_bitmaps(&mut self, window: &Window, standings: &mut [Standing], future: Future) -> Result<()> {
        self.search(window, standings, future, &mut NoNeeds, &mut NoNeeds)
    }

    fn search(
        &mut self,
        window: &Window,
        standings: &mut [Standing],
        future: Future,
        expr: &mut impl Expr,
        aggregates: &mut impl Aggregate,
    ) -> Result<()> {
        self.general.context.check_cancelled()?;
        self.found.clear(self.variables);
        self.decisions.resize(window.rows, Decision { row: None, deadline: None });
        self.general.forget(aggregates);
        let starts = window.partition_starts;
        for (at, standing) in standings.iter_mut().enumerate() {
            let rows = starts[at]..starts.get(at + 1).copied().unwrap_or(window.rows);
            let (first, first_number) = (self.found.len(), standing.matches + 1);
            self.search_partition(window, rows.clone(), standing, future, expr, aggregates)?;
            if self.found.len() > first {
                self.found.groups.push(Group { partition: rows, matches: first..self.found.len(), first_number });
            }
        }
        self.found.offsets.push(self.found.marks.len() as u32);
        self.found.settled = 0..window.rows;
        Ok(())
    }

    #[inline]
    fn search_partition(
        &mut self,
        window: &Window,
        rows: Range<usize>,
        standing: &mut Standing,
        future: Future,
        expr: &mut impl Expr,
        aggregates: &mut impl Aggregate,
    ) -> Result<()> {
        let Self { general, found, decisions, .. } = self;
        let horizon = if window.is_last { rows.end } else { rows.end.saturating_sub(window.lookahead).max(rows.start) };
        let mut partition =
            Partition { rows: rows.clone(), horizon, has_start: !standing.has_earlier, has_end: window.is_last };
        general.enter(&partition);
        let mut start = rows.start + standing.next as usize;
        let (mut read, mut expired, mut needs_end) = (start, None, false);
        while start < horizon {
            let deadline = window.within.map(|within| within.deadlines[start]);
            // Where time can decide, the pattern cannot tell a row that is too late from the end.
            let is_over = deadline.is_some_and(|deadline| deadline < future.earliest);
            partition.has_end = window.is_last || is_over;
            let reader = Reader { bitmaps: window.bitmaps, furthest: Cell::new(start) };
            // A later match holds the row that came too late for this one, so when this one failed does not matter.
            let outcome = if is_over && !future.times_failures && general.is_out_of_time(window, start, &partition) {
                Outcome::Failed
            } else {
                general.scene.begin(start, standing.matches + 1, aggregates);
                general.attempt(window, &reader, &partition, expr, aggregates)?
            };
            if matches!(outcome, Outcome::Paused) {
                general.path.clear();
                break;
            }
            let furthest = reader.furthest.get();
            let is_late =
                |row: usize| row == horizon || window.within.is_some_and(|all| Some(all.keys[row]) > deadline);
            if is_over && is_late(furthest) {
                expired = expired.max(deadline);
            } else {
                (read, needs_end) = (read.max(furthest), needs_end || furthest + window.lookahead >= rows.end);
            }
            decisions[start] =
                Decision { row: (!needs_end).then(|| (read + window.lookahead) as u32), deadline: expired };
            if matches!(outcome, Outcome::Matched) {
                general.record(start, found);
                general.context.afford(8 * found.marks.len(), "the overlapping matches of the row pattern")?;
                standing.covered = standing.covered.max((start + general.path.len() - rows.start) as u32);
                standing.matches += 1;
                start += general.rows_to_skip()?;
            } else {
                start += 1;
            }
            general.path.clear();
            general.tend_memo(start, aggregates);
        }
        standing.next = (start - rows.start) as u32;
        Ok(())
    }
}
