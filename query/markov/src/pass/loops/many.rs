//! A loop with many pairs, of which each tile takes only those that its mass can reach there.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use markhive_types::Result;
use markhive_types::chain::TILE;

use super::graph::Graph;
use super::sheet::{Arc, Sheet};
use crate::pass::edges::RowId;
use crate::pass::wide::{Aligned, Wide};

/// The tiles that are asked of memory, from the one in hand on.
const SOON: u64 = 0b101;

/// Scratch memory for the tile in hand.
#[derive(Default)]
pub struct Many {
    /// For each row, the last round in which it was listed, and where it is in `edges`.
    rows: Vec<(u64, Range<usize>)>,
    /// The edges of those rows that are possible in the tile, by number. It only grows, and `listed` are in use.
    edges: Vec<u32>,
    listed: usize,
    row_ends: Vec<usize>,
}

impl Many {
    /// Carries the live mass and the inflow over `steps`, which lie in one tile.
    pub fn advance(&mut self, sheet: &mut Sheet, graph: &mut Graph, steps: Range<usize>) -> Result<()> {
        let tile = steps.start / TILE;
        self.listed = 0;
        self.row_ends.clear();
        dispatch!(graph.block.level, simd => {
            sheet.enter(graph, &steps);
            self.connect(sheet, graph, tile)?;
            self.weigh(simd, sheet, graph, tile)?;
            sheet.finish(simd, graph, steps);
            Ok(())
        })
    }

    /// Adds the pairs that the members can reach within the tile, and the arcs between them all.
    #[inline(always)]
    fn connect(&mut self, sheet: &mut Sheet, graph: &mut Graph, tile: usize) -> Result<()> {
        let (mut from, mut distance, mut distance_ends) = (0, 0, sheet.members.len());
        while from < sheet.members.len() && distance < TILE {
            let pair = sheet.members[from];
            for link in graph.links(pair) {
                let row = graph.row(pair);
                for weight in self.list(sheet.round, graph, row, tile)? {
                    if let Some(to) = graph.target(link, graph.edges.edge(self.edges[weight] as usize).to) {
                        let arc = Arc::new(from, sheet.member(to), weight);
                        sheet.arcs.push(arc);
                    }
                }
            }
            let own = self.edges.len() * size_of::<Aligned>() + size_of_val(sheet.arcs.as_slice());
            graph.lanes.afford(graph.bytes() + own)?;
            from += 1;
            if from == distance_ends {
                (distance, distance_ends) = (distance + 1, sheet.members.len());
            }
        }
        Ok(())
    }

    /// Lists the row's edges that are possible in the tile. Their values come from memory while the rest are found.
    #[inline(always)]
    fn list(&mut self, round: u64, graph: &Graph, row: RowId, tile: usize) -> Result<Range<usize>> {
        if self.rows.len() <= row {
            self.rows.resize(2 * row + 1, (0, 0..0));
        }
        if self.rows[row].0 == round {
            return Ok(self.rows[row].1.clone());
        }
        let (edges, first) = (graph.edges.row_slice(row), self.listed);
        if self.edges.len() <= first + edges.len() {
            self.edges.resize(first + edges.len() + 1, 0);
        }
        // Without a branch, since which edges are possible is hard to predict.
        let mut end = first;
        for (number, edge) in graph.edges.row_edges(row).zip(edges) {
            self.edges[end] = number as u32;
            end += (edge.tiles >> tile & 1) as usize;
        }
        for &number in &self.edges[first..end] {
            graph.edges.adjacency.columns.fetch(graph.edges.edge(number as usize).position, SOON << tile)?;
        }
        self.row_ends.push(end);
        (self.listed, self.rows[row]) = (end, (round, first..end));
        Ok(first..end)
    }

    /// Reads the listed edges, and scales each row to sum to 1.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S, sheet: &mut Sheet, graph: &mut Graph, tile: usize) -> Result<()> {
        sheet.make_room(self.listed);
        let mut first = 0;
        for &end in &self.row_ends {
            let (edges, weights) = (&self.edges[first..end], &mut sheet.weights[first..end]);
            let mut sum = Wide::splat(simd, 0.0);
            for ((&number, weight), possible) in edges.iter().zip(&mut *weights).zip(&mut sheet.possible[first..end]) {
                let edge = graph.edges.edge(number as usize);
                let values = Wide::widen(simd, graph.edges.adjacency.column(&edge)?.stored_tile(tile)) * edge.factor;
                values.store(&mut weight.0);
                (*possible, sum) = (values.lanes_above(0.0) as u16, sum + values);
            }
            if graph.block.is_filtered {
                for (&number, Aligned(weight)) in edges.iter().zip(weights) {
                    let scaled_by = graph.scaled_row(&graph.edges.edge(number as usize))?;
                    (Wide::load(simd, weight) * Wide::load(simd, graph.edges.known_scale(scaled_by, tile)))
                        .store(weight);
                }
            } else {
                let scale = sum.inverse();
                for Aligned(weight) in weights {
                    (Wide::load(simd, weight) * scale).store(weight);
                }
            }
            first = end;
        }
        Ok(())
    }
}
