//! One state's values along a block, in `f64`, and the pool that such tracks come from.

use std::ops::Range;

use fearless_simd::Simd;
use markhive_types::Result;
use markhive_types::chain::{BLOCK, StateId, TILE, each_tile, tiles_of};

use super::Budget;
use super::wide::{Values, Wide};

/// A block's tiles, after one more that holds the step before the block.
#[repr(align(64))]
struct Lane([Values; BLOCK / TILE + 1]);

/// Memory outside `tiles` holds leftovers, and stands for zeros.
pub struct Track {
    pub state: StateId,
    pub tiles: u64,
    /// Once sealed, the tiles for which [`Self::tile_before`] is valid. It is zero in the others.
    pub tiles_after: u64,
    lane: Box<Lane>,
}

impl Track {
    #[inline(always)]
    pub fn has(&self, tile: usize) -> bool {
        self.tiles >> tile & 1 == 1
    }

    #[inline(always)]
    pub fn tile(&self, tile: usize) -> &Values {
        &self.lane.0[tile % 64 + 1]
    }

    /// The value at the step before each of the tile's steps.
    #[inline(always)]
    pub fn tile_before(&self, tile: usize) -> &Values {
        self.lane.0.as_flattened()[(tile % 64 + 1) * TILE - 1..].first_chunk().expect("a lane has a tile to spare")
    }

    #[inline(always)]
    pub fn put<S: Simd>(&mut self, tile: usize, values: Wide<S>) {
        values.store(&mut self.lane.0[tile % 64 + 1]);
        self.tiles |= 1 << tile;
    }

    #[inline(always)]
    pub fn add_each<S: Simd>(&mut self, simd: S, tiles: u64, values: impl Fn(usize) -> Wide<S>) {
        let (lane, had) = (&mut self.lane.0, self.tiles);
        for tile in each_tile(tiles & !had) {
            values(tile).store(&mut lane[tile + 1]);
        }
        for tile in each_tile(tiles & had) {
            (Wide::load(simd, &lane[tile + 1]) + values(tile)).store(&mut lane[tile + 1]);
        }
        self.tiles |= tiles;
    }

    pub fn get(&self, step: usize) -> f64 {
        if self.has(step / TILE) { self.tile(step / TILE)[step % TILE] } else { 0.0 }
    }

    pub fn set(&mut self, step: usize, value: f64) {
        if !self.has(step / TILE) {
            self.lane.0[step / TILE + 1] = [0.0; TILE];
            self.tiles |= 1 << (step / TILE);
        }
        self.lane.0[step / TILE + 1][step % TILE] = value;
    }

    /// Readies the track to be read one step late over `steps`, with nothing before them.
    pub fn seal(&mut self, steps: &Range<usize>) {
        let mut spills = 0;
        for tile in each_tile(self.tiles << 1 & !self.tiles & tiles_of(steps)) {
            if self.lane.0[tile][TILE - 1] != 0.0 {
                self.lane.0[tile + 1] = [0.0; TILE];
                spills |= 1 << tile;
            }
        }
        for tile in each_tile(self.tiles & !(self.tiles << 1)) {
            self.lane.0[tile][TILE - 1] = 0.0;
        }
        self.tiles_after = self.tiles | spills;
        self.lane.0.as_flattened_mut()[TILE + steps.start - 1] = 0.0;
    }

    /// Gives a sealed track its value at the step before `first`.
    pub fn set_before(&mut self, first: usize, value: f64) {
        let tile = first / TILE;
        if self.tiles_after >> tile & 1 == 0 {
            self.lane.0[tile][TILE - 1] = 0.0;
            self.lane.0[tile + 1] = [0.0; TILE];
            self.tiles_after |= 1 << tile;
        }
        self.lane.0.as_flattened_mut()[TILE + first - 1] = value;
    }
}

/// Finds a state's place in a short list without a search. It needs no clearing, since each answer is checked.
pub struct Slots(Vec<u16>);

impl Slots {
    #[inline]
    pub fn find<T>(&self, list: &[T], state: StateId, state_of: impl Fn(&T) -> StateId) -> Option<usize> {
        let slot = usize::from(*self.0.get(usize::from(state))?);
        list.get(slot).is_some_and(|item| state_of(item) == state).then_some(slot)
    }

    #[inline]
    pub fn remember(&mut self, state: StateId, slot: usize) {
        if let Some(own) = self.0.get_mut(usize::from(state)) {
            *own = slot as u16;
        }
    }
}

/// Scratch memory that outlives a block.
pub struct Lanes {
    free: Vec<Track>,
    made: usize,
    budget: Budget,
    /// For the tracks of the node in hand.
    tracks: Slots,
    /// For the rows of the block's moves.
    pub rows: Slots,
    /// For the pairs of the loop in hand: the last that was asked for with each state.
    pub pairs: Slots,
}

impl Lanes {
    pub fn new(states: usize, budget: Budget) -> Self {
        let slots = || Slots(vec![0; states]);
        Self { free: Vec::new(), made: 0, budget, tracks: slots(), rows: slots(), pairs: slots() }
    }

    /// Refuses to go on if the tracks and `other_bytes` are past the budget.
    #[inline]
    pub fn afford(&mut self, other_bytes: usize) -> Result<()> {
        self.budget.claim(self.made * size_of::<Lane>() + other_bytes)
    }

    pub fn track(&mut self, state: StateId) -> Track {
        self.made += usize::from(self.free.is_empty());
        let lane = self.free.pop().map_or_else(|| Box::new(Lane([[0.0; TILE]; _])), |track| track.lane);
        Track { state, tiles: 0, tiles_after: 0, lane }
    }

    pub fn release(&mut self, tracks: impl IntoIterator<Item = Track>) {
        self.free.extend(tracks);
    }

    /// Makes `tracks` those of the node in hand.
    pub fn attend(&mut self, tracks: &[Track]) {
        tracks.iter().enumerate().for_each(|(slot, track)| self.tracks.remember(track.state, slot));
    }

    /// The state's track among those of the node in hand, which is added if there is none.
    #[inline]
    pub fn track_in<'t>(&mut self, tracks: &'t mut Vec<Track>, state: StateId) -> &'t mut Track {
        let slot = self.tracks.find(tracks, state, |track| track.state).unwrap_or_else(|| {
            self.tracks.remember(state, tracks.len());
            tracks.push(self.track(state));
            tracks.len() - 1
        });
        &mut tracks[slot]
    }
}
