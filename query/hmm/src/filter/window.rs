//! The steps that wait for their lag to pass. The oldest one's marginal is the newest belief, carried back.

use std::collections::VecDeque;
use std::mem;

use markhive_types::Result;
use markhive_types::chain::{Matrix, Move, StateId, Step};

use super::link::{Link, Vectors, add_times};
use super::with_states;

/// A smaller marginal is left out. No later step is computed from it, so the loss does not build up.
const LEAST_MARGINAL: f64 = 1e-12;
/// With more states, a square table for each step of the lag takes too much memory.
const MOST_TABLED_STATES: usize = 64;

/// A table costs as much as carrying a belief for each state, and each step needs two.
fn uses_tables(states: usize, lag: usize) -> bool {
    states <= MOST_TABLED_STATES && lag > 2 * states
}

/// The memory of a full window, if all its links are explicit.
pub fn bytes(matrix: &Matrix, lag: usize) -> usize {
    let states = matrix.states();
    let moves: usize = (0..=StateId::MAX).take(states).map(|from| matrix.row(from).len()).sum();
    let table = if uses_tables(states, lag) { states * states } else { 0 };
    lag.saturating_mul(size_of::<Link>() + moves * size_of::<Move>() + (4 * states + table) * size_of::<f64>())
}

pub struct Window {
    lag: usize,
    /// The moves into each waiting step, the oldest first.
    links: VecDeque<Link>,
    spare: Link,
    emitted: usize,
    tables: Option<Tables>,
    carried: Vec<f64>,
    vectors: Vectors,
    marginal: Vec<(StateId, f64)>,
}

impl Window {
    pub fn new(states: usize, lag: usize) -> Self {
        Self {
            lag,
            links: VecDeque::new(),
            spare: Link::default(),
            emitted: 0,
            tables: uses_tables(states, lag).then(|| Tables { states, ..Tables::default() }),
            carried: vec![0.0; states],
            vectors: Vectors::new(states),
            marginal: Vec::new(),
        }
    }

    pub fn spare_link(&mut self) -> Link {
        mem::take(&mut self.spare)
    }

    /// Adds a step with its belief, and emits the one whose lag has now passed.
    pub fn push(&mut self, link: Link, belief: &[f64], emit: &mut impl FnMut(usize, Step) -> Result<()>) -> Result<()> {
        self.links.push_back(link);
        if self.links.len() <= self.lag {
            return Ok(());
        }
        if let Some(tables) = &mut self.tables {
            tables.carry_back(&self.links, belief, &mut self.carried);
        } else {
            self.carried.copy_from_slice(belief);
            for link in self.links.range(1..).rev() {
                link.carry_one_back(&mut self.carried, &mut self.vectors);
            }
        }
        self.emit_oldest(emit)
    }

    /// Emits the steps that are left, given the whole run.
    pub fn finish(mut self, belief: &[f64], emit: &mut impl FnMut(usize, Step) -> Result<()>) -> Result<()> {
        let marginals = carried_back(&self.links, 1, belief.to_vec());
        for marginal in marginals.chunks_exact(belief.len()).rev().take(self.links.len()) {
            self.carried.copy_from_slice(marginal);
            self.emit_oldest(emit)?;
        }
        Ok(())
    }

    fn emit_oldest(&mut self, emit: &mut impl FnMut(usize, Step) -> Result<()>) -> Result<()> {
        self.spare = self.links.pop_front().expect("a step is waiting");
        self.marginal.clear();
        self.marginal.extend(with_states(&self.carried).filter(|&(_, p)| p >= LEAST_MARGINAL));
        self.emitted += 1;
        emit(self.emitted - 1, Step { marginal: &self.marginal, moves: self.spare.step_moves() })
    }
}

/// Distributions over the newest step, followed by the same over each earlier step in turn.
fn carried_back(links: &VecDeque<Link>, width: usize, mut all: Vec<f64>) -> Vec<f64> {
    let size = all.len();
    all.resize(size * links.len().max(1), 0.0);
    for (number, link) in links.iter().skip(1).rev().enumerate() {
        let (now, before) = all[number * size..].split_at_mut(size);
        link.carry_back(width, now, &mut before[..size]);
    }
    all
}

/// Products of links on either side of a pivot step, so that a step's cost does not grow with the lag. When the pivot
/// has left the window, the newest step becomes the next.
#[derive(Default)]
struct Tables {
    states: usize,
    /// For each waiting step up to the pivot, the oldest last: P(its state, given the pivot's), with a row for its own.
    earlier: Vec<f64>,
    /// P(the pivot's state, given the newest), with a row for each newest state.
    later: Vec<f64>,
    next: Vec<f64>,
    pivot: Vec<f64>,
}

impl Tables {
    /// Must be called once for each link that is added to a full window.
    fn carry_back(&mut self, links: &VecDeque<Link>, belief: &[f64], oldest: &mut [f64]) {
        let (states, size) = (self.states, self.states * self.states);
        match links.back().filter(|_| !self.earlier.is_empty()) {
            Some(newest) => {
                self.next.resize(size, 0.0);
                newest.condition(states, &self.later, &mut self.next);
                mem::swap(&mut self.later, &mut self.next);
            }
            None => {
                self.later = (0..size).map(|entry| f64::from(entry / states == entry % states)).collect();
                self.earlier.extend_from_slice(&self.later);
                self.earlier = carried_back(links, states, mem::take(&mut self.earlier));
            }
        }
        self.pivot.clear();
        self.pivot.resize(states, 0.0);
        self.later.chunks_exact(states).zip(belief).for_each(|(row, &p)| add_times(&mut self.pivot, row, p));
        let rest = self.earlier.len() - size;
        for (p, row) in oldest.iter_mut().zip(self.earlier[rest..].chunks_exact(states)) {
            *p = row.iter().zip(&self.pivot).map(|(given, pivot)| given * pivot).sum();
        }
        self.earlier.truncate(rest);
    }
}
