//! The sweep operator, which conditions a covariance matrix on some of its columns.

use std::f64::consts::TAU;

/// A covariance matrix with some columns swept.
///
/// Among the swept columns it holds minus their precision, and among the others their covariance given the swept.
/// Between the two it holds the coefficients that predict the others from the swept.
#[derive(Clone, Debug)]
pub struct Swept {
    size: usize,
    entries: Vec<f64>,
    /// The log density of the swept columns at their mean.
    pub log_peak: f64,
}

impl Swept {
    pub fn new(size: usize, covariance: &[f64], columns: impl IntoIterator<Item = usize>) -> Self {
        let mut swept = Self { size, entries: covariance.to_vec(), log_peak: 0.0 };
        columns.into_iter().for_each(|column| swept.sweep(column, swept.get(column, column)));
        swept
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.entries[row * self.size + column]
    }

    /// Sweeps one more column, taking `variance` as what the earlier ones leave unexplained of it.
    pub fn sweep(&mut self, column: usize, variance: f64) {
        let pivots = self.entries[column * self.size..][..self.size].to_vec();
        for (i, row) in self.entries.chunks_mut(self.size).enumerate() {
            let slope = pivots[i] / variance;
            if i == column {
                row.iter_mut().for_each(|entry| *entry /= variance);
                row[column] = -variance.recip();
            } else {
                row.iter_mut().zip(&pivots).for_each(|(entry, pivot)| *entry -= slope * pivot);
                row[column] = slope;
            }
        }
        self.log_peak -= 0.5 * (TAU.ln() + variance.ln());
    }

    /// The log density of the swept columns. The others' deviations must be zero.
    pub fn log_density(&self, deviations: &[f64]) -> f64 {
        let form: f64 = deviations.iter().enumerate().map(|(row, x)| x * self.times(row, deviations)).sum();
        // Terms that overflow both ways leave NaN, for a density that is as good as zero.
        (self.log_peak + 0.5 * form).max(f64::NEG_INFINITY)
    }

    /// One row's product with a vector.
    pub fn times(&self, row: usize, vector: &[f64]) -> f64 {
        self.entries[row * self.size..].iter().zip(vector).map(|(entry, x)| entry * x).sum()
    }
}
