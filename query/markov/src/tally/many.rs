//! A step among many pairs, of which only those that hold mass have rows.

use std::{iter, mem};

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
    /// The pairs that the step reaches, each with its mass and its last flow.
    reached: Vec<(Pair, f64, u32)>,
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
        to.follow(from, self.reached.len());
        let mut spilled = 0.0;
        for (row, &(pair, mass, mut next)) in self.reached.iter().enumerate() {
            let flows = self.flows.as_slice();
            let terms = iter::from_fn(move || {
                let flow = flows.get(next as usize)?;
                next = flow.earlier;
                Some((flow.row as usize, flow.p))
            });
            spilled += to.gather(simd, row, table.accepts(pair.node, layer.ends_run), from, terms);
            self.blocks[pair.node as usize] = NONE;
            pairs.push(pair);
            self.masses.push(mass);
        }
        spilled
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
                    reached.push((pair, 0.0, NONE));
                }
                let (_, arrived, last) = &mut reached[*target as usize];
                *arrived += mass * edge.p;
                flows.push(Flow { row, earlier: mem::replace(last, flows.len() as u32), p: edge.p });
            }
        }
    }
}
