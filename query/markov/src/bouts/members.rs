//! Which of a layer's states are in which sets.

use markhive_types::chain::StateId;

use crate::Layer;

pub struct Members {
    /// Each state with each set that holds it, in order.
    sets_by_state: Vec<(StateId, usize)>,
    /// Those of the last layer, unless some had no mass.
    letters: Vec<StateId>,
    listed: Vec<Member>,
}

/// A state of a layer, and a set that holds it.
#[derive(Clone, Copy)]
pub struct Member {
    pub position: usize,
    pub set: usize,
}

impl Members {
    pub fn new(sets: &[&[StateId]]) -> Self {
        let pairs = sets.iter().enumerate().flat_map(|(set, states)| states.iter().map(move |&state| (state, set)));
        let mut sets_by_state: Vec<_> = pairs.collect();
        sets_by_state.sort_unstable();
        Self { sets_by_state, letters: Vec::new(), listed: Vec::new() }
    }

    /// Lists those that are possible in a layer.
    pub fn list(&mut self, layer: Layer) {
        let are_possible = layer.marginal.iter().all(|&p| p > 0.0);
        if are_possible && self.letters == layer.letters {
            return;
        }
        self.letters.clear();
        self.letters.extend(if are_possible { layer.letters } else { &[] });
        self.listed.clear();
        for (position, &state) in layer.letters.iter().enumerate().filter(|&(state, _)| layer.marginal[state] > 0.0) {
            let first = self.sets_by_state.partition_point(|&(member, _)| member < state);
            let own = self.sets_by_state[first..].iter().take_while(|&&(member, _)| member == state);
            self.listed.extend(own.map(|&(_, set)| Member { position, set }));
        }
    }

    pub fn listed(&self) -> &[Member] {
        &self.listed
    }
}
