//! Finds matches among states that are known.
//!
//! The DFA of `.* PATTERN` is built only as far as the input goes into it, and forgotten whenever it outgrows its
//! memory. So a pattern such as `a .{20} b`, whose whole DFA is too large, is slower but never refused.

use std::sync::Arc;

use markhive_types::Result;
use markhive_types::chain::StateId;

use crate::alphabet::Alphabet;
use crate::compile::{MOST_NFA_NODES, too_large};
use crate::dfa::{Mode, Subsets};
use crate::nfa::{Nfa, Node};
use crate::{StatePattern, StateSet};

/// A move is the offset in the table of the row that it leads to, with this bit set if a match ends there.
const ACCEPTS: u32 = 1 << 31;
const UNKNOWN: u32 = u32::MAX;
/// What a subset takes beside its nodes and its row.
const SUBSET_BYTES: usize = 128;
/// A larger table misses the cache so often that it is no quicker than working the moves out again.
const MOST_BYTES: usize = 32 << 20;

/// Reads runs of known states. The number after the vocabulary's last stands for every state outside it.
pub struct Recognizer {
    nfa: Arc<Nfa<usize>>,
    sets: Arc<[StateSet]>,
    alphabet: Arc<Alphabet>,
    subsets: Subsets<usize>,
    /// A row of moves for each subset, with one for each class.
    table: Vec<u32>,
    bytes: usize,
    most_bytes: usize,
    /// The offset of the current row.
    row: usize,
    first_row: Option<usize>,
}

impl Recognizer {
    /// Keeps its table within `memory` bytes.
    pub fn new(pattern: &StatePattern, memory: usize) -> Result<Self> {
        let nfa = Nfa::new(&pattern.tree.with_open_start(), MOST_NFA_NODES).ok_or_else(|| too_large("the pattern"))?;
        let alphabet = Alphabet::new(&pattern.sets, pattern.states + 1);
        Ok(Self::of(nfa.into(), pattern.sets.as_slice().into(), alphabet.into(), memory.min(MOST_BYTES)))
    }

    /// Whether no run could match, even with states outside the vocabulary.
    pub fn never_matches(pattern: &StatePattern) -> bool {
        let widened = StatePattern { states: pattern.states + 1, ..pattern.clone() };
        widened.automaton().is_ok_and(|automaton| automaton.never_matches())
    }

    fn of(nfa: Arc<Nfa<usize>>, sets: Arc<[StateSet]>, alphabet: Arc<Alphabet>, most_bytes: usize) -> Self {
        let subsets = Subsets::new(nfa.clone(), Mode::Search);
        let mut recognizer =
            Self { nfa, sets, alphabet, subsets, table: Vec::new(), bytes: 0, most_bytes, row: 0, first_row: None };
        recognizer.start_run();
        recognizer
    }

    /// Another for the same pattern, at the start of a run.
    pub fn fresh(&self) -> Self {
        Self::of(self.nfa.clone(), self.sets.clone(), self.alphabet.clone(), self.most_bytes)
    }

    /// Whether the pattern has a `$`.
    pub fn looks_for_end(&self) -> bool {
        self.nfa.nodes.iter().any(|node| matches!(node, Node::End(_)))
    }

    pub fn start_run(&mut self) {
        self.row = self.first_row.unwrap_or_else(|| {
            let subset = self.subsets.start(true);
            self.row_of(subset)
        });
        self.first_row = Some(self.row);
    }

    /// Reads the run's next states, and adds to `ends` the position of each at which a match ends.
    pub fn read(&mut self, states: &[StateId], ends: &mut Vec<usize>) {
        let mut row = self.row;
        for (position, &state) in states.iter().enumerate() {
            let class = self.alphabet.class_of[usize::from(state)] as usize;
            let mut next = self.table[row + class];
            if next >= ACCEPTS {
                if next == UNKNOWN {
                    next = self.work_out(row, class);
                }
                ends.extend((next >= ACCEPTS).then_some(position));
            }
            row = (next & !ACCEPTS) as usize;
        }
        self.row = row;
    }

    /// Whether a match that [`Self::read`] did not report ends at the last state read, if the run ends there too.
    pub fn matches_by_ending(&self) -> bool {
        let subset = &self.subsets.found[self.row / self.classes()];
        subset.accepts_at_end && !subset.accepts
    }

    fn classes(&self) -> usize {
        self.alphabet.representatives.len()
    }

    #[cold]
    fn work_out(&mut self, row: usize, class: usize) -> u32 {
        let from = self.subsets.found[row / self.classes()].clone();
        let is_full = self.bytes > self.most_bytes;
        if is_full {
            self.subsets.forget();
            self.table.clear();
            (self.bytes, self.first_row) = (0, None);
        }
        let state = self.alphabet.representatives[class];
        let to = self.subsets.after(&from, |&set| self.sets[set].contains(state));
        let next = self.row_of(to) as u32 | if self.subsets.found[to as usize].accepts { ACCEPTS } else { 0 };
        if !is_full {
            self.table[row + class] = next;
        }
        next
    }

    /// Adds the subset's row, if it is new.
    fn row_of(&mut self, subset: u32) -> usize {
        let row = subset as usize * self.classes();
        if row == self.table.len() {
            self.table.resize(row + self.classes(), UNKNOWN);
            let numbers = self.subsets.found[subset as usize].steps.capacity() + 2 * self.classes();
            self.bytes += SUBSET_BYTES + numbers * size_of::<u32>();
        }
        row
    }
}
