//! The mass that reaches a node from earlier stages: products of whole columns.

use fearless_simd::{Simd, dispatch};
use markhive_automata::{Filter, Link, Node};
use markhive_types::Result;
use markhive_types::chain::{Column, StateId, TILE};

use super::edges::Edges;
use super::flow::Flow;
use super::track::{Lanes, Track};
use super::wide::Wide;
use super::{Block, SHORT, each_state};

/// A column of which so many tiles are read is likely to be read in the next block too.
const MANY_TILES: u32 = 16;

/// Fills `flow` with what `node` gets from the starts of runs and from the `earlier` nodes.
pub fn gather<'a>(
    block: &Block<'a>,
    edges: &mut Edges<'a>,
    lanes: &mut Lanes,
    node: &Node,
    earlier: &[Flow],
    flow: &mut Flow,
) -> Result<()> {
    let mut target = Target { block, edges, lanes, tracks: &mut flow.tracks };
    if let Some(filter) = node.opens {
        target.open_runs(&block.automaton.filters[filter])?;
    }
    node.inflows.iter().try_for_each(|link| target.follow(link, &earlier[link.from]))
}

/// One state's mass at the step before each of a tile's steps.
trait Supply: Copy {
    fn before<S: Simd>(self, simd: S, tile: usize) -> Wide<S>;
}

impl Supply for &Track {
    #[inline(always)]
    fn before<S: Simd>(self, simd: S, tile: usize) -> Wide<S> {
        Wide::load(simd, self.tile_before(tile))
    }
}

/// A marginal, as a source holds it.
impl Supply for Column<'_> {
    #[inline(always)]
    fn before<S: Simd>(self, simd: S, tile: usize) -> Wide<S> {
        match self.stored_tile_before(tile) {
            Some(stored) => Wide::widen(simd, stored),
            None => Wide::widen(simd, &self.tile_before(tile)),
        }
    }
}

/// A marginal, times the level of the loop's node that holds it.
#[derive(Clone, Copy)]
struct Levelled<'t> {
    marginal: Column<'t>,
    node: &'t Node,
    flow: &'t Flow,
    first_step: usize,
}

impl Supply for Levelled<'_> {
    #[inline(always)]
    fn before<S: Simd>(self, simd: S, tile: usize) -> Wide<S> {
        let Self { marginal, node, flow, first_step } = self;
        let first = first_step.max(tile * TILE);
        let mut levels = [flow.level(node, tile); TILE];
        levels[first % TILE] = if first == first_step { flow.level_before } else { flow.level(node, tile - 1) };
        marginal.before(simd, tile) * Wide::load(simd, &levels)
    }
}

struct Target<'t, 'a> {
    block: &'t Block<'a>,
    edges: &'t mut Edges<'a>,
    lanes: &'t mut Lanes,
    tracks: &'t mut Vec<Track>,
}

impl Target<'_, '_> {
    fn open_runs(&mut self, filter: &Filter) -> Result<()> {
        let Block { chain, wholes, .. } = *self.block;
        let tiles = chain.starts().fold(0, |tiles, step| tiles | 1 << (step / TILE)) & self.block.tiles;
        each_state(wholes, filter, tiles, |position| {
            let marginal = wholes.column(position)?;
            let track = self.lanes.track_in(self.tracks, wholes.heads()[position].state());
            for step in chain.starts().filter(|&step| marginal.value(step) > 0.0) {
                track.set(step, marginal.value(step).into());
            }
            self.lanes.afford(0)
        })
    }

    fn follow(&mut self, link: &Link, flow: &Flow) -> Result<()> {
        let block = self.block;
        let (previous, current) = (&block.automaton.filters[link.previous], &block.automaton.filters[link.current]);
        for track in flow.tracks.iter().filter(|track| previous.contains(track.state)) {
            self.spread(track.state, track.tiles_after & block.tiles, |_| Ok(track), current)?;
        }
        let (node, marginals) = (&block.automaton.nodes[link.from], block.wholes);
        let (level_tiles, first_tile) = (flow.level_tiles(node), block.chain.steps.start / TILE);
        let tiles = (level_tiles | level_tiles << 1 | u64::from(flow.level_before != 0.0) << first_tile) & block.tiles;
        each_state(marginals, previous, tiles, |position| {
            let head = &marginals.heads()[position];
            let (from, tiles) = (head.state(), head.tiles_after() & tiles);
            let marginal = |tiles| marginals.fetch(position, tiles);
            if tiles.count_ones() >= MANY_TILES {
                self.edges.expect_marginal(from, position);
            }
            if node.is_source {
                return self.spread(from, tiles, marginal, current);
            }
            let first_step = block.chain.steps.start;
            self.spread(
                from,
                tiles,
                |tiles| Ok(Levelled { marginal: marginal(tiles)?, node, flow, first_step }),
                current,
            )
        })
    }

    /// Moves the mass on `from` along each of its edges into `current`. The `supply` is asked for only once an edge
    /// needs it, since it may have to read and check a column.
    fn spread<M: Supply>(
        &mut self,
        from: StateId,
        tiles: u64,
        supply: impl Fn(u64) -> Result<M>,
        current: &Filter,
    ) -> Result<()> {
        if tiles == 0 {
            return Ok(());
        }
        let (adjacency, level) = (self.edges.adjacency, self.block.level);
        let as_stored = adjacency.is_scaled() && self.block.automaton.depth <= SHORT;
        adjacency.each_edge(from, |edge| {
            let tiles = tiles & edge.tiles;
            if tiles == 0 || !current.contains(edge.to) {
                return Ok(());
            }
            if tiles.count_ones() >= MANY_TILES {
                self.edges.expect(&edge);
            }
            let asked = if self.edges.is_cached && tiles.count_ones() >= MANY_TILES { 0 } else { tiles };
            let (supply, column) = dispatch!(level, _ => (supply(asked), adjacency.columns.fetch(edge.position, asked)));
            let (supply, column, factor) = (supply?, column?, edge.factor);
            if as_stored {
                let track = self.lanes.track_in(self.tracks, edge.to);
                dispatch!(level, simd => track.add_each(simd, tiles, #[inline(always)] move |tile| {
                    supply.before(simd, tile) * Wide::widen(simd, column.stored_tile(tile))
                }));
            } else {
                let given = if self.block.is_filtered { edge.to } else { from };
                let scale = self.edges.scale(level, self.lanes, given, tiles)?;
                let track = self.lanes.track_in(self.tracks, edge.to);
                dispatch!(level, simd => track.add_each(simd, tiles, #[inline(always)] move |tile| {
                    let moves = Wide::widen(simd, column.stored_tile(tile)) * factor * Wide::load(simd, scale.tile(tile));
                    supply.before(simd, tile) * moves
                }));
            }
            self.lanes.afford(0)
        })
    }
}
