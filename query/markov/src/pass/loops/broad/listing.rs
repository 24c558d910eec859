//! A block's edges, and those of them that are possible in a tile. Each is looked into only once a tile has it.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;
use markhive_automata::Filter;
use markhive_types::Result;
use markhive_types::chain::{Column, Columns, Head, StateId, each_tile, edge_key};

use super::table::NOWHERE;
use crate::pass::edges::Adjacency;

/// In a block with more edges, finding those of a tile takes longer than following the mass.
const MOST_EDGES: usize = 4096;
/// How many edges are tested at once.
const GROUP: usize = 64;
/// How many tiles of an edge are asked of memory before they are needed.
pub const AHEAD: usize = 4;

/// An edge between places. It leads [`NOWHERE`] if the loop does not take it, and then counts only in its row's sum.
#[derive(Clone, Copy)]
pub struct Route<'a> {
    pub from: u8,
    pub to: u8,
    pub factor: f64,
    pub column: Column<'a>,
}

/// Some edges, in order of the state that they leave.
#[derive(Clone)]
#[repr(align(64))]
struct Group {
    tiles: [u64; GROUP],
    /// For those that are `known`, the number of the route.
    routes: [u16; GROUP],
    known: u64,
    /// Those that are possible in the tile in hand, and in the one that is expected next.
    in_hand: u64,
    expected: u64,
}

/// Scratch memory that outlives a block.
#[derive(Default)]
pub struct Spare {
    /// For each state, its place in the last block that had it.
    places: Vec<u8>,
    groups: Vec<Group>,
    /// Unless each edge has a column of its own: its key, its column's position and its factor.
    shared: Vec<(u32, usize, f64)>,
}

pub struct Listing<'a> {
    states: &'a [Head],
    columns: Columns<'a>,
    /// The states that the loop can leave, and reach.
    filters: [&'a Filter; 2],
    routes: Vec<Route<'a>>,
    expected: Option<usize>,
}

impl<'a> Listing<'a> {
    /// Lists at least the edges that are possible in `tiles`, unless they are too many.
    pub fn new(
        spare: &mut Spare,
        states: &'a [Head],
        adjacency: Adjacency<'a>,
        filters: [&'a Filter; 2],
        tiles: u64,
    ) -> Option<Self> {
        let (Spare { places, groups, shared }, columns) = (spare, adjacency.columns);
        let empty = Group { tiles: [0; GROUP], routes: [0; GROUP], known: 0, in_hand: 0, expected: 0 };
        groups.clear();
        shared.clear();
        if adjacency.is_scaled() {
            groups
                .resize((columns.heads().len() <= MOST_EDGES).then_some(columns.heads().len())?.div_ceil(GROUP), empty);
            for (group, heads) in groups.iter_mut().zip(columns.heads().chunks(GROUP)) {
                group.tiles.iter_mut().zip(heads).for_each(|(tiles, head)| *tiles = head.tiles);
            }
        } else {
            for head in states.iter().filter(|head| head.tiles_after() & tiles != 0) {
                let listed = adjacency.each_edge(head.state(), |edge| {
                    if shared.len().is_multiple_of(GROUP) {
                        groups.push(empty.clone());
                    }
                    groups[shared.len() / GROUP].tiles[shared.len() % GROUP] = edge.tiles & head.tiles_after();
                    shared.push((edge_key(head.state(), edge.to), edge.position, edge.factor));
                    if shared.len() <= MOST_EDGES { Ok(()) } else { Err(()) }
                });
                listed.ok()?;
            }
        }
        places.resize(places.len().max(usize::from(states.last()?.state()) + 1), 0);
        (0..=u8::MAX).zip(states).for_each(|(place, head)| places[usize::from(head.state())] = place);
        Some(Self { states, columns, filters, routes: Vec::with_capacity(2 * GROUP), expected: None })
    }

    #[inline(always)]
    pub fn place(&self, spare: &Spare, state: StateId) -> Option<u8> {
        let place = *spare.places.get(usize::from(state))?;
        (self.states.get(usize::from(place))?.state() == state).then_some(place)
    }

    /// Takes a tile in hand, and asks memory for the one that is likely to be `next`.
    #[inline(always)]
    pub fn turn_to<S: Simd>(&mut self, simd: S, spare: &mut Spare, tile: usize, next: Option<usize>) -> Result<()> {
        if self.expected != Some(tile) {
            self.expect(simd, spare, tile, false)?;
        }
        spare.groups.iter_mut().for_each(|group| group.in_hand = group.expected);
        self.expected = next;
        next.map_or(
            Ok(()),
            #[inline(always)]
            |next| self.expect(simd, spare, next, next == tile + 1),
        )
    }

    /// If the tile `follows` the one in hand, the edges that both have are asked for as they are read.
    #[inline(always)]
    fn expect<S: Simd>(&mut self, simd: S, spare: &mut Spare, tile: usize, follows: bool) -> Result<()> {
        for number in 0..spare.groups.len() {
            let group = &mut spare.groups[number];
            group.expected = having(simd, &group.tiles, tile);
            let (new, unknown) =
                (group.expected & !(group.in_hand * u64::from(follows)), group.expected & !group.known);
            group.known |= unknown;
            for edge in each_tile(unknown) {
                spare.groups[number].routes[edge] = self.routes.len() as u16;
                let route = self.route(spare, number * GROUP + edge)?;
                self.routes.push(route);
            }
            // What is needed at once is asked for first.
            for edge in each_tile(new * u64::from(!follows)) {
                self.routes[usize::from(spare.groups[number].routes[edge])].column.prefetch_from::<1>(tile);
            }
            for edge in each_tile(new) {
                self.routes[usize::from(spare.groups[number].routes[edge])].column.prefetch_from::<AHEAD>(tile);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn route(&self, spare: &Spare, edge: usize) -> Result<Route<'a>> {
        let own = || (self.columns.heads()[edge].key, edge, 1.0);
        let (key, position, factor) = spare.shared.get(edge).copied().unwrap_or_else(own);
        let (from, to) = ((key >> StateId::BITS) as StateId, key as StateId);
        let is_taken = self.filters[0].contains(from) && self.filters[1].contains(to);
        let [from, to] = [from, to].map(|state| self.place(spare, state).unwrap_or(NOWHERE));
        Ok(Route { from, to: if is_taken { to } else { NOWHERE }, factor, column: self.columns.column(position)? })
    }

    /// At least as many as the tile in hand has.
    pub fn count(&self) -> usize {
        self.routes.len()
    }

    /// Visits the routes of the tile in hand, in order of the place that they leave.
    #[inline(always)]
    pub fn each_route(&self, spare: &Spare, mut visit: impl FnMut(&Route<'a>)) {
        for group in &spare.groups {
            for edge in each_tile(group.in_hand) {
                visit(&self.routes[usize::from(group.routes[edge])]);
            }
        }
    }
}

/// A bit for each of a group's sets of tiles that has `tile`.
#[inline(always)]
fn having<S: Simd>(simd: S, group: &[u64; GROUP], tile: usize) -> u64 {
    let (bit, mut found) = (u64x8::splat(simd, 1 << tile), 0);
    for (number, tiles) in group.as_chunks::<8>().0.iter().enumerate() {
        found |= (u64x8::from_slice(simd, tiles) & bit).simd_eq(bit).to_bitmask() << (8 * number);
    }
    found
}
