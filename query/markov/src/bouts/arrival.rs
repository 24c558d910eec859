//! The time from the clock's start to the first step in a set.

use rustc_hash::FxHashMap;

use super::cohorts::Cohorts;
use super::{Estimate, INSIDE, INTERVAL, OUTSIDE, Sight};
use crate::Distribution;

/// Paths that have yet to arrive are dropped once they are this small a share of those that have.
const LEAST_SHARE: f64 = 1e-13;
/// With uneven steps, each pair of a start and an arrival can have a delay of its own. No more than this many are kept.
const MOST_DELAYS: usize = 1 << 18;

#[derive(Default)]
pub struct Arrival {
    /// Tagged with the time at which their clock started.
    on_the_way: Cohorts<i64>,
    starts: usize,
    delays: Delays,
}

#[derive(Default)]
struct Delays {
    total: f64,
    weighted_total: f64,
    masses: FxHashMap<u64, f64>,
    has_overflowed: bool,
}

impl Delays {
    fn add(&mut self, delay: u64, mass: f64) {
        self.total += mass;
        self.weighted_total += mass * delay as f64;
        if mass > 0.0 && !self.has_overflowed {
            *self.masses.entry(delay).or_default() += mass;
        }
    }

    fn interval(self) -> [f64; 2] {
        let mut masses: Vec<_> = self.masses.into_iter().collect();
        masses.sort_unstable_by_key(|&(delay, _)| delay);
        let ranks = Distribution { least: 0, p: masses.iter().map(|&(_, mass)| mass / self.total).collect() };
        INTERVAL.map(|share| masses[ranks.quantile(share) as usize].0 as f64)
    }
}

impl Arrival {
    pub fn push(&mut self, sight: Sight) {
        let (now, delays) = (sight.moment.time, &mut self.delays);
        self.on_the_way.advance(sight.layer, OUTSIDE, |&start, mass| delays.add(now.abs_diff(start), mass));
        if !sight.started.is_empty() {
            let started = |side| {
                sight.started.iter().copied().enumerate().filter(move |&(state, _)| sight.layer.letters[state] == side)
            };
            started(INSIDE).for_each(|(_, mass)| delays.add(0, mass));
            self.on_the_way.add(now, started(OUTSIDE));
            self.starts += 1;
        }
        self.on_the_way.retire(delays.total * LEAST_SHARE);
        if self.starts > 1 && delays.masses.len() > MOST_DELAYS {
            (delays.masses, delays.has_overflowed) = (FxHashMap::default(), true);
        }
    }

    /// The probability of arriving, and the delay given that.
    pub fn finish(self) -> (f64, Option<Estimate>) {
        let Delays { total, weighted_total, has_overflowed, .. } = self.delays;
        let estimate =
            || Estimate { mean: weighted_total / total, interval: (!has_overflowed).then(|| self.delays.interval()) };
        (total, (total > 0.0).then(estimate))
    }

    pub fn bytes(&self) -> usize {
        self.on_the_way.bytes() + self.delays.masses.capacity() * size_of::<(u64, f64)>()
    }
}
