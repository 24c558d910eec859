//! When rows enter and leave sliding windows.
//!
//! A *pane* is a stretch of time whose rows are all in the same windows. Only panes with rows exist, so a quiet
//! stretch costs nothing.

use std::collections::VecDeque;
use std::ops::Range;

use markhive_windows::Sliding;
use serde::{Deserialize, Serialize};

use crate::BEFORE_ROWS;

/// The time by which an event is put in windows. What comes just before a time, as the results of a window that ends
/// there do, belongs with the times before it, unless event time has already reached it, at `now`.
#[inline]
pub fn moment((time, turn): (i64, u64), now: i64) -> i64 {
    time - i64::from(turn == BEFORE_ROWS && time > now)
}

#[derive(Serialize, Deserialize)]
pub struct Schedule {
    /// The end of the latest pane.
    pub until: i64,
    /// Whether it is in any window.
    is_covered: bool,
    /// The first window of the members that have yet to enter.
    entering: Option<Range<i64>>,
    /// The first window without each pane, and its members.
    panes: VecDeque<(Range<i64>, Vec<u32>)>,
}

impl Schedule {
    pub fn new() -> Self {
        Self { until: i64::MIN, is_covered: false, entering: None, panes: VecDeque::new() }
    }

    /// Starts the pane of `time`. All that was due by then must have been fired.
    pub fn open(&mut self, sliding: &Sliding, time: i64) {
        let first = sliding.first_ending_after(time);
        (self.is_covered, self.until) = (first.start <= time, first.start);
        if self.is_covered {
            let without = sliding.after(&sliding.last_starting_by(time)).unwrap_or(i64::MAX..i64::MAX);
            self.until = first.end.min(without.start);
            self.entering = Some(first);
            self.panes.push_back((without, Vec::new()));
        }
    }

    /// Those of the latest pane, unless it lies between two windows.
    pub fn members(&mut self) -> Option<&mut Vec<u32>> {
        self.panes.back_mut().filter(|_| self.is_covered).map(|(_, members)| members)
    }

    /// The next window that differs from the one before it.
    pub fn due(&self) -> Option<&Range<i64>> {
        self.entering.iter().chain(self.panes.front().map(|(without, _)| without)).min_by_key(|window| window.start)
    }

    /// Moves on to the window that is due. Gives `leave` each member that is not in it, and says whether the new
    /// members enter.
    pub fn fire(&mut self, window: &Range<i64>, mut leave: impl FnMut(u32)) -> bool {
        while let Some((_, members)) = self.panes.pop_front_if(|(without, _)| without == window) {
            members.into_iter().for_each(&mut leave);
        }
        self.entering.take_if(|first| first == window).is_some()
    }

    /// The memory that it takes, beside that of the members.
    pub fn bytes(&self) -> usize {
        64 * self.panes.len()
    }
}
