//! The blocks of a lossy stream.
//!
//! A step keeps the probability of each *pair*: its state together with the state before. A step that depends on no
//! other keeps its marginal, as pairs of each state with itself. A pair's *code* is the square root of its probability,
//! in units of epsilon, rounded. So a small probability takes few bits, and has a small error. Pairs of code 0 are
//! pruned, and their sum is kept.
//!
//! Invariant: each step is rounded from the original alone, so no error builds up along a run.

mod approximation;
mod columns;
mod rounding;

use markhive_types::chain::StateId;

pub use rounding::Rounding;

/// Covers the rounding of the original's values to `f32`.
const NOISE: f64 = 1e-6;

#[derive(Clone, Copy, Default)]
struct Code {
    to: StateId,
    from: StateId,
    code: u32,
}

/// The original's probability of `from` and then `to` is within `error` of `p`.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub from: StateId,
    pub to: StateId,
    pub p: f64,
    pub error: f64,
}

/// What is kept of one block.
pub struct LossyBlock {
    epsilon: f64,
    is_independent: bool,
    run_starts: Vec<u16>,
    /// The original's marginal at the step before the block.
    before: Vec<(StateId, f64)>,
    /// By step, then `to`, then `from`.
    codes: Vec<Code>,
    /// Where each step's codes begin, and where the last one's end.
    edges: Vec<u32>,
    /// For each step, at least the sum of what was pruned.
    pruned: Vec<f32>,
}

impl LossyBlock {
    pub fn steps(&self) -> usize {
        self.pruned.len()
    }

    /// Whether each step's pairs are its marginal, even inside a run.
    pub fn is_independent(&self) -> bool {
        self.is_independent
    }

    pub fn starts_run(&self, step: usize) -> bool {
        self.run_starts.binary_search(&(step as u16)).is_ok()
    }

    /// The pairs that were kept, in order of `to` and then `from`. There is at least one.
    #[inline]
    pub fn pairs(&self, step: usize) -> impl Iterator<Item = Pair> {
        let unit = self.epsilon * self.epsilon;
        // A step that was pruned whole keeps a pair all the same, of which nothing is promised.
        let noise = if self.pruned[step] >= 1.0 { 1.0 } else { NOISE };
        let codes = &self.codes[self.edges[step] as usize..self.edges[step + 1] as usize];
        codes.iter().map(move |&Code { to, from, code }| {
            // Midway between the squares of code - 1/2 and code + 1/2.
            let p = (f64::from(code) * f64::from(code) + 0.25) * unit;
            Pair { from, to, p, error: f64::from(code) * unit + noise * p }
        })
    }

    /// At least the probability of all the step's other pairs.
    #[inline]
    pub fn pruned(&self, step: usize) -> f64 {
        self.pruned[step].into()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(self.codes.as_slice()) + size_of_val(self.before.as_slice()) + 10 * self.steps()
    }
}
