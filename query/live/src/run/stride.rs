//! How far the statements go in one step.
//!
//! A step's results are all held at once, and one row or one gap in time can give very many. So steps begin short, and
//! grow only while their results are few. No result depends on where a step ends.

use markhive_types::Context;

use crate::{BEFORE_ROWS, Events};

const MOST_ROWS: usize = 1 << 20;

pub struct Stride {
    rows: usize,
    /// How far past the first thing that happens in it a step may go.
    span: i64,
    most_results: usize,
}

pub struct Cut {
    /// The time and turn that the step's events are before. `None` if it takes all, and is the last.
    pub before: Option<(i64, u64)>,
    pub now: i64,
    rows: usize,
    span: i64,
}

impl Stride {
    pub fn new(context: &Context) -> Self {
        Self { rows: 64, span: 0, most_results: (context.memory() / 2048).min(1 << 19) }
    }

    /// The next step from `reached` towards `now`.
    pub fn cut(&self, sources: &[Events], timer: Option<i64>, reached: i64, now: i64) -> Cut {
        let first = sources.iter().filter_map(|events| events.times.first().copied()).chain(timer).min();
        let first = first.unwrap_or(now).max(reached);
        let horizon = first.saturating_add(self.span);
        let by_rows = sources.iter().filter(|events| events.len() > self.rows).map(|it| it.place(self.rows)).min();
        let before = by_rows.into_iter().chain((horizon < now).then(|| (horizon + 1, BEFORE_ROWS))).min();
        let now = before.map_or(now, |(time, _)| time.min(horizon));
        let taken = |events: &Events| before.map_or(events.len(), |place| events.count_before(place));
        Cut { before, now, rows: sources.iter().map(taken).max().unwrap_or(0), span: now.saturating_sub(first) }
    }

    pub fn learn(&mut self, cut: &Cut, results: usize) {
        if results > self.most_results {
            (self.rows, self.span) = ((cut.rows / 2).max(1), cut.span.max(0) / 2);
        } else if results <= self.most_results / 2 {
            // Each step calls every statement, so few should be spent on growing.
            let growth = if results <= self.most_results / 128 { 8 } else { 2 };
            self.rows = self.rows.max(growth * cut.rows).min(MOST_ROWS);
            self.span = self.span.max(cut.span.saturating_mul(growth as i64).saturating_add(1));
        }
    }
}
