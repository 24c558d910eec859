//! One node's mass along a block.

use std::ops::Range;

use fearless_simd::dispatch;
use markhive_automata::{Filter, Node};
use markhive_types::Result;
use markhive_types::chain::{StateId, TILE, each_tile};

use super::track::{Lanes, Track};
use super::wide::Wide;
use super::{Block, Carry, NEGLIGIBLE, each_state};

/// The mass on a state is its track, plus the node's level times the state's marginal.
/// A source's level is always 1. A loop's is above zero where it rests.
#[derive(Default)]
pub struct Flow {
    pub tracks: Vec<Track>,
    /// Stretches of tiles, each with its level.
    levels: Vec<(u64, f64)>,
    /// The level at the step before the first.
    pub level_before: f64,
}

impl Flow {
    pub fn set_level(&mut self, tiles: u64, level: f64) {
        match self.levels.last_mut() {
            Some(last) if last.1 == level => last.0 |= tiles,
            _ => self.levels.push((tiles, level)),
        }
    }

    pub fn level_tiles(&self, node: &Node) -> u64 {
        if node.is_source { u64::MAX } else { self.levels.iter().fold(0, |all, &(tiles, _)| all | tiles) }
    }

    #[inline(always)]
    pub fn level(&self, node: &Node, tile: usize) -> f64 {
        let own = self.levels.iter().find(|&&(tiles, _)| tiles >> tile & 1 == 1);
        own.map_or(f64::from(node.is_source), |&(_, level)| level)
    }

    /// The mass on the states in `filter` at one step.
    pub fn mass_at(&self, block: &Block, node: &Node, filter: &Filter, step: usize) -> Result<f64> {
        let tracks = self.tracks.iter().filter(|track| filter.contains(track.state));
        let mut mass: f64 = tracks.map(|track| track.get(step)).sum();
        let (marginals, tile) = (block.chain.marginals, step / TILE);
        each_state(marginals, filter, self.level_tiles(node) & 1 << tile, |position| {
            mass += self.level(node, tile) * f64::from(marginals.column(position)?.value(step));
            Ok(())
        })?;
        Ok(mass)
    }

    /// Readies the tracks for later stages. `before` is the mass at the step before `steps`.
    pub fn seal(&mut self, steps: &Range<usize>, lanes: &mut Lanes, before: impl Iterator<Item = (StateId, f64)>) {
        self.tracks.iter_mut().for_each(|track| track.seal(steps));
        lanes.attend(&self.tracks);
        for (state, mass) in before {
            lanes.track_in(&mut self.tracks, state).set_before(steps.start, mass);
        }
    }

    /// Seals a node outside any loop, and leaves its last step's mass in `carry`.
    pub fn hand_over(&mut self, block: &Block, lanes: &mut Lanes, carry: &mut Carry) {
        let steps = &block.chain.steps;
        self.seal(steps, lanes, carry.mass.drain(..));
        let last = self.tracks.iter().map(|track| (track.state, track.get(steps.end - 1)));
        carry.mass.extend(last.filter(|&(_, mass)| mass > NEGLIGIBLE));
    }

    pub fn drop_negligible(&mut self, block: &Block, lanes: &mut Lanes) {
        dispatch!(block.level, simd => for track in &mut self.tracks {
            for tile in each_tile(track.tiles) {
                let values = Wide::load(simd, track.tile(tile));
                track.put(tile, values.where_above(NEGLIGIBLE, values));
                track.tiles &= !(u64::from(values.lanes_above(NEGLIGIBLE) == 0) << tile);
            }
        });
        lanes.release(self.tracks.extract_if(.., |track| track.tiles == 0));
    }

    /// Drops the tiles in which the node's whole mass stays under `floor`, if it is all on one state.
    pub fn drop_below(&mut self, block: &Block, lanes: &mut Lanes, floor: f64) {
        let [track] = &mut self.tracks[..] else { return };
        dispatch!(block.level, simd => for tile in each_tile(track.tiles) {
            track.tiles &= !(u64::from(Wide::load(simd, track.tile(tile)).lanes_above(floor) == 0) << tile);
        });
        lanes.release(self.tracks.pop_if(|track| track.tiles == 0));
    }

    pub fn release(&mut self, lanes: &mut Lanes) {
        lanes.release(self.tracks.drain(..));
        self.levels.clear();
        self.level_before = 0.0;
    }
}
