//! The distribution of the length of a set's longest bout, by a renewal recursion.
//!
//! For each threshold, the mass with no bout that long moves like any other. At each step it loses just the paths that
//! entered the set that many steps ago, with no such bout before, and have stayed since.

use super::cohorts::Cohorts;
use super::masses::Masses;
use super::{INSIDE, NEGLIGIBLE, Sight, Watcher};
use crate::Distribution;

/// A threshold is taken as reached once it is this unlikely not to be.
const REACHED: f64 = 1e-10;

#[derive(Default)]
pub struct LongestBout {
    steps: usize,
    /// The longest bout is certainly this long.
    least: usize,
    /// Column `k` holds the mass with no bout longer than `least + k`. The last holds all of it.
    within: Masses,
    entering: Masses,
    under_way: Cohorts<Entry>,
    spare: Vec<Vec<f64>>,
}

/// The paths that entered the set at one step and in one state.
struct Entry {
    step: usize,
    least: usize,
    /// The share of them that each column of `within` held then.
    shares: Vec<f64>,
}

impl Watcher for LongestBout {
    fn push(&mut self, sight: Sight) {
        if sight.layer.starts_run {
            sight.layer.marginal.iter().enumerate().for_each(|(state, &mass)| self.within.set(state, 0, mass));
            sight.inside().for_each(|(state, mass)| self.entering.set(state, 0, mass));
        } else {
            self.entering.receive(&self.within, sight.entrances());
            self.within.carry(sight.layer.edges.iter().copied());
        }
        self.under_way.advance(sight.layer, INSIDE, |_, _| ());
        sight.inside().for_each(|(state, _)| self.enter(state));
        self.spare.extend(self.under_way.retire(NEGLIGIBLE).map(|entry| entry.shares));
        self.widen();
        sight.inside().for_each(|(state, _)| self.remove_outgrown(state));
        self.least += self.within.trim(self.within.width().saturating_sub(1), REACHED);
        self.steps += 1;
    }

    fn bytes(&self) -> usize {
        let shares = self.under_way.tags().iter().map(|entry| &entry.shares).chain(&self.spare);
        let shares = shares.map(Vec::capacity).sum::<usize>() * size_of::<f64>();
        shares + self.within.bytes() + self.entering.bytes() + self.under_way.bytes()
    }
}

impl LongestBout {
    fn enter(&mut self, state: usize) {
        let row = self.entering.row(state);
        let Some(&mass) = row.last().filter(|&&mass| mass > NEGLIGIBLE) else { return };
        let (mut shares, scale) = (self.spare.pop().unwrap_or_default(), mass.recip());
        shares.clear();
        shares.extend(row.iter().map(|part| part * scale));
        self.under_way.add(Entry { step: self.steps, least: self.least, shares }, [(state, mass)]);
    }

    /// Keeps the last threshold out of every bout's reach.
    fn widen(&mut self) {
        let Some(oldest) = self.under_way.tags().first() else { return };
        if self.steps - oldest.step + 1 >= self.least + self.within.width() {
            self.within.rows_mut().for_each(|row| row.extend(row.last().copied()));
        }
    }

    fn remove_outgrown(&mut self, state: usize) {
        let row = self.within.row_mut(state);
        for (entry, mass) in self.under_way.in_state(state) {
            let outgrown = self.steps - entry.step;
            let Some(column) = outgrown.checked_sub(self.least) else { break };
            row[column] -= mass * entry.shares.get(outgrown - entry.least).unwrap_or(&1.0);
        }
    }

    /// The length is 0 where there is no bout.
    pub fn finish(self) -> Distribution {
        if self.steps == 0 {
            return Distribution::certain(0);
        }
        let mut below = 0.0;
        let p = (0..self.within.width()).map(|column| {
            let within: f64 = self.within.column(column).sum();
            (within - std::mem::replace(&mut below, within)).max(0.0)
        });
        Distribution { least: self.least as i64, p: p.collect() }
    }
}
