//! Goes down a table's ranking, and gives each alternative what the other keys put above it.
//!
//! What one key puts above a position stays the same from one of its alternatives to the next. So the ranking is halved
//! again and again, and a key is applied once to each largest part that such a stretch covers. Nothing is ever divided
//! out, which would be unstable.

use std::ops::Range;

use markhive_types::Result;

use super::{Alternative, UncertainTable};

/// The log of the probability that the k highest reach past the part of the ranking that is swept.
const LOG_MISSED: f64 = -28.0;

/// Whether an alternative counts as above a later one of the same value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ties {
    Broken,
    Shared,
}

/// What is known of the keys that have been applied.
pub trait Rivals {
    type State: Clone;

    /// Applies a key that has one of the alternatives at the positions `above`, or with probability `otherwise` none.
    fn apply(&mut self, state: &mut Self::State, above: &[usize], otherwise: f64) -> Result<()>;
    /// Whether to go on towards these positions.
    fn matters(&self, state: &Self::State, positions: &Range<usize>) -> bool;
    /// All keys but that of the alternative at `position` have been applied.
    fn arrive(&mut self, state: &Self::State, position: usize) -> Result<()>;
}

/// Positions that have the same alternatives of one key above them.
#[derive(Clone)]
struct Stretch {
    positions: Range<usize>,
    /// In `Sweep::by_key`.
    above: Range<usize>,
}

pub struct Sweep {
    /// The alternatives that may be among the k highest, by falling value.
    pub ranked: Vec<Alternative>,
    /// Their positions, by key and then rising.
    by_key: Vec<usize>,
    stretches: Vec<Stretch>,
}

impl Sweep {
    pub fn new(table: &UncertainTable, k: usize, ties: Ties) -> Self {
        let mut ranked = table.ranked();
        let past = |ranked: &[Alternative], position: usize| match ties {
            Ties::Broken => position + 1,
            Ties::Shared => ranked.partition_point(|each| each.value >= ranked[position].value),
        };
        // Chernoff's bound on fewer than k being present, where `expected` are on average.
        let mut expected = 0.0;
        let last = ranked.iter().position(|each| {
            expected += each.p;
            expected > k as f64 && -(expected - k as f64).powi(2) / (2.0 * expected) < LOG_MISSED
        });
        ranked.truncate(last.map_or(ranked.len(), |last| past(&ranked, last)));

        let mut by_key: Vec<_> = (0..ranked.len()).collect();
        by_key.sort_by_key(|&position| ranked[position].key);
        let (mut stretches, mut first) = (Vec::new(), 0);
        for own in by_key.chunk_by(|&a, &b| ranked[a].key == ranked[b].key) {
            for (index, &position) in own.iter().enumerate() {
                let (start, end) = (past(&ranked, position), ranked.len());
                let around_next = match own.get(index + 1) {
                    Some(&next) => [start..next, next + 1..past(&ranked, next)],
                    None => [start..end, end..end],
                };
                let parts = around_next.into_iter().filter(|positions| !positions.is_empty());
                stretches.extend(parts.map(|positions| Stretch { positions, above: first..first + index + 1 }));
            }
            first += own.len();
        }
        Self { ranked, by_key, stretches }
    }

    /// Arrives at each position in turn, starting from the state of no keys.
    pub fn run<R: Rivals>(&self, rivals: &mut R, state: R::State) -> Result<()> {
        self.descend(rivals, state, 0..self.ranked.len(), &self.stretches)
    }

    fn descend<R: Rivals>(
        &self,
        rivals: &mut R,
        mut state: R::State,
        positions: Range<usize>,
        stretches: &[Stretch],
    ) -> Result<()> {
        if positions.is_empty() || !rivals.matters(&state, &positions) {
            return Ok(());
        }
        let mut partial = Vec::new();
        for stretch in stretches {
            let Range { start, end } = stretch.positions;
            if start <= positions.start && positions.end <= end {
                let above = &self.by_key[stretch.above.clone()];
                rivals.apply(&mut state, above, self.ranked[above[above.len() - 1]].below)?;
            } else if start < positions.end && positions.start < end {
                partial.push(stretch.clone());
            }
        }
        if positions.len() == 1 {
            return rivals.arrive(&state, positions.start);
        }
        let middle = positions.start.midpoint(positions.end);
        self.descend(rivals, state.clone(), positions.start..middle, &partial)?;
        self.descend(rivals, state, middle..positions.end, &partial)
    }
}
