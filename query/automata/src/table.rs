//! A complete DFA as a table, for passes that follow every path's own node.

use markhive_types::chain::StateId;
use markhive_types::{Result, limits};

use crate::StatePattern;
use crate::alphabet::Alphabet;
use crate::compile::{MOST_NFA_NODES, too_large};
use crate::dfa::{Dfa, Mode};
use crate::nfa::Nfa;

/// Reads one letter at each step. Letters of one class lead to the same nodes.
#[derive(Clone, Debug)]
pub struct Table {
    class_of: Vec<u32>,
    classes: usize,
    next: Vec<u32>,
    /// For each node, inside a run and at its last step.
    accepts: Vec<[bool; 2]>,
    start: u32,
    midway: u32,
}

impl Table {
    /// The table of `.* PATTERN`, which accepts at each step where a match ends.
    pub fn of(pattern: &StatePattern) -> Result<Self> {
        let Alphabet { class_of, representatives } = Alphabet::new(&pattern.sets, pattern.states);
        let takes = |&set: &usize, class: usize| pattern.sets[set].contains(representatives[class]);
        let classes = representatives.len();
        let dfa = Nfa::new(&pattern.tree.with_open_start(), MOST_NFA_NODES)
            .and_then(|nfa| Dfa::new(nfa, Mode::Search, classes, takes, limits::AUTOMATON_STATES + 3))
            .ok_or_else(|| too_large("an exact distribution for this pattern"))?;
        Ok(Self {
            class_of,
            classes,
            next: dfa.states.iter().flat_map(|state| &state.next).copied().collect(),
            accepts: dfa.states.iter().map(|state| [state.accepts, state.accepts_at_end]).collect(),
            start: dfa.at_start,
            midway: dfa.midway,
        })
    }

    /// `class_of` is by letter, and `next` by `node * classes + class`. `accepts_at_end` takes the place of `accepts`
    /// at a run's last step. Every read begins at `start`.
    pub fn new(class_of: Vec<u32>, next: Vec<u32>, accepts: Vec<bool>, accepts_at_end: Vec<bool>, start: u32) -> Self {
        let classes = next.len() / accepts.len();
        let accepts = accepts.into_iter().zip(accepts_at_end).map(Into::into).collect();
        Self { class_of, classes, next, accepts, start, midway: start }
    }

    pub fn nodes(&self) -> usize {
        self.accepts.len()
    }

    pub fn letters(&self) -> usize {
        self.class_of.len()
    }

    pub fn classes(&self) -> usize {
        self.classes
    }

    #[inline]
    pub fn class_of(&self, letter: StateId) -> usize {
        self.class_of[usize::from(letter)] as usize
    }

    #[inline]
    pub fn next(&self, node: u32, class: usize) -> u32 {
        self.next[node as usize * self.classes + class]
    }

    #[inline]
    pub fn accepts(&self, node: u32, ends_run: bool) -> bool {
        self.accepts[node as usize][usize::from(ends_run)]
    }

    /// Whether the node neither accepts nor is ever left.
    pub fn is_dead(&self, node: u32) -> bool {
        self.accepts[node as usize] == [false; 2] && (0..self.classes).all(|class| self.next(node, class) == node)
    }

    /// The node before a run's first step.
    pub fn start(&self) -> u32 {
        self.start
    }

    /// The node before a read that starts inside a run.
    pub fn midway(&self) -> u32 {
        self.midway
    }
}

impl StatePattern {
    /// The most steps in a match, if there is a most.
    pub fn longest(&self) -> Option<usize> {
        self.tree.longest()
    }

    /// For each state, the first that the pattern cannot tell from it.
    pub fn representatives(&self) -> Vec<StateId> {
        let Alphabet { class_of, representatives } = Alphabet::new(&self.sets, self.states);
        class_of.iter().map(|&class| representatives[class as usize]).collect()
    }
}
