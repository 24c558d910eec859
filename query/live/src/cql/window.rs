//! One leg's window: which rows enter and leave it, and when. It keeps the rows' tags, and seldom the rows.

use std::collections::VecDeque;

use arrow::array::RecordBatch;
use markhive_types::Result;
use serde::{Deserialize, Serialize};

use super::Leg;
use super::changes::{Changes, Move, NONE, Tags};
use super::held::Held;
use super::lanes::Lanes;
use super::leg::Arrivals;
use super::query::{Window, evaluate, key_table};
use super::schedule::Schedule;
use crate::{Events, saved};

/// Of two timers for one time, that of an expiry comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timer {
    pub time: i64,
    pub is_slide: bool,
}

#[derive(Serialize, Deserialize)]
enum Kept {
    /// No row leaves, and no later stage needs its tag.
    Nothing,
    Forever,
    Now(Vec<u32>),
    /// When each row expires.
    Range(VecDeque<(i64, u32)>),
    Rows(Lanes),
    /// Rows wait for the end of their first window.
    Slides {
        schedule: Schedule,
        waiting: Vec<u32>,
        rows: Held,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    kept: Kept,
    tags: Tags,
}

/// A leg's part in a batch of events.
pub struct Passage {
    arrivals: Option<Arrivals>,
    /// Each event's lane.
    lanes: Vec<u32>,
    /// The arrivals that have been handled, and those that have been passed on.
    handled: u32,
    passed: u32,
    /// The first arrival's number among the rows that wait, and the numbers of those that have since entered.
    first: u32,
    entered: Vec<u32>,
    pub moves: Vec<Move>,
}

impl Contents {
    pub fn new(leg: &Leg, needs_tags: bool) -> Result<Self> {
        let kept = match &leg.window {
            Window::Unbounded | Window::Sessions { .. } if needs_tags => Kept::Forever,
            Window::Unbounded | Window::Sessions { .. } => Kept::Nothing,
            Window::Now => Kept::Now(Vec::new()),
            Window::Range(_) => Kept::Range(VecDeque::new()),
            Window::Rows { keys, .. } => Kept::Rows(Lanes::new(key_table(keys)?)),
            Window::Slides(_) => {
                let rows = Held::new(leg.joined_schema().clone());
                Kept::Slides { schedule: Schedule::new(), waiting: Vec::new(), rows }
            }
        };
        Ok(Self { kept, tags: Tags::default() })
    }

    pub fn begin(&mut self, leg: &Leg, events: Option<&Events>) -> Result<Passage> {
        let (lanes, entered, moves) = Default::default();
        let mut passage = Passage { arrivals: None, lanes, handled: 0, passed: 0, first: 0, entered, moves };
        let Some(events) = events.filter(|events| !events.is_empty()) else { return Ok(passage) };
        let arrivals = passage.arrivals.insert(leg.arrivals(events)?);
        match (&mut self.kept, &leg.window) {
            (Kept::Rows(lanes), Window::Rows { keys, .. }) => {
                passage.lanes = lanes.keys.ids(&evaluate(keys, &leg.used_columns(events)?)?, events.len())?;
            }
            (Kept::Slides { rows, .. }, _) => passage.first = rows.push(&arrivals.rows)?,
            _ => {}
        }
        Ok(passage)
    }

    /// Takes the next event, whose time and [`moment`](super::schedule::moment) these are.
    #[inline]
    pub fn arrive(&mut self, leg: &Leg, passage: &mut Passage, event: u32, (time, moment): (i64, i64), step: u32) {
        let Some(arrivals) = &passage.arrivals else { return };
        let (rows, tags, moves) = (arrivals.of(event, passage.handled), &mut self.tags, &mut passage.moves);
        passage.handled = rows.end;
        let mut enter = |tags: &mut Tags| {
            let tag = tags.take();
            moves.push(Move { step, tag, enters: true });
            tag
        };
        match (&mut self.kept, &leg.window) {
            (Kept::Forever, _) => rows.for_each(|_| _ = enter(tags)),
            (Kept::Now(present), _) => present.extend(rows.map(|_| enter(tags))),
            (Kept::Range(queue), Window::Range(range)) => {
                queue.extend(rows.map(|_| (time.saturating_add(*range), enter(tags))));
            }
            (Kept::Rows(lanes), Window::Rows { count, range, .. }) => {
                let lane = passage.lanes[event as usize];
                lanes.make_room(lane, *count, leaver(tags, moves, step));
                for _ in rows {
                    let tag = tags.take();
                    moves.push(Move { step, tag, enters: true });
                    lanes.seat(lane, tag, range.map(|range| time.saturating_add(range)));
                }
            }
            (Kept::Slides { schedule, waiting, rows: held }, Window::Slides(sliding)) => {
                if !rows.is_empty() && moment >= schedule.until {
                    schedule.open(sliding, moment);
                }
                let Some(members) = schedule.members() else { return };
                for row in rows {
                    let tag = tags.take();
                    held.put(tag, passage.first + row);
                    members.push(tag);
                    waiting.push(tag);
                }
            }
            _ => moves.extend(rows.map(|_| Move { step, tag: NONE, enters: true })),
        }
    }

    /// The step that follows an event's.
    pub fn depart(&mut self, passage: &mut Passage, step: u32) {
        if let Kept::Now(present) = &mut self.kept {
            present.drain(..).for_each(leaver(&mut self.tags, &mut passage.moves, step));
        }
    }

    #[inline]
    pub fn due(&self) -> Option<Timer> {
        let expiry = |time| Timer { time, is_slide: false };
        match &self.kept {
            Kept::Range(queue) => queue.front().map(|&(time, _)| expiry(time)),
            Kept::Rows(lanes) => lanes.due().map(expiry),
            Kept::Slides { schedule, .. } => schedule.due().map(|window| Timer { time: window.end, is_slide: true }),
            _ => None,
        }
    }

    /// Does what is due at `time`.
    pub fn fire(&mut self, passage: &mut Passage, time: i64, step: u32) {
        let mut leave = leaver(&mut self.tags, &mut passage.moves, step);
        match &mut self.kept {
            Kept::Range(queue) => {
                std::iter::from_fn(|| queue.pop_front_if(|row| row.0 <= time)).for_each(|(_, tag)| leave(tag));
            }
            Kept::Rows(lanes) => lanes.expire(time, leave),
            Kept::Slides { schedule, waiting, rows } => {
                let Some(window) = schedule.due().cloned() else { return };
                if schedule.fire(&window, leave) {
                    passage.moves.extend(waiting.iter().map(|&tag| Move { step, tag, enters: true }));
                    passage.entered.extend(waiting.drain(..).filter_map(|tag| rows.take(tag)));
                }
            }
            _ => {}
        }
    }

    /// The changes since the last call.
    pub fn changes(&self, leg: &Leg, passage: &mut Passage) -> Result<Changes> {
        let start = std::mem::replace(&mut passage.passed, passage.handled);
        let rows = match (&self.kept, &passage.arrivals) {
            (Kept::Slides { rows, .. }, _) => rows.gather(&std::mem::take(&mut passage.entered))?,
            (_, Some(arrivals)) => arrivals.rows.slice(start as usize, (passage.handled - start) as usize),
            (_, None) => RecordBatch::new_empty(leg.joined_schema().clone()),
        };
        Ok(Changes { moves: std::mem::take(&mut passage.moves), rows })
    }

    /// Ends a passage.
    pub fn tidy(&mut self) -> Result<()> {
        match &mut self.kept {
            Kept::Rows(lanes) => lanes.tidy(),
            Kept::Slides { rows, .. } => rows.tidy()?,
            _ => {}
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        let tags = self.tags.made();
        match &self.kept {
            Kept::Rows(lanes) => lanes.bytes(tags),
            Kept::Slides { schedule, rows, .. } => 12 * tags + schedule.bytes() + rows.bytes(),
            _ => 24 * tags,
        }
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        self.tags = saved.tags;
        match (&mut self.kept, saved.kept) {
            (Kept::Rows(lanes), Kept::Rows(saved)) => lanes.restore(saved),
            (Kept::Slides { schedule, waiting, rows }, Kept::Slides { schedule: when, waiting: tags, rows: saved }) => {
                (*schedule, *waiting) = (when, tags);
                rows.restore(saved)
            }
            (kept, saved) if std::mem::discriminant(kept) == std::mem::discriminant(&saved) => {
                *kept = saved;
                Ok(())
            }
            _ => Err(saved::damaged()),
        }
    }
}

fn leaver<'a>(tags: &'a mut Tags, moves: &'a mut Vec<Move>, step: u32) -> impl FnMut(u32) + 'a {
    move |tag| {
        tags.give_back(tag);
        moves.push(Move { step, tag, enters: false });
    }
}
