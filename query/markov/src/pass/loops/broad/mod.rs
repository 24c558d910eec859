//! A loop of one node that keeps nearly every state, such as `[^b]*`.
//!
//! Its mass soon reaches all that is possible, so each tile takes all of its edges, with no search from the live pairs.
//! A state is known by its *place* among the block's marginals, so nothing is renumbered from one tile to the next.
//! The work is then a few flat loops, and it is known a tile early what to ask of memory.

mod listing;
mod narrow;
mod table;

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use markhive_types::Result;
use markhive_types::chain::{TILE, each_tile, tiles_of};

use super::few::MOST_PAIRS;
use super::graph::Graph;
use listing::Listing;
use table::{NOWHERE, Table};

/// Scratch memory that outlives a block.
#[derive(Default)]
pub struct Spare {
    listing: listing::Spare,
    table: Option<Box<Table>>,
}

pub struct Broad<'a> {
    listing: Listing<'a>,
    /// The places of the states whose mass is read outside the loop.
    read: Vec<u8>,
}

impl<'a> Broad<'a> {
    /// `None` unless the graph's loop and block are of this kind. Only `tiles` can then be computed.
    pub fn of(spare: &mut Spare, graph: &Graph<'_, 'a>, tiles: u64) -> Option<Self> {
        let automaton = graph.block.automaton;
        let node = &automaton.nodes[graph.first_node];
        let [link] = node.loops[..] else { return None };
        let filters @ [previous, current] = [link.previous, link.current].map(|filter| &automaton.filters[filter]);
        let states = graph.block.chain.marginals.heads();
        let kept =
            states.iter().filter(|head| previous.contains(head.state()) && current.contains(head.state())).count();
        let suits = graph.flows.len() == 1
            && !graph.block.is_filtered
            && states.len() <= NOWHERE.into()
            && kept > MOST_PAIRS.max(states.len() * 3 / 4);
        let listing =
            suits.then(|| Listing::new(&mut spare.listing, states, graph.edges.adjacency, filters, tiles))??;
        let [exports, accepts] = [node.exports, node.accepts].map(|filter| Some(&automaton.filters[filter?]));
        let is_read =
            |state| exports.is_some_and(|own| own.contains(state)) || accepts.is_some_and(|own| own.contains(state));
        let read = (0..NOWHERE).zip(states).filter(|(_, head)| is_read(head.state())).map(|(place, _)| place);
        Some(Self { listing, read: read.collect() })
    }

    /// Carries the live mass and the inflow over `steps`. The first of the `later` tiles is likely to come next.
    pub fn advance(&mut self, spare: &mut Spare, graph: &mut Graph, steps: Range<usize>, later: u64) -> Result<()> {
        dispatch!(graph.block.level, simd => self.run(simd, spare, graph, steps, later))
    }

    #[inline(always)]
    fn run<S: Simd>(
        &mut self,
        simd: S,
        spare: &mut Spare,
        graph: &mut Graph,
        steps: Range<usize>,
        later: u64,
    ) -> Result<()> {
        let (states, listing) = (graph.block.chain.marginals.heads(), &mut self.listing);
        let (table, spare) = (spare.table.get_or_insert_with(Table::new), &mut spare.listing);
        let placed = |&(pair, mass): &(usize, f64)| Some((listing.place(spare, graph.pairs[pair].state)?, mass));
        table.set_mass(states.len(), graph.live.iter().filter_map(placed));
        let mut coming = tiles_of(&steps) | later;
        for tile in each_tile(tiles_of(&steps)) {
            coming &= !(1 << tile);
            listing.turn_to(simd, spare, tile, each_tile(coming).next())?;
            if graph.edges.adjacency.is_scaled() {
                table.weigh::<_, true>(simd, listing, spare, tile);
            } else {
                table.weigh::<_, false>(simd, listing, spare, tile);
            }
            let fed = (0..graph.fed.len()).filter(|&pair| graph.fed[pair] >> tile & 1 == 1);
            let fed = fed.filter_map(|pair| Some((pair, listing.place(spare, graph.pairs[pair].state)?)));
            table.clear(simd, fed.clone().map(|(_, place)| place));
            for (pair, place) in fed {
                table.feed(place, graph.inflow(pair, tile));
            }
            table.propagate(simd, steps.start.saturating_sub(tile * TILE)..TILE.min(steps.end - tile * TILE));
            let read = if graph.read_tiles >> tile & 1 == 1 { self.read.as_slice() } else { &[] };
            for &place in read.iter().filter(|&&place| states[usize::from(place)].tiles >> tile & 1 == 1) {
                let pair = graph.pair(0, states[usize::from(place)].state());
                graph.export(simd, pair, tile, &table.history(place));
            }
            graph.lanes.afford(graph.bytes() + table.bytes())?;
        }
        graph.live.clear();
        table.each_mass(
            simd,
            #[inline(always)]
            |place, mass| {
                let pair = graph.pair(0, states[place].state());
                graph.live.push((pair, mass));
            },
        );
        Ok(())
    }
}
