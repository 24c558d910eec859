//! A sparse transition matrix.

use super::StateId;

/// For each state, the states that can follow it and their probabilities, in order of state.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix(Vec<Vec<(StateId, f64)>>);

impl Matrix {
    pub fn from_rows(rows: Vec<Vec<(StateId, f64)>>) -> Self {
        Self(rows)
    }

    /// Keeps the entries that are above zero.
    pub fn from_dense<R: AsRef<[f64]>>(rows: impl IntoIterator<Item = R>) -> Self {
        let sparse = |row: R| (0..=StateId::MAX).zip(row.as_ref().iter().copied()).filter(|&(_, p)| p > 0.0).collect();
        Self(rows.into_iter().map(sparse).collect())
    }

    /// The same moves among `states` states, of which this matrix's state `i` is `numbers[i]`.
    pub fn renumbered(&self, numbers: &[StateId], states: usize) -> Self {
        let mut rows = vec![Vec::new(); states];
        for (row, &number) in self.0.iter().zip(numbers) {
            let renumbered = &mut rows[usize::from(number)];
            renumbered.extend(row.iter().map(|&(to, p)| (numbers[usize::from(to)], p)));
            renumbered.sort_unstable_by_key(|&(to, _)| to);
        }
        Self(rows)
    }

    pub fn states(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn row(&self, from: StateId) -> &[(StateId, f64)] {
        self.0.get(usize::from(from)).map_or(&[], Vec::as_slice)
    }
}
