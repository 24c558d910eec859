//! Mass on pairs of a cell and a node, kept only for the cells that hold any.

use std::ops::Range;

use markhive_types::Result;

use super::strip::leaving;
use crate::Edge;

/// One cell's mass on consecutive nodes.
#[derive(Clone)]
pub(super) struct Band {
    pub cell: usize,
    pub nodes: Range<usize>,
    /// Where its values start.
    start: usize,
}

#[derive(Clone, Default)]
pub(super) struct Bands {
    pub list: Vec<Band>,
    values: Vec<f64>,
}

impl Bands {
    pub fn clear(&mut self) {
        self.list.clear();
        self.values.clear();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.list.as_slice()) + size_of_val(self.values.as_slice())
    }

    #[inline]
    pub fn values(&self, band: &Band) -> &[f64] {
        &self.values[band.start..][..band.nodes.len()]
    }

    pub fn mass(&self, band: &Band, node: usize) -> f64 {
        if band.nodes.contains(&node) { self.values(band)[node - band.nodes.start] } else { 0.0 }
    }

    #[inline]
    pub fn push(&mut self, cell: usize, first_node: usize, values: impl Iterator<Item = f64>) {
        let start = self.values.len();
        self.values.extend(values);
        self.list.push(Band { cell, nodes: first_node..first_node + self.values.len() - start, start });
    }
}

/// One party's moves, in cells that have already taken those of the parties before it.
pub(super) struct Turn<'a> {
    pub edges: &'a [Edge],
    /// How many states it had, and how many it has now.
    pub states: [usize; 2],
    /// The number of combinations of the later parties' states.
    pub later: usize,
}

#[derive(Default)]
pub(super) struct Mover {
    /// By cell, the number of its band plus 1. All are 0 between moves.
    slots: Vec<u32>,
    /// From a band, to a band, and with what share.
    transfers: Vec<(u32, u32, f64)>,
    moved: Bands,
}

impl Mover {
    /// `afford` is asked before so many bytes are taken.
    pub fn apply(&mut self, bands: &mut Bands, turn: Turn, afford: impl Fn(usize) -> Result<()>) -> Result<()> {
        let Self { slots, transfers, moved } = self;
        let (Turn { edges, states: [before, now], later }, mut end) = (turn, 0);
        let earlier = bands.list.iter().map(|band| band.cell).max().unwrap_or(0) / (before * later) + 1;
        let cells = earlier.saturating_mul(now * later);
        let most_transfers = bands.list.len().saturating_mul(now).min((earlier * later).saturating_mul(edges.len()));
        afford(cells.saturating_mul(size_of::<Band>()).saturating_add(most_transfers.saturating_mul(16)))?;
        slots.resize(slots.len().max(cells), 0);
        transfers.clear();
        moved.clear();
        for (source, band) in (0..).zip(&bands.list) {
            let (own, rest) = (band.cell as u32 / later as u32, band.cell as u32 % later as u32);
            let first = (own / before as u32) as usize * now * later + rest as usize;
            for edge in leaving(edges, own % before as u32) {
                let cell = first + edge.to as usize * later;
                if slots[cell] == 0 {
                    moved.list.push(Band { cell, ..band.clone() });
                    slots[cell] = moved.list.len() as u32;
                }
                let nodes = &mut moved.list[slots[cell] as usize - 1].nodes;
                *nodes = nodes.start.min(band.nodes.start)..nodes.end.max(band.nodes.end);
                transfers.push((source, slots[cell] - 1, edge.p));
            }
        }
        for band in &mut moved.list {
            (slots[band.cell], band.start) = (0, end);
            end += band.nodes.len();
        }
        afford(end * size_of::<f64>())?;
        moved.values.resize(end, 0.0);
        for &(source, target, share) in transfers.iter() {
            let (source, target) = (&bands.list[source as usize], &moved.list[target as usize]);
            let sums = &mut moved.values[target.start + (source.nodes.start - target.nodes.start)..];
            sums.iter_mut().zip(bands.values(source)).for_each(|(sum, mass)| *sum += share * mass);
        }
        std::mem::swap(bands, moved);
        Ok(())
    }
}
