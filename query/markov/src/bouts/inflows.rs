//! A layer's edges, by the state that they lead to.

use crate::{Edge, Layer};

#[derive(Default)]
pub struct Inflows {
    all: Vec<Edge>,
    /// Where each state's edges begin, and then where the last end.
    bounds: Vec<usize>,
}

impl Inflows {
    /// A layer that starts a run is entered from one state.
    pub fn list(&mut self, layer: Layer) {
        self.all.clear();
        self.bounds.clear();
        if layer.starts_run {
            self.all.extend((0..).zip(layer.marginal).map(|(to, &p)| Edge { from: 0, to, p }));
            return self.bounds.extend(0..=self.all.len());
        }
        self.bounds.resize(layer.letters.len() + 1, 0);
        self.all.extend(layer.edges);
        let (all, bounds) = (&mut self.all[..], &mut self.bounds[..]);
        layer.edges.iter().for_each(|edge| bounds[edge.to as usize] += 1);
        (1..bounds.len()).for_each(|state| bounds[state] += bounds[state - 1]);
        for edge in layer.edges {
            let place = &mut bounds[edge.to as usize];
            *place -= 1;
            all[*place] = *edge;
        }
    }

    pub fn states(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn all(&self) -> &[Edge] {
        &self.all
    }

    /// How many edges lead to each state.
    pub fn degrees(&self) -> impl Iterator<Item = u32> {
        self.bounds.windows(2).map(|pair| (pair[1] - pair[0]) as u32)
    }

    #[inline]
    pub fn to(&self, state: usize) -> &[Edge] {
        &self.all[self.bounds[state]..self.bounds[state + 1]]
    }
}
