//! Each key's probability of being among the k highest.

use std::ops::Range;

use markhive_types::{Context, Error, Result};

use super::sweep::{Rivals, Sweep, Ties};
use super::{Alternative, UncertainTable};
use crate::distribution::add_chance;

/// The most that k times the number of contending rows may be.
const MOST_WORK: usize = 1_000_000_000;

struct Counter<'a> {
    ranked: &'a [Alternative],
    p_by_key: Vec<f64>,
    context: &'a Context,
}

impl Rivals for Counter<'_> {
    /// The masses of 0 to k - 1 keys being above.
    type State = Vec<f64>;

    fn apply(&mut self, state: &mut Vec<f64>, _: &[usize], otherwise: f64) -> Result<()> {
        add_chance(state, 1.0 - otherwise);
        self.context.check_cancelled()
    }

    fn matters(&self, state: &Vec<f64>, _: &Range<usize>) -> bool {
        state.iter().any(|&mass| mass > 0.0)
    }

    fn arrive(&mut self, state: &Vec<f64>, position: usize) -> Result<()> {
        let Alternative { key, p, .. } = self.ranked[position];
        self.p_by_key[key] += p * state.iter().sum::<f64>();
        Ok(())
    }
}

impl UncertainTable {
    /// Each key's probability of being present, with fewer than `k` higher values.
    pub fn top_k(&self, k: usize, context: &Context) -> Result<Vec<f64>> {
        if k >= self.keys {
            return Ok(self.presence());
        }
        let sweep = Sweep::new(self, k, Ties::Shared);
        if sweep.ranked.len().saturating_mul(k) > MOST_WORK {
            let cause = format!("{} rows contend for the top {k}, which is too many", sweep.ranked.len());
            return Err(Error::limit(cause).fix("ask for a smaller k"));
        }
        let mut counter = Counter { ranked: &sweep.ranked, p_by_key: vec![0.0; self.keys], context };
        sweep.run(&mut counter, (0..k).map(|above| f64::from(above == 0)).collect())?;
        Ok(counter.p_by_key)
    }
}
