//! The product of the moves of some consecutive steps.

use markhive_types::chain::StateId;

use super::{TINY, alike};
use crate::prepare::side_by_side;

/// P(the last step's state | the state before the first step). States that lead to the same distribution share a row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpanProduct {
    /// Each state that is possible before the steps, in order, with its row.
    pub origins: Vec<(StateId, u16)>,
    /// Each is in order of state.
    pub rows: Vec<Vec<(StateId, f64)>>,
}

impl SpanProduct {
    /// Where `mass` is after the steps.
    pub fn carry(&self, mass: &[(StateId, f64)]) -> Vec<(StateId, f64)> {
        let mut weights = vec![0.0; self.rows.len()];
        for &(state, mass) in mass {
            if let Ok(origin) = self.origins.binary_search_by_key(&state, |&(state, _)| state) {
                weights[usize::from(self.origins[origin].1)] += mass;
            }
        }
        let terms = self.rows.iter().zip(weights).filter(|&(_, weight)| weight != 0.0);
        let mut carried = summed(terms.flat_map(|(row, weight)| row.iter().map(move |&(to, p)| (to, p * weight))));
        carried.retain(|&(_, mass)| mass.abs() > TINY);
        carried
    }

    /// The product over these steps and the `later` ones that follow them.
    pub(super) fn then(&self, later: &Self) -> Self {
        let (mut rows, mut places) = (Vec::<Vec<_>>::new(), Vec::new());
        for row in self.rows.iter().map(|row| later.carry(row)) {
            let known = rows.iter().position(|known| side_by_side(known, &row).all(|(_, a, b)| alike(a, b)));
            places.push(known.unwrap_or(rows.len()) as u16);
            rows.extend(known.is_none().then_some(row));
        }
        Self { origins: self.origins.iter().map(|&(state, row)| (state, places[usize::from(row)])).collect(), rows }
    }

    /// About what it takes to store.
    pub(super) fn bytes(&self) -> usize {
        4 * self.origins.len() + 12 * self.rows.iter().map(Vec::len).sum::<usize>()
    }
}

/// The total on each state, in order of state.
pub(crate) fn summed(terms: impl IntoIterator<Item = (StateId, f64)>) -> Vec<(StateId, f64)> {
    let mut sums: Vec<_> = terms.into_iter().collect();
    sums.sort_by_key(|&(state, _)| state);
    sums.dedup_by(|term, sum| {
        sum.1 += if term.0 == sum.0 { term.1 } else { 0.0 };
        term.0 == sum.0
    });
    sums
}
