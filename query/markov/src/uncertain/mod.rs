//! Tables of mutually exclusive alternatives. Each answer sums over the possible worlds without listing them.

mod medians;
mod sparse;
mod sum;
mod sweep;
mod top;
mod typical;

use std::cmp::Reverse;

use markhive_types::limits;

pub use typical::TypicalVector;

use crate::Sum;
use crate::distribution::LEAST_SHOWN;

/// Probabilities that fall short of 1 by less than this were rounded, and leave no chance of absence.
const ROUNDING: f64 = 1e-6;
/// The mass of all the values that are too unlikely to report.
const LEFT_OUT: f64 = 1e-7;

/// A value that a key may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alternative {
    pub key: usize,
    pub value: i64,
    pub p: f64,
    /// The probability that the key is absent or has a lower value.
    below: f64,
}

/// Independent keys, numbered from 0. In each possible world a key has one of its values, or is absent.
#[derive(Clone, Debug, Default)]
pub struct UncertainTable {
    /// In order of key and value. Each is possible.
    alternatives: Vec<Alternative>,
    keys: usize,
}

impl UncertainTable {
    /// Adds a key, given its values with probabilities that are not negative. Having no value is being absent.
    ///
    /// Fails with the probabilities' sum, if that is too far above 1.
    pub fn push_key(&mut self, rows: &mut [(Option<i64>, f64)]) -> Result<(), f64> {
        rows.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let sum: f64 = rows.iter().map(|&(_, p)| p).sum();
        if sum > 1.0 + limits::TOLERANCE + ROUNDING {
            return Err(sum);
        }
        let whole = if sum >= 1.0 - ROUNDING * (1.0 + ROUNDING) { sum } else { 1.0 };
        let mut below = whole - sum;
        for same in rows.chunk_by(|a, b| a.0 == b.0) {
            let p: f64 = same.iter().map(|&(_, p)| p).sum();
            if let Some(value) = same[0].0.filter(|_| p > 0.0) {
                self.alternatives.push(Alternative { key: self.keys, value, p: p / whole, below: below / whole });
            }
            below += p;
        }
        self.keys += 1;
        Ok(())
    }

    /// Each key's probability of being present.
    pub fn presence(&self) -> Vec<f64> {
        let mut presence = vec![0.0; self.keys];
        for own in self.by_key() {
            presence[own[0].key] = if own[0].below == 0.0 { 1.0 } else { own.iter().map(|each| each.p).sum() };
        }
        presence
    }

    /// The distribution of the number of keys that are present.
    pub fn count(&self) -> Vec<(i64, f64)> {
        let mut sum = Sum::default();
        self.presence().into_iter().for_each(|p| sum.add_chance(p));
        let counts = sum.finish();
        reported((counts.least..).zip(counts.p).collect())
    }

    /// The distribution of the highest value, falling, and last the probability that there is none.
    pub fn max(&self) -> Vec<(Option<i64>, f64)> {
        let (mut rows, mut all_below) = (Vec::new(), 1.0);
        for tied in self.ranked().chunk_by(|a, b| a.value == b.value) {
            let mut p = 0.0;
            for alternative in tied {
                let at_most = alternative.below + alternative.p;
                p += all_below * (alternative.p / at_most);
                all_below *= alternative.below / at_most;
            }
            rows.push((Some(tied[0].value), p));
        }
        rows.push((None, all_below));
        reported(rows)
    }

    /// The alternatives of each key that has any.
    fn by_key(&self) -> impl Iterator<Item = &[Alternative]> {
        self.alternatives.chunk_by(|a, b| a.key == b.key)
    }

    /// The alternatives by falling value. Ties go to the likelier, and then to the first key.
    fn ranked(&self) -> Vec<Alternative> {
        let mut ranked = self.alternatives.clone();
        ranked.sort_unstable_by_key(|each| (Reverse(each.value), Reverse(each.p.to_bits()), each.key));
        ranked
    }
}

/// Leaves out the values that are unlikely, both alone and all together.
fn reported<T>(mut rows: Vec<(T, f64)>) -> Vec<(T, f64)> {
    let unlikely = |least: f64| rows.iter().map(|&(_, p)| p).filter(|&p| p < least).sum::<f64>();
    let mut least = LEAST_SHOWN;
    while unlikely(least) > LEFT_OUT {
        least /= 10.0;
    }
    rows.retain(|&(_, p)| p >= least);
    rows
}
