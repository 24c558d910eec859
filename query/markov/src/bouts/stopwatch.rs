//! Joins a bucket's runs into one chain, and starts its clock.
//!
//! Nothing is counted before the clock starts, so the paths that still wait are exactly one more state, which comes
//! last in each layer. Between two runs goes a layer that is in no set, and so ends every bout.

use markhive_types::chain::StateId;

use super::masses::carry;
use super::{Moment, NEGLIGIBLE, Search};
use crate::{Edge, Layer};

/// No stream has a state with this number.
const NOWHERE: StateId = StateId::MAX;

/// Works something out about each of some sets of states, from the chain that a [`Stopwatch`] shows it.
pub trait Audience {
    type Found: Default;

    /// How many sets it can follow at once, among those that are possible at a step, and still suit the cache.
    const SETS_AT_ONCE: usize;

    /// Each set's states must be in order. The bucket has so many steps.
    fn new(sets: &[&[StateId]], steps: u64) -> Self;

    /// Only the first layer starts a run. `started` is the mass in each state whose clock starts at this step, and is
    /// empty if there is none.
    fn push(&mut self, layer: Layer, started: &[f64], moment: Moment);

    fn bytes(&self) -> usize;

    /// In the order of the sets. The default is the answer for a set that is never possible.
    fn finish(self) -> impl Iterator<Item = Self::Found>;
}

/// Feeds an [`Audience`] with one bucket's steps.
#[derive(Default)]
pub struct Stopwatch {
    after: Option<Search>,
    has_read: bool,
    /// The mass whose clock has yet to start.
    waiting: f64,
    /// The mass in each state whose clock starts at this step. Empty if there is none.
    started: Vec<f64>,
    /// That of the last layer that was shown. Empty until some clock starts.
    marginal: Vec<f64>,
    marginal_before: Vec<f64>,
    letters: Vec<StateId>,
    edges: Vec<Edge>,
}

impl Stopwatch {
    /// The clock starts at the first step, or else at the first match of `after`, which has read that step already.
    pub fn new(after: Option<Search>) -> Self {
        Self { after, waiting: 1.0, ..Self::default() }
    }

    pub fn push(&mut self, layer: Layer, moment: Moment, audience: &mut impl Audience) {
        let was_waiting = self.waiting > 0.0;
        if !was_waiting && !layer.starts_run {
            layer.marginal.clone_into(&mut self.marginal);
            return audience.push(Layer { ends_run: false, ..layer }, &[], moment);
        }
        self.start_clocks(layer);
        let is_first = self.marginal.is_empty();
        if is_first && self.started.is_empty() {
            return;
        }
        self.edges.clear();
        if is_first {
            self.marginal.extend(self.started.iter().chain((self.waiting > 0.0).then_some(&self.waiting)));
        } else {
            if layer.starts_run {
                self.show_break(was_waiting, audience);
                spread(0, layer.marginal.iter().copied().enumerate(), &mut self.edges);
            } else {
                self.edges.extend(layer.edges);
            }
            if was_waiting {
                let masses = self.started.iter().copied().enumerate().chain([(layer.letters.len(), self.waiting)]);
                spread(self.marginal.len() - 1, masses, &mut self.edges);
            }
        }
        self.letters.clear();
        self.letters.extend(layer.letters.iter().chain((self.waiting > 0.0).then_some(&NOWHERE)));
        if !is_first {
            self.move_marginal();
        }
        audience.push(self.layer(is_first), &self.started, moment);
    }

    fn start_clocks(&mut self, layer: Layer) {
        self.started.clear();
        if self.waiting == 0.0 {
            return;
        }
        let Some(search) = &mut self.after else {
            self.started.extend(layer.marginal);
            self.waiting = 0.0;
            return;
        };
        if std::mem::replace(&mut self.has_read, true) {
            search.push(layer);
        }
        let left = search.take_matches(layer.ends_run, &mut self.started);
        if self.started.iter().any(|&mass| mass > 0.0) {
            self.waiting = if left > NEGLIGIBLE { left } else { 0.0 };
        } else {
            self.started.clear();
        }
    }

    fn show_break(&mut self, has_waiting: bool, audience: &mut impl Audience) {
        let states = self.marginal.len() as u32;
        let edge = |from| Edge { from, to: u32::from(has_waiting && from + 1 == states), p: 1.0 };
        self.edges.extend((0..states).map(edge));
        self.letters.clear();
        self.letters.resize(1 + usize::from(has_waiting), NOWHERE);
        self.move_marginal();
        audience.push(self.layer(false), &[], Moment::default());
        self.edges.clear();
    }

    fn move_marginal(&mut self) {
        let (before, mut marginal) = (std::mem::take(&mut self.marginal), std::mem::take(&mut self.marginal_before));
        carry(&before, self.layer(false), &mut marginal);
        (self.marginal_before, self.marginal) = (before, marginal);
    }

    fn layer(&self, starts_run: bool) -> Layer<'_> {
        Layer { letters: &self.letters, marginal: &self.marginal, edges: &self.edges, starts_run, ends_run: false }
    }

    pub fn bytes(&self) -> usize {
        self.after.as_ref().map_or(0, Search::bytes)
    }
}

/// Adds edges from one state, in proportion to `masses`.
fn spread(from: usize, masses: impl Iterator<Item = (usize, f64)> + Clone, edges: &mut Vec<Edge>) {
    let total: f64 = masses.clone().map(|(_, mass)| mass).sum();
    let possible = masses.filter(|&(_, mass)| mass > 0.0);
    edges.extend(possible.map(|(to, mass)| Edge { from: from as u32, to: to as u32, p: mass / total }));
}
