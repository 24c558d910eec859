//! The search through one window after another.

use std::sync::Arc;

use markhive_types::{Context, Result};

use crate::general::General;
use crate::liveness::Liveness;
use crate::matches::Group;
use crate::program::Program;
use crate::sweep::Sweep;
use crate::{Aggregate, Expr, Matches, Search, Skip, Window};

/// How far a call of [`Matcher::advance`] came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// No later match starts in this many leading rows.
    pub settled: usize,
    /// It stopped only because overlapping matches filled the output. Call it again with the same window.
    pub has_more: bool,
}

/// Where the search stands.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    /// Where the next attempt starts.
    pub row: usize,
    /// The next match's number.
    pub number: u64,
}

#[derive(Clone)]
enum Method {
    Sweep(Sweep),
    General(Box<General>),
}

/// Finds a pattern's matches. Clone it for each thread.
#[derive(Clone)]
pub struct Matcher {
    context: Context,
    variables: usize,
    liveness: Liveness,
    method: Method,
    cursor: Cursor,
    /// The end of the rows that matches have held.
    covered: usize,
    /// The length and finality of a window that had more. If it comes again, its liveness still holds.
    unfinished: Option<(usize, bool)>,
}

impl Matcher {
    pub fn new(search: &Search, context: &Context) -> Result<Self> {
        let program = Arc::new(Program::new(search, context)?);
        let method = if search.is_row_local() && search.skip == Skip::PastLastRow && Sweep::suits(&program) {
            Method::Sweep(Sweep::new(program.clone()))
        } else {
            Method::General(Box::new(General::new(search, program.clone(), context)))
        };
        Ok(Self {
            context: context.clone(),
            variables: search.variables,
            liveness: Liveness::new(&program, search),
            method,
            cursor: Cursor { row: 0, number: 1 },
            covered: 0,
            unfinished: None,
        })
    }

    /// Replaces `found` with the matches that are now decided.
    ///
    /// Unless it [has more](Progress::has_more), the caller then drops some of the settled rows, keeping as many as
    /// conditions and measures look back, tells [`Self::shift`], appends rows and calls again. A window may grow by
    /// any amount. But each call reads all the unsettled rows, so the work is linear only if they grow by a factor.
    pub fn advance(
        &mut self,
        window: &Window,
        expr: &mut impl Expr,
        aggregates: &mut impl Aggregate,
        found: &mut Matches,
    ) -> Result<Progress> {
        self.context.check_cancelled()?;
        found.clear(self.variables);
        let first_unmatched = self.cursor.row.max(self.covered);
        if self.unfinished != Some((window.rows, window.is_last)) {
            self.liveness.load(window, self.cursor.row, &self.context)?;
        }
        if let Method::General(general) = &mut self.method {
            general.forget(aggregates);
        }
        let mut has_more = false;
        for partition in window.partitions_from(self.cursor.row) {
            let cursor = &mut self.cursor;
            if partition.has_start && cursor.row == partition.rows.start {
                cursor.number = 1;
            }
            let (first, first_number) = (found.len(), cursor.number);
            match &mut self.method {
                Method::Sweep(sweep) => sweep.run(&self.liveness, &partition, cursor, found),
                Method::General(general) => {
                    has_more = general.run(window, &self.liveness, &partition, cursor, (expr, aggregates), found)?;
                }
            }
            if found.len() > first {
                found.groups.push(Group { partition: partition.rows, matches: first..found.len(), first_number });
            }
            if has_more {
                break;
            }
        }
        found.offsets.push(found.marks.len() as u32);
        found.settled = first_unmatched..self.cursor.row;
        // Only the general matcher's matches can reach past the cursor.
        if self.is_general() {
            self.covered = (0..found.len()).map(|index| found.rows(index).end).fold(self.covered, usize::max);
        }
        self.unfinished = has_more.then_some((window.rows, window.is_last));
        Ok(Progress { settled: self.cursor.row, has_more })
    }

    /// Whether it searches depth first, since one pass of the automaton cannot find the matches.
    pub fn is_general(&self) -> bool {
        matches!(self.method, Method::General(_))
    }

    /// Says that the caller has dropped this many leading rows, all of them settled.
    pub fn shift(&mut self, rows: usize) {
        self.cursor.row -= rows;
        self.covered = self.covered.saturating_sub(rows);
        self.unfinished = None;
    }

    /// The tests made so far: one for each row whose bitmaps the automaton read, and one for each time that a row was
    /// tried against the match so far.
    pub fn tests(&self) -> u64 {
        self.liveness.rows_read + if let Method::General(general) = &self.method { general.tests } else { 0 }
    }
}
