//! The tile in hand: the pairs that may hold mass in it, the arcs between them, and the steps along those arcs.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u16x32;
use markhive_types::chain::{TILE, each_tile};

use super::graph::Graph;
use crate::pass::NEGLIGIBLE;
use crate::pass::wide::Aligned;

/// If the arcs are possible at less than one in so many of their steps, each step picks out its own.
const SPARSE: usize = 3;
/// How many arcs are picked from at once.
const GROUP: usize = 64;

/// One pair's mass: at the step before the tile, then at each of its steps.
type History = [f64; TILE + 1];

/// Its ends are places in the histories, when those are flattened and start at the step in hand.
#[derive(Clone, Copy, Default)]
pub struct Arc {
    from: u32,
    to: u32,
    pub weight: u32,
}

impl Arc {
    /// From one member to another.
    #[inline(always)]
    pub fn new(from: usize, to: usize, weight: usize) -> Self {
        Self { from: (from * (TILE + 1)) as u32, to: (to * (TILE + 1) + 1) as u32, weight: weight as u32 }
    }
}

#[derive(Default)]
pub struct Sheet {
    /// Counts the tiles, so that marks from earlier ones need no clearing.
    pub round: u64,
    pub members: Vec<usize>,
    /// For each pair, the last round in which it was a member, and its place.
    places: Vec<(u64, u32)>,
    histories: Vec<History>,
    pub arcs: Vec<Arc>,
    /// The probabilities of edges, and the lanes in which they are not zero. Both only grow.
    pub weights: Vec<Aligned>,
    pub possible: Vec<u16>,
    /// The same lanes for each arc.
    arc_lanes: Vec<u16>,
}

impl Sheet {
    #[inline(always)]
    pub fn member(&mut self, pair: usize) -> usize {
        if self.places.len() <= pair {
            self.places.resize(2 * pair + 1, (0, 0));
        }
        let place = &mut self.places[pair];
        if place.0 != self.round {
            *place = (self.round, self.members.len() as u32);
            self.members.push(pair);
            self.histories.push([0.0; _]);
        }
        place.1 as usize
    }

    /// Begins the tile of `steps` with the pairs that are live or fed.
    #[inline(always)]
    pub fn enter(&mut self, graph: &Graph, steps: &Range<usize>) {
        let (tile, first_lane) = (steps.start / TILE, steps.start % TILE);
        self.round += 1;
        self.members.clear();
        self.histories.clear();
        self.arcs.clear();
        for (pair, tiles) in graph.fed.iter().enumerate() {
            if tiles >> tile & 1 == 1 {
                let member = self.member(pair);
                self.histories[member][1..].copy_from_slice(graph.inflow(pair, tile));
                self.histories[member][first_lane] = 0.0;
            }
        }
        for &(pair, mass) in &graph.live {
            let member = self.member(pair);
            self.histories[member][first_lane] += mass;
        }
    }

    #[inline(always)]
    pub fn make_room(&mut self, weights: usize) {
        if self.weights.len() < weights {
            self.weights.resize(weights, Aligned::default());
            self.possible.resize(weights, 0);
        }
    }

    /// Carries the members' mass over `steps`, and hands it back to the graph.
    #[inline(always)]
    pub fn finish<S: Simd>(&mut self, simd: S, graph: &mut Graph, steps: Range<usize>) {
        let (tile, lanes) = (steps.start / TILE, steps.start % TILE..(steps.end - 1) % TILE + 1);
        self.propagate(simd, lanes.clone());
        graph.live.clear();
        for (&pair, history) in self.members.iter().zip(&self.histories) {
            if history[lanes.end].abs() > NEGLIGIBLE {
                graph.live.push((pair, history[lanes.end]));
            }
            graph.export(simd, pair, tile, history.last_chunk().expect("a history is longer than a tile"));
        }
    }

    #[inline(always)]
    fn propagate<S: Simd>(&mut self, simd: S, lanes: Range<usize>) {
        let (arcs, weights) = (self.arcs.as_slice(), self.weights.as_slice());
        self.arc_lanes.clear();
        self.arc_lanes.extend(arcs.iter().map(|arc| self.possible[arc.weight as usize]));
        let possible: u32 = self.arc_lanes.iter().map(|lanes| lanes.count_ones()).sum();
        let is_sparse = possible as usize * SPARSE < arcs.len() * TILE;
        self.arc_lanes.resize(arcs.len().next_multiple_of(GROUP), 0);
        for lane in lanes {
            let histories = self.histories.as_flattened_mut().get_mut(lane..).unwrap_or_default();
            let mut follow = |arc: &Arc| {
                histories[arc.to as usize] +=
                    histories[arc.from as usize] * weights[arc.weight as usize].0[lane % TILE];
            };
            if !is_sparse {
                arcs.iter().for_each(follow);
                continue;
            }
            let bit = u16x32::splat(simd, 1 << lane);
            for (arcs, lanes) in arcs.chunks(GROUP).zip(self.arc_lanes.as_chunks::<GROUP>().0) {
                let low = (u16x32::from_slice(simd, &lanes[..GROUP / 2]) & bit).simd_eq(bit).to_bitmask();
                let high = (u16x32::from_slice(simd, &lanes[GROUP / 2..]) & bit).simd_eq(bit).to_bitmask();
                each_tile(low | high << (GROUP / 2)).for_each(|arc| follow(&arcs[arc]));
            }
        }
    }
}
