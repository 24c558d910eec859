//! The operator of a composite event: it feeds the detector rows and timers, in order of time and turn.

use markhive_rows::composite::{Detector, Moment, Occurrence, Part, Saved};
use markhive_types::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Plan;
use super::conditions::Held;
use super::results::{self, CLOCK_TURN, moment, place};
use super::stages::passing;
use crate::pool::{Pool, are_loose};
use crate::{Emit, Events, KeyTable, Operator, saved};

/// So many results are put out together.
const BATCH_ROWS: usize = 8192;

#[derive(Default, Serialize, Deserialize)]
struct Times {
    now: i64,
    /// When each absolute timer is next due. They begin with the first row.
    clocks: Option<Vec<Option<i64>>>,
    /// When to look for expired state, if there is any state that can expire.
    sweep: Option<i64>,
}

pub struct Detection {
    plan: Plan,
    detector: Detector,
    keys: KeyTable,
    held: Held,
    times: Times,
    found: Vec<(u32, Occurrence)>,
    context: Context,
}

/// The rows of one call that pass their leaves' filters. All is by leaf.
#[derive(Default)]
struct Arrivals {
    events: Vec<Events>,
    keys: Vec<Vec<u32>>,
    first_rows: Vec<u32>,
}

impl Detection {
    pub fn new(plan: Plan, context: &Context) -> Result<Self> {
        Ok(Self {
            detector: Detector::new(plan.event.clone(), context),
            keys: KeyTable::new(&plan.key_types)?,
            held: Held::new(&plan),
            times: Times::default(),
            found: Vec::new(),
            context: context.clone(),
            plan,
        })
    }

    fn admit(&mut self, inputs: &[Events]) -> Result<Arrivals> {
        let mut arrivals = Arrivals::default();
        for (at, (leaf, events)) in self.plan.leaves.iter().zip(inputs).enumerate() {
            let events = leaf.filter.as_ref().map_or_else(|| Ok(events.clone()), |test| passing(events, &**test))?;
            let (mut keys, mut first_row) = (Vec::new(), 0);
            if !events.is_empty() {
                let columns: Vec<_> = leaf.keys.iter().map(|key| key.evaluate(&events.rows)).collect::<Result<_>>()?;
                (keys, first_row) = (self.keys.ids(&columns, events.len())?, self.held.push(at, &events.rows)?);
            }
            arrivals.keys.push(keys);
            arrivals.first_rows.push(first_row);
            arrivals.events.push(events);
        }
        Ok(arrivals)
    }

    /// Steps through the leaves and rows of one moment, which have one key.
    #[inline]
    fn step(&mut self, arrivals: &Arrivals, rows: &[(u32, u32)], key: u32, now: Moment) -> Result<()> {
        for &(leaf, row) in rows {
            let leaf = leaf as usize;
            let part =
                Part { node: self.plan.leaves[leaf].node as u32, value: (arrivals.first_rows[leaf] + row).into() };
            let time = arrivals.events[leaf].starts[row as usize];
            // Of an interval's start only the time is known.
            self.detector.arrive(part, if time < now.time { Moment { time, turn: 0 } } else { now }, now);
        }
        self.detector.step(key, now, &mut self.held, &mut self.found)
    }

    #[inline]
    fn next_clock(&self) -> Option<i64> {
        self.times.clocks.iter().flatten().flatten().copied().min()
    }

    /// Fires the timers that come before `limit`.
    #[inline]
    fn run_timers(&mut self, limit: Moment, emit: Emit) -> Result<()> {
        loop {
            let relative = self.detector.next_timer().map(|time| Moment { time, turn: Moment::TIMERS });
            let absolute = self.next_clock().map(|time| Moment { time, turn: CLOCK_TURN });
            let Some(due) = relative.into_iter().chain(absolute).min().filter(|&due| due < limit) else {
                return Ok(());
            };
            self.context.check_cancelled()?;
            self.make_room(due, emit)?;
            if due.turn == CLOCK_TURN {
                self.strike(due)?
            } else {
                self.detector.fire(&mut self.held, &mut self.found)?
            }
        }
    }

    /// An absolute timer has no key, so it occurs for every key that has state.
    fn strike(&mut self, now: Moment) -> Result<()> {
        let mut parts = Vec::new();
        for (next, &(node, schedule)) in self.times.clocks.iter_mut().flatten().zip(&self.plan.clocks) {
            if *next == Some(now.time) {
                parts.push(Part { node: node as u32, value: now.time });
                *next = now.time.checked_add(1).and_then(|later| schedule.first_from(later));
            }
        }
        let mut keys =
            if self.plan.key_types.is_empty() { self.keys.ids(&[], 1)? } else { self.detector.keys().to_vec() };
        keys.sort_unstable_by(|&a, &b| self.keys.compare(a, b));
        for key in keys {
            parts.iter().for_each(|&part| self.detector.arrive(part, now, now));
            self.detector.step(key, now, &mut self.held, &mut self.found)?;
        }
        Ok(())
    }

    /// Puts out a full batch, unless `next` belongs to its last turn.
    #[inline]
    fn make_room(&mut self, next: Moment, emit: Emit) -> Result<()> {
        let is_full = self.found.len() >= BATCH_ROWS && place(self.found[self.found.len() - 1].1.end) != place(next);
        if is_full { self.flush(emit) } else { Ok(()) }
    }

    fn flush(&mut self, emit: Emit) -> Result<()> {
        if self.found.is_empty() {
            return Ok(());
        }
        let events = results::events(&self.found, &self.plan, &self.keys, &self.held)?;
        self.found.clear();
        emit(events)
    }

    /// Drops expired occurrences, idle keys, and the rows that nothing holds.
    fn tidy(&mut self) -> Result<()> {
        let Self { plan, detector, keys, held: Held { pools, .. }, times, .. } = self;
        if times.sweep.is_some_and(|sweep| sweep <= times.now) || are_loose(pools, detector.bytes()) {
            times.sweep = None;
            let mut leaves = vec![None; plan.event.nodes.len()];
            plan.leaves.iter().enumerate().for_each(|(at, leaf)| leaves[leaf.node] = Some(at));
            let mut wanted: Vec<_> = pools.iter().map(|pool| vec![false; pool.end() as usize]).collect();
            let keep = |part: &mut Part| {
                if let Some(leaf) = leaves[part.node as usize] {
                    wanted[leaf][part.value as usize] = true;
                }
            };
            detector.sweep(times.now, keep, |key| keys.free(key));
            let numbers = pools.iter_mut().zip(&wanted).map(|(pool, wanted)| pool.keep(wanted));
            let numbers = numbers.collect::<Result<Vec<_>>>()?;
            detector.each_part(|part| {
                if let Some(leaf) = leaves[part.node as usize] {
                    part.value = numbers[leaf].of(part.value as u32).into();
                }
            });
        }
        if times.sweep.is_none() && !detector.keys().is_empty() {
            times.sweep = plan.event.horizon().map(|horizon| times.now.saturating_add(horizon).saturating_add(1));
        }
        Ok(())
    }
}

impl Operator for Detection {
    fn advance(&mut self, inputs: &[Events], now: i64, emit: Emit) -> Result<()> {
        if self.times.clocks.is_none()
            && let Some(&first) = inputs.iter().filter_map(|events| events.times.first()).min()
        {
            self.times.clocks = Some(self.plan.clocks.iter().map(|(_, schedule)| schedule.first_from(first)).collect());
        }
        let arrivals = self.admit(inputs)?;
        let place_of = |&(leaf, row): &(u32, u32)| arrivals.events[leaf as usize].place(row as usize);
        let key_of = |&(leaf, row): &(u32, u32)| arrivals.keys[leaf as usize][row as usize];
        let mut order = Events::merged(&arrivals.events);
        let keys: Vec<_> = order.iter().map(key_of).collect();
        let (mut unfetched, mut fetched_ahead) = (keys.chunks(Detector::FETCHED_KEYS), 0_usize);
        for rows in order.chunk_by_mut(|a, b| place_of(a) == place_of(b)) {
            while fetched_ahead < rows.len()
                && let Some(keys) = unfetched.next()
            {
                self.detector.fetch(keys);
                fetched_ahead += keys.len();
            }
            fetched_ahead -= rows.len();
            let at = moment(place_of(&rows[0]));
            self.run_timers(at, emit)?;
            self.make_room(at, emit)?;
            if rows[1..].iter().any(|row| key_of(row) != key_of(&rows[0])) {
                let mut ranks = FxHashMap::default();
                rows.iter().enumerate().for_each(|(rank, row)| _ = ranks.entry(key_of(row)).or_insert(rank));
                rows.sort_by_key(|row| ranks[&key_of(row)]);
            }
            for rows in rows.chunk_by(|a, b| key_of(a) == key_of(b)) {
                self.step(&arrivals, rows, key_of(&rows[0]), at)?;
            }
        }
        self.run_timers(Moment { time: now, turn: CLOCK_TURN + 1 }, emit)?;
        self.times.now = now;
        self.flush(emit)?;
        self.tidy()
    }

    fn next_timer(&self) -> Option<i64> {
        let relative = self.detector.next_timer().map(|time| time.saturating_add(1));
        [relative, self.next_clock(), self.times.sweep].into_iter().flatten().min()
    }

    fn finish(&mut self, emit: Emit) -> Result<()> {
        self.times.clocks = Some(Vec::new());
        self.run_timers(Moment { time: self.times.now.saturating_add(1), turn: 0 }, emit)?;
        self.detector.end_input();
        self.run_timers(Moment { time: i64::MAX, turn: Moment::TIMERS }, emit)?;
        self.flush(emit)
    }

    fn bytes(&self) -> usize {
        self.detector.bytes() + self.keys.bytes() + self.held.pools.iter().map(Pool::bytes).sum::<usize>()
    }

    fn save(&self) -> Result<Vec<u8>> {
        saved::encode(&(self.detector.saved(), &self.keys, &self.held.pools, &self.times))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (state, keys, pools, times): (Saved, KeyTable, Vec<Pool>, Times) = saved::decode(saved)?;
        if pools.len() != self.held.pools.len() || !self.detector.restore(state) {
            return Err(saved::damaged());
        }
        self.times = times;
        self.keys.restore(keys)?;
        self.held.pools.iter_mut().zip(pools).try_for_each(|(pool, saved)| pool.restore(saved))
    }
}
