//! A loop of one node that keeps nearly every state, such as `[^b]*`, over explicit moves.
//!
//! Its mass soon reaches all that is possible, so each tile takes all of its edges, with no search from the live pairs.
//! The work is then a few flat loops, whose branches are easy to predict, and it is known a tile early what to ask of
//! memory.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x8};
use markhive_automata::Filter;
use markhive_types::Result;
use markhive_types::chain::{Columns, StateId, TILE, Tile, each_tile};

use super::few::MOST_PAIRS;
use super::graph::Graph;
use super::sheet::{Arc, Sheet};
use crate::pass::wide::{Aligned, Wide};

/// In a block with more edges, finding those of a tile takes longer than following the mass.
const MOST_EDGES: usize = 2048;
/// How many columns are tested at once.
const GROUP: usize = 64;
/// The member of a state that is none.
const ABSENT: u32 = 1 << StateId::BITS;

/// Scratch memory that outlives a block.
#[derive(Default)]
pub struct Spare {
    /// For each state, the members that its edges leave and reach. All are absent between tiles.
    ends: Vec<[u32; 2]>,
    /// One over the sum of each of the tile's rows.
    scales: Vec<Aligned>,
    /// The row of each of the tile's edges.
    rows: Vec<u32>,
}

/// The edges that are possible in a tile, with their keys.
#[derive(Default)]
struct Listing<'a> {
    tile: Option<usize>,
    edges: Vec<(u32, &'a Tile)>,
}

/// Columns, with their sets of tiles side by side.
struct Directory<'a> {
    columns: Columns<'a>,
    tiles: Vec<[u64; GROUP]>,
}

pub struct Broad<'a> {
    states: Directory<'a>,
    edges: Directory<'a>,
    previous: &'a Filter,
    current: &'a Filter,
    in_hand: Listing<'a>,
    upcoming: Listing<'a>,
}

impl<'a> Broad<'a> {
    /// `None` unless the graph's loop and block are of this kind.
    pub fn of(graph: &Graph<'_, 'a>) -> Option<Self> {
        let (automaton, adjacency) = (graph.block.automaton, graph.edges.adjacency);
        let [link] = automaton.nodes[graph.first_node].loops[..] else { return None };
        let (previous, current) = (&automaton.filters[link.previous], &automaton.filters[link.current]);
        let states = graph.block.chain.marginals.heads();
        let kept =
            states.iter().filter(|head| previous.contains(head.state()) && current.contains(head.state())).count();
        let suits = graph.flows.len() == 1
            && !graph.block.is_filtered
            && adjacency.is_scaled()
            && adjacency.columns.heads().len() <= MOST_EDGES
            && kept > MOST_PAIRS.max(states.len() * 3 / 4);
        suits.then(|| Self {
            states: Directory::new(graph.block.chain.marginals),
            edges: Directory::new(adjacency.columns),
            previous,
            current,
            in_hand: Listing::default(),
            upcoming: Listing::default(),
        })
    }

    /// Carries the live mass and the inflow over `steps`, which lie in one tile. The first of the `later` tiles is
    /// likely to come next.
    pub fn advance(
        &mut self,
        spare: &mut Spare,
        sheet: &mut Sheet,
        graph: &mut Graph,
        steps: Range<usize>,
        later: u64,
    ) -> Result<()> {
        let tile = steps.start / TILE;
        dispatch!(graph.block.level, simd => {
            if self.upcoming.tile == Some(tile) {
                std::mem::swap(&mut self.in_hand, &mut self.upcoming);
            } else {
                self.in_hand.fill(simd, &self.edges, tile)?;
            }
            sheet.enter(graph, &steps);
            self.admit(simd, sheet, graph, tile);
            self.connect(spare, sheet, graph);
            self.weigh(simd, spare, sheet);
            graph.lanes.afford(graph.bytes() + size_of_val(sheet.weights.as_slice()))?;
            if later != 0 && self.upcoming.tile != Some(later.trailing_zeros() as usize) {
                self.upcoming.fill(simd, &self.edges, later.trailing_zeros() as usize)?;
            }
            sheet.finish(simd, graph, steps);
            Ok(())
        })
    }

    /// Makes a member of each state that the loop can be in during the tile.
    #[inline(always)]
    fn admit<S: Simd>(&self, simd: S, sheet: &mut Sheet, graph: &mut Graph, tile: usize) {
        for group in 0..self.states.tiles.len() {
            for position in self.states.having(simd, group, tile) {
                let state = self.states.columns.heads()[position].state();
                if self.current.contains(state) {
                    sheet.member(graph.pair(0, state));
                }
            }
        }
    }

    #[inline(always)]
    fn connect(&self, spare: &mut Spare, sheet: &mut Sheet, graph: &Graph) {
        spare.ends.resize(graph.block.automaton.representatives.len(), [ABSENT; 2]);
        let states = sheet.members.iter().map(|&pair| graph.pairs[pair].state);
        for (member, state) in (0..).zip(states.clone()) {
            let end = |filter: &Filter| if filter.contains(state) { member } else { ABSENT };
            spare
                .ends
                .get_mut(usize::from(state))
                .into_iter()
                .for_each(|ends| *ends = [self.previous, self.current].map(end));
        }
        let ends = |state: StateId| spare.ends.get(usize::from(state)).copied().unwrap_or([ABSENT; 2]);
        let (arcs, mut count) = (&mut sheet.arcs, 0);
        arcs.resize(self.in_hand.edges.len(), Arc::default());
        for (weight, &(key, _)) in self.in_hand.edges.iter().enumerate() {
            let ([from, _], [_, to]) = (ends((key >> StateId::BITS) as StateId), ends(key as StateId));
            arcs[count] = Arc::new(from as usize, to as usize, weight);
            count += usize::from((from != ABSENT) & (to != ABSENT));
        }
        arcs.truncate(count);
        for state in states {
            spare.ends.get_mut(usize::from(state)).into_iter().for_each(|ends| *ends = [ABSENT; 2]);
        }
    }

    /// Reads the edges, and scales each row to sum to 1.
    #[inline(always)]
    fn weigh<S: Simd>(&self, simd: S, spare: &mut Spare, sheet: &mut Sheet) {
        let edges = self.in_hand.edges.as_slice();
        sheet.make_room(edges.len());
        if spare.rows.len() < edges.len() {
            spare.rows.resize(edges.len(), 0);
            spare.scales.resize(edges.len(), Aligned::default());
        }
        let (scales, mut sum, mut rows, mut last) = (spare.scales.as_mut_slice(), Wide::splat(simd, 0.0), 0, u32::MAX);
        for (&(key, values), row) in edges.iter().zip(&mut spare.rows) {
            let goes_on = std::mem::replace(&mut last, key >> StateId::BITS) == key >> StateId::BITS;
            rows += usize::from(!goes_on);
            sum = sum * f64::from(u8::from(goes_on)) + Wide::widen(simd, values);
            sum.store(&mut scales[rows - 1].0);
            *row = rows as u32 - 1;
        }
        for Aligned(scale) in &mut scales[..rows] {
            Wide::load(simd, scale).inverse().store(scale);
        }
        let weights = sheet.weights.iter_mut().zip(&mut sheet.possible);
        for ((&(_, values), &row), (Aligned(weight), possible)) in edges.iter().zip(&spare.rows).zip(weights) {
            let values = Wide::widen(simd, values) * Wide::load(simd, &scales[row as usize].0);
            values.store(weight);
            *possible = values.lanes_above(0.0) as u16;
        }
    }
}

impl<'a> Listing<'a> {
    /// Also asks memory for their values.
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, edges: &Directory<'a>, tile: usize) -> Result<()> {
        self.tile = Some(tile);
        self.edges.clear();
        self.edges.reserve(edges.columns.heads().len());
        for group in 0..edges.tiles.len() {
            for position in edges.having(simd, group, tile) {
                let values = edges.columns.fetch(position, 1 << tile)?.stored_tile(tile);
                self.edges.push((edges.columns.heads()[position].key, values));
            }
        }
        Ok(())
    }
}

impl<'a> Directory<'a> {
    fn new(columns: Columns<'a>) -> Self {
        let mut tiles = vec![[0; GROUP]; columns.heads().len().div_ceil(GROUP)];
        tiles.as_flattened_mut().iter_mut().zip(columns.heads()).for_each(|(tiles, head)| *tiles = head.tiles);
        Self { columns, tiles }
    }

    /// Of one group of columns, the positions of those that have `tile`.
    #[inline(always)]
    fn having<S: Simd>(&self, simd: S, group: usize, tile: usize) -> impl Iterator<Item = usize> {
        let (bit, mut found) = (u64x8::splat(simd, 1 << tile), 0);
        for (place, tiles) in self.tiles[group].as_chunks::<8>().0.iter().enumerate() {
            found |= (u64x8::from_slice(simd, tiles) & bit).simd_eq(bit).to_bitmask() << (8 * place);
        }
        each_tile(found).map(move |place| group * GROUP + place)
    }
}
