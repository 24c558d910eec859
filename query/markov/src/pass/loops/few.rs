//! A loop with only a few pairs, whose mass stays in registers for a whole stretch of tiles.
//!
//! Each step waits on the one before, so what counts is how little else there is to do.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use markhive_types::Result;
use markhive_types::chain::{Column, TILE, each_tile, tiles_of};

use super::graph::{Graph, NOWHERE};
use crate::pass::NEGLIGIBLE;
use crate::pass::edges::{Edges, RowId};
use crate::pass::wide::{Values, Wide};

const MOST_PAIRS: usize = 7;
/// How many tiles ahead to ask memory for.
const AHEAD: usize = 4;

/// An edge out of a pair's state.
struct Term<'a> {
    factor: f64,
    column: Column<'a>,
    /// The pairs that it leads to, as bits.
    targets: u64,
    /// In a filtered stream, the row whose scale it takes.
    scaled_by: Option<RowId>,
}

/// The edges out of each pair.
pub struct Few<'a> {
    terms: Vec<Term<'a>>,
    rows: Vec<Range<usize>>,
}

impl<'a> Few<'a> {
    /// Follows every edge of the block from the graph's pairs, unless that leads to too many.
    pub fn of(graph: &mut Graph<'_, 'a>) -> Result<Option<Self>> {
        if graph.pairs.len() > MOST_PAIRS {
            return Ok(None);
        }
        let mut few = Self { terms: Vec::with_capacity(MOST_PAIRS * MOST_PAIRS), rows: Vec::with_capacity(MOST_PAIRS) };
        let mut found = Vec::with_capacity(MOST_PAIRS * MOST_PAIRS);
        while few.rows.len() < graph.pairs.len() {
            let (pair, first) = (few.rows.len(), found.len());
            let exits = graph.exits(pair);
            for (place, edge) in graph.edges.row_edges(exits.row).enumerate().filter(|_| exits.links > 0) {
                let mut targets = 0;
                for link in 0..exits.links {
                    let to = graph.target(pair, exits, link, place);
                    if graph.pairs.len() > MOST_PAIRS {
                        return Ok(None);
                    }
                    targets |= if to == NOWHERE { 0 } else { 1 << to };
                }
                found.push((edge, targets));
            }
            few.rows.push(first..found.len());
        }
        for (edge, targets) in found {
            let edge = graph.edges.edge(edge);
            let scaled_by = (graph.block.is_filtered && targets != 0).then(|| graph.scaled_row(&edge)).transpose()?;
            let column = graph.edges.adjacency.column(&edge)?;
            few.terms.push(Term { factor: edge.factor, column, targets, scaled_by });
        }
        Ok(Some(few))
    }

    pub fn covers(&self, graph: &Graph) -> bool {
        self.rows.len() == graph.pairs.len()
    }

    /// Carries the live mass and the inflow over `steps`.
    pub fn advance(&self, graph: &mut Graph, steps: Range<usize>) {
        dispatch!(graph.block.level, simd => match self.rows.len() {
            0 => {}
            1 => self.run::<_, 1>(simd, graph, steps),
            2 => self.run::<_, 2>(simd, graph, steps),
            3 => self.run::<_, 3>(simd, graph, steps),
            4 => self.run::<_, 4>(simd, graph, steps),
            5 => self.run::<_, 5>(simd, graph, steps),
            6 => self.run::<_, 6>(simd, graph, steps),
            _ => self.run::<_, MOST_PAIRS>(simd, graph, steps),
        });
    }

    #[inline(always)]
    fn run<S: Simd, const N: usize>(&self, simd: S, graph: &mut Graph, steps: Range<usize>) {
        let mut mass = [0.0; N];
        graph.live.drain(..).for_each(|(pair, live)| mass[pair] += live);
        // By the pair that they leave, then the pair that they reach.
        let mut weights = [[[0.0; TILE]; N]; N];
        let mut histories = [[0.0; TILE]; N];
        for tile in each_tile(tiles_of(&steps)) {
            for from in 0..N {
                self.weigh(simd, graph.edges, from, tile, &mut weights[from]);
                Wide::load(simd, graph.inflow(from, tile)).store(&mut histories[from]);
            }
            for lane in steps.start.saturating_sub(tile * TILE)..TILE.min(steps.end - tile * TILE) {
                let before = mass;
                for to in 0..N {
                    let mut sums = [histories[to][lane], -0.0];
                    for from in 0..N {
                        sums[(from + 1) % 2] += weights[from][to][lane] * before[from];
                    }
                    mass[to] = sums[0] + sums[1];
                    histories[to][lane] = mass[to];
                }
            }
            for pair in 0..N {
                graph.export(simd, pair, tile, &histories[pair]);
                mass[pair] = if mass[pair].abs() > NEGLIGIBLE { mass[pair] } else { 0.0 };
            }
        }
        graph.live.extend(mass.into_iter().enumerate().filter(|&(_, mass)| mass != 0.0));
    }

    #[inline(always)]
    fn weigh<S: Simd, const N: usize>(
        &self,
        simd: S,
        edges: &Edges,
        from: usize,
        tile: usize,
        weights: &mut [Values; N],
    ) {
        let terms = &self.terms[self.rows[from].clone()];
        let mut sum = Wide::splat(simd, 0.0);
        for term in terms {
            term.column.prefetch_after(tile, AHEAD);
            sum = sum + Wide::widen(simd, term.column.tile(tile)) * term.factor;
        }
        let scale = sum.inverse();
        for term in terms {
            for to in each_tile(term.targets) {
                let scale = match term.scaled_by {
                    Some(row) => Wide::load(simd, edges.known_scale(row, tile)),
                    None => scale,
                };
                (Wide::widen(simd, term.column.tile(tile)) * term.factor * scale).store(&mut weights[to]);
            }
        }
    }
}
