//! A first look at each column of numbers, which also checks them.

use markhive_types::Result;
use serde::{Deserialize, Serialize};

use super::parts::Question;
use super::{Fitter, Training, stretches};

/// What one column holds, over all steps.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Summary {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    squares: f64,
    pub has_zero: bool,
    /// Whether any value is neither 0 nor 1.
    pub has_others: bool,
}

impl Summary {
    fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        // Measuring from the first value gives a constant column no variance at all.
        let (mut summary, first, mut sum) = (Self::default(), values.clone().next().unwrap_or(0.0), 0.0);
        for x in values.clone() {
            summary.count += 1.0;
            summary.has_zero |= x == 0.0;
            summary.has_others |= x != 0.0 && x != 1.0;
            sum += x - first;
        }
        let mean = first + sum / summary.count.max(1.0);
        Self { mean, squares: values.map(|x| (x - mean).powi(2)).sum(), ..summary }
    }

    fn merge(&mut self, other: Self) {
        let (shift, share) = (other.mean - self.mean, other.count / (self.count + other.count).max(1.0));
        self.squares += other.squares + shift * shift * (self.count * share);
        self.mean += shift * share;
        self.count += other.count;
        self.has_zero |= other.has_zero;
        self.has_others |= other.has_others;
    }

    /// A column that never varies has no scale of its own, and counts as having variance 1.
    pub fn variance(&self) -> f64 {
        if self.squares > 0.0 { (self.squares / self.count).clamp(1e-280, 1e300) } else { 1.0 }
    }
}

impl Fitter<'_> {
    pub(super) fn survey(&self) -> Result<Vec<Summary>> {
        let width = self.columns.len();
        if self.columns.iter().all(|column| column.symbols.is_some()) {
            return Ok(vec![Summary::default(); width]);
        }
        let merge = |all: &mut Vec<Summary>, more: Vec<Summary>| {
            all.iter_mut().zip(more).for_each(|(all, more)| all.merge(more));
        };
        match self.parts {
            Some(parts) => self.over_parts(parts, Question::Survey, merge),
            None => self.over_batches(width * size_of::<Summary>(), |runs| self.survey_batch(runs), merge),
        }
    }

    fn survey_batch(&self, runs: &[&dyn Training]) -> Result<Vec<Summary>> {
        let width = self.columns.len();
        let (mut summaries, mut buffer) = (vec![Summary::default(); width], Vec::new());
        for &run in runs {
            for steps in stretches(run, width) {
                self.context.check_cancelled()?;
                let readings = run.read(steps.clone(), &mut buffer)?;
                for (number, column) in self.columns.iter().enumerate().filter(|(_, column)| column.symbols.is_none()) {
                    let values = readings[number..].iter().copied().step_by(width);
                    for (step, value) in steps.clone().zip(values.clone()) {
                        column.check(value).map_err(|error| run.blame(step, error))?;
                    }
                    summaries[number].merge(Summary::of(values.filter(|x| !x.is_nan())));
                }
            }
        }
        Ok(summaries)
    }
}
