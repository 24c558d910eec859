//! The mass that reaches a node from earlier stages: products of whole columns.

use fearless_simd::dispatch;
use markhive_automata::{Filter, Link, Node};
use markhive_types::Result;
use markhive_types::chain::{Column, StateId, TILE, each_tile};

use super::edges::Edges;
use super::flow::Flow;
use super::track::{Lanes, Track, Wide, widen};
use super::{Block, SHORT, each_state, product};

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
    type Ready: Copy;
    /// Put off until an edge needs it, since it may read and check a column.
    fn ready(self) -> Result<Self::Ready>;
    fn before(ready: Self::Ready, tile: usize) -> Wide;
}

impl<'t> Supply for &'t Track {
    type Ready = &'t Track;

    fn ready(self) -> Result<Self> {
        Ok(self)
    }

    #[inline(always)]
    fn before(track: Self, tile: usize) -> Wide {
        *track.tile_before(tile)
    }
}

/// A marginal, times the level of the node that holds it.
#[derive(Clone, Copy)]
struct Levelled<'t> {
    block: &'t Block<'t>,
    node: &'t Node,
    flow: &'t Flow,
    position: usize,
}

impl<'t> Supply for Levelled<'t> {
    type Ready = (Self, Column<'t>);

    fn ready(self) -> Result<Self::Ready> {
        Ok((self, self.block.chain.marginals.column(self.position)?))
    }

    #[inline(always)]
    fn before((Self { block, node, flow, .. }, marginal): Self::Ready, tile: usize) -> Wide {
        if node.is_source {
            return widen(&marginal.tile_before(tile), 1.0);
        }
        let first = block.chain.steps.start.max(tile * TILE);
        let level_before =
            if first == block.chain.steps.start { flow.level_before } else { flow.level(node, tile - 1) };
        let mut mass = widen(&marginal.tile_before(tile), flow.level(node, tile));
        mass[first % TILE] = level_before * f64::from(marginal.value_before(first));
        mass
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
        let chain = self.block.chain;
        let tiles = chain.starts().fold(0, |tiles, step| tiles | 1 << (step / TILE)) & self.block.tiles;
        each_state(chain.marginals, filter, tiles, |position| {
            let marginal = chain.marginals.column(position)?;
            let track = self.lanes.track_in(self.tracks, chain.marginals.heads()[position].state());
            for step in chain.starts().filter(|&step| marginal.value(step) > 0.0) {
                track.set(step, marginal.value(step).into());
            }
            Ok(())
        })
    }

    fn follow(&mut self, link: &Link, flow: &Flow) -> Result<()> {
        let block = self.block;
        let (previous, current) = (&block.automaton.filters[link.previous], &block.automaton.filters[link.current]);
        for track in flow.tracks.iter().filter(|track| previous.contains(track.state)) {
            self.spread(track.state, track.tiles_after & block.tiles, track, current)?;
        }
        let (node, marginals) = (&block.automaton.nodes[link.from], block.chain.marginals);
        let (level_tiles, first_tile) = (flow.level_tiles(node), block.chain.steps.start / TILE);
        let tiles = (level_tiles | level_tiles << 1 | u64::from(flow.level_before != 0.0) << first_tile) & block.tiles;
        each_state(marginals, previous, tiles, |position| {
            let head = &marginals.heads()[position];
            self.spread(head.state(), head.tiles_after() & tiles, Levelled { block, node, flow, position }, current)
        })
    }

    /// Moves the mass on `from` along each of its edges into `current`.
    fn spread<S: Supply>(&mut self, from: StateId, tiles: u64, supply: S, current: &Filter) -> Result<()> {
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
            let (supply, column) = (supply.ready()?, adjacency.column(&edge)?);
            let row = if as_stored { None } else { Some(self.edges.row(self.lanes, from)?) };
            let track = self.lanes.track_in(self.tracks, edge.to);
            dispatch!(level, _ => match row {
                None => for tile in each_tile(tiles) {
                    track.add(tile, &product(&S::before(supply, tile), &widen(column.stored_tile(tile), 1.0)));
                },
                Some(row) => {
                    let scale = self.edges.scale(row, tiles);
                    for tile in each_tile(tiles) {
                        let moves = product(&widen(column.stored_tile(tile), edge.factor), scale.tile(tile));
                        track.add(tile, &product(&S::before(supply, tile), &moves));
                    }
                }
            });
            Ok(())
        })
    }
}
