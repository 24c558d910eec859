//! A loop with many pairs, of which each tile takes only those that its mass can reach there.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use markhive_types::Result;
use markhive_types::chain::{TILE, tiles_of};

use super::graph::{Graph, NOWHERE};
use crate::pass::NEGLIGIBLE;
use crate::pass::edges::RowId;
use crate::pass::wide::{Values, Wide};

/// Memory is asked for so many tiles, when one of the next few has not been asked for.
const AHEAD: usize = 6;
const SOON: usize = 3;

/// One pair's mass: at the step before the tile, then at each of its steps.
type History = [f64; TILE + 1];

/// Where a step's values are in `histories` and in `weights`, when both are flattened and start at that step.
#[derive(Clone, Copy)]
struct Arc {
    from: u32,
    to: u32,
    weight: u32,
}

/// Scratch memory for the tile in hand.
#[derive(Default)]
pub struct Many {
    /// Counts the tiles, so that marks from earlier ones need no clearing.
    round: u64,
    members: Vec<usize>,
    /// For each pair, the last round in which it was a member, and its place.
    places: Vec<(u64, u32)>,
    histories: Vec<History>,
    arcs: Vec<Arc>,
    /// For each row, the last round in which it was weighed, and where its weights are.
    rows: Vec<(u64, Range<usize>)>,
    /// Both only grow, and `weighed` says how much of them is in use.
    weights: Vec<Values>,
    /// For each weight, its edge's place in its row.
    edges: Vec<u32>,
    weighed: usize,
}

impl Many {
    /// Carries the live mass and the inflow over `steps`, which lie in one tile.
    pub fn advance(&mut self, graph: &mut Graph, steps: Range<usize>) -> Result<()> {
        let (tile, lanes) = (steps.start / TILE, steps.start % TILE..(steps.end - 1) % TILE + 1);
        dispatch!(graph.block.level, simd => {
            let next = |count: usize| (((1 << count) - 1) << tile) & tiles_of(&graph.block.chain.steps) & !graph.prefetched;
            if next(SOON) != 0 {
                let tiles = next(AHEAD);
                graph.prefetched |= tiles;
                graph.edges.adjacency.columns.prefetch(tiles);
            }
            self.enter(graph, tile, lanes.start);
            self.connect(simd, graph, tile)?;
            self.propagate(lanes.clone());
            graph.live.clear();
            for (&pair, history) in self.members.iter().zip(&self.histories) {
                if history[lanes.end].abs() > NEGLIGIBLE {
                    graph.live.push((pair, history[lanes.end]));
                }
                graph.export(simd, pair, tile, history.last_chunk().expect("a history is longer than a tile"));
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn member(&mut self, pair: usize) -> usize {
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

    #[inline(always)]
    fn enter(&mut self, graph: &Graph, tile: usize, first_lane: usize) {
        (self.round, self.weighed) = (self.round + 1, 0);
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

    /// Adds the pairs that the members can reach within the tile, and the arcs between them all.
    #[inline(always)]
    fn connect<S: Simd>(&mut self, simd: S, graph: &mut Graph, tile: usize) -> Result<()> {
        let (mut from, mut distance, mut distance_ends) = (0, 0, self.members.len());
        while from < self.members.len() && distance < TILE {
            let pair = self.members[from];
            let exits = graph.exits(pair);
            for link in 0..exits.links {
                for weight in self.weigh(simd, graph, exits.row, tile)? {
                    let to = graph.target(pair, exits, link, self.edges[weight] as usize);
                    if to != NOWHERE {
                        let (from, to) = (from * (TILE + 1), self.member(to as usize) * (TILE + 1) + 1);
                        self.arcs.push(Arc { from: from as u32, to: to as u32, weight: (weight * TILE) as u32 });
                    }
                }
            }
            graph
                .lanes
                .afford(graph.bytes() + size_of_val(self.weights.as_slice()) + size_of_val(self.arcs.as_slice()))?;
            from += 1;
            if from == distance_ends {
                (distance, distance_ends) = (distance + 1, self.members.len());
            }
        }
        Ok(())
    }

    /// The weights of the row's edges that are possible in the tile, scaled to sum to 1.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S, graph: &mut Graph, row: RowId, tile: usize) -> Result<Range<usize>> {
        if self.rows.len() <= row {
            self.rows.resize(2 * row + 1, (0, 0..0));
        }
        if self.rows[row].0 == self.round {
            return Ok(self.rows[row].1.clone());
        }
        let (edges, first) = (graph.edges.row_slice(row), self.weighed);
        if self.edges.len() <= first + edges.len() {
            self.edges.resize(first + edges.len() + 1, 0);
            self.weights.resize(self.edges.len(), [0.0; TILE]);
        }
        // Without a branch, since which edges are possible is hard to predict.
        let mut end = first;
        for (place, edge) in (0..).zip(edges) {
            self.edges[end] = place;
            end += (edge.tiles >> tile & 1) as usize;
        }
        let mut sum = Wide::splat(simd, 0.0);
        for (&place, weight) in self.edges[first..end].iter().zip(&mut self.weights[first..end]) {
            let edge = &edges[place as usize];
            let values = Wide::widen(simd, graph.edges.adjacency.column(edge)?.stored_tile(tile)) * edge.factor;
            values.store(weight);
            sum = sum + values;
        }
        if graph.block.is_filtered {
            for (&place, weight) in self.edges[first..end].iter().zip(&mut self.weights[first..end]) {
                let edge = graph.edges.row_slice(row)[place as usize];
                let scaled_by = graph.scaled_row(&edge)?;
                (Wide::load(simd, weight) * Wide::load(simd, graph.edges.known_scale(scaled_by, tile))).store(weight);
            }
        } else {
            let scale = sum.inverse();
            for weight in &mut self.weights[first..end] {
                (Wide::load(simd, weight) * scale).store(weight);
            }
        }
        (self.weighed, self.rows[row]) = (end, (self.round, first..end));
        Ok(first..end)
    }

    #[inline(always)]
    fn propagate(&mut self, lanes: Range<usize>) {
        if self.arcs.is_empty() {
            return;
        }
        for lane in lanes {
            let histories = &mut self.histories.as_flattened_mut()[lane..];
            let weights = &self.weights.as_flattened()[lane..];
            for arc in &self.arcs {
                histories[arc.to as usize] += histories[arc.from as usize] * weights[arc.weight as usize];
            }
        }
    }
}
