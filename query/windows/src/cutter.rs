//! Cuts one entity's rows into events, in one pass.
//!
//! Rows are numbered from the entity's first. The events do not depend on how many rows come at a time.

use std::ops::Range;

use crate::Sliding;

/// Some of an entity's rows, in time order.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    /// The number of the first. It is at most [`Cutter::first_needed`].
    pub first: usize,
    pub times: &'a [i64],
    /// For tuple windows, whether each row can open one, and whether it can close one.
    pub opens: &'a [bool],
    pub closes: &'a [bool],
    /// Whether the entity has no more.
    pub is_all: bool,
}

/// Rows of one event. Those of a long one may come in several pieces, one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Piece {
    pub start: i64,
    pub end: i64,
    pub rows: Range<usize>,
    pub is_last: bool,
}

/// Finds events, in order of their starts.
pub trait Cutter: Send {
    /// `None` until there are more rows, or for good if these are all.
    fn next(&mut self, held: &Held) -> Option<Piece>;

    /// No later piece has a row before this one.
    fn first_needed(&mut self, held: &Held) -> usize;
}

/// Gives every window from a first one on, with or without rows.
pub struct SlidingCutter {
    sliding: Sliding,
    window: Option<Range<i64>>,
    /// No window starts at this time or later. By default, none starts after the last row.
    until: Option<i64>,
    /// The rows before these come before the window's start, and before its end.
    reached: Range<usize>,
    /// Whether the window has given a piece, which ends where `reached` does.
    has_begun: bool,
}

impl SlidingCutter {
    /// `start` is the windows' origin.
    pub fn new(sliding: Sliding, start: i64, until: Option<i64>) -> Self {
        Self { sliding, window: Some(sliding.first(start)), until, reached: 0..0, has_begun: false }
    }
}

impl Cutter for SlidingCutter {
    fn next(&mut self, held: &Held) -> Option<Piece> {
        let (window, count) = (self.window.clone()?, held.first + held.times.len());
        if !self.has_begun {
            self.reached.start = held.first_from(self.reached.start, window.start);
            if !self.until.map_or(self.reached.start < count, |until| window.start < until) {
                return None;
            }
        }
        let first = if self.has_begun { self.reached.end } else { self.reached.start };
        self.reached.end = held.first_from(self.reached.end.max(first), window.end);
        let is_last = held.is_all || self.reached.end < count;
        if is_last {
            self.window = self.sliding.after(&window);
        } else if first == count {
            return None;
        }
        self.has_begun = !is_last;
        Some(Piece { start: window.start, end: window.end, rows: first..self.reached.end, is_last })
    }

    fn first_needed(&mut self, held: &Held) -> usize {
        // The rows that a window has given are kept only for the next.
        let next = self.window.as_ref().and_then(|window| match self.has_begun {
            true => self.sliding.after(window),
            false => Some(window.clone()),
        });
        self.reached.start = held.first_from(self.reached.start, next.map_or(i64::MAX, |next| next.start));
        self.reached.start
    }
}

impl Held<'_> {
    /// The number of the first row, from `row` on, at `time` or later.
    #[inline]
    fn first_from(&self, row: usize, time: i64) -> usize {
        let times = &self.times[row - self.first..];
        // Whole chunks are counted without a branch to mispredict.
        let passed = 16 * times.chunks_exact(16).take_while(|chunk| chunk[15] < time).count();
        row + passed + times[passed..].iter().take(16).filter(|&&other| other < time).count()
    }
}

/// Windows that one row opens and a later one closes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuples {
    /// The closing row comes less than this after the first.
    pub within: i64,
    /// Whether the last row that can close a window does so, and not the first.
    pub takes_last: bool,
    /// Whether a row inside a window can open another.
    pub overlaps: bool,
}

/// Its places only move forwards, so the work is linear in the rows however much windows overlap.
pub struct TupleCutter {
    rule: Tuples,
    /// No earlier row will open a window.
    opener: usize,
    /// The rows before this one have been tried as closing rows.
    tried: usize,
    closer: Option<usize>,
}

impl TupleCutter {
    pub fn new(rule: Tuples) -> Self {
        Self { rule, opener: 0, tried: 0, closer: None }
    }
}

impl Cutter for TupleCutter {
    fn next(&mut self, held: &Held) -> Option<Piece> {
        let (Held { first, times, opens, closes, is_all }, Tuples { within, takes_last, overlaps }) =
            (*held, self.rule);
        loop {
            let waiting = &opens[self.opener - first..];
            let found = waiting.iter().position(|&opens| opens);
            self.opener += found.unwrap_or(waiting.len());
            found?;
            let start = times[self.opener - first];
            let latest = start.saturating_add(within - 1);
            let mut closer = self.closer.filter(|&closer| closer > self.opener).map_or(0, |closer| closer - first);
            let mut row = self.tried.max(self.opener + 1) - first;
            // A closing row is never the first that is held, so 0 can stand for none.
            while row < times.len() && times[row] <= latest && (takes_last || closer == 0) {
                closer = std::hint::select_unpredictable(closes[row], row, closer);
                row += 1;
            }
            (self.tried, self.closer) = (first + row, (closer > 0).then_some(first + closer));
            if row == times.len() && !is_all && (takes_last || closer == 0) {
                return None;
            }
            let opener = self.opener;
            self.opener = 1 + self.closer.filter(|_| !overlaps).unwrap_or(opener);
            if closer > 0 {
                return Some(Piece { start, end: times[closer], rows: opener..first + closer + 1, is_last: true });
            }
            // No window that opens too long before the next closing row will close either.
            let next = closes[row..].iter().position(|&closes| closes).map_or(times.len() - 1, |ahead| row + ahead);
            self.opener = held.first_from(self.opener, times[next].saturating_sub(within - 1));
        }
    }

    fn first_needed(&mut self, _: &Held) -> usize {
        self.opener
    }
}
