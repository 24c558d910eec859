//! A product of moves while it grows, tile by tile. Rows are merged as they become alike, so it soon costs little.

use std::mem;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use markhive_types::chain::{BLOCK, TILE};

use super::graph::Graph;
use super::{SpanProduct, TINY, alike};
use crate::pass::wide::{Values, Wide};

/// How many rows are multiplied at once.
const GROUP: usize = 8;
/// Groups times places, which bounds the memory.
const MOST_CELLS: usize = 1 << 16;

type Cell = [f64; GROUP];

pub struct Rows<'g, 'a> {
    graph: &'g Graph<'a>,
    /// The first step whose moves are not yet in the product.
    pub next_step: usize,
    /// Each place that the product starts from, with its row.
    origins: Vec<(usize, usize)>,
    /// The island of each row.
    islands: Vec<usize>,
    /// By group of rows, and then by place.
    groups: Vec<Vec<Cell>>,
    /// All zero between steps.
    spare: Vec<Cell>,
    /// The places, and the arcs with their probabilities, that are possible in the tile in hand.
    members: Vec<usize>,
    arcs: Vec<(u32, u32)>,
    weights: Vec<Values>,
}

impl<'g, 'a> Rows<'g, 'a> {
    /// The product of no moves, with a row for each state that is possible before `step`.
    pub fn before(graph: &'g Graph<'a>, step: usize) -> Option<Self> {
        let origins: Vec<_> = graph.possible_before(step).map(|(place, _)| place).zip(0..).collect();
        let (count, spare) = (origins.len().div_ceil(GROUP), vec![[0.0; GROUP]; graph.islands.len()]);
        let mut groups = (count * spare.len() <= MOST_CELLS).then(|| vec![spare.clone(); count])?;
        origins.iter().for_each(|&(place, row): &(usize, usize)| groups[row / GROUP][place][row % GROUP] = 1.0);
        let islands = origins.iter().map(|&(place, _)| graph.islands[place]).collect();
        let (members, arcs, weights) = Default::default();
        Some(Self { graph, next_step: step, origins, islands, groups, spare, members, arcs, weights })
    }

    pub fn count(&self) -> usize {
        self.islands.len()
    }

    /// Whether no more rows can merge, since each has an island to itself.
    pub fn are_apart(&self) -> bool {
        (1..self.count()).all(|row| !self.islands[..row].contains(&self.islands[row]))
    }

    /// Takes in the moves up to the end of a tile, and returns about how many operations that took.
    pub fn grow(&mut self, level: Level) -> usize {
        let (tile, first_lane) = (self.next_step / TILE, self.next_step % TILE);
        dispatch!(level, simd => {
            self.weigh(simd, tile);
            for group in &mut self.groups {
                for lane in first_lane..TILE {
                    let next = self.spare.as_mut_slice();
                    for (&(from, to), weight) in self.arcs.iter().zip(&self.weights) {
                        let moved = f64x8::from_slice(simd, &group[from as usize]) * weight[lane % TILE];
                        let cell = &mut next[to as usize];
                        (f64x8::from_slice(simd, cell) + moved).store_slice(cell);
                    }
                    self.members.iter().for_each(|&place| group[place] = [0.0; GROUP]);
                    mem::swap(group, &mut self.spare);
                }
            }
        });
        self.next_step = (tile + 1) * TILE;
        let moving = (self.arcs.len() + self.members.len()) * self.groups.len() * TILE;
        let work = moving + 4 * self.arcs.len() + self.graph.arcs.len() + self.count().pow(2);
        self.merge_rows();
        work
    }

    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S, tile: usize) {
        let heads = self.graph.marginals.heads();
        self.members.clear();
        self.members.extend((0..heads.len()).filter(|&place| heads[place].tiles_after() >> tile & 1 == 1));
        self.arcs.clear();
        self.weights.clear();
        for row in self.graph.arcs.chunk_by(|a, b| a.from == b.from) {
            let (first, mut sum) = (self.weights.len(), Wide::splat(simd, 0.0));
            for arc in row.iter().filter(|arc| arc.tiles >> tile & 1 == 1) {
                let (values, mut weight) = (Wide::widen(simd, arc.column.stored_tile(tile)) * arc.factor, [0.0; TILE]);
                values.store(&mut weight);
                sum = sum + values;
                self.arcs.push((arc.from as u32, arc.to as u32));
                self.weights.push(weight);
            }
            if first < self.weights.len() {
                let scale = sum.inverse();
                for weight in &mut self.weights[first..] {
                    (Wide::load(simd, weight) * scale).store(weight);
                }
            }
        }
    }

    fn value(&self, row: usize, place: usize) -> f64 {
        self.groups[row / GROUP][place][row % GROUP]
    }

    fn merge_rows(&mut self) {
        for group in &mut self.groups {
            for &place in &self.members {
                group[place] = group[place].map(|p| if p > TINY { p } else { 0.0 });
            }
        }
        // Rows that differ then do so at the first places that are compared.
        self.members.retain(|&place| self.groups.iter().any(|group| group[place] != [0.0; GROUP]));
        let mut row = 1;
        while row < self.count() {
            let same = |&other: &usize| {
                self.members.iter().all(|&place| alike(self.value(other, place), self.value(row, place)))
            };
            match (0..row).filter(|&other| self.islands[other] == self.islands[row]).find(same) {
                Some(kept) => self.remove(row, kept),
                None => row += 1,
            }
        }
    }

    /// Hands the origins of `row` to the earlier row `kept`, and moves the last row into its place.
    fn remove(&mut self, row: usize, kept: usize) {
        let last = self.count() - 1;
        for &place in &self.members {
            self.groups[row / GROUP][place][row % GROUP] = self.value(last, place);
            self.groups[last / GROUP][place][last % GROUP] = 0.0;
        }
        for (from, to) in [(row, kept), (last, row)] {
            self.origins.iter_mut().filter(|(_, own)| *own == from).for_each(|(_, own)| *own = to);
        }
        self.islands.swap_remove(row);
        self.groups.truncate(last.div_ceil(GROUP));
    }

    /// Once it has grown to the block's end.
    pub fn product(&self) -> SpanProduct {
        debug_assert_eq!(self.next_step, BLOCK);
        let row = |row| {
            let values = self.members.iter().map(|&place| (self.graph.state(place), self.value(row, place)));
            values.filter(|&(_, p)| p > 0.0).collect()
        };
        SpanProduct {
            origins: self.origins.iter().map(|&(place, row)| (self.graph.state(place), row as u16)).collect(),
            rows: (0..self.count()).map(row).collect(),
        }
    }
}
