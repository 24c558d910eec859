//! Classes of states that a pattern cannot tell apart.

use markhive_types::chain::StateId;

use crate::StateSet;

pub(crate) struct Alphabet {
    /// The class of each state.
    pub class_of: Vec<u32>,
    /// The first state of each class.
    pub representatives: Vec<StateId>,
}

impl Alphabet {
    pub fn new(sets: &[StateSet], states: usize) -> Self {
        let mut class_of = vec![0u32; states];
        // For each class, the last set that split it and the class that its members moved to.
        let mut splits = vec![(usize::MAX, 0)];
        for (number, set) in sets.iter().enumerate() {
            for &state in &set.listed {
                let class = &mut class_of[usize::from(state)];
                if splits[*class as usize].0 != number {
                    splits[*class as usize] = (number, splits.len() as u32);
                    splits.push((usize::MAX, 0));
                }
                *class = splits[*class as usize].1;
            }
        }
        let (mut numbers, mut representatives) = (vec![None; splits.len()], Vec::new());
        for (state, class) in (0..=StateId::MAX).zip(&mut class_of) {
            *class = *numbers[*class as usize].get_or_insert_with(|| {
                representatives.push(state);
                representatives.len() as u32 - 1
            });
        }
        Self { class_of, representatives }
    }
}
