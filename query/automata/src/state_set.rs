//! Sets of a stream's states.

use markhive_types::chain::StateId;

/// The states that one step of a pattern accepts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StateSet {
    /// In order, without repeats.
    pub(crate) listed: Vec<StateId>,
    /// Whether the set is every state but those listed.
    pub(crate) negated: bool,
}

impl StateSet {
    pub(crate) fn new(mut listed: Vec<StateId>, negated: bool) -> Self {
        listed.sort_unstable();
        listed.dedup();
        Self { listed, negated }
    }

    pub fn contains(&self, state: StateId) -> bool {
        self.listed.binary_search(&state).is_ok() != self.negated
    }

    /// The members, in a stream of `states` states, unless there are more than `most`.
    pub(crate) fn members(&self, states: usize, most: usize) -> Option<Vec<StateId>> {
        if self.negated {
            let all = (0..=StateId::MAX).take(states);
            (states - self.listed.len() <= most).then(|| all.filter(|&state| self.contains(state)).collect())
        } else {
            (self.listed.len() <= most).then(|| self.listed.clone())
        }
    }
}
