//! The pairs of node and state that a loop's mass has reached in this block, and its passage through one tile.

use std::ops::Range;

use fearless_simd::dispatch;
use markhive_types::Result;
use markhive_types::chain::{Column, StateId, TILE};
use rustc_hash::FxHashMap;

use crate::pass::edges::{Edges, RowId};
use crate::pass::flow::Flow;
use crate::pass::recurrence::Recurrence;
use crate::pass::track::{Lanes, widen};
use crate::pass::{Block, NEGLIGIBLE, product};

pub struct Pair {
    /// Counts from the loop's first node.
    pub node: usize,
    pub state: StateId,
    /// Its place among its node's tracks, if it has inflow or has been exported.
    track: Option<usize>,
    is_exported: bool,
    /// Its state's row and its arcs, once they have been looked up.
    arcs: Option<(RowId, Range<usize>)>,
    /// The last tile that it took part in, and its place there.
    visit: (usize, u32),
}

struct Arc<'a> {
    to: usize,
    factor: f64,
    column: Column<'a>,
}

pub struct Graph<'t, 'a> {
    pub block: &'t Block<'a>,
    edges: &'t mut Edges<'a>,
    pub lanes: &'t mut Lanes,
    pub flows: &'t mut [Flow],
    pub first_node: usize,
    pub pairs: Vec<Pair>,
    numbers: FxHashMap<(u32, StateId), usize>,
    arcs: Vec<Arc<'a>>,
    /// The pairs that have inflow, with the tiles in which they do.
    fed: Vec<(usize, u64)>,
    /// The pairs that hold mass at the last step.
    pub live: Vec<(usize, f64)>,
    /// The pairs of the tile in hand.
    members: Vec<usize>,
    recurrence: Recurrence,
}

impl<'t, 'a> Graph<'t, 'a> {
    /// `flows` hold the inflow. Each exported pair's track becomes its whole mass.
    pub fn new(
        block: &'t Block<'a>,
        edges: &'t mut Edges<'a>,
        lanes: &'t mut Lanes,
        flows: &'t mut [Flow],
        first_node: usize,
    ) -> Self {
        let mut graph = Self {
            block,
            edges,
            lanes,
            flows,
            first_node,
            pairs: Vec::new(),
            numbers: FxHashMap::default(),
            arcs: Vec::new(),
            fed: Vec::new(),
            live: Vec::new(),
            members: Vec::new(),
            recurrence: Recurrence::default(),
        };
        for node in 0..graph.flows.len() {
            for slot in 0..graph.flows[node].tracks.len() {
                let pair = graph.pair(node, graph.flows[node].tracks[slot].state);
                graph.pairs[pair].track = Some(slot);
                graph.fed.push((pair, graph.flows[node].tracks[slot].tiles));
            }
        }
        graph
    }

    pub fn fed_tiles(&self) -> u64 {
        self.fed.iter().fold(0, |all, &(_, tiles)| all | tiles)
    }

    pub fn is_exported(&self, node: usize, state: StateId) -> bool {
        let automaton = self.block.automaton;
        automaton.nodes[self.first_node + node].exports.is_some_and(|filter| automaton.filters[filter].contains(state))
    }

    pub fn pair(&mut self, node: usize, state: StateId) -> usize {
        let number = *self.numbers.entry((node as u32, state)).or_insert(self.pairs.len());
        if number == self.pairs.len() {
            let is_exported = self.is_exported(node, state);
            self.pairs.push(Pair { node, state, track: None, is_exported, arcs: None, visit: (usize::MAX, 0) });
        }
        number
    }

    #[inline(never)]
    fn look_up_arcs(&mut self, pair: usize) -> Result<(RowId, Range<usize>)> {
        let (automaton, adjacency) = (self.block.automaton, self.edges.adjacency);
        let (&Pair { node, state, .. }, first) = (&self.pairs[pair], self.arcs.len());
        let links = automaton.nodes[self.first_node + node].loops.iter();
        for link in links.filter(|link| automaton.filters[link.previous].contains(state)) {
            adjacency.each_edge(state, |edge| {
                if automaton.filters[link.current].contains(edge.to) {
                    let to = self.pair(link.to - self.first_node, edge.to);
                    self.arcs.push(Arc { to, factor: edge.factor, column: adjacency.column(&edge)? });
                }
                Ok(())
            })?;
        }
        let row = if self.arcs.len() > first { self.edges.row(self.lanes, state)? } else { 0 };
        Ok(self.pairs[pair].arcs.insert((row, first..self.arcs.len())).clone())
    }

    /// The pair's place in the tile in hand.
    #[inline(always)]
    fn member(&mut self, pair: usize, tile: usize) -> usize {
        let visit = &mut self.pairs[pair].visit;
        if visit.0 != tile {
            *visit = (tile, self.members.len() as u32);
            self.members.push(pair);
            self.recurrence.histories.push([0.0; _]);
        }
        visit.1 as usize
    }

    /// Carries the live mass and the inflow over `steps`, which lie in one tile.
    pub fn advance(&mut self, steps: Range<usize>) -> Result<()> {
        let (tile, lanes) = (steps.start / TILE, steps.start % TILE..(steps.end - 1) % TILE + 1);
        dispatch!(self.block.level, _ => {
            self.enter(tile, lanes.start);
            self.connect(tile)?;
            self.recurrence.run(lanes.clone());
            self.leave(tile, lanes.end);
            Ok(())
        })
    }

    #[inline(always)]
    fn enter(&mut self, tile: usize, first_lane: usize) {
        self.members.clear();
        self.recurrence.clear();
        for position in 0..self.fed.len() {
            let (pair, tiles) = self.fed[position];
            if let Pair { node, track: Some(slot), .. } = self.pairs[pair]
                && tiles >> tile & 1 == 1
            {
                let member = self.member(pair, tile);
                let history = &mut self.recurrence.histories[member];
                history[1..].copy_from_slice(self.flows[node].tracks[slot].tile(tile));
                if first_lane > 0 {
                    history[first_lane] = 0.0;
                }
            }
        }
        for position in 0..self.live.len() {
            let (pair, mass) = self.live[position];
            let member = self.member(pair, tile);
            self.recurrence.histories[member][first_lane] += mass;
        }
    }

    /// Adds the pairs that the members can reach within the tile, and the weights between them all.
    #[inline(always)]
    fn connect(&mut self, tile: usize) -> Result<()> {
        let mut explored = 0;
        for _ in 0..TILE {
            let frontier = explored..self.members.len();
            if frontier.is_empty() {
                break;
            }
            explored = frontier.end;
            for from in frontier {
                let pair = self.members[from];
                let (row, arcs) = match &self.pairs[pair].arcs {
                    Some(known) => known.clone(),
                    None => self.look_up_arcs(pair)?,
                };
                if arcs.is_empty() {
                    continue;
                }
                let scale = *self.edges.scale(row, 1 << tile).tile(tile);
                for arc in arcs {
                    let Arc { to, factor, column } = self.arcs[arc];
                    if column.tiles() >> tile & 1 == 1 {
                        self.recurrence.weights.push(product(&widen(column.stored_tile(tile), factor), &scale));
                        let to = self.member(to, tile);
                        self.recurrence.arcs.push((from as u32, to as u32));
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn leave(&mut self, tile: usize, end_lane: usize) {
        self.live.clear();
        for (&number, history) in self.members.iter().zip(&self.recurrence.histories) {
            if history[end_lane].abs() > NEGLIGIBLE {
                self.live.push((number, history[end_lane]));
            }
            let pair = &mut self.pairs[number];
            if pair.is_exported {
                let tracks = &mut self.flows[pair.node].tracks;
                let slot = *pair.track.get_or_insert_with(|| {
                    tracks.push(self.lanes.track(pair.state));
                    tracks.len() - 1
                });
                tracks[slot].put(tile, history.last_chunk().expect("a history is longer than a tile"));
            }
        }
    }
}
