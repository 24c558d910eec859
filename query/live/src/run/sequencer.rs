//! Event time: which rows are late, and the one order in which the others are let in.
//!
//! Invariant: rows are let in by time, then by lane, then by arrival, and none is earlier than `now` was. Whether a row
//! is late depends only on the rows and ticks of its own lane.

use arrow::array::RecordBatch;
use arrow::buffer::ScalarBuffer;
use markhive_types::Result;
use serde::{Deserialize, Serialize};

use super::reorder::Reorder;
use crate::{Events, take_rows};

#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub is_open: bool,
    pub newest: i64,
    /// An earlier row is late.
    pub frontier: i64,
    /// Whether a tick came after its last row. Later lanes' rows at its frontier then do not wait for its own.
    pub is_ticked: bool,
    pub held: Reorder,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Sequencer {
    pub lanes: Vec<Lane>,
    pub lateness: i64,
    /// `i64::MIN` until every open lane has had a row or a tick.
    pub now: i64,
    turns: u64,
}

impl Sequencer {
    pub fn new(lanes: usize) -> Self {
        let mut sequencer = Self { lanes: Vec::new(), lateness: 0, now: i64::MIN, turns: 0 };
        sequencer.widen(lanes);
        sequencer
    }

    /// New lanes are closed.
    pub fn widen(&mut self, lanes: usize) {
        let held = Reorder::default();
        self.lanes.resize(lanes, Lane { is_open: false, newest: i64::MIN, frontier: i64::MIN, is_ticked: false, held });
    }

    pub fn open(&mut self, lane: usize) {
        let lane = &mut self.lanes[lane];
        (lane.is_open, lane.is_ticked, lane.frontier) = (true, false, lane.frontier.max(self.now));
    }

    pub fn tick(&mut self, lane: usize, time: i64) {
        let lane = &mut self.lanes[lane];
        (lane.is_ticked, lane.frontier) = (true, lane.frontier.max(time));
    }

    /// Gives back the late rows, and the frontier that the first of them was behind.
    pub fn admit(
        &mut self,
        lane: usize,
        rows: RecordBatch,
        times: ScalarBuffer<i64>,
    ) -> Result<Option<(RecordBatch, i64)>> {
        let (lane, mut late, mut missed) = (&mut self.lanes[lane], Vec::new(), i64::MIN);
        let (mut newest, mut frontier) = (lane.newest, lane.frontier);
        for (row, &time) in (0u32..).zip(times.iter()) {
            if time < frontier {
                missed = if late.is_empty() { frontier } else { missed };
                late.push(row);
            } else {
                (newest, frontier) = (newest.max(time), frontier.max(time.saturating_sub(self.lateness)));
            }
        }
        (lane.newest, lane.frontier, lane.is_ticked) = (newest, frontier, false);
        let events = Events::points(rows, times.clone(), vec![0; times.len()]);
        if late.is_empty() {
            return lane.held.add(events).map(|()| None);
        }
        let mut is_late = late.iter().peekable();
        let timely: Vec<_> = (0..times.len() as u32).filter(|row| is_late.next_if_eq(&row).is_none()).collect();
        lane.held.add(events.take(&timely)?)?;
        Ok(Some((take_rows(&events.rows, &late)?, missed)))
    }

    /// Moves `now` as far as it can go, and gives each lane's rows up to there, with their turns.
    pub fn release(&mut self) -> Result<Vec<(usize, Events)>> {
        let least_frontier = self.lanes.iter().filter(|lane| lane.is_open).map(|lane| lane.frontier).min();
        let now = least_frontier.or(self.lanes.iter().map(|lane| lane.newest).max()).unwrap_or(self.now).max(self.now);
        let (mut released, mut ties_wait) = (Vec::new(), false);
        for (number, lane) in self.lanes.iter_mut().enumerate() {
            let due = |time| time < now || time == now && !ties_wait;
            released.extend(lane.held.release(due)?.map(|events| (number, events)));
            ties_wait |= lane.is_open && lane.frontier <= now && !lane.is_ticked;
        }
        self.now = now;
        self.give_turns(&mut released);
        Ok(released)
    }

    fn give_turns(&mut self, released: &mut [(usize, Events)]) {
        if let [(_, only)] = released {
            only.turns = (self.turns + 1..self.turns + 1 + only.len() as u64).collect();
            self.turns += only.len() as u64;
            return;
        }
        let inputs: Vec<_> = released.iter().map(|(_, events)| events.clone()).collect();
        let mut turns = vec![Vec::new(); inputs.len()];
        for (input, _) in Events::merged(&inputs) {
            self.turns += 1;
            turns[input as usize].push(self.turns);
        }
        released.iter_mut().zip(turns).for_each(|((_, events), turns)| events.turns = turns.into());
    }

    pub fn first_held(&self) -> Option<i64> {
        self.lanes.iter().filter_map(|lane| lane.held.first_time()).min()
    }

    pub fn bytes(&self) -> usize {
        self.lanes.iter().map(|lane| lane.held.bytes()).sum()
    }
}
