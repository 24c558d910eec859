//! A statistic of groups that values join and leave. A value leaves by being left out of merges, not by subtraction.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::{Fold, Partial};

/// The order in which the members of a group leave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaving {
    /// Never, or all at once. A group takes constant space.
    Together,
    /// Each takes constant time, on average.
    OldestFirst,
    /// Each takes time in the logarithm of their number.
    AnyOrder,
}

/// States that leave in the order in which they came.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Queue {
    /// Each of the first `merged` stands for itself and the rest of those. The others stand for themselves.
    states: VecDeque<Partial>,
    merged: usize,
    /// All the others.
    newer: Partial,
}

impl Queue {
    pub fn push(&mut self, fold: Fold, state: Partial) {
        self.states.push_back(state);
        self.newer = fold.merge(self.newer, state);
    }

    /// Drops the oldest.
    pub fn pop(&mut self, fold: Fold) {
        if self.merged == 0 {
            let mut rest = Partial::default();
            for state in self.states.iter_mut().rev() {
                rest = fold.merge(*state, rest);
                *state = rest;
            }
            (self.merged, self.newer) = (self.states.len(), Partial::default());
        }
        self.merged -= usize::from(self.states.pop_front().is_some());
    }

    pub fn total(&self, fold: Fold) -> Partial {
        if self.merged == 0 { self.newer } else { fold.merge(self.states[0], self.newer) }
    }
}

/// States at the leaves of a binary tree, in which node `n` is the merge of `2n` and `2n + 1`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Tree {
    nodes: Vec<Partial>,
    vacant: Vec<u32>,
}

impl Tree {
    fn insert(&mut self, fold: Fold, state: Partial) -> u32 {
        let leaf = self.vacant.pop().unwrap_or_else(|| self.grow(fold));
        self.set(fold, leaf, state);
        leaf
    }

    /// Doubles the leaves, and gives the first new one.
    fn grow(&mut self, fold: Fold) -> u32 {
        let old = self.nodes.len() / 2;
        let leaves = (2 * old).max(1);
        self.nodes.resize(2 * leaves, Partial::default());
        self.nodes.copy_within(old..2 * old, leaves);
        (1..leaves).rev().for_each(|node| self.mend(fold, node));
        self.vacant.extend((old as u32 + 1..leaves as u32).rev());
        old as u32
    }

    fn set(&mut self, fold: Fold, leaf: u32, state: Partial) {
        let mut node = self.nodes.len() / 2 + leaf as usize;
        self.nodes[node] = state;
        while node > 1 {
            node /= 2;
            self.mend(fold, node);
        }
    }

    fn mend(&mut self, fold: Fold, node: usize) {
        self.nodes[node] = fold.merge(self.nodes[2 * node], self.nodes[2 * node + 1]);
    }
}

#[derive(Serialize, Deserialize)]
enum Groups {
    Totals(Vec<Partial>),
    Queues(Vec<Queue>),
    Trees(Vec<Tree>),
}

/// One statistic of each of some numbered groups.
#[derive(Serialize, Deserialize)]
pub struct Running {
    fold: Fold,
    groups: Groups,
    /// The states that the queues or the trees have room for.
    room: usize,
}

impl Running {
    pub fn new(fold: Fold, leaving: Leaving) -> Self {
        let groups = match leaving {
            Leaving::Together => Groups::Totals(Vec::new()),
            Leaving::OldestFirst => Groups::Queues(Vec::new()),
            Leaving::AnyOrder => Groups::Trees(Vec::new()),
        };
        Self { fold, groups, room: 0 }
    }

    pub fn fold(&self) -> Fold {
        self.fold
    }

    /// Makes room for groups numbered below `count`, which never falls.
    pub fn grow(&mut self, count: usize) {
        match &mut self.groups {
            Groups::Totals(totals) => totals.resize_with(count, Default::default),
            Groups::Queues(queues) => queues.resize_with(count, Default::default),
            Groups::Trees(trees) => trees.resize_with(count, Default::default),
        }
    }

    /// Gives the member's seat in the group, which depends only on the calls made since the group was cleared.
    #[inline]
    pub fn enter(&mut self, group: usize, state: Partial) -> u32 {
        match &mut self.groups {
            Groups::Totals(totals) => totals[group] = self.fold.merge(totals[group], state),
            Groups::Queues(queues) => {
                queues[group].push(self.fold, state);
                self.room += 1;
            }
            Groups::Trees(trees) => {
                let before = trees[group].nodes.len();
                let seat = trees[group].insert(self.fold, state);
                self.room += trees[group].nodes.len() - before;
                return seat;
            }
        }
        0
    }

    /// Members that leave together do so by [`Self::clear`] alone.
    #[inline]
    pub fn leave(&mut self, group: usize, seat: u32) {
        match &mut self.groups {
            Groups::Totals(_) => {}
            Groups::Queues(queues) => {
                queues[group].pop(self.fold);
                self.room -= 1;
            }
            Groups::Trees(trees) => {
                trees[group].set(self.fold, seat, Partial::default());
                trees[group].vacant.push(seat);
            }
        }
    }

    #[inline]
    pub fn clear(&mut self, group: usize) {
        match &mut self.groups {
            Groups::Totals(totals) => totals[group] = Partial::default(),
            Groups::Queues(queues) => self.room -= std::mem::take(&mut queues[group]).states.len(),
            Groups::Trees(trees) => self.room -= std::mem::take(&mut trees[group]).nodes.len(),
        }
    }

    #[inline]
    pub fn total(&self, group: usize) -> Partial {
        match &self.groups {
            Groups::Totals(totals) => totals[group],
            Groups::Queues(queues) => queues[group].total(self.fold),
            Groups::Trees(trees) => trees[group].nodes.get(1).copied().unwrap_or_default(),
        }
    }

    /// Takes up the state of the same statistic, whose values may have been integers then.
    pub fn restore(&mut self, saved: Self) {
        (self.groups, self.room) = (saved.groups, saved.room);
        let adopt = |state: &mut Partial| *state = self.fold.adopt(saved.fold, *state);
        match &mut self.groups {
            Groups::Totals(totals) => totals.iter_mut().for_each(adopt),
            Groups::Queues(queues) => {
                queues.iter_mut().flat_map(|queue| queue.states.iter_mut().chain([&mut queue.newer])).for_each(adopt);
            }
            Groups::Trees(trees) => trees.iter_mut().flat_map(|tree| &mut tree.nodes).for_each(adopt),
        }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let groups = match &self.groups {
            Groups::Totals(totals) => size_of_val(&totals[..]),
            Groups::Queues(queues) => size_of_val(&queues[..]),
            Groups::Trees(trees) => size_of_val(&trees[..]),
        };
        groups + self.room * size_of::<Partial>() * 3 / 2
    }
}
