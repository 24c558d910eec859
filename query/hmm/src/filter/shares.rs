//! A pattern's DFA, followed one step at a time beside a filter.
//!
//! As in a pass over a filtered stream, a pair holds the node's probability *given* the state, and that flows along
//! backward moves. No later reading changes it, so a share that is dropped can never grow.

use markhive_automata::Table;
use markhive_types::chain::{StateId, each_tile};
use serde::{Deserialize, Serialize};

use super::link::{Form, Link};

/// Stands for the node of a path that has matched, once matches are being kept.
const MATCHED: u32 = u32::MAX;
/// Just above the rounding of what is left of 1.
const LEAST_SHARE: f64 = 1e-14;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Share {
    node: u32,
    state: StateId,
    p: f64,
}

pub struct Follower {
    table: Table,
    /// The node that holds whatever the listed shares leave of each state, so that most steps list few.
    idle: u32,
    /// The states that lead out of it.
    leavers: Vec<StateId>,
}

/// Room for a step.
pub struct Sums {
    /// What flows into each state from one node, and from all those listed.
    from_node: Vec<f64>,
    from_all: Vec<f64>,
    reached: Vec<u64>,
    next: Vec<Share>,
}

impl Sums {
    pub fn new(states: usize) -> Self {
        let zeros = vec![0.0; states];
        Self { from_node: zeros.clone(), from_all: zeros, reached: vec![0; states.div_ceil(64)], next: Vec::new() }
    }
}

impl Follower {
    pub fn new(table: Table) -> Self {
        let mut sizes = vec![0; table.classes()];
        states(&table).for_each(|state| sizes[table.class_of(state)] += 1);
        let commonest = (0..sizes.len()).max_by_key(|&class| sizes[class]).unwrap_or(0);
        let usual = (0..table.nodes()).fold(table.start(), |node, _| table.next(node, commonest));
        let idle = if table.accepts(usual, false) { table.start() } else { usual };
        let leavers = states(&table).filter(|&state| table.next(idle, table.class_of(state)) != idle).collect();
        Self { table, idle, leavers }
    }

    /// Moves `shares` on to the step that `link` leads into. With `keeps_matches`, paths that match there are set aside.
    pub fn step(&self, shares: &mut Vec<Share>, link: &Link, keeps_matches: bool, sums: &mut Sums) {
        let Sums { from_node, from_all, reached, next } = sums;
        next.clear();
        let mut arrive = |from: u32, state: StateId, p: f64| {
            let node = if from == MATCHED { from } else { self.table.next(from, self.table.class_of(state)) };
            if node != self.idle && p > LEAST_SHARE {
                let is_kept = node == MATCHED || keeps_matches && self.table.accepts(node, false);
                next.push(Share { node: if is_kept { MATCHED } else { node }, state, p });
            }
        };
        if matches!(link.form, Form::Start) {
            states(&self.table).for_each(|state| arrive(self.table.start(), state, 1.0));
        }
        for of_node in shares.chunk_by(|a, b| a.node == b.node) {
            for share in of_node {
                link.each_move_from(share.state, |to, p| {
                    from_node[to] += share.p * p;
                    reached[to / 64] |= 1 << (to % 64);
                });
            }
            for (word, bits) in reached.iter_mut().enumerate() {
                for to in each_tile(std::mem::take(bits)).map(|bit| word * 64 + bit) {
                    let p = std::mem::take(&mut from_node[to]);
                    if self.table.next(self.idle, self.table.class_of(to as StateId)) != self.idle {
                        from_all[to] += p;
                    }
                    arrive(of_node[0].node, to as StateId, p);
                }
            }
        }
        for &state in self.leavers.iter().filter(|_| !matches!(link.form, Form::Start)) {
            arrive(self.idle, state, 1.0 - std::mem::take(&mut from_all[usize::from(state)]));
        }
        next.sort_by_key(|share| (share.node, share.state));
        next.dedup_by(|later, first| {
            let is_same = (later.node, later.state) == (first.node, first.state);
            first.p += if is_same { later.p } else { 0.0 };
            is_same
        });
        shares.clone_from(next);
    }

    /// The probability that a match ends at this step.
    pub fn ending(&self, shares: &[Share], belief: &[f64]) -> f64 {
        weighed(shares, belief, |node| node != MATCHED && self.table.accepts(node, false))
    }
}

/// The probability of the paths that were set aside.
pub fn kept(shares: &[Share], belief: &[f64]) -> f64 {
    weighed(shares, belief, |node| node == MATCHED)
}

fn weighed(shares: &[Share], belief: &[f64], counts: impl Fn(u32) -> bool) -> f64 {
    let counted = shares.iter().filter(|share| counts(share.node));
    counted.map(|share| share.p * belief[usize::from(share.state)]).sum::<f64>().min(1.0)
}

fn states(table: &Table) -> impl Iterator<Item = StateId> + use<> {
    (0..=StateId::MAX).take(table.letters())
}
