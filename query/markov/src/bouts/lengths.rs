//! The expected number of a set's bouts of each length.

use super::cohorts::Cohorts;
use super::masses::grown;
use super::{INSIDE, NEGLIGIBLE, Sight, Watcher};
use crate::Distribution;

#[derive(Default)]
pub struct BoutLengths {
    steps: usize,
    /// Tagged with their first step.
    under_way: Cohorts<usize>,
    /// By length.
    expected: Vec<f64>,
    entering: Vec<f64>,
}

impl Watcher for BoutLengths {
    fn push(&mut self, sight: Sight) {
        self.under_way
            .advance(sight.layer, INSIDE, |first, mass| *grown(&mut self.expected, self.steps - first) += mass);
        self.entering.clear();
        sight.entering().for_each(|(state, mass)| *grown(&mut self.entering, state) += mass);
        self.under_way.add(self.steps, self.entering.iter().copied().enumerate());
        self.under_way.retire(NEGLIGIBLE);
        self.steps += 1;
    }

    fn bytes(&self) -> usize {
        self.under_way.bytes() + self.expected.capacity() * size_of::<f64>()
    }
}

impl BoutLengths {
    /// Its total is the expected number of bouts. Those that are under way end here.
    pub fn finish(mut self) -> Distribution {
        self.under_way.totals().for_each(|(first, mass)| *grown(&mut self.expected, self.steps - first) += mass);
        Distribution { least: 0, p: self.expected }
    }
}
