//! What an index can be asked about a pattern: its needs, and the moves between those that are neighbours.

use markhive_automata::Need;
use markhive_types::chain::{StateId, edge_key};

/// Every match has a step in one of the need's states, at its distance. So `p` is at most the sum of some terms.
#[derive(Clone, Copy)]
pub struct Clue<'a> {
    pub need: &'a Need,
    pub kind: Kind,
}

/// What is known of the step before that one.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Nothing, so the terms are marginals.
    State,
    /// It is in this other state.
    MoveFrom(StateId),
    /// It is in some other state.
    Arrival,
}

impl<'a> Clue<'a> {
    /// Moves come first, since they say more.
    pub fn all(needs: &'a [Need]) -> Vec<Self> {
        let fixed = || needs.iter().filter(|need| need.nearest == need.farthest);
        let moves = fixed().filter_map(|need| {
            let is_apart = |before: &Need| before.states.iter().all(|state| !need.states.contains(state));
            let before = fixed().find(|before| before.nearest == need.nearest + 1 && is_apart(before))?;
            Some(Self { need, kind: if let [from] = before.states[..] { Kind::MoveFrom(from) } else { Kind::Arrival } })
        });
        moves.chain(needs.iter().map(|need| Self { need, kind: Kind::State })).collect()
    }

    /// The index's key for the move into one of the need's states, unless the terms are marginals.
    pub fn move_key(&self, to: StateId) -> Option<u32> {
        match self.kind {
            Kind::State => None,
            Kind::MoveFrom(from) => Some(edge_key(from, to)),
            Kind::Arrival => Some(edge_key(to, to)),
        }
    }
}
