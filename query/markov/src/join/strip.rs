//! One party's layers at consecutive joint steps.

use markhive_types::chain::StateId;

use crate::{Edge, Layer};

/// Layers, with the steps between them summed out.
#[derive(Default)]
pub struct Strip {
    states: Vec<StateId>,
    marginals: Vec<f64>,
    edges: Vec<Edge>,
    /// Where each layer's states and edges end.
    ends: Vec<(usize, usize)>,
    /// The moves from the last layer that was kept to the last that was passed over, if that came later.
    carried: Vec<Edge>,
    spare: Vec<Edge>,
    row: Vec<f64>,
}

impl Strip {
    pub fn clear(&mut self) {
        self.states.clear();
        self.marginals.clear();
        self.edges.clear();
        self.ends.clear();
        self.carried.clear();
    }

    pub fn layers(&self) -> usize {
        self.ends.len()
    }

    pub fn edges(&self) -> usize {
        self.edges.len() + self.carried.len()
    }

    /// Takes the party's next step, which is a joint step. One without edges is independent of the last.
    pub fn keep(&mut self, layer: Layer) {
        if let Some(last) = self.layers().checked_sub(1).filter(|_| layer.edges.is_empty()) {
            for from in 0..self.layer(last).letters.len() as u32 {
                self.edges.extend((0..).zip(layer.marginal).map(|(to, &p)| Edge { from, to, p }));
            }
        }
        self.states.extend_from_slice(layer.letters);
        self.marginals.extend_from_slice(layer.marginal);
        if self.carried.is_empty() {
            self.edges.extend_from_slice(layer.edges);
        } else {
            self.pass_over(layer);
            self.edges.append(&mut self.carried);
        }
        self.ends.push((self.states.len(), self.edges.len()));
    }

    /// Takes the party's next step, which some other party lacks.
    pub fn pass_over(&mut self, layer: Layer) {
        if self.carried.is_empty() {
            return self.carried.extend_from_slice(layer.edges);
        }
        self.spare.clear();
        self.row.resize(layer.letters.len(), 0.0);
        for earlier in self.carried.chunk_by(|a, b| a.from == b.from) {
            for first in earlier {
                for second in leaving(layer.edges, first.to) {
                    self.row[second.to as usize] += first.p * second.p;
                }
            }
            let row = (0..).zip(&mut self.row).map(|(to, p)| Edge { from: earlier[0].from, to, p: std::mem::take(p) });
            self.spare.extend(row.filter(|edge| edge.p >= f64::MIN_POSITIVE));
        }
        std::mem::swap(&mut self.carried, &mut self.spare);
    }

    /// Its `letters` are the party's states. It says nothing of runs.
    #[inline]
    pub(super) fn layer(&self, number: usize) -> Layer<'_> {
        let (start, end) = (number.checked_sub(1).map_or((0, 0), |before| self.ends[before]), self.ends[number]);
        Layer {
            letters: &self.states[start.0..end.0],
            marginal: &self.marginals[start.0..end.0],
            edges: &self.edges[start.1..end.1],
            starts_run: false,
            ends_run: false,
        }
    }
}

#[inline]
pub(super) fn leaving(edges: &[Edge], from: u32) -> impl Iterator<Item = &Edge> {
    edges[edges.partition_point(|edge| edge.from < from)..].iter().take_while(move |edge| edge.from == from)
}
