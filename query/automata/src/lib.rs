//! Patterns and their automata.
//!
//! [`Pattern`] is a tree that is generic over its leaves. [`StatePattern`] is one whose leaves are sets of a Markov
//! stream's states, parsed from text, and it compiles to an [`Automaton`] through which probability mass flows. Where
//! the states are known, a [`Recognizer`] finds the matches.

mod alphabet;
mod automaton;
mod compile;
mod dfa;
mod joint;
mod needs;
mod nfa;
mod order;
mod parse;
mod pattern;
mod recognizer;
mod state_set;
mod table;

pub use automaton::{Automaton, Direction, Filter, FilterId, Link, Node, Stage};
pub use joint::{Bound, Factor, JointNeed, JointPattern, Lettering, Party};
pub use needs::Need;
pub use parse::{Groups, Mentions, StatePattern, Vocabulary};
pub use pattern::Pattern;
pub use recognizer::Recognizer;
pub use state_set::StateSet;
pub use table::Table;
