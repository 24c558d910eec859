//! Products of a chain's moves, by which a watcher that slept catches up in one step.

use super::masses::Masses;
use crate::{Edge, Layer};

/// Past either of these, it is time to wake every sleeper and start afresh.
const MOST_LEGS: usize = 4096;
const MOST_BYTES: usize = 4 << 20;

/// A layer at which someone fell asleep: the number of the leg that starts there.
pub type Mark = usize;

/// The chain is cut into legs at the marks. A leg that has been crossed is extended to the present, as in a union-find
/// with path compression, so a crossing takes few products however many marks it passes.
#[derive(Default)]
pub struct Bridges {
    legs: Vec<Leg>,
    /// From the latest mark to the present, unless they are the same layer.
    open: Option<Masses>,
    bytes: usize,
    path: Vec<Mark>,
}

struct Leg {
    /// A column for each state at its start.
    product: Masses,
    end: Mark,
}

impl Bridges {
    pub fn advance(&mut self, layer: Layer) {
        if let Some(open) = &mut self.open {
            return open.carry(layer.edges.iter().copied());
        }
        let open = self.open.insert(Masses::default());
        layer.edges.iter().for_each(|edge| open.set(edge.to as usize, edge.from as usize, edge.p));
    }

    /// Marks the present layer.
    pub fn mark(&mut self) -> Mark {
        if let Some(product) = self.open.take() {
            self.bytes += product.bytes();
            self.legs.push(Leg { product, end: self.legs.len() + 1 });
        }
        self.legs.len()
    }

    /// The edges from a mark to the present layer, unless it is that layer.
    pub fn cross(&mut self, mark: Mark) -> Option<impl Iterator<Item = Edge>> {
        let (present, mut leg) = (self.mark(), mark);
        while self.legs.get(leg)?.end < present {
            self.path.push(leg);
            leg = self.legs[leg].end;
        }
        while let Some(earlier) = self.path.pop() {
            let (before, after) = self.legs.split_at_mut(leg);
            before[earlier].product.carry(edges_of(&after[0].product));
            before[earlier].end = present;
            leg = earlier;
        }
        Some(edges_of(&self.legs[mark].product))
    }

    pub fn is_full(&self) -> bool {
        self.legs.len() > MOST_LEGS || self.bytes > MOST_BYTES
    }

    /// Forgets every mark.
    pub fn clear(&mut self) {
        self.legs.clear();
        (self.open, self.bytes) = (None, 0);
    }

    pub fn bytes(&self) -> usize {
        self.legs.iter().map(|leg| &leg.product).chain(&self.open).map(Masses::bytes).sum()
    }
}

fn edges_of(product: &Masses) -> impl Iterator<Item = Edge> {
    (0..product.width() as u32).flat_map(|from| {
        let possible = (0..).zip(product.column(from as usize)).filter(|&(_, p)| p > 0.0);
        possible.map(move |(to, p)| Edge { from, to, p })
    })
}
