//! The pairs of node and state that a loop's mass has reached in this block.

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

pub struct Pair {
    /// Counts from the loop's first node.
    pub node: usize,
    pub state: StateId,
    /// Its place among its node's tracks, if it has inflow or has been exported.
    track: Option<usize>,
    is_exported: bool,
    is_accepted: bool,
}

pub struct Graph<'t, 'a> {
    pub block: &'t Block<'a>,
    pub edges: &'t mut Edges<'a>,
    pub lanes: &'t mut Lanes,
    pub flows: &'t mut [Flow],
    p: &'t mut Track,
    pub first_node: usize,
    /// The tiles in which the loop's mass is read, by `p` or by a later stage.
    pub read_tiles: u64,
    pub pairs: Vec<Pair>,
    /// Empty in a loop of one node, where a state's last pair is its only one.
    numbers: FxHashMap<(u32, StateId), usize>,
    /// The first pairs are those that have inflow. These are the tiles in which each does.
    pub fed: Vec<u64>,
    /// The pairs that hold mass at the last step. One that is listed twice holds the sum.
    pub live: Vec<(usize, f64)>,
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
        read_tiles: u64,
    ) -> Self {
        let expected = block.chain.marginals.heads().len();
        let hashed = if flows.len() > 1 { expected } else { 0 };
        let mut graph = Self {
            block,
            edges,
            lanes,
            flows,
            p,
            first_node,
            read_tiles,
            pairs: Vec::with_capacity(expected),
            numbers: FxHashMap::with_capacity_and_hasher(hashed, Default::default()),
            fed: Vec::new(),
            live: Vec::new(),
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

    #[inline(always)]
    pub fn pair(&mut self, node: usize, state: StateId) -> usize {
        let last = self.lanes.pairs.find(&self.pairs, state, |pair| pair.state);
        last.filter(|&pair| self.pairs[pair].node == node).unwrap_or_else(|| self.find_pair(node, state))
    }

    #[inline(never)]
    fn find_pair(&mut self, node: usize, state: StateId) -> usize {
        let new = self.pairs.len();
        let number = if self.flows.len() > 1 { *self.numbers.entry((node as u32, state)).or_insert(new) } else { new };
        self.lanes.pairs.remember(state, number);
        if number == new {
            let is_exported = self.is_exported(node, state);
            let (automaton, own) = (self.block.automaton, &self.block.automaton.nodes[self.first_node + node]);
            let accepts = own.accepts.filter(|_| own.accepts_in_loop && !self.block.is_filtered);
            let is_accepted = accepts.is_some_and(|filter| automaton.filters[filter].contains(state));
            self.pairs.push(Pair { node, state, track: None, is_exported, is_accepted });
        }
        number
    }

    /// The links by which mass can leave a pair within the loop.
    #[inline(always)]
    pub fn links(&self, pair: usize) -> impl Iterator<Item = &'a Link> + use<'a> {
        let (automaton, &Pair { node, state, .. }) = (self.block.automaton, &self.pairs[pair]);
        let links = automaton.nodes[self.first_node + node].loops.iter();
        links.filter(move |link| automaton.filters[link.previous].contains(state))
    }

    /// The edges out of a pair's state.
    #[inline(always)]
    pub fn row(&mut self, pair: usize) -> RowId {
        self.edges.row(self.lanes, self.pairs[pair].state)
    }

    /// The pair that a link leads to, with a move into `state`.
    #[inline(always)]
    pub fn target(&mut self, link: &Link, state: StateId) -> Option<usize> {
        let is_taken = self.block.automaton.filters[link.current].contains(state);
        is_taken.then(|| self.pair(link.to - self.first_node, state))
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

    /// About what the pairs take, here and in the tile in hand, with room for the lists to grow.
    pub fn bytes(&self) -> usize {
        self.pairs.len() * 512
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
