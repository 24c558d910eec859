//! Starts a pass late where no step is certain to break every match, but several are likely to.
//!
//! A pass that starts late misses only the paths that avoid all of the automaton's resets from there on. Steps with a
//! forgetting stretch between them are independent, so their chances of avoiding one multiply.

use std::ops::Range;

use markhive_types::Result;
use markhive_types::chain::{BLOCK, StateId, TILE, each_tile, tiles_of};

use super::Query;
use super::gaps::GapMap;

/// A shorter walk is quicker than the search.
const LEAST_WALK: u64 = 512;
/// What may be missed, as a share of the least `p` that is wanted.
const MISSED_SHARE: f64 = 1e-6;
/// A less likely reset is not worth using up a stretch.
const LEAST_USEFUL: f64 = 0.2;
/// How far back the search looks at a time.
const REACH: usize = 8 * BLOCK;
/// How far a sum of stored marginals can be above the exact one.
const ROUNDING: f64 = 1e-6;

impl Query {
    /// The latest of `positions`, which lie in one run, from which a pass misses next to nothing of a `p` above `floor`
    /// at their end or later.
    pub fn late_start(&self, map: &GapMap, positions: Range<u64>, floor: f64) -> Result<Option<u64>> {
        if positions.end - positions.start < LEAST_WALK || map.resets().is_empty() {
            return Ok(None);
        }
        let mut missed = 1.0;
        for part in map.parts(positions).rev() {
            let Some(spans) = self.stream.span_file(part.segment) else { continue };
            let position = |step: usize| part.first + (step - part.steps.start) as u64;
            let mut end = part.steps.end;
            while let Some(busy_end) = map.busy_end(part.segment, part.steps.start..end)?
                && let Some(stretch) = spans.last_forgetting(part.steps.start + 1..busy_end)?
            {
                end = busy_end.saturating_sub(REACH).max(stretch.end - 1);
                let (likeliest, p) = self.likeliest(map.resets(), position(end)..position(busy_end))?;
                if p >= LEAST_USEFUL {
                    missed *= (1.0 - p).max(0.0) + ROUNDING;
                    if missed <= MISSED_SHARE * floor {
                        return Ok(Some(likeliest + 1));
                    }
                    end = stretch.start;
                }
            }
        }
        Ok(None)
    }

    /// The position at which one of `states` is likeliest, and that probability.
    fn likeliest(&self, states: &[StateId], positions: Range<u64>) -> Result<(u64, f64)> {
        let mut best = (positions.start, 0.0);
        for window in self.stream.windows(positions) {
            self.context.check_cancelled()?;
            self.blocks_read.add(&window);
            let (held, tiles) = (self.stream.chain(&window)?, tiles_of(&window.steps));
            let marginals = held.view().marginals;
            let heads = marginals.heads().iter().enumerate();
            let mut sums = [[0.0; TILE]; BLOCK / TILE];
            for (place, head) in
                heads.filter(|(_, head)| head.tiles & tiles != 0 && states.binary_search(&head.state()).is_ok())
            {
                let column =
                    marginals.column(place).map_err(|error| self.stream.segments()[window.segment].locate(error))?;
                for tile in each_tile(head.tiles & tiles) {
                    sums[tile].iter_mut().zip(column.stored_tile(tile)).for_each(|(sum, &p)| *sum += f64::from(p));
                }
            }
            for (position, &p) in (window.first..).zip(&sums.as_flattened()[window.steps]) {
                if p >= best.1 {
                    best = (position, p);
                }
            }
        }
        Ok(best)
    }
}
