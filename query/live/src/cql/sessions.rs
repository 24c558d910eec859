//! The front for session windows. A session's rows, or its groups, enter the result when it closes, and leave at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use super::changes::{Changes, Move, NONE, Step, Tags};
use super::groups::Groups;
use super::held::Held;
use super::query::{Exprs, Query, Report, Window, evaluate, key_table};
use super::{Front, Sink};
use crate::{Events, KeyTable, saved};

#[derive(Serialize, Deserialize)]
struct Session {
    start: i64,
    end: i64,
    groups: Vec<u32>,
    /// Those of its rows that are kept, whole or as arguments.
    tags: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Sessions {
    keys: KeyTable,
    /// By key.
    open: Vec<Option<Session>>,
    /// For each session, an end that it once had, its number among all sessions, and its key.
    ends: BinaryHeap<Reverse<(i64, u64, u32)>>,
    opened: u64,
    /// A group is of one session, since the session's keys are among its own.
    groups: Option<Groups>,
    /// The rows, if they are not grouped.
    rows: Held,
    tags: Tags,
}

/// What the sessions that have closed give.
#[derive(Default)]
struct Closed {
    steps: Vec<Step>,
    moves: Vec<Move>,
    rows: Vec<u32>,
    keys: Vec<u32>,
}

fn window(query: &Query) -> Result<(&Exprs, i64, i64)> {
    let Window::Sessions { keys, gap, longest } = &query.legs[0].window else { return Err(saved::damaged()) };
    Ok((keys, *gap, longest.unwrap_or(i64::MAX)))
}

impl Front for Sessions {
    fn new(query: &Query) -> Result<Self> {
        let (open, ends, tags) = Default::default();
        let groups = query.grouping.as_ref().map(Groups::new).transpose()?;
        let rows = Held::new(query.legs[0].joined_schema().clone());
        Ok(Self { keys: key_table(window(query)?.0)?, open, ends, opened: 0, groups, rows, tags })
    }

    fn advance(&mut self, query: &Query, inputs: &[Events], now: i64, _: &Context, sink: Sink) -> Result<()> {
        for events in query.legs[0].parts(inputs) {
            let closed = self.take(query, &events)?;
            self.pass_on(query, closed, sink)?;
        }
        let mut closed = Closed::default();
        self.close(query, now, &mut closed)?;
        self.pass_on(query, closed, sink)
    }

    fn next_timer(&self) -> Option<i64> {
        self.ends.peek().map(|&Reverse((end, ..))| end)
    }

    fn bytes(&self) -> usize {
        let sessions = size_of_val(&self.open[..]) + 56 * self.ends.len() + 8 * self.tags.made();
        self.keys.bytes() + sessions + self.groups.as_ref().map_or(0, Groups::bytes) + self.rows.bytes()
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        (self.open, self.ends, self.opened, self.tags) = (saved.open, saved.ends, saved.opened, saved.tags);
        self.groups.iter_mut().zip(saved.groups).try_for_each(|(groups, saved)| groups.restore(saved))?;
        self.rows.restore(saved.rows)?;
        self.keys.restore(saved.keys)
    }
}

impl Sessions {
    fn take(&mut self, query: &Query, events: &Events) -> Result<Closed> {
        let ((keys, gap, longest), arrivals) = (window(query)?, query.legs[0].arrivals(events)?);
        let keys = self.keys.ids(&evaluate(keys, &arrivals.rows)?, arrivals.rows.num_rows())?;
        self.open.resize_with(self.keys.slots(), || None);
        let grouped = self.groups.as_mut().zip(query.grouping.as_ref());
        let entrants = grouped.map(|(groups, grouping)| groups.entrants(grouping, &arrivals.rows)).transpose()?;
        let first = if entrants.is_some() { 0 } else { self.rows.push(&arrivals.rows)? };
        let needs_tags = query.grouping.as_ref().is_none_or(Groups::needs_tags);
        let mut closed = Closed::default();
        for (row, key) in keys.into_iter().enumerate() {
            let time = events.times[arrivals.event(row)];
            self.close(query, time, &mut closed)?;
            let session = self.open[key as usize].get_or_insert_with(|| {
                self.opened += 1;
                self.ends.push(Reverse((time.saturating_add(gap.min(longest)), self.opened, key)));
                Session { start: time, end: time, groups: Vec::new(), tags: Vec::new() }
            });
            session.end = time.saturating_add(gap);
            if longest < i64::MAX {
                session.end = session.end.min(session.start.saturating_add(longest));
            }
            let tag = if needs_tags { self.tags.take() } else { NONE };
            session.tags.extend(needs_tags.then_some(tag));
            match self.groups.as_mut().zip(entrants.as_ref()) {
                Some((groups, entrants)) => {
                    session.groups.extend(Some(entrants.groups[row]).filter(|&group| groups.is_empty(group)));
                    groups.enter_row(entrants, row, tag);
                }
                None => _ = self.rows.put(tag, first + row as u32),
            }
        }
        Ok(closed)
    }

    /// Closes the sessions that end by `time`.
    #[inline]
    fn close(&mut self, query: &Query, time: i64, closed: &mut Closed) -> Result<()> {
        loop {
            let Some(mut first) = self.ends.peek_mut().filter(|first| first.0.0 <= time) else { return Ok(()) };
            let (key, open) = (first.0.2, &mut self.open[first.0.2 as usize]);
            match open.as_ref().filter(|session| session.end > first.0.0) {
                Some(longer) => first.0.0 = longer.end,
                None => {
                    PeekMut::pop(first);
                    closed.keys.push(key);
                    open.take().map_or(Ok(()), |session| self.report(query, session, closed))?;
                }
            }
        }
    }

    fn report(&mut self, query: &Query, session: Session, closed: &mut Closed) -> Result<()> {
        let (step, before) = (closed.steps.len() as u32, closed.moves.len());
        if let Some((groups, grouping)) = self.groups.as_mut().zip(query.grouping.as_ref()) {
            for &group in &session.groups {
                closed.moves.push(groups.note(grouping, group, step)?);
                groups.clear(group);
            }
        } else {
            closed.moves.extend(session.tags.iter().map(|&tag| Move { step, tag, enters: true }));
            closed.rows.extend(session.tags.iter().filter_map(|&tag| self.rows.take(tag)));
        }
        session.tags.into_iter().for_each(|tag| self.tags.give_back(tag));
        closed.steps.push(Step::closing(session.start, session.end));
        if query.report != Report::Entering {
            for place in before..closed.moves.len() {
                closed.moves.push(Move { step: step + 1, tag: closed.moves[place].tag, enters: false });
            }
            closed.steps.push(Step::closing(session.start, session.end));
        }
        Ok(())
    }

    fn pass_on(&mut self, query: &Query, Closed { mut steps, moves, rows, keys }: Closed, sink: Sink) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let rows = match self.groups.as_mut().zip(query.grouping.as_ref()) {
            Some((groups, grouping)) => groups.take_rows(grouping).inspect(|_| groups.tidy(grouping, |_| false))?,
            None => self.rows.gather(&rows)?,
        };
        keys.into_iter().filter(|&key| self.open[key as usize].is_none()).for_each(|key| self.keys.free(key));
        self.rows.tidy()?;
        sink(Changes { moves, rows }, &mut steps)
    }
}
