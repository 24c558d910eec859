//! Chooses and makes the index look-ups of one segment.
//!
//! The most selective clue goes first. Each is looked up, in the cheaper index, only if that should cost less than the
//! work that it rules out, and the work that is left is then counted anew. A forced plan looks up every clue.

use std::ops::Range;

use markhive_archive::Paged;
use markhive_automata::Need;
use markhive_sets::{Bitmap, Damaged, Index, Moves, Tier, TileSet};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, StateId, TILE};

use super::candidates::{Candidates, Part, Purpose, Search};
use super::clues::{Clue, Kind};
use super::{Plan, cost};

const BLOCK_TILES: usize = BLOCK / TILE;
/// No statistics say what bounds or resets will save, so they may cost this share of the work that they might.
const WAGER: f64 = 1.0 / 16.0;
/// The same for bounds when rows are ranked, where they nearly always save most of it.
const RANKING_WAGER: f64 = 1.0 / 5.0;

/// A way to find the tiles in which one of a clue's terms reaches a tier.
struct LookUp<'a> {
    clue: Clue<'a>,
    tier: Tier,
    /// The steps that must be covered.
    steps: Range<usize>,
    plan: Plan,
    cost: f64,
    /// How many tiles of the whole segment it can give.
    tiles: f64,
}

pub struct LookUps<'a> {
    search: &'a Search<'a>,
    segment: usize,
    part: &'a Part,
    index: &'a Index<Paged>,
    moves: Option<Moves<'a>>,
    blocks: usize,
    scratch: &'a mut TileSet,
    found: Candidates,
}

fn blocks_of(steps: &Range<usize>) -> Range<usize> {
    steps.start / BLOCK..steps.end.div_ceil(BLOCK)
}

impl<'a> LookUps<'a> {
    /// `scan` is the plan to improve on.
    pub fn new(
        search: &'a Search<'a>,
        segment: usize,
        part: &'a Part,
        scan: Candidates,
        scratch: &'a mut TileSet,
    ) -> Result<Self> {
        let (index, blocks) = (search.stream.index(segment)?, search.stream.segments()[segment].blocks());
        if scratch.blocks().len() < blocks {
            *scratch = TileSet::empty(blocks);
        }
        let found = Candidates { plan: Some(search.plan).filter(|&plan| plan != Plan::Auto), ..scan };
        Ok(Self { search, segment, part, index, moves: None, blocks, scratch, found })
    }

    pub fn run(mut self, clues: &[Clue<'a>]) -> Result<Candidates> {
        self.narrow(clues).map_err(|Damaged| self.search.stream.damaged_index(self.segment))?;
        self.found.plan.get_or_insert(Plan::Scan);
        Ok(self.found)
    }

    fn narrow(&mut self, clues: &[Clue<'a>]) -> Result<(), Damaged> {
        if self.search.plan != Plan::Btree && clues.iter().any(|clue| clue.kind != Kind::State) {
            self.moves = self.index.moves()?;
        }
        let mut look_ups: Vec<_> = clues.iter().filter_map(|&clue| self.for_clue(clue)).collect();
        look_ups.sort_by(|a, b| self.share_left(a).total_cmp(&self.share_left(b)));
        for look_up in &look_ups {
            let saving = self.found.work() * (1.0 - self.share_left(look_up));
            if self.takes(look_up.cost, saving) {
                self.read(look_up)?;
                self.keep_tiles_after(look_up);
            }
        }
        self.add_bounds(clues)?;
        self.add_continuations();
        if !self.found.bounds.is_empty() && self.search.least_p > 0.0 {
            let left = self.found.among(blocks_of(&self.part.steps));
            self.found.blocks =
                Some(left.filter(|&(block, _)| self.found.can_reach(block, self.search.least_p)).collect());
        }
        self.count_load();
        self.add_resets()
    }

    fn takes(&mut self, cost: f64, worth: f64) -> bool {
        let takes = self.found.load.blocks > 0.0 && (self.search.plan != Plan::Auto || cost < worth);
        self.found.look_up_cost += if takes { cost } else { 0.0 };
        takes
    }

    fn segment_tiles(&self) -> f64 {
        self.search.stream.segments()[self.segment].steps().div_ceil(TILE) as f64
    }

    /// About what share of the tiles a look-up leaves.
    fn share_left(&self, look_up: &LookUp) -> f64 {
        let Need { nearest, farthest, .. } = look_up.clue.need;
        // Tiles come in stretches, so being shifted by several distances adds less than it might.
        let shifts = (farthest.div_ceil(TILE) - nearest / TILE + 1) as f64;
        1.0 - (1.0 - (look_up.tiles / self.segment_tiles()).min(1.0)).powf(shifts.sqrt())
    }

    /// `None` if the index lacks that move or tier.
    fn bitmap(&self, clue: Clue, state: StateId, tier: Tier) -> Option<Bitmap<'a>> {
        match clue.move_key(state) {
            Some(key) => self.moves?.get(key, tier),
            None => Some(self.index.bitmaps().get(state, tier)),
        }
    }

    fn for_clue(&self, clue: Clue<'a>) -> Option<LookUp<'a>> {
        let sharers = if self.search.purpose == Purpose::States { 1 } else { clue.need.terms() };
        let steps = self.part.steps.start.saturating_sub(clue.need.farthest)..self.part.steps.end;
        self.cheapest(clue, Tier::covering(self.search.least_p / sharers as f64), steps)
    }

    fn cheapest<'c>(&self, clue: Clue<'c>, tier: Tier, steps: Range<usize>) -> Option<LookUp<'c>> {
        let (states, mut tiles, mut by_bitmap) = (&clue.need.states, 0.0, 0.0);
        for &state in states {
            let bitmap = self.bitmap(clue, state, tier)?;
            tiles += bitmap.count() as f64;
            by_bitmap += cost::bitmap(bitmap.bytes());
        }
        // The tree's entries are of every tier, and of states alone.
        let share = steps.len() as f64 / (self.segment_tiles() * TILE as f64);
        let entries = self.index.census().possible(states) as f64 * share / states.len().max(1) as f64;
        let by_tree = states.len() as f64 * cost::btree(entries);
        let (plan, cost) = match self.search.plan {
            Plan::Btree => (Plan::Btree, by_tree),
            Plan::Auto if clue.kind == Kind::State && by_tree < by_bitmap => (Plan::Btree, by_tree),
            _ => (Plan::Bitmap, by_bitmap),
        };
        Some(LookUp { clue, tier, plan, cost: cost + cost::sift(blocks_of(&steps).len()), steps, tiles })
    }

    /// Leaves the tiles in the scratch set, which is right only in the blocks of the look-up's steps.
    fn read(&mut self, look_up: &LookUp) -> Result<(), Damaged> {
        self.scratch.clear(blocks_of(&look_up.steps));
        self.add(look_up)
    }

    fn add(&mut self, &LookUp { clue, tier, ref steps, plan, .. }: &LookUp) -> Result<(), Damaged> {
        self.found.plan.get_or_insert(plan);
        for &state in &clue.need.states {
            self.found.index_bytes += if plan == Plan::Btree {
                let tiles = (steps.start / TILE) as u32..steps.end.div_ceil(TILE) as u32;
                self.index.btree().add_to(self.scratch, state, tier, tiles)?
            } else {
                self.bitmap(clue, state, tier).ok_or(Damaged)?.add_to(self.scratch, &blocks_of(steps))?
            };
        }
        Ok(())
    }

    /// Keeps the candidates that lie at the clue's distance from a tile that has just been read.
    fn keep_tiles_after(&mut self, look_up: &LookUp) {
        let (nearest, farthest) = (look_up.clue.need.nearest / TILE, look_up.clue.need.farthest.div_ceil(TILE));
        let (likely, selected) = (&*self.scratch, blocks_of(&self.part.steps));
        let blocks = self.found.blocks.get_or_insert_with(|| {
            let (mut blocks, mut next, sources) = (Vec::new(), selected.start, blocks_of(&look_up.steps));
            for (source, _) in sources.clone().zip(&likely.blocks()[sources]).filter(|&(_, &tiles)| tiles != 0) {
                let end = selected.end.min(source + farthest.div_ceil(BLOCK_TILES) + 1);
                blocks.extend((next.max(source + nearest / BLOCK_TILES)..end).map(|block| (block, u64::MAX)));
                next = next.max(end);
            }
            blocks
        });
        let spread = (farthest - nearest > 1).then(|| likely.later(nearest, farthest));
        blocks.retain_mut(|(block, tiles)| {
            *tiles &= match &spread {
                Some(spread) => spread.blocks()[*block],
                None => likely.shifted(*block, nearest) | likely.shifted(*block, farthest),
            };
            *tiles != 0
        });
        self.count_load();
    }

    fn count_load(&mut self) {
        let Some(blocks) = &self.found.blocks else { return };
        // The list also covers what lies between the selected stretches.
        let share = self.part.selected as f64 / self.part.steps.len() as f64;
        let tiles: usize = blocks.iter().map(|(_, tiles)| tiles.count_ones() as usize).sum();
        self.found.load.tiles = (tiles as f64 * share).min(self.found.load.selected);
        let visits = (share + self.part.stretches as f64 / blocks_of(&self.part.steps).len() as f64).min(1.0);
        self.found.load.blocks = blocks.len() as f64 * visits;
    }

    /// Tiers test a clue's terms one by one, and coarsely. Bounds test their sum.
    fn add_bounds(&mut self, clues: &[Clue]) -> Result<(), Damaged> {
        let Search { purpose, least_p, .. } = *self.search;
        let mut stake = self.found.work() * if purpose == Purpose::Matches { WAGER } else { RANKING_WAGER };
        for clue in clues {
            let helps = match purpose {
                Purpose::Matches => least_p > 0.0 && clue.need.states.len() > 1,
                Purpose::States => least_p > 0.0,
                Purpose::Ranking => true,
            };
            let cost = cost::bounds(clue.need.states.len(), self.blocks);
            if !helps || (clue.kind != Kind::State && self.moves.is_none()) || !self.takes(cost, stake) {
                continue;
            }
            stake -= cost;
            let mut sums = vec![0.0; self.blocks];
            for &state in &clue.need.states {
                self.found.index_bytes += match self.moves.zip(clue.move_key(state)) {
                    Some((moves, key)) => moves.add_bounds(&mut sums, key)?,
                    None => self.index.bounds().add_to(&mut sums, state)?,
                };
            }
            self.found.bounds.resize(self.blocks, 1.0);
            tighten(&mut self.found.bounds, &sums, clue.need);
        }
        Ok(())
    }

    /// Gives back the steps at which a match may have begun in another segment.
    fn add_continuations(&mut self) {
        let farthest = self.search.needs.iter().map(|need| need.farthest).max().unwrap_or(0);
        if farthest == 0 || self.part.continuations.is_empty() {
            return;
        }
        self.scratch.clear(0..self.blocks);
        for &step in &self.part.continuations {
            self.scratch.insert(step / TILE..(step + farthest).div_ceil(TILE));
        }
        let given_back =
            self.scratch.blocks()[..self.blocks].iter().copied().enumerate().filter(|&(_, tiles)| tiles != 0);
        for (block, _) in given_back.clone() {
            self.found.bounds.get_mut(block).into_iter().for_each(|bound| *bound = 1.0);
        }
        let Some(blocks) = &mut self.found.blocks else { return };
        blocks.extend(given_back);
        blocks.sort_by_key(|&(block, _)| block);
        blocks.dedup_by(|later, earlier| {
            earlier.1 |= if later.0 == earlier.0 { later.1 } else { 0 };
            later.0 == earlier.0
        });
    }

    /// Looks up the states that reset the automaton, those that are most often certain first.
    fn add_resets(&mut self) -> Result<(), Damaged> {
        let is_filtered = self.search.stream.lag().is_some();
        let Some(automaton) = self.search.automaton.filter(|automaton| automaton.warm_up.is_none() && !is_filtered)
        else {
            return Ok(());
        };
        let (steps, mut spent, mut tiles) = (0..self.part.steps.end, 0.0, 0.0);
        let certain =
            self.index.census().certain.iter().filter(|(state, _)| automaton.resets.binary_search(state).is_ok());
        self.scratch.clear(0..self.blocks);
        for &(state, _) in certain {
            let need = Need { states: vec![state], nearest: 0, farthest: 0 };
            let clue = Clue { need: &need, kind: Kind::State };
            let look_up = self.cheapest(clue, Tier::CERTAIN, steps.clone()).ok_or(Damaged)?;
            let stake = self.found.work() * WAGER - spent;
            // Even a forced plan stops at some point, since there may be thousands.
            if (spent > 0.0 && stake < look_up.cost) || !self.takes(look_up.cost, stake) {
                break;
            }
            self.add(&look_up)?;
            (spent, tiles) = (spent + look_up.cost, tiles + look_up.tiles);
            self.found.load.reset_in(tiles, self.segment_tiles());
        }
        self.found.resets = (spent > 0.0).then(|| TileSet::from_blocks(self.scratch.blocks()[..self.blocks].to_vec()));
        Ok(())
    }
}

/// Lowers `bounds` to what `need` allows, given the sum of its terms' largest values in each block.
fn tighten(bounds: &mut [f32], sums: &[f32], need: &Need) {
    let distances = (need.farthest - need.nearest + 1) as f32;
    for (block, bound) in bounds.iter_mut().enumerate() {
        let sources =
            block.saturating_sub(need.farthest.div_ceil(BLOCK))..(block + 1).saturating_sub(need.nearest / BLOCK);
        *bound = bound.min(distances * sums[sources].iter().copied().fold(0.0, f32::max));
    }
}
