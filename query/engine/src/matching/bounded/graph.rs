//! An automaton, as the pass of bounds needs it.

use markhive_automata::{Automaton, Direction, Link, Node};
use markhive_types::chain::StateId;

pub struct Graph {
    pub automaton: Automaton,
    /// For each node, the links that lead to it.
    pub incoming: Vec<Vec<Link>>,
    pub accepting: Vec<usize>,
    /// Whether a path is at no more than one node.
    pub is_deterministic: bool,
    /// Whether it is at exactly one.
    pub is_complete: bool,
}

impl Graph {
    pub fn new(automaton: Automaton) -> Self {
        let (nodes, states) = (&automaton.nodes, automaton.representatives.len());
        let size = |filter: usize| automaton.filters[filter].members().len();
        let (mut incoming, mut ways_on) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
        for link in nodes.iter().flat_map(|node| node.inflows.iter().chain(&node.loops)) {
            incoming[link.to].push(*link);
            ways_on[link.from] += size(link.current);
        }
        let ways_in: usize = nodes.iter().filter_map(|node| node.opens).map(size).sum();
        let is_deterministic = automaton.direction == Direction::Forward;
        let is_complete = is_deterministic
            && automaton.idle.is_some()
            && ways_on.iter().chain([&ways_in]).all(|&ways| ways == states);
        let can_accept = |node: &Node| node.accepts.or(node.accepts_at_end).is_some();
        let accepting = (0..nodes.len()).filter(|&node| can_accept(&nodes[node])).collect();
        Self { automaton, incoming, accepting, is_deterministic, is_complete }
    }

    #[inline]
    pub fn admits(&self, filter: Option<usize>, state: StateId) -> bool {
        filter.is_some_and(|filter| self.automaton.filters[filter].contains(state))
    }
}
