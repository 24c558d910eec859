//! What the operators share while they deal with one key at one moment.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use super::occurrence::Waiting;
use super::{Event, Moment, Occurrence, Part, Policy};

/// The conditions between parts.
pub trait Tests {
    /// `row_of` gives the last row that the occurrences under test have of a leaf.
    fn holds(&mut self, condition: usize, row_of: &dyn Fn(u32) -> Option<i64>) -> Result<bool>;
}

/// In order of arrival, which is that of their ends.
pub(super) type Queue = VecDeque<Waiting>;

/// It is void once its occurrence has left the queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Timer {
    pub time: i64,
    pub serial: u64,
    pub key: u32,
    /// Which of the key's queues the occurrence is in.
    pub slot: u32,
}

/// The state that belongs to no one key.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Common {
    pub timers: BinaryHeap<Reverse<Timer>>,
    pub serial: u64,
    /// What waited at the last count, and all that has been added since.
    pub bytes: usize,
    /// Once the input has ended, only the windows that a timer will close go on ticking.
    pub has_ended: bool,
}

pub(super) struct Step<'a> {
    pub event: &'a Event,
    pub key: u32,
    pub now: Moment,
    /// The earliest start that WITHIN still allows.
    pub earliest: i64,
    pub common: &'a mut Common,
    pub tests: &'a mut dyn Tests,
    pub context: &'a Context,
}

impl Step<'_> {
    #[inline]
    pub fn is_alive(&self, waiting: &Waiting) -> bool {
        waiting.occurrence.start.time >= self.earliest
    }

    /// An expired occurrence may stay behind a live one for a while, so this does not replace [`Self::is_alive`].
    #[inline]
    pub fn expire(&self, queue: &mut Queue) {
        while queue.pop_front_if(|waiting| !self.is_alive(waiting)).is_some() {}
    }

    #[inline]
    pub fn passes(&mut self, conditions: &[usize], occurrences: &[&Occurrence]) -> Result<bool> {
        let row_of = |node: u32| {
            let mut parts = occurrences.iter().flat_map(|occurrence| occurrence.parts());
            parts.rfind(|part| part.node == node).map(|part| part.value).filter(|&row| row != Part::MISSING)
        };
        for &condition in conditions {
            if !self.tests.holds(condition, &row_of)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Makes an occurrence wait, and gives its serial number.
    #[inline]
    pub fn hold(&mut self, queue: &mut Queue, occurrence: Occurrence) -> u64 {
        if queue.capacity() == 0 {
            // Most keys never have two.
            queue.reserve_exact(1);
        }
        self.common.serial += 1;
        let waiting = Waiting { occurrence, serial: self.common.serial, collected: None };
        self.common.bytes += waiting.bytes();
        queue.push_back(waiting);
        self.common.serial
    }

    /// The same, in place of the older ones if the policy says so.
    #[inline]
    pub fn hold_by_policy(&mut self, queue: &mut Queue, occurrence: Occurrence) -> u64 {
        if self.event.policy == Policy::Recent {
            queue.clear();
        }
        self.hold(queue, occurrence)
    }

    pub fn set_timer(&mut self, delay: i64, serial: u64, slot: usize) {
        let timer = |time| Reverse(Timer { time, serial, key: self.key, slot: slot as u32 });
        self.common.timers.extend(self.now.time.checked_add(delay).map(timer));
    }

    /// Refuses more results for one moment than fit in memory.
    #[inline]
    pub fn afford(&self, results: usize) -> Result<()> {
        self.context.afford(results * 4 * size_of::<Occurrence>(), "what one row completes of a composite event")
    }
}

/// NOT with BEFORE. `queue` holds the recent occurrences of the event that must be absent.
pub(super) fn unheralded(
    step: &mut Step,
    (span, conditions): (i64, &[usize]),
    queue: &mut Queue,
    [absent, events]: [&mut Vec<Occurrence>; 2],
    results: &mut Vec<Occurrence>,
) -> Result<()> {
    let since = step.now.time.saturating_sub(span);
    while queue.pop_front_if(|herald| herald.occurrence.end.time < since).is_some() {}
    'events: for event in events.drain(..) {
        for herald in queue.iter().rev() {
            if step.passes(conditions, &[&herald.occurrence, &event])? {
                continue 'events;
            }
        }
        results.push(event);
    }
    for herald in absent.drain(..) {
        if conditions.is_empty() {
            queue.clear();
        }
        step.hold(queue, herald);
    }
    Ok(())
}
