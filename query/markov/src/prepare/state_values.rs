//! A table of values by state, which costs only as much to list and to clear as it holds.

use markhive_types::chain::StateId;

/// A value for some of a stream's states. A state whose value is zero is still present.
pub struct StateValues {
    values: Vec<Option<f64>>,
    present: Vec<StateId>,
}

impl StateValues {
    pub fn new(states: usize) -> Self {
        Self { values: vec![None; states], present: Vec::new() }
    }

    #[inline]
    pub fn get(&self, state: StateId) -> Option<f64> {
        self.values[usize::from(state)]
    }

    /// The state's value, which is `initial` if it had none.
    #[inline]
    pub fn entry(&mut self, state: StateId, initial: f64) -> &mut f64 {
        self.values[usize::from(state)].get_or_insert_with(|| {
            self.present.push(state);
            initial
        })
    }

    #[inline]
    pub fn add(&mut self, state: StateId, value: f64) {
        *self.entry(state, 0.0) += value;
    }

    pub fn clear(&mut self) {
        self.present.drain(..).for_each(|state| self.values[usize::from(state)] = None);
    }

    /// Holds these values and no others.
    pub fn load(&mut self, values: &[(StateId, f64)]) {
        self.clear();
        values.iter().for_each(|&(state, value)| self.add(state, value));
    }

    /// The states that are present, in order, with their values.
    pub fn sorted(&mut self) -> impl Iterator<Item = (StateId, f64)> {
        self.present.sort_unstable();
        self.present.iter().filter_map(|&state| Some((state, self.get(state)?)))
    }
}
