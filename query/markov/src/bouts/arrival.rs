//! The time from the clock's start to the first step in a set.

use std::mem;

use rustc_hash::FxHashMap;

use super::cohorts::Cohorts;
use super::masses::carry;
use super::{Estimate, INSIDE, INTERVAL, OUTSIDE, Sight, Watcher};
use crate::Distribution;

/// Paths that have yet to arrive are dropped once they are this small a share of those that have.
const LEAST_SHARE: f64 = 1e-13;
/// With uneven steps, each pair of a start and an arrival can have a delay of its own. No more than this many are kept.
const MOST_DELAYS: usize = 1 << 18;

#[derive(Default)]
pub struct Arrival {
    first: First,
    /// Those whose clock started later, tagged with when it did.
    later: Cohorts<i64>,
    delays: Delays,
}

/// The paths whose clock started first. Usually that is all of them, and one plain vector is quicker than a cohort.
#[derive(Default)]
struct First {
    start: Option<i64>,
    /// By state. Empty once they have arrived.
    on_the_way: Vec<f64>,
    before: Vec<f64>,
}

#[derive(Default)]
struct Delays {
    total: f64,
    weighted_total: f64,
    /// Those of the first paths, which come in order.
    rising: Vec<(u64, f64)>,
    masses: FxHashMap<u64, f64>,
    has_overflowed: bool,
}

impl Delays {
    fn weigh(&mut self, delay: u64, mass: f64) {
        self.total += mass;
        self.weighted_total += mass * delay as f64;
    }

    fn add_rising(&mut self, delay: u64, mass: f64) {
        self.weigh(delay, mass);
        self.rising.extend((mass > 0.0).then_some((delay, mass)));
    }

    fn add(&mut self, delay: u64, mass: f64) {
        self.weigh(delay, mass);
        if mass > 0.0 && !self.has_overflowed {
            *self.masses.entry(delay).or_default() += mass;
        }
    }

    fn interval(self) -> [f64; 2] {
        let mut masses = self.rising;
        masses.extend(self.masses);
        masses.sort_unstable_by_key(|&(delay, _)| delay);
        let ranks = Distribution { least: 0, p: masses.iter().map(|&(_, mass)| mass / self.total).collect() };
        INTERVAL.map(|share| masses[ranks.quantile(share) as usize].0 as f64)
    }
}

impl First {
    fn push(&mut self, sight: Sight, delays: &mut Delays) {
        match self.start {
            None => {
                self.on_the_way.extend(sight.started);
                // The paths that still wait are one more state.
                self.on_the_way.resize(sight.layer.letters.len(), 0.0);
            }
            Some(_) if self.on_the_way.is_empty() => return,
            Some(_) => {
                mem::swap(&mut self.on_the_way, &mut self.before);
                carry(&self.before, sight.layer, &mut self.on_the_way);
            }
        }
        let (mut arrived, mut left) = (0.0, 0.0);
        for (mass, &letter) in self.on_the_way.iter_mut().zip(sight.layer.letters) {
            if letter == INSIDE {
                arrived += mem::take(mass);
            }
            left += *mass;
        }
        delays.add_rising(sight.moment.time.abs_diff(*self.start.get_or_insert(sight.moment.time)), arrived);
        if left <= delays.total * LEAST_SHARE {
            self.on_the_way.clear();
        }
    }
}

impl Watcher for Arrival {
    fn push(&mut self, sight: Sight) {
        let (now, delays) = (sight.moment.time, &mut self.delays);
        self.later.advance(sight.layer, OUTSIDE, |&start, mass| delays.add(now.abs_diff(start), mass));
        if !sight.started.is_empty() && self.first.start.is_some() {
            let started = |side| {
                sight.started.iter().copied().enumerate().filter(move |&(state, _)| sight.layer.letters[state] == side)
            };
            started(INSIDE).for_each(|(_, mass)| delays.add(0, mass));
            self.later.add(now, started(OUTSIDE));
        }
        self.first.push(sight, delays);
        self.later.retire(delays.total * LEAST_SHARE);
        if delays.masses.len() > MOST_DELAYS {
            (delays.masses, delays.has_overflowed) = (FxHashMap::default(), true);
        }
    }

    fn bytes(&self) -> usize {
        self.later.bytes() + (self.delays.rising.capacity() + self.delays.masses.capacity()) * size_of::<(u64, f64)>()
    }

    fn is_done(&self) -> bool {
        self.first.on_the_way.is_empty() && self.later.tags().is_empty()
    }
}

impl Arrival {
    /// The probability of arriving, and the delay given that.
    pub fn finish(self) -> (f64, Option<Estimate>) {
        let Delays { total, weighted_total, has_overflowed, .. } = self.delays;
        let estimate =
            || Estimate { mean: weighted_total / total, interval: (!has_overflowed).then(|| self.delays.interval()) };
        (total, (total > 0.0).then(estimate))
    }
}
