//! A vector over states, in groups that fill SIMD registers. Work follows the groups that are not all zero.

use std::array;

use markhive_types::chain::StateId;

/// The states in a group.
pub const LANES: usize = 8;

/// The values of one group of consecutive states.
pub type Lanes = [f64; LANES];

/// Combines two groups lane by lane.
#[inline(always)]
pub fn zip_lanes(a: Lanes, b: Lanes, combine: impl Fn(f64, f64) -> f64) -> Lanes {
    array::from_fn(|lane| combine(a[lane], b[lane]))
}

/// A value for each state, where zero means that the state is absent.
pub struct StateVector {
    lanes: Vec<Lanes>,
    /// In order, the groups that may hold a state. All others are zero.
    live: Vec<usize>,
}

impl StateVector {
    pub fn new(states: usize) -> Self {
        Self { lanes: vec![[0.0; LANES]; states.div_ceil(LANES)], live: Vec::new() }
    }

    #[inline]
    pub fn get(&self, state: StateId) -> f64 {
        self.lanes.as_flattened()[usize::from(state)]
    }

    /// Every state's value, and zeros up to the end of the last group.
    #[inline]
    pub fn values(&self) -> &[f64] {
        self.lanes.as_flattened()
    }

    #[inline]
    pub fn set(&mut self, state: StateId, value: f64) {
        let group = usize::from(state) / LANES;
        if self.live.last() != Some(&group)
            && let Err(position) = self.live.binary_search(&group)
        {
            self.live.insert(position, group);
        }
        self.lanes.as_flattened_mut()[usize::from(state)] = value;
    }

    #[inline]
    pub(super) fn group(&self, group: usize) -> Lanes {
        self.lanes[group]
    }

    /// The values of the states from `first` on, whichever groups they are in.
    #[inline(always)]
    pub(super) fn window(&self, first: StateId) -> &[f64] {
        &self.lanes.as_flattened()[usize::from(first)..][..LANES]
    }

    /// The groups that may hold a state, in order.
    #[inline]
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (usize, Lanes)> {
        self.live.iter().map(|&group| (group, self.lanes[group]))
    }

    /// The states that are present, in order, with their values.
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (StateId, f64)> {
        let states = |group: usize| (0..LANES).map(move |lane| (group * LANES + lane) as StateId);
        self.groups().flat_map(move |(group, lanes)| states(group).zip(lanes)).filter(|&(_, value)| value != 0.0)
    }

    /// Holds these values and no others.
    pub fn load(&mut self, values: &[(StateId, f64)]) {
        self.fill([]);
        values.iter().for_each(|&(state, value)| self.set(state, value));
    }

    /// Holds these groups, which come in order, and no others.
    #[inline(always)]
    pub fn fill(&mut self, groups: impl IntoIterator<Item = (usize, Lanes)>) {
        let all = self.lanes.as_mut_slice();
        self.live.drain(..).for_each(|group| all[group] = [0.0; LANES]);
        for (group, lanes) in groups {
            all[group] = lanes;
            self.live.push(group);
        }
    }

    /// Multiplies every value.
    #[inline(always)]
    pub fn scale(&mut self, factor: f64) {
        let all = self.lanes.as_mut_slice();
        for &group in &self.live {
            all[group].iter_mut().for_each(|value| *value *= factor);
        }
    }

    /// Changes each group, and forgets those that become zero.
    #[inline(always)]
    pub fn update(&mut self, mut change: impl FnMut(usize, Lanes) -> Lanes) {
        let (all, live, mut kept) = (self.lanes.as_mut_slice(), self.live.as_mut_slice(), 0);
        for position in 0..live.len() {
            let group = live[position];
            let lanes = change(group, all[group]);
            (all[group], live[kept]) = (lanes, group);
            kept += usize::from(lanes.iter().fold(0, |bits, value| bits | value.to_bits()) != 0);
        }
        self.live.truncate(kept);
    }
}
