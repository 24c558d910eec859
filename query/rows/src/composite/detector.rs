//! One event's state for every key, and its timers.

use std::cmp::Reverse;
use std::hint::black_box;

use markhive_types::{Context, Result};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::any::Any;
use super::occurrence::Waiting;
use super::step::{Common, Queue, Step, Tests, Timer, unheralded};
use super::window::Window;
use super::{Event, Moment, Occurrence, Operator, Part};

/// The state may seem to grow by so much, or to double, before it is counted again.
const UNCOUNTED_BYTES: usize = 256 << 10;
/// The state of fewer keys stays in the processor's cache.
const CACHED_KEYS: usize = 4096;

/// All that a [`Detector`] remembers.
#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    /// By key, and then by slot.
    queues: Vec<Queue>,
    /// The keys that have had an occurrence since they were last swept away.
    active: Vec<u32>,
    is_active: Vec<bool>,
    common: Common,
}

/// Keys are small numbers. Moments must not go back, and a key has at most one call for each.
pub struct Detector {
    event: Event,
    /// By node, the slot of its first queue.
    first_slots: Vec<usize>,
    /// By slot: how long after its end an occurrence waits, where that is not up to WITHIN.
    spans: Vec<Option<i64>>,
    state: Saved,
    counted_bytes: usize,
    /// By node, what has occurred at the present moment.
    occurred: Vec<Vec<Occurrence>>,
    context: Context,
}

impl Detector {
    pub fn new(event: Event, context: &Context) -> Self {
        let (mut first_slots, mut spans) = (Vec::new(), Vec::new());
        for node in &event.nodes {
            first_slots.push(spans.len());
            match &node.operator {
                Operator::Leaf | Operator::Or(_) => {}
                Operator::Any(_, operands) => spans.extend(operands.iter().map(|_| None)),
                Operator::Window { .. } => spans.push(None),
                Operator::Unheralded { span, .. } => spans.push(Some(*span)),
            }
        }
        let (occurred, context) = (vec![Vec::new(); event.nodes.len()], context.clone());
        Self { event, first_slots, spans, state: Saved::default(), counted_bytes: 0, occurred, context }
    }

    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Notes an occurrence of a leaf, for the next [`Self::step`].
    #[inline]
    pub fn arrive(&mut self, part: Part, start: Moment, end: Moment) {
        if start.time >= self.earliest(end.time) {
            self.occurred[part.node as usize].push(Occurrence::of(part, start, end));
        }
    }

    #[inline]
    fn earliest(&self, now: i64) -> i64 {
        self.event.within.map_or(i64::MIN, |within| now.saturating_sub(within))
    }

    /// Deals with what has arrived, which is all of one key's for this moment. Adds the key and each result to `found`.
    pub fn step(
        &mut self,
        key: u32,
        now: Moment,
        tests: &mut dyn Tests,
        found: &mut Vec<(u32, Occurrence)>,
    ) -> Result<()> {
        self.activate(key);
        let earliest = self.earliest(now.time);
        let Self { event, first_slots, spans, state, occurred, context, .. } = self;
        let queues = &mut state.queues[key as usize * spans.len()..][..spans.len()];
        let step = &mut Step { event, key, now, earliest, common: &mut state.common, tests, context };
        for (place, node) in event.nodes.iter().enumerate() {
            let (occurred, results) = occurred.split_at_mut(place);
            let (results, slot) = (&mut results[0], first_slots[place]);
            match node.operator {
                Operator::Leaf => {}
                Operator::Or(ref operands) => operands.iter().for_each(|&each| results.append(&mut occurred[each])),
                Operator::Any(count, ref operands) => {
                    let queues = &mut queues[slot..][..operands.len()];
                    let mut any = Any { step, count, conditions: &node.conditions, queues, results };
                    for (operand, &each) in operands.iter().enumerate() {
                        occurred[each].drain(..).try_for_each(|event| any.take(operand, event))?;
                    }
                }
                Operator::Window { opener, inside, closer } => {
                    let operands = [Some(opener), inside.event(), closer.event()].into_iter().flatten();
                    if now.turn == Moment::TIMERS || operands.clone().any(|each| !occurred[each].is_empty()) {
                        let open = &mut queues[slot];
                        Window { step, place, node, inside, slot, open, results }.run(opener, closer, occurred)?;
                        operands.for_each(|each| occurred[each].clear());
                    }
                }
                Operator::Unheralded { span, absent, event } => {
                    if let Ok(operands) = occurred.get_disjoint_mut([absent, event]) {
                        unheralded(step, (span, &node.conditions), &mut queues[slot], operands, results)?;
                    }
                }
            }
        }
        found.extend(occurred[event.root()].drain(..).map(|occurrence| (key, occurrence)));
        if state.common.bytes > 2 * self.counted_bytes + UNCOUNTED_BYTES {
            self.count();
            // It may have half the budget now, since it may double before the next count.
            self.context.afford(self.counted_bytes / 2, "the state of a composite event")?;
        }
        Ok(())
    }

    #[inline]
    fn activate(&mut self, key: u32) {
        let (state, at) = (&mut self.state, key as usize);
        if at >= state.is_active.len() {
            state.is_active.resize(at + 1, false);
            state.queues.resize((at + 1) * self.spans.len(), Queue::new());
        }
        if !std::mem::replace(&mut state.is_active[at], true) {
            state.active.push(key);
        }
    }

    fn queues_of(&self, key: u32) -> &[Queue] {
        &self.state.queues[key as usize * self.spans.len()..][..self.spans.len()]
    }

    fn count(&mut self) {
        let waiting = self.state.active.iter().flat_map(|&key| self.queues_of(key)).flatten();
        self.counted_bytes = waiting.map(Waiting::bytes).sum();
        self.state.common.bytes = self.counted_bytes;
    }

    /// When the next relative timer is due, if it is not void by then.
    #[inline]
    pub fn next_timer(&self) -> Option<i64> {
        self.state.common.timers.peek().map(|timer| timer.0.time)
    }

    /// Fires all the timers of that time. Keys take their turns in the order in which their occurrences began to wait.
    pub fn fire(&mut self, tests: &mut dyn Tests, found: &mut Vec<(u32, Occurrence)>) -> Result<()> {
        let Some(time) = self.next_timer() else { return Ok(()) };
        let mut keys = Vec::new();
        while self.next_timer() == Some(time)
            && let Some(Reverse(Timer { serial, key, slot, .. })) = self.state.common.timers.pop()
        {
            let queue = &self.queues_of(key)[slot as usize];
            let waiting = queue.binary_search_by_key(&serial, |waiting| waiting.serial).map(|at| &queue[at]);
            if waiting.is_ok_and(|waiting| waiting.occurrence.start.time >= self.earliest(time)) {
                keys.push(key);
            }
        }
        if keys.len() > 1 {
            let mut seen = FxHashSet::default();
            keys.retain(|&key| seen.insert(key));
        }
        keys.into_iter().try_for_each(|key| self.step(key, Moment { time, turn: Moment::TIMERS }, tests, found))
    }

    /// Says that no more leaves will occur.
    pub fn end_input(&mut self) {
        self.state.common.has_ended = true;
    }

    /// The keys that may have state.
    pub fn keys(&self) -> &[u32] {
        &self.state.active
    }

    /// Drops what has expired by `now`. Shows `keep` each part that is left, and tells `free` of each key with none.
    pub fn sweep(&mut self, now: i64, mut keep: impl FnMut(&mut Part), mut free: impl FnMut(u32)) {
        let (earliest, mut bytes, mut keys) = (self.earliest(now), 0, std::mem::take(&mut self.state.active));
        keys.sort_unstable();
        for keys in keys.chunks(Self::FETCHED_KEYS) {
            self.fetch(keys);
            let Self { state: Saved { queues, active, is_active, .. }, spans, .. } = self;
            for &key in keys {
                let queues = &mut queues[key as usize * spans.len()..][..spans.len()];
                for (queue, span) in queues.iter_mut().zip(&*spans) {
                    queue.retain_mut(|waiting| {
                        let is_alive = match *span {
                            Some(span) => waiting.occurrence.end.time >= now.saturating_sub(span),
                            None => waiting.occurrence.start.time >= earliest,
                        };
                        if is_alive {
                            bytes += waiting.bytes();
                            waiting.each_part(&mut keep);
                        }
                        is_alive
                    });
                    if queue.capacity() > 4 * queue.len() + 4 {
                        queue.shrink_to(2 * queue.len());
                    }
                }
                is_active[key as usize] = queues.iter().any(|queue| !queue.is_empty());
                if is_active[key as usize] { active.push(key) } else { free(key) }
            }
        }
        (self.counted_bytes, self.state.common.bytes) = (bytes, bytes);
    }

    /// Shows every part that waits, so that its row can be numbered anew.
    pub fn each_part(&mut self, mut visit: impl FnMut(&mut Part)) {
        let (Saved { queues, active, .. }, slots) = (&mut self.state, self.spans.len());
        for &key in &*active {
            for queue in &mut queues[key as usize * slots..][..slots] {
                queue.iter_mut().for_each(|waiting| waiting.each_part(&mut visit));
            }
        }
    }

    /// How many keys are worth giving to [`Self::fetch`] at once.
    pub const FETCHED_KEYS: usize = 64;

    /// Reads the state of keys that will soon have a step. With many keys each read misses the processor's cache, and
    /// here the misses overlap, where in the steps they would come one after another.
    pub fn fetch(&self, keys: &[u32]) {
        if self.state.is_active.len() < CACHED_KEYS {
            return;
        }
        let slots = self.spans.len();
        let queues_of =
            |key: u32| self.state.queues.get(key as usize * slots..(key as usize + 1) * slots).unwrap_or_default();
        let mut sum = 0;
        for &key in keys {
            queues_of(key).iter().for_each(|queue| sum ^= queue.len() as u64);
        }
        for &key in keys {
            for queue in queues_of(key) {
                if let (Some(first), Some(last)) = (queue.front(), queue.back()) {
                    sum ^= first.occurrence.start.turn
                        ^ first.occurrence.parts().len() as u64
                        ^ first.serial
                        ^ last.serial;
                }
            }
        }
        black_box(sum);
    }

    pub fn bytes(&self) -> usize {
        let Saved { queues, common, .. } = &self.state;
        self.counted_bytes + size_of_val(queues.as_slice()) + common.timers.len() * size_of::<Timer>()
    }

    pub fn saved(&self) -> &Saved {
        &self.state
    }

    /// Says whether the state is one that this event can have had.
    pub fn restore(&mut self, saved: Saved) -> bool {
        let fits = saved.queues.len() == saved.is_active.len() * self.spans.len();
        if fits {
            self.state = saved;
            self.count();
        }
        fits
    }
}
