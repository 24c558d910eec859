//! Asks the indexes where a match can end, without touching stream data.

use std::ops::Range;

use markhive_automata::Need;
use markhive_sets::{Bitmaps, Damaged, Tier, TileSet};
use markhive_types::chain::{BLOCK, StateId, TILE};
use markhive_types::{Error, Result};

use super::{Plan, Selection};
use crate::MarkovStream;

/// Auto skips a need that holds in more than this share of the tiles: reading it would cost more than it saves.
const SELECTIVE: f64 = 0.2;
/// Auto takes the B+-tree when no more than this share of a segment is selected, since it reads only that part.
const NARROW: f64 = 0.02;
const MOST_RESETS: usize = 16;

/// What the indexes say of one segment.
#[derive(Default)]
pub struct Candidates {
    /// The plan that was used, unless no step of the segment is selected.
    pub plan: Option<Plan>,
    /// The tiles in which a match that is likely enough can end. Any can, if there is no set.
    pub tiles: Option<TileSet>,
    /// For each block, a bound on `p`. Empty if unknown.
    pub bounds: Vec<f32>,
    /// Tiles that hold a step before which nothing matters.
    pub resets: Option<TileSet>,
    pub index_bytes: usize,
}

impl Candidates {
    /// The tiles of a block that the indexes leave.
    pub fn tiles_in(&self, block: usize) -> u64 {
        self.tiles.as_ref().map_or(u64::MAX, |set| set.blocks()[block])
    }

    pub fn can_reach(&self, block: usize, p: f64) -> bool {
        self.bounds.get(block).is_none_or(|&bound| f64::from(bound) >= p)
    }
}

pub struct Search<'a> {
    pub stream: &'a MarkovStream,
    pub needs: Vec<Need>,
    pub resets: &'a [StateId],
    pub least_p: f64,
    /// Whether to read bounds even where tiers say nearly as much, as when the threshold will rise.
    pub always_bounds: bool,
    pub plan: Plan,
}

/// The part of one segment that is selected.
#[derive(Clone, Default)]
struct Part {
    /// From the first selected step to the last.
    steps: Option<Range<usize>>,
    /// Steps that continue a run from another segment, so that the index knows nothing of what came before them.
    continuations: Vec<usize>,
}

impl<'a> Search<'a> {
    /// Looks for the steps at which any one of `states` is possible, and reaches `least_p`.
    pub fn for_states(stream: &'a MarkovStream, states: Vec<StateId>, least_p: f64) -> Self {
        // A need's threshold is shared out among its states, and here each must reach all of it.
        let least_p = least_p * states.len() as f64;
        let needs = vec![Need { states, nearest: 0, farthest: 0 }];
        Self { stream, needs, resets: &[], least_p, always_bounds: least_p > 0.0, plan: Plan::Auto }
    }

    pub fn run(&self, selection: &Selection) -> Result<Vec<Candidates>> {
        let mut parts = vec![Part::default(); self.stream.segments().len()];
        for span in self.stream.spans() {
            let end = span.first + span.steps.len() as u64;
            let mut selected = selection.from(span.first).take_while(|range| range.start < end);
            let Some(first) = selected.next() else { continue };
            let last = selected.last().map_or(first.end, |range| range.end).min(end);
            let [first, last] = [first.start, last].map(|position| span.steps.start + (position - span.first) as usize);
            let part = &mut parts[span.segment];
            part.steps =
                Some(part.steps.take().map_or(first..last, |steps| steps.start.min(first)..steps.end.max(last)));
            if self.stream.run_at(span.first).start < span.first {
                part.continuations.push(span.steps.start);
            }
        }
        parts.iter().enumerate().map(|(segment, part)| self.in_segment(segment, part)).collect()
    }

    fn in_segment(&self, segment: usize, part: &Part) -> Result<Candidates> {
        let Some(steps) = part.steps.clone().filter(|_| self.plan != Plan::Scan) else {
            return Ok(Candidates { plan: part.steps.is_some().then_some(Plan::Scan), ..Candidates::default() });
        };
        let (index, blocks) = (self.stream.index(segment)?, self.stream.segments()[segment].blocks());
        let plan = match self.plan {
            Plan::Auto if steps.len() as f64 <= NARROW * (blocks * BLOCK) as f64 => Plan::Btree,
            Plan::Auto => Plan::Bitmap,
            forced => forced,
        };
        let mut found = Candidates::default();
        let mut look_up = |states: &[StateId], tier, first_step: usize| {
            let mut set = TileSet::empty(blocks);
            for &state in states {
                found.index_bytes += match plan {
                    Plan::Btree => index.btree().add_to(
                        &mut set,
                        state,
                        tier,
                        (first_step / TILE) as u32..steps.end.div_ceil(TILE) as u32,
                    ),
                    _ => index.bitmaps().add_to(&mut set, state, tier),
                }
                .map_err(|Damaged| self.stream.damaged_index(segment))?;
            }
            Ok::<_, Error>(set)
        };

        let farthest = self.needs.iter().map(|need| need.farthest).max().unwrap_or(0);
        let mut tiles: Option<TileSet> = None;
        for alike in
            self.worthwhile_needs(index.bitmaps(), blocks).chunk_by(|a, b| (&a.0.states, a.1) == (&b.0.states, b.1))
        {
            let likely = look_up(&alike[0].0.states, alike[0].1, steps.start.saturating_sub(farthest))?;
            for (need, _) in alike {
                let ends = likely.later(need.nearest / TILE, need.farthest.div_ceil(TILE));
                tiles.get_or_insert_with(|| TileSet::full(blocks)).intersect(&ends);
            }
        }
        let certain = |&state: &StateId| index.bitmaps().count(state, Tier::CERTAIN) > 0;
        let resets: Vec<_> = self.resets.iter().copied().filter(certain).take(MOST_RESETS).collect();
        found.resets = (!resets.is_empty()).then(|| look_up(&resets, Tier::CERTAIN, 0)).transpose()?;

        // Tiers test a set's members one by one, and bounds test their sum.
        for need in self.needs.iter().filter(|need| self.always_bounds || (need.states.len() > 1 && self.least_p > 0.0))
        {
            let mut sums = vec![0.0; blocks];
            for &state in &need.states {
                found.index_bytes +=
                    index.bounds().add_to(&mut sums, state).map_err(|Damaged| self.stream.damaged_index(segment))?;
            }
            found.bounds.resize(blocks, 1.0);
            tighten(&mut found.bounds, &sums, need);
        }
        for &step in &part.continuations {
            tiles.iter_mut().for_each(|tiles| tiles.insert(step / TILE..(step + farthest).div_ceil(TILE)));
            found
                .bounds
                .iter_mut()
                .take((step + farthest).div_ceil(BLOCK))
                .skip(step / BLOCK)
                .for_each(|bound| *bound = 1.0);
        }
        let is_used = tiles.is_some() || found.resets.is_some() || self.plan != Plan::Auto;
        Ok(Candidates { plan: Some(if is_used { plan } else { Plan::Scan }), tiles, ..found })
    }

    /// The needs to look up, each with the tier that one of its terms must reach.
    fn worthwhile_needs(&self, statistics: Bitmaps, blocks: usize) -> Vec<(&Need, Tier)> {
        let mut needs: Vec<_> =
            self.needs.iter().map(|need| (need, Tier::covering(self.least_p / need.terms() as f64))).collect();
        needs.retain(|&(need, tier)| {
            let count: u64 = need.states.iter().map(|&state| statistics.count(state, tier)).sum();
            self.plan != Plan::Auto || count as f64 <= SELECTIVE * (blocks * BLOCK / TILE) as f64
        });
        needs.sort_by_key(|&(need, tier)| (&need.states, tier));
        needs
    }
}

/// Lowers `bounds` to what `need` allows, given the sum of its states' largest marginals in each block.
fn tighten(bounds: &mut [f32], sums: &[f32], need: &Need) {
    let distances = (need.farthest - need.nearest + 1) as f32;
    for (block, bound) in bounds.iter_mut().enumerate() {
        let sources =
            block.saturating_sub(need.farthest.div_ceil(BLOCK))..(block + 1).saturating_sub(need.nearest / BLOCK);
        *bound = bound.min(distances * sums[sources].iter().copied().fold(0.0, f32::max));
    }
}
