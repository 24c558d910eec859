//! The subset construction.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::nfa::{MATCH, Nfa, Node, NodeId};

/// Visits of NFA nodes after which construction gives up. It bounds time and memory where subsets are huge.
const MOST_WORK: usize = 60_000_000;

/// What reading goes on to do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// Look for matches that begin at any step.
    Search,
    /// Look for a match that begins at the first step, and stop at the first one found.
    FirstPrefix,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subset {
    pub steps: Vec<NodeId>,
    pub accepts: bool,
    pub accepts_at_end: bool,
}

pub(crate) struct State {
    /// The state that each class of letters leads to. Empty where reading stops.
    pub next: Vec<u32>,
    pub accepts: bool,
    /// Whether it accepts if the input ends here.
    pub accepts_at_end: bool,
}

pub(crate) struct Dfa {
    pub states: Vec<State>,
    /// Where reading starts at the start of the input.
    pub at_start: u32,
    /// Where reading starts anywhere else.
    pub midway: u32,
}

/// Numbers the sets of an NFA's nodes that reading can reach.
pub(crate) struct Subsets<L> {
    nfa: Arc<Nfa<L>>,
    mode: Mode,
    pub found: Vec<Arc<Subset>>,
    numbers: FxHashMap<Arc<Subset>, u32>,
    stack: Vec<NodeId>,
    /// The round in which each NFA node was last visited.
    visited: Vec<usize>,
    /// For each family, a round and the best rank seen in it.
    best: Vec<(usize, u32)>,
    round: usize,
    work: usize,
}

impl Dfa {
    /// Gives up past `most` states.
    pub fn new<L>(
        nfa: Nfa<L>,
        mode: Mode,
        classes: usize,
        takes: impl Fn(&L, usize) -> bool,
        most: usize,
    ) -> Option<Self> {
        let mut subsets = Subsets::new(Arc::new(nfa), mode);
        let (at_start, midway) = (subsets.start(true), subsets.start(false));
        let mut states = Vec::new();
        while let Some(subset) = subsets.found.get(states.len()).cloned() {
            let mut next = Vec::new();
            for class in (0..classes).take_while(|_| mode == Mode::Search || !subset.steps.is_empty()) {
                next.push(subsets.after(&subset, |leaf| takes(leaf, class)));
                if subsets.found.len() > most || subsets.work > MOST_WORK {
                    return None;
                }
            }
            states.push(State { next, accepts: subset.accepts, accepts_at_end: subset.accepts_at_end });
        }
        Some(Self { states, at_start, midway })
    }
}

impl<L> Subsets<L> {
    pub fn new(nfa: Arc<Nfa<L>>, mode: Mode) -> Self {
        Self {
            mode,
            found: Vec::new(),
            numbers: FxHashMap::default(),
            stack: Vec::new(),
            visited: vec![0; nfa.nodes.len()],
            best: vec![(0, 0); nfa.families as usize],
            round: 0,
            work: 0,
            nfa,
        }
    }

    /// The subset in which reading starts, at the start of the input or anywhere else.
    pub fn start(&mut self, at_start: bool) -> u32 {
        self.close(&mut vec![self.nfa.start], at_start)
    }

    /// The subset that follows `subset` on a letter, given which leaves take it.
    pub fn after(&mut self, subset: &Subset, takes: impl Fn(&L) -> bool) -> u32 {
        let mut stack = std::mem::take(&mut self.stack);
        stack.extend(subset.steps.iter().filter_map(|&node| match &self.nfa.nodes[node as usize] {
            Node::Step { leaf, next, .. } if takes(leaf) => Some(*next),
            _ => None,
        }));
        stack.extend((self.mode == Mode::Search).then_some(self.nfa.start));
        self.work += subset.steps.len() + 8;
        let number = self.close(&mut stack, false);
        self.stack = stack;
        number
    }

    /// Numbers start from 0 again.
    pub fn forget(&mut self) {
        self.found.clear();
        self.numbers.clear();
    }

    /// The number of the subset that holds whatever `stack` reaches without reading.
    fn close(&mut self, stack: &mut Vec<NodeId>, at_start: bool) -> u32 {
        self.round += 1;
        let (mut steps, mut past_end) = (Vec::new(), Vec::new());
        self.follow(stack, at_start, Some((&mut steps, &mut past_end)));
        let accepts = self.visited[MATCH as usize] == self.round;
        self.follow(&mut past_end, at_start, None);
        let accepts_at_end = self.visited[MATCH as usize] == self.round;
        if accepts && self.mode == Mode::FirstPrefix {
            steps.clear();
        }
        self.drop_subsumed(&mut steps);
        steps.sort_unstable();
        *self.numbers.entry(Arc::new(Subset { steps, accepts, accepts_at_end })).or_insert_with_key(|subset| {
            self.found.push(subset.clone());
            self.found.len() as u32 - 1
        })
    }

    /// Collects in `found` the steps that can be read next and the nodes behind an `End`. Without it, the input is
    /// taken to have ended.
    fn follow(
        &mut self,
        stack: &mut Vec<NodeId>,
        at_start: bool,
        mut found: Option<(&mut Vec<NodeId>, &mut Vec<NodeId>)>,
    ) {
        while let Some(node) = stack.pop() {
            self.work += 1;
            if std::mem::replace(&mut self.visited[node as usize], self.round) == self.round {
                continue;
            }
            match (&self.nfa.nodes[node as usize], &mut found) {
                (Node::Fork(targets), _) => stack.extend(targets),
                (Node::Start(next), _) if at_start => stack.push(*next),
                (Node::End(next), None) => stack.push(*next),
                (Node::End(next), Some((_, past_end))) => past_end.push(*next),
                (Node::Step { .. }, Some((steps, _))) => steps.push(node),
                _ => {}
            }
        }
    }

    /// Without this, `a .{0,k} b` has a state for every subset of `k` counter values.
    fn drop_subsumed(&mut self, steps: &mut Vec<NodeId>) {
        let families = |node: NodeId| match &self.nfa.nodes[node as usize] {
            Node::Step { families, .. } => families.as_slice(),
            _ => &[],
        };
        for kin in steps.iter().flat_map(|&node| families(node)) {
            let best = &mut self.best[kin.family as usize];
            *best = (self.round, if best.0 == self.round { best.1.min(kin.rank) } else { kin.rank });
        }
        steps.retain(|&node| families(node).iter().all(|kin| self.best[kin.family as usize].1 == kin.rank));
    }
}
