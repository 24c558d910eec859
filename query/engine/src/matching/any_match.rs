//! `p_any`: the probability that some match ends in a stretch of steps.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::{Automaton, StatePattern};
use markhive_types::Result;
use markhive_types::chain::tiles_of;

use super::walker::Walker;
use super::waves::{OVERHEAD, Task};
use super::{MatchOptions, Query, compile};

/// So near to 1 that more matches cannot change the digits shown.
pub const CERTAIN: f64 = 1.0 - 1e-7;

pub(super) struct AnyMatch {
    pub query: Arc<Query>,
    forward: Arc<Automaton>,
    first_matches: Arc<Automaton>,
}

pub(super) struct Walkers {
    /// Gives `p`, with the cheapest automaton.
    pub sums: Walker,
    /// Gives the forward automaton's state where a stretch's first match can end.
    whole: Walker,
    /// Goes on from there, and drops each path at its first match.
    first: Walker,
}

impl AnyMatch {
    pub fn new(query: Arc<Query>, pattern: &StatePattern, options: &MatchOptions) -> Result<Self> {
        let forward = Arc::new(compile::forward_automaton(pattern, options)?);
        Ok(Self { query, first_matches: Arc::new(forward.first_matches()), forward })
    }

    pub fn walkers(&self) -> Walkers {
        let [whole, first] = [&self.forward, &self.first_matches].map(|automaton| Walker::new(&self.query, automaton));
        Walkers { sums: Walker::of(&self.query), whole, first }
    }

    pub fn task<T>(&self, item: T, positions: Range<u64>) -> Task<T> {
        let restart = self.forward.warm_up.map_or(0, |steps| positions.start.saturating_sub(steps as u64));
        Task {
            item,
            restart: restart.max(self.query.stream.run_at(positions.start).start),
            cost: OVERHEAD + positions.end - positions.start,
            positions,
        }
    }

    /// The probability that a match ends in `stretch`, which lies in one run.
    pub fn within(&self, walkers: &mut Walkers, stretch: Range<u64>) -> Result<f64> {
        let mut p_first = 0.0;
        for window in self.query.stream.windows(stretch.start..stretch.start + 1) {
            let tiles = tiles_of(&window.steps);
            walkers
                .whole
                .walk(&self.query, &self.query.visit(&self.forward, window, tiles), 0.0, |_, p| p_first = p)?;
        }
        walkers.first.take_over(&walkers.whole);
        Ok(p_first + walkers.first.sum(&self.query, stretch.start + 1..stretch.end, CERTAIN - p_first)?)
    }
}
