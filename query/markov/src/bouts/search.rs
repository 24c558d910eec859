//! The paths on which a pattern has yet to match.

use std::sync::Arc;

use markhive_automata::Table;
use rustc_hash::FxHashMap;

use super::masses::carry;
use crate::Layer;

/// Less mass than this is dropped, long before it could slow arithmetic down.
const FLOOR: f64 = 1e-30;

/// The mass on each pair of a table's node and a state of the last layer.
#[derive(Clone)]
pub struct Search {
    table: Arc<Table>,
    /// Only those that hold any.
    nodes: Vec<u32>,
    /// By node, then by state.
    masses: Vec<f64>,
    states: usize,
    nodes_before: Vec<u32>,
    masses_before: Vec<f64>,
    places: FxHashMap<u32, usize>,
    moved: Vec<f64>,
}

impl Search {
    pub fn new(table: Arc<Table>) -> Self {
        let (nodes, places) = (vec![table.midway()], FxHashMap::default());
        let (nodes_before, masses_before, moved) = Default::default();
        Self { table, nodes, masses: vec![1.0], states: 1, nodes_before, masses_before, places, moved }
    }

    pub fn push(&mut self, layer: Layer) {
        std::mem::swap(&mut self.nodes, &mut self.nodes_before);
        std::mem::swap(&mut self.masses, &mut self.masses_before);
        self.nodes.clear();
        self.masses.clear();
        self.places.clear();
        let states_before = std::mem::replace(&mut self.states, layer.letters.len());
        if layer.edges.is_empty() {
            let scale = self.masses_before.iter().sum::<f64>() / layer.marginal.iter().sum::<f64>();
            self.moved.clear();
            self.moved.extend(layer.marginal.iter().map(|p| p * scale));
            return self.read(if layer.starts_run { self.table.start() } else { self.table.midway() }, layer);
        }
        for place in 0..self.nodes_before.len() {
            carry(&self.masses_before[place * states_before..], layer, &mut self.moved);
            self.read(self.nodes_before[place], layer);
        }
    }

    /// Sends the mass that has moved from `node` to the nodes that its new states lead to.
    fn read(&mut self, node: u32, layer: Layer) {
        for (state, &mass) in self.moved.iter().enumerate().filter(|&(_, &mass)| mass > FLOOR) {
            let next = self.table.next(node, self.table.class_of(layer.letters[state]));
            let place = *self.places.entry(next).or_insert_with(|| {
                self.nodes.push(next);
                self.masses.resize(self.nodes.len() * self.states, 0.0);
                self.nodes.len() - 1
            });
            self.masses[place * self.states + state] += mass;
        }
    }

    /// Moves the mass on which a match ends at the last layer into `matched`, by state. Gives the mass that is left.
    pub(super) fn take_matches(&mut self, ends_run: bool, matched: &mut Vec<f64>) -> f64 {
        matched.resize(self.states, 0.0);
        for (&node, masses) in self.nodes.iter().zip(self.masses.chunks_exact_mut(self.states)) {
            if self.table.accepts(node, ends_run) {
                matched.iter_mut().zip(masses).for_each(|(sum, mass)| *sum += std::mem::take(mass));
            }
        }
        self.masses.iter().sum()
    }

    pub fn bytes(&self) -> usize {
        (self.masses.capacity() + self.masses_before.capacity() + 3 * self.nodes.capacity()) * size_of::<f64>()
    }
}
