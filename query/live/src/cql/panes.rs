//! The front for statistics over one stream's sliding windows. It keeps no rows, but a state for each pane and group.

use markhive_types::{Context, Result, gallop};
use markhive_windows::{Partial, Sliding};
use serde::{Deserialize, Serialize};

use super::changes::{Changes, Marked, Move, NONE, Step};
use super::groups::Groups;
use super::query::{Grouping, Query, Report, Window};
use super::schedule::{Schedule, moment};
use super::{Front, Sink};
use crate::{Events, saved};

#[derive(Serialize, Deserialize)]
pub struct Panes {
    /// A pane's members are groups, and a group's members are panes.
    schedule: Schedule,
    groups: Groups,
    members: usize,
    /// The groups of the latest pane, until it is sealed, and each statistic's state in it for every group.
    open: Marked,
    states: Vec<Vec<Partial>>,
    /// The groups that have changed since the last step.
    touched: Marked,
    now: i64,
}

#[derive(Default)]
struct Steps {
    steps: Vec<Step>,
    moves: Vec<Move>,
}

fn parts(query: &Query) -> Result<(&Sliding, &Grouping)> {
    match (&query.legs[0].window, &query.grouping) {
        (Window::Slides(sliding), Some(grouping)) => Ok((sliding, grouping)),
        _ => Err(saved::damaged()),
    }
}

impl Front for Panes {
    fn new(query: &Query) -> Result<Self> {
        let groups = Groups::new(parts(query)?.1)?;
        let (states, (open, touched)) = (groups.folds().map(|_| Vec::new()).collect(), Default::default());
        Ok(Self { schedule: Schedule::new(), groups, members: 0, open, states, touched, now: i64::MIN })
    }

    fn advance(&mut self, query: &Query, inputs: &[Events], now: i64, _: &Context, sink: Sink) -> Result<()> {
        let grouping = parts(query)?.1;
        for events in query.legs[0].parts(inputs) {
            let steps = self.take(query, &events)?;
            self.pass_on(grouping, steps, sink)?;
        }
        let mut steps = Steps::default();
        self.fire(query, now, &mut steps)?;
        self.now = now;
        self.pass_on(grouping, steps, sink)
    }

    fn next_timer(&self) -> Option<i64> {
        self.schedule.due().map(|window| window.end)
    }

    fn bytes(&self) -> usize {
        let states = self.states.len() * self.groups.slots() * size_of::<Partial>();
        self.schedule.bytes() + self.groups.bytes() + 4 * self.members + states
    }

    fn restore(&mut self, mut saved: Self) -> Result<()> {
        for ((fold, was), states) in self.groups.folds().zip(saved.groups.folds()).zip(&mut saved.states) {
            states.iter_mut().for_each(|state| *state = fold.adopt(was, *state));
        }
        (self.schedule, self.members, self.now) = (saved.schedule, saved.members, saved.now);
        (self.open, self.states, self.touched) = (saved.open, saved.states, saved.touched);
        self.groups.restore(saved.groups)
    }
}

impl Panes {
    fn take(&mut self, query: &Query, events: &Events) -> Result<Steps> {
        let (sliding, grouping) = parts(query)?;
        let arrivals = query.legs[0].arrivals(events)?;
        let (groups, values) = self.groups.classify(grouping, &arrivals.rows)?;
        self.states.iter_mut().for_each(|states| states.resize(self.groups.slots(), Partial::default()));
        let now = self.now;
        let time = |row: usize| moment(events.place(arrivals.event(row)), now);
        let (mut start, mut steps) = (0, Steps::default());
        while start < groups.len() {
            if time(start) >= self.schedule.until {
                self.fire(query, time(start), &mut steps)?;
                self.seal();
                self.schedule.open(sliding, time(start));
            }
            let end = gallop(start + 1, groups.len(), |row| time(row) < self.schedule.until);
            let groups = &groups[start..end];
            if self.schedule.members().is_some() {
                groups.iter().for_each(|&group| self.open.mark(group));
                for ((fold, states), values) in self.groups.folds().zip(&mut self.states).zip(&values) {
                    fold.add(states, groups, values.as_ref().map(|values| values.slice(start, end - start)).as_ref());
                }
            } else {
                self.groups.suspect(groups);
            }
            start = end;
        }
        Ok(steps)
    }

    /// Makes the latest pane a member of its groups.
    fn seal(&mut self) {
        let Some(members) = self.schedule.members() else { return };
        for group in self.open.drain() {
            self.groups.enter(group, |statistic| std::mem::take(&mut self.states[statistic][group as usize]));
            self.touched.mark(group);
            members.push(group);
            self.members += 1;
        }
    }

    /// Makes the steps of the windows that end by `time`.
    fn fire(&mut self, query: &Query, time: i64, steps: &mut Steps) -> Result<()> {
        let (grouping, shows_leaving) = (parts(query)?.1, query.report != Report::Entering || query.distinct.is_some());
        while let Some(window) = self.schedule.due().filter(|window| window.end <= time).cloned() {
            let leave = |group| {
                self.groups.leave(group, NONE, 0);
                if shows_leaving {
                    self.touched.mark(group);
                }
                self.members -= 1;
            };
            if self.schedule.fire(&window, leave) {
                self.seal();
            }
            for group in self.touched.drain() {
                steps.moves.push(self.groups.note(grouping, group, steps.steps.len() as u32)?);
            }
            steps.steps.push(Step::closing(window.start, window.end));
        }
        Ok(())
    }

    fn pass_on(&mut self, grouping: &Grouping, Steps { mut steps, moves }: Steps, sink: Sink) -> Result<()> {
        if !steps.is_empty() {
            sink(Changes { moves, rows: self.groups.take_rows(grouping)? }, &mut steps)?;
        }
        self.groups.tidy(grouping, |group| self.open.has(group));
        Ok(())
    }
}
