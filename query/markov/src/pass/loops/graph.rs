//! The pairs of node and state that a loop's mass has reached in this block. Their arcs are found on first use.

use fearless_simd::Simd;
use markhive_automata::Link;
use markhive_types::Result;
use markhive_types::chain::{StateId, TILE};
use rustc_hash::FxHashMap;

use crate::pass::Block;
use crate::pass::edges::{Edge, Edges, RowId};
use crate::pass::flow::Flow;
use crate::pass::track::{Lanes, Track};
use crate::pass::wide::{Values, Wide};

/// The target of an edge that leads out of the loop.
pub const NOWHERE: u32 = u32::MAX;
const UNKNOWN: u32 = u32::MAX - 1;

/// The ways out of a pair: each of its links, with each edge of its state's row.
#[derive(Clone, Copy)]
pub struct Exits {
    pub row: RowId,
    pub links: usize,
    edges: usize,
    first_target: usize,
}

pub struct Pair {
    /// Counts from the loop's first node.
    pub node: usize,
    pub state: StateId,
    /// Its place among its node's tracks, if it has inflow or has been exported.
    track: Option<usize>,
    is_exported: bool,
    is_accepted: bool,
    exits: Option<Exits>,
}

pub struct Graph<'t, 'a> {
    pub block: &'t Block<'a>,
    pub edges: &'t mut Edges<'a>,
    pub lanes: &'t mut Lanes,
    pub flows: &'t mut [Flow],
    p: &'t mut Track,
    pub first_node: usize,
    pub pairs: Vec<Pair>,
    numbers: FxHashMap<(u32, StateId), usize>,
    targets: Vec<u32>,
    /// The first pairs are those that have inflow. These are the tiles in which each does.
    pub fed: Vec<u64>,
    /// The pairs that hold mass at the last step. One that is listed twice holds the sum.
    pub live: Vec<(usize, f64)>,
    /// The tiles whose edges have been asked of memory.
    pub prefetched: u64,
}

impl<'t, 'a> Graph<'t, 'a> {
    /// `flows` hold the inflow. Each exported pair's track becomes its whole mass.
    pub fn new(
        block: &'t Block<'a>,
        edges: &'t mut Edges<'a>,
        lanes: &'t mut Lanes,
        flows: &'t mut [Flow],
        p: &'t mut Track,
        first_node: usize,
    ) -> Self {
        let expected = block.chain.marginals.heads().len();
        let mut graph = Self {
            block,
            edges,
            lanes,
            flows,
            p,
            first_node,
            pairs: Vec::with_capacity(expected),
            numbers: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
            targets: Vec::new(),
            fed: Vec::new(),
            live: Vec::new(),
            prefetched: 0,
        };
        for node in 0..graph.flows.len() {
            for slot in 0..graph.flows[node].tracks.len() {
                let pair = graph.pair(node, graph.flows[node].tracks[slot].state);
                graph.pairs[pair].track = Some(slot);
                graph.fed.push(graph.flows[node].tracks[slot].tiles);
            }
        }
        graph
    }

    pub fn is_exported(&self, node: usize, state: StateId) -> bool {
        let (automaton, own) = (self.block.automaton, &self.block.automaton.nodes[self.first_node + node]);
        let yet_to_weigh = own.accepts.filter(|_| self.block.is_filtered);
        own.exports.into_iter().chain(yet_to_weigh).any(|filter| automaton.filters[filter].contains(state))
    }

    /// In a filtered stream, the row whose scale an edge takes, with that scale computed.
    pub fn scaled_row(&mut self, edge: &Edge) -> Result<RowId> {
        self.edges.scale(self.block.level, self.lanes, edge.to, edge.tiles & self.block.tiles)?;
        self.lanes.afford(0)?;
        Ok(self.edges.row(self.lanes, edge.to))
    }

    pub fn pair(&mut self, node: usize, state: StateId) -> usize {
        let number = *self.numbers.entry((node as u32, state)).or_insert(self.pairs.len());
        if number == self.pairs.len() {
            let is_exported = self.is_exported(node, state);
            let (automaton, own) = (self.block.automaton, &self.block.automaton.nodes[self.first_node + node]);
            let accepts = own.accepts.filter(|_| own.accepts_in_loop && !self.block.is_filtered);
            let is_accepted = accepts.is_some_and(|filter| automaton.filters[filter].contains(state));
            self.pairs.push(Pair { node, state, track: None, is_exported, is_accepted, exits: None });
        }
        number
    }

    fn links(&self, pair: usize) -> impl Iterator<Item = &'a Link> + use<'a> {
        let (automaton, &Pair { node, state, .. }) = (self.block.automaton, &self.pairs[pair]);
        let links = automaton.nodes[self.first_node + node].loops.iter();
        links.filter(move |link| automaton.filters[link.previous].contains(state))
    }

    #[inline(always)]
    pub fn exits(&mut self, pair: usize) -> Exits {
        self.pairs[pair].exits.unwrap_or_else(|| self.find_exits(pair))
    }

    #[inline(never)]
    fn find_exits(&mut self, pair: usize) -> Exits {
        let row = self.edges.row(self.lanes, self.pairs[pair].state);
        let exits = Exits {
            row,
            links: self.links(pair).count(),
            edges: self.edges.row_edges(row).len(),
            first_target: self.targets.len(),
        };
        self.targets.resize(exits.first_target + exits.links * exits.edges, UNKNOWN);
        *self.pairs[pair].exits.insert(exits)
    }

    /// The pair that one of `pair`'s links and one of its row's edges lead to, or [`NOWHERE`].
    #[inline(always)]
    pub fn target(&mut self, pair: usize, exits: Exits, link: usize, edge: usize) -> u32 {
        let slot = exits.first_target + link * exits.edges + edge;
        if self.targets[slot] == UNKNOWN {
            self.targets[slot] = self.find_target(pair, link, self.edges.row_slice(exits.row)[edge].to);
        }
        self.targets[slot]
    }

    #[inline(never)]
    fn find_target(&mut self, pair: usize, link: usize, state: StateId) -> u32 {
        let link = self.links(pair).nth(link).filter(|link| self.block.automaton.filters[link.current].contains(state));
        link.map_or(NOWHERE, |link| self.pair(link.to - self.first_node, state) as u32)
    }

    #[inline(always)]
    pub fn inflow(&self, pair: usize, tile: usize) -> &Values {
        match (self.fed.get(pair), &self.pairs[pair]) {
            (Some(tiles), &Pair { node, track: Some(slot), .. }) if tiles >> tile & 1 == 1 => {
                self.flows[node].tracks[slot].tile(tile)
            }
            _ => &[0.0; TILE],
        }
    }

    /// About what the pairs and their targets take, here and in the tile in hand, with room for the lists to grow.
    pub fn bytes(&self) -> usize {
        self.pairs.len() * 512 + self.targets.len() * 6
    }

    /// Adds a pair's mass over a tile to `p`, or keeps it for later, as its node asks.
    #[inline(always)]
    pub fn export<S: Simd>(&mut self, simd: S, pair: usize, tile: usize, mass: &Values) {
        let pair = &mut self.pairs[pair];
        if pair.is_accepted {
            self.p.add_each(
                simd,
                1 << tile,
                #[inline(always)]
                |_| Wide::load(simd, mass),
            );
        }
        if pair.is_exported {
            let tracks = &mut self.flows[pair.node].tracks;
            let slot = *pair.track.get_or_insert_with(|| {
                tracks.push(self.lanes.track(pair.state));
                tracks.len() - 1
            });
            tracks[slot].put(tile, Wide::load(simd, mass));
        }
    }
}
