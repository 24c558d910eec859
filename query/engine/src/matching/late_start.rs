//! Starts a pass late where no step is certain to break every match, but several are likely to.
//!
//! A pass that starts late misses only the paths that avoid all of the automaton's resets from there on. Steps with a
//! forgetting stretch between them are independent, so their chances of avoiding one multiply.

use std::ops::Range;

use markhive_sets::TileSet;
use markhive_types::Result;
use markhive_types::chain::{BLOCK, StateId, TILE, each_tile, tiles_of};

use super::Query;
use super::gaps::{GapMap, LIKELY_RESET};

/// A shorter walk is quicker than the search.
const LEAST_WALK: u64 = 512;
/// What may be missed, as a share of the least `p` that is wanted, and at most.
const MISSED_SHARE: f64 = 2e-5;
const MOST_MISSED: f64 = 2e-6;
/// How far back the search looks at a time.
const REACH: usize = 8 * BLOCK;
/// How far a sum of stored marginals can be above the exact one.
const ROUNDING: f64 = 1e-6;

/// A step that is likely to break every match.
pub struct Break {
    position: u64,
    /// The probability that it does not.
    pub avoided: f64,
    /// It is independent of the steps before this position.
    pub cut: u64,
}

impl Query {
    /// The latest of `positions`, which lie in one run, from which a pass misses next to nothing of a `p` above `floor`
    /// at their end or later.
    pub fn late_start(&self, map: &GapMap, mut positions: Range<u64>, floor: f64) -> Result<Option<u64>> {
        if positions.end - positions.start < LEAST_WALK {
            return Ok(None);
        }
        let mut missed = 1.0;
        while let Some(found) = self.last_break(map, positions.clone())? {
            missed *= found.avoided;
            if missed <= MOST_MISSED.min(MISSED_SHARE * floor) {
                return Ok(Some(found.position + 1));
            }
            positions.end = found.cut;
        }
        Ok(None)
    }

    /// The last of `positions` such that the steps before it are independent of those after `positions`.
    pub fn last_cut(&self, map: &GapMap, positions: Range<u64>) -> Result<Option<u64>> {
        for part in map.parts(positions).rev() {
            let Some(spans) = self.stream.span_file(part.segment) else { continue };
            if let Some(stretch) = spans.last_forgetting(part.steps.start + 1..part.steps.end)? {
                return Ok(Some(part.first + (stretch.start - part.steps.start) as u64));
            }
        }
        Ok(None)
    }

    /// The likeliest break between the last two forgetting stretches of `positions` that have one.
    pub fn last_break(&self, map: &GapMap, positions: Range<u64>) -> Result<Option<Break>> {
        for part in map.parts(positions).rev().filter(|_| !map.resets().is_empty()) {
            let Some(spans) = self.stream.span_file(part.segment) else { continue };
            let position = |step: usize| part.first + (step - part.steps.start) as u64;
            let (mut end, likely) = (part.steps.end, map.likely_resets(part.segment)?);
            while let Some(likely_end) = end_of_last(likely, part.steps.start..end)
                && let Some(stretch) = spans.last_forgetting(part.steps.start + 1..likely_end)?
            {
                end = likely_end.saturating_sub(REACH).max(stretch.end - 1);
                let (likeliest, p) = self.likeliest(map.resets(), likely, position(end)..position(likely_end))?;
                if p >= LIKELY_RESET {
                    let avoided = (1.0 - p).max(0.0) + ROUNDING;
                    return Ok(Some(Break { position: likeliest, avoided, cut: position(stretch.start) }));
                }
            }
        }
        Ok(None)
    }

    /// The position at which one of `states` is likeliest, and that probability. It looks only `among` those tiles.
    fn likeliest(&self, states: &[StateId], among: Option<&TileSet>, positions: Range<u64>) -> Result<(u64, f64)> {
        let mut best = (positions.start, 0.0);
        for window in self.stream.windows(positions) {
            let tiles = tiles_of(&window.steps) & among.map_or(u64::MAX, |among| among.blocks()[window.block]);
            if tiles == 0 {
                continue;
            }
            self.context.check_cancelled()?;
            self.blocks_read.add(&window);
            let held = self.stream.chain(&window)?;
            let marginals = held.view().marginals;
            let heads = marginals.heads().iter().enumerate();
            let mut sums = [[0.0; TILE]; BLOCK / TILE];
            for (place, head) in
                heads.filter(|(_, head)| head.tiles & tiles != 0 && states.binary_search(&head.state()).is_ok())
            {
                let column = marginals
                    .fetch(place, tiles)
                    .map_err(|error| self.stream.segments()[window.segment].locate(error))?;
                for tile in each_tile(head.tiles & tiles) {
                    sums[tile].iter_mut().zip(column.stored_tile(tile)).for_each(|(sum, &p)| *sum += f64::from(p));
                }
            }
            for tile in each_tile(tiles) {
                for step in window.steps.start.max(tile * TILE)..window.steps.end.min((tile + 1) * TILE) {
                    if sums[tile][step % TILE] >= best.1 {
                        best = (window.first + (step - window.steps.start) as u64, sums[tile][step % TILE]);
                    }
                }
            }
        }
        Ok(best)
    }
}

/// The end of the last of a segment's `steps` that is `among` those tiles.
fn end_of_last(among: Option<&TileSet>, steps: Range<usize>) -> Option<usize> {
    let tiles = steps.start / TILE..steps.end.div_ceil(TILE);
    let last = match among {
        Some(among) => among.last_in(tiles),
        None => tiles.last(),
    };
    last.map(|tile| steps.end.min((tile + 1) * TILE))
}
