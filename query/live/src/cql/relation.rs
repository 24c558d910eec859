//! The general front: any windows but sessions, their joins, and a grouping, row by row.

use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use super::changes::Step;
use super::grouper::Grouper;
use super::groups::Groups;
use super::join::Joiner;
use super::query::{Query, Report, Window};
use super::schedule::moment;
use super::window::{Contents, Passage, Timer};
use super::{BATCH_ROWS, Front, Leg, Sink};
use crate::{BEFORE_ROWS, Events};

/// About the most pairs that the joins should make at once.
const BATCH_PAIRS: usize = 1 << 17;

#[derive(Serialize, Deserialize)]
pub struct Relation {
    windows: Vec<Contents>,
    joiners: Vec<Joiner>,
    grouper: Option<Grouper>,
    now: i64,
}

impl Front for Relation {
    fn new(query: &Query) -> Result<Self> {
        let needs_tags = match query.grouping.as_ref().or(query.distinct.as_ref()) {
            Some(grouping) => Groups::needs_tags(grouping),
            None => query.report != Report::Entering,
        };
        let windows = query.legs.iter().map(|leg| Contents::new(leg, needs_tags || query.legs.len() > 1));
        let (mut left, mut joiners) = (query.legs[0].joined_schema(), Vec::new());
        for (join, leg) in query.joins.iter().zip(&query.legs[1..]) {
            let is_last = joiners.len() + 1 == query.joins.len();
            joiners.push(Joiner::new(join, [left, leg.joined_schema()], needs_tags || !is_last)?);
            left = &join.schema;
        }
        let grouper = query.grouping.as_ref().map(Grouper::new).transpose()?;
        Ok(Self { windows: windows.collect::<Result<_>>()?, joiners, grouper, now: i64::MIN })
    }

    fn advance(&mut self, query: &Query, inputs: &[Events], now: i64, context: &Context, sink: Sink) -> Result<()> {
        let order = Events::merged(inputs);
        let at_once = query.legs.iter().map(Leg::events_at_once).fold(BATCH_ROWS, usize::min);
        let (mut rest, mut starts) = (&order[..], vec![0; inputs.len()]);
        loop {
            let part;
            (part, rest) = rest.split_at(at_once.min(rest.len()));
            let mut counts = vec![0; inputs.len()];
            part.iter().for_each(|&(input, _)| counts[input as usize] += 1);
            let slices: Vec<_> =
                (0..inputs.len()).map(|input| inputs[input].slice(starts[input], counts[input])).collect();
            let mut walk = Walk::new(self, query, &slices, context, sink)?;
            for &(input, row) in part {
                walk.arrive(input as usize, &slices[input as usize], row - starts[input as usize] as u32)?;
            }
            if rest.is_empty() {
                walk.fire(now, now)?;
                walk.end()?;
                self.now = now;
                return Ok(());
            }
            walk.end()?;
            starts.iter_mut().zip(counts).for_each(|(start, count)| *start += count);
        }
    }

    fn next_timer(&self) -> Option<i64> {
        self.due().map(|timer| timer.time)
    }

    fn bytes(&self) -> usize {
        let (windows, joiners) = (self.windows.iter().map(Contents::bytes), self.joiners.iter().map(Joiner::bytes));
        windows.chain(joiners).chain(self.grouper.iter().map(Grouper::bytes)).sum()
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        self.now = saved.now;
        self.windows.iter_mut().zip(saved.windows).try_for_each(|(window, saved)| window.restore(saved))?;
        self.joiners.iter_mut().zip(saved.joiners).try_for_each(|(joiner, saved)| joiner.restore(saved))?;
        self.grouper.iter_mut().zip(saved.grouper).try_for_each(|(grouper, saved)| grouper.restore(saved))
    }
}

impl Relation {
    #[inline]
    fn due(&self) -> Option<Timer> {
        self.windows.iter().filter_map(Contents::due).min()
    }

    /// How many moves can be joined at once, if each may meet the widest bucket of every join.
    fn moves_at_once(&self) -> usize {
        let pairs =
            |moves: usize| self.joiners.iter().fold(moves, |pairs, join| pairs.saturating_mul(join.widest() + moves));
        (0..=BATCH_ROWS.ilog2()).rev().map(|power| 1 << power).find(|&moves| pairs(moves) <= BATCH_PAIRS).unwrap_or(1)
    }
}

/// Makes the steps of one batch of events.
struct Walk<'a> {
    relation: &'a mut Relation,
    query: &'a Query,
    passages: Vec<Passage>,
    steps: Vec<Step>,
    /// How many moves the steps have, and how many are worth passing on.
    moves: usize,
    enough: usize,
    has_now: bool,
    context: &'a Context,
    sink: Sink<'a>,
}

impl<'a> Walk<'a> {
    fn new(
        relation: &'a mut Relation,
        query: &'a Query,
        inputs: &[Events],
        context: &'a Context,
        sink: Sink<'a>,
    ) -> Result<Self> {
        let passages = relation.windows.iter_mut().zip(&query.legs);
        let passages = passages.map(|(window, leg)| window.begin(leg, inputs.get(leg.input))).collect::<Result<_>>()?;
        let has_now = query.legs.iter().any(|leg| matches!(leg.window, Window::Now));
        let enough = relation.moves_at_once();
        Ok(Self { relation, query, passages, steps: Vec::new(), moves: 0, enough, has_now, context, sink })
    }

    fn arrive(&mut self, input: usize, events: &Events, event: u32) -> Result<()> {
        let (time, turn) = events.place(event as usize);
        let moment = moment((time, turn), self.relation.now);
        self.fire(time, moment)?;
        let step = self.steps.len() as u32;
        for ((window, passage), leg) in self.relation.windows.iter_mut().zip(&mut self.passages).zip(&self.query.legs) {
            if leg.input == input {
                window.arrive(leg, passage, event, (time, moment), step);
            }
        }
        let is_passed_on = self.query.report == Report::Entering && self.query.legs.len() == 1;
        let start = if is_passed_on { events.starts[event as usize] } else { time };
        self.end_step(Step { time, turn, start, counts: false })?;
        if self.has_now {
            let step = self.steps.len() as u32;
            self.relation.windows.iter_mut().zip(&mut self.passages).for_each(|(window, at)| window.depart(at, step));
            self.end_step(Step { time, turn, start, counts: false })?;
        }
        Ok(())
    }

    /// Makes the steps of the expiries up to `time`, and of the slides up to `moment`.
    #[inline]
    fn fire(&mut self, time: i64, moment: i64) -> Result<()> {
        while let Some(timer) = self.relation.due().filter(|due| due.time <= if due.is_slide { moment } else { time }) {
            let step = self.steps.len() as u32;
            for (window, passage) in self.relation.windows.iter_mut().zip(&mut self.passages) {
                if window.due() == Some(timer) {
                    window.fire(passage, timer.time, step);
                }
            }
            self.end_step(match &self.query.slides {
                Some(slides) => Step::closing(slides.first_ending_after(timer.time - 1).start, timer.time),
                None => Step { time: timer.time, turn: BEFORE_ROWS, start: timer.time, counts: false },
            })?;
        }
        Ok(())
    }

    /// One in which nothing moved is no step.
    #[inline]
    fn end_step(&mut self, step: Step) -> Result<()> {
        let moves = self.passages.iter().map(|passage| passage.moves.len()).sum();
        if std::mem::replace(&mut self.moves, moves) < moves {
            self.steps.push(step);
        }
        if moves >= self.enough { self.pass_on() } else { Ok(()) }
    }

    fn pass_on(&mut self) -> Result<()> {
        let Self { relation: Relation { windows, joiners, grouper, .. }, query, passages, steps, .. } = self;
        let mut changes_of = |leg: usize| windows[leg].changes(&query.legs[leg], &mut passages[leg]);
        let mut changes = changes_of(0)?;
        for (leg, (joiner, join)) in (1..).zip(joiners.iter_mut().zip(&query.joins)) {
            changes = joiner.apply(join, [changes, changes_of(leg)?], steps.len() as u32, self.context)?;
        }
        if let Some((grouper, grouping)) = grouper.as_mut().zip(query.grouping.as_ref()) {
            changes = grouper.apply(grouping, &changes, steps)?;
        }
        (self.sink)(changes, steps)?;
        self.steps.clear();
        (self.moves, self.enough) = (0, self.relation.moves_at_once());
        Ok(())
    }

    fn end(mut self) -> Result<()> {
        if !self.steps.is_empty() {
            self.pass_on()?;
        }
        self.relation.windows.iter_mut().try_for_each(Contents::tidy)
    }
}
