//! A step among many pairs, of which only those that hold mass have rows.

use std::mem;

use fearless_simd::Simd;
use markhive_automata::Table;

use super::bands::Bands;
use super::{NEGLIGIBLE, Pair};
use crate::Layer;

const NONE: u32 = u32::MAX;

/// One of the ways into a pair.
#[derive(Clone, Copy)]
struct Flow {
    row: u32,
    /// The flow before it into the same pair.
    earlier: u32,
    p: f64,
}

/// Here a pair's state is a position in the layer.
#[derive(Clone, Default)]
pub struct Many {
    /// For each pair, at least its mass.
    pub masses: Vec<f64>,
    /// The pairs that the step reaches, each with its mass, its last flow and the number of its flows.
    reached: Vec<(Pair, f64, u32, usize)>,
    flows: Vec<Flow>,
    /// For each node that the step reaches, where its states begin in `rows`.
    blocks: Vec<u32>,
    rows: Vec<u32>,
    /// Where each state's edges begin, and then where the last end.
    bounds: Vec<usize>,
}

impl Many {
    pub fn bytes(&self) -> usize {
        size_of_val(self.flows.as_slice()) + size_of_val(self.rows.as_slice()) + size_of_val(self.blocks.as_slice())
    }

    /// Replaces the pairs, and returns the mass that leaves the window.
    #[inline(always)]
    pub fn step<S: Simd>(
        &mut self,
        simd: S,
        table: &Table,
        pairs: &mut Vec<Pair>,
        layer: Layer,
        from: &Bands,
        to: &mut Bands,
    ) -> f64 {
        self.find_flows(table, pairs, layer);
        pairs.clear();
        self.masses.clear();
        for &(pair, mass, ..) in &self.reached {
            self.blocks[pair.node as usize] = NONE;
            pairs.push(pair);
            self.masses.push(mass);
        }
        let flows = self.flows.as_slice();
        let rows = self.reached.iter().map(|&(pair, _, mut next, count)| {
            let term = move |_| {
                let flow = flows[next as usize];
                next = flow.earlier;
                (flow.row as usize, flow.p)
            };
            (table.accepts(pair.node, layer.ends_run), (0..count).map(term))
        });
        to.gather(simd, from, rows)
    }

    fn find_flows(&mut self, table: &Table, pairs: &[Pair], layer: Layer) {
        let Self { masses, reached, flows, blocks, rows, bounds } = self;
        reached.clear();
        flows.clear();
        rows.clear();
        blocks.resize(table.nodes(), NONE);
        bounds.clear();
        bounds.resize(layer.edges.last().map_or(0, |edge| edge.from as usize) + 2, 0);
        (1..).zip(layer.edges).for_each(|(end, edge)| bounds[edge.from as usize + 1] = end);
        (1..bounds.len()).for_each(|state| bounds[state] = bounds[state].max(bounds[state - 1]));
        for (row, (pair, &mass)) in (0..).zip(pairs.iter().zip(&*masses)) {
            let Some(&[first, end]) = bounds.get(pair.state as usize..).and_then(<[_]>::first_chunk) else { continue };
            for edge in layer.edges[first..end].iter().filter(|edge| mass * edge.p > NEGLIGIBLE) {
                let pair = Pair::after(table, pair.node, layer.letters[edge.to as usize], edge.to);
                let block = &mut blocks[pair.node as usize];
                if *block == NONE {
                    *block = rows.len() as u32;
                    rows.resize(rows.len() + layer.letters.len(), NONE);
                }
                let target = &mut rows[*block as usize + edge.to as usize];
                if *target == NONE {
                    *target = reached.len() as u32;
                    reached.push((pair, 0.0, NONE, 0));
                }
                let (_, arrived, last, count) = &mut reached[*target as usize];
                (*arrived, *count) = (*arrived + mass * edge.p, *count + 1);
                flows.push(Flow { row, earlier: mem::replace(last, flows.len() as u32), p: edge.p });
            }
        }
    }
}
