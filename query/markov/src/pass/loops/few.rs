//! A loop with only a few pairs, whose mass stays in registers for a whole stretch of tiles.
//!
//! Each step waits on the one before, so what counts is how little else there is to do. Meanwhile memory brings in the
//! same columns of the next block.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use markhive_types::Result;
use markhive_types::chain::{Column, TILE};

use super::graph::Graph;
use crate::pass::NEGLIGIBLE;
use crate::pass::edges::{Edge, RowId};
use crate::pass::wide::{Aligned, Values, Wide};

pub const MOST_PAIRS: usize = 7;
/// How many tiles ahead to ask memory for.
const AHEAD: usize = 8;

/// An edge out of a pair's state.
struct Term<'a> {
    factor: f64,
    column: Column<'a>,
}

/// The edges out of each pair.
pub struct Few<'a> {
    terms: Vec<Term<'a>>,
    rows: Vec<Range<usize>>,
    /// By the pair that it leaves and the pair that it reaches, each arc's place in `values`.
    arcs: [[usize; MOST_PAIRS]; MOST_PAIRS],
    /// Zeros, for where there is no arc, and then each term's values in the tile in hand.
    values: Vec<Aligned>,
    /// In a filtered stream, the row whose scale the arcs into each pair take.
    scaled_by: [Option<RowId>; MOST_PAIRS],
}

impl<'a> Few<'a> {
    /// Follows every edge of the block from the graph's pairs, unless that leads to too many. `tile` is the first
    /// that will be computed.
    pub fn of(graph: &mut Graph<'_, 'a>, tile: usize) -> Result<Option<Self>> {
        if graph.pairs.len() > MOST_PAIRS {
            return Ok(None);
        }
        let (mut rows, mut arcs) = (Vec::with_capacity(MOST_PAIRS), [[0; MOST_PAIRS]; MOST_PAIRS]);
        let mut found = Vec::with_capacity(MOST_PAIRS * MOST_PAIRS);
        while rows.len() < graph.pairs.len() {
            let (pair, first) = (rows.len(), found.len());
            let (row, can_leave) = (graph.row(pair), graph.links(pair).next().is_some());
            for edge in graph.edges.row_edges(row).filter(|_| can_leave) {
                let edge = graph.edges.edge(edge);
                found.push(edge);
                for link in graph.links(pair) {
                    match graph.target(link, edge.to) {
                        _ if graph.pairs.len() > MOST_PAIRS => return Ok(None),
                        None => {}
                        Some(to) => arcs[pair][to] = found.len(),
                    }
                }
            }
            rows.push(first..found.len());
        }
        let mut scaled_by = [None; MOST_PAIRS];
        for row in arcs.iter().filter(|_| graph.block.is_filtered) {
            for (to, &arc) in row.iter().enumerate().filter(|&(_, &arc)| arc > 0) {
                scaled_by[to] = Some(graph.scaled_row(&found[arc - 1])?);
            }
        }
        found.iter().for_each(|edge| graph.edges.expect(edge));
        let (columns, soon) =
            (graph.edges.adjacency.columns, if graph.edges.is_cached { 0 } else { ((1 << AHEAD) - 1) << tile });
        let term = |edge: &Edge| Ok(Term { factor: edge.factor, column: columns.fetch(edge.position, soon)? });
        let terms = found.iter().map(term).collect::<Result<Vec<_>>>()?;
        Ok(Some(Self { values: vec![Aligned::default(); terms.len() + 1], terms, rows, arcs, scaled_by }))
    }

    pub fn covers(&self, graph: &Graph) -> bool {
        self.rows.len() == graph.pairs.len()
    }

    /// Carries the live mass and the inflow over `steps`.
    pub fn advance(&mut self, graph: &mut Graph, steps: Range<usize>) {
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
    fn run<S: Simd, const N: usize>(&mut self, simd: S, graph: &mut Graph, steps: Range<usize>) {
        let mut mass = [0.0; N];
        graph.live.drain(..).for_each(|(pair, live)| mass[pair] += live);
        // For the tile in hand and the next: the weights, by the pair that they leave and then the one that they reach,
        // and the inflow, which becomes the mass.
        let (mut one, mut other) =
            (([[[0.0; TILE]; N]; N], [[0.0; TILE]; N]), ([[[0.0; TILE]; N]; N], [[0.0; TILE]; N]));
        let (mut in_hand, mut next) = (&mut one, &mut other);
        let tiles = steps.start / TILE..steps.end.div_ceil(TILE);
        let tiles_left = graph.block.chain.steps.end.div_ceil(TILE) - tiles.start;
        let pace = graph.edges.lookahead.left().div_ceil(tiles_left * N).min(2 * MOST_PAIRS);
        for pair in 0..N {
            self.weigh(simd, graph, pair, tiles.start, &mut in_hand.0[pair], &mut in_hand.1[pair]);
        }
        for tile in tiles.clone() {
            let (weights, histories) = &mut *in_hand;
            let lanes = steps.start.saturating_sub(tile * TILE)..TILE.min(steps.end - tile * TILE);
            // The next tile is weighed a pair at a time between the steps, so that it fills their waits.
            for pair in 0..N {
                for lane in lanes.start.max(pair * TILE / N)..lanes.end.min((pair + 1) * TILE / N).min(TILE) {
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
                graph.edges.lookahead.ask(pace);
                if tile + 1 < tiles.end {
                    self.weigh(simd, graph, pair, tile + 1, &mut next.0[pair], &mut next.1[pair]);
                }
            }
            for pair in 0..N {
                if graph.read_tiles >> tile & 1 == 1 {
                    graph.export(simd, pair, tile, &histories[pair]);
                }
                mass[pair] = if mass[pair].abs() > NEGLIGIBLE { mass[pair] } else { 0.0 };
            }
            std::mem::swap(&mut in_hand, &mut next);
        }
        graph.live.extend(mass.into_iter().enumerate().filter(|&(_, mass)| mass != 0.0));
    }

    #[inline(always)]
    fn weigh<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        graph: &Graph,
        from: usize,
        tile: usize,
        weights: &mut [Values; N],
        inflow: &mut Values,
    ) {
        Wide::load(simd, graph.inflow(from, tile)).store(inflow);
        let (row, mut sum) = (self.rows[from].clone(), Wide::splat(simd, 0.0));
        let terms = &self.terms[row.clone()];
        if !graph.edges.is_cached {
            terms.iter().for_each(|term| term.column.prefetch_after(tile, AHEAD));
        }
        for (term, kept) in terms.iter().zip(&mut self.values[row.start + 1..]) {
            let values = Wide::widen(simd, term.column.tile(tile)) * term.factor;
            values.store(&mut kept.0);
            sum = sum + values;
        }
        let scale = if graph.edges.adjacency.is_scaled() { sum.inverse_near_one() } else { sum.inverse() };
        for (to, weight) in weights.iter_mut().enumerate() {
            let scale = match self.scaled_by[to] {
                Some(row) => Wide::load(simd, graph.edges.known_scale(row, tile)),
                None => scale,
            };
            (Wide::load(simd, &self.values[self.arcs[from][to]].0) * scale).store(weight);
        }
    }
}
