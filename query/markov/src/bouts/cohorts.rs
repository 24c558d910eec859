//! Paths that keep to one side of a set, told apart by when they began to.

use markhive_types::chain::StateId;

use super::masses::Masses;
use crate::{Edge, Layer};

/// Each cohort has a tag, and a column of masses. The oldest comes first.
pub struct Cohorts<Tag> {
    tags: Vec<Tag>,
    masses: Masses,
}

impl<Tag> Default for Cohorts<Tag> {
    fn default() -> Self {
        Self { tags: Vec::new(), masses: Masses::default() }
    }
}

impl<Tag> Cohorts<Tag> {
    pub fn tags(&self) -> &[Tag] {
        &self.tags
    }

    /// Starts a cohort with some states' masses, unless they are all zero.
    pub fn add(&mut self, tag: Tag, masses: impl IntoIterator<Item = (usize, f64)>) {
        let mut masses = masses.into_iter().filter(|&(_, mass)| mass > 0.0).peekable();
        if masses.peek().is_some() {
            masses.for_each(|(state, mass)| self.masses.set(state, self.tags.len(), mass));
            self.tags.push(tag);
        }
    }

    /// Moves on to `layer`. What reaches another letter than `side` goes to `leave`, and is gone.
    pub fn advance(&mut self, layer: Layer, side: StateId, mut leave: impl FnMut(&Tag, f64)) {
        if self.tags.is_empty() {
            return;
        }
        let exit = layer.letters.len();
        let diverted = |&edge: &Edge| match layer.letters[edge.to as usize] == side {
            true => edge,
            false => Edge { to: exit as u32, ..edge },
        };
        self.masses.carry(layer.edges.iter().map(diverted));
        self.in_state(exit).for_each(|(tag, mass)| leave(tag, mass));
        self.masses.row_mut(exit).clear();
    }

    pub fn in_state(&self, state: usize) -> impl Iterator<Item = (&Tag, f64)> {
        self.tags.iter().zip(self.masses.row(state).iter().copied())
    }

    pub fn totals(&self) -> impl Iterator<Item = (&Tag, f64)> {
        self.tags.iter().enumerate().map(|(column, tag)| (tag, self.masses.column(column).sum()))
    }

    /// Drops the oldest cohorts while each holds no more than `floor`.
    pub fn retire(&mut self, floor: f64) -> std::vec::Drain<'_, Tag> {
        let count = self.masses.trim(self.tags.len(), floor);
        self.tags.drain(..count)
    }

    pub fn bytes(&self) -> usize {
        self.tags.capacity() * size_of::<Tag>() + self.masses.bytes()
    }
}
