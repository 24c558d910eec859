//! Finding states that have no names: Baum-Welch from several seeded starts.
//!
//! A start clusters short windows of the readings. Single steps tell apart states that differ in level. Longer
//! windows tell apart those that differ only in spread, or in how often they show each symbol.

use markhive_clusters::{Points, k_means};
use markhive_types::chain::{Matrix, StateId};
use markhive_types::{Error, Result};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::blank::check_states;
use super::parts::windows_of_parts;
use super::{Fit, Fitter};
use crate::emissions::{Gatherer, in_order};
use crate::{Covariance, EmissionType, Model};

/// The steps in a window, for each start in turn.
const WINDOWS: [usize; 5] = [1, 8, 3, 24, 1];

/// The most windows in a sample, and the most values in all of them.
const SAMPLE_WINDOWS: usize = 2_000;
const SAMPLE_VALUES: usize = 1 << 19;

/// Rounds of k-means. Baum-Welch does the rest.
const CLUSTER_ROUNDS: usize = 10;

/// The most features for one column's symbols. Later symbols share them.
const SYMBOL_FEATURES: usize = 64;

/// About the share of a window that goes to other states than its cluster's, so that no two start alike or empty.
const BLUR: f64 = 0.02;

/// The most starts in one search.
const MOST_RESTARTS: usize = 1_000;

impl Fitter<'_> {
    /// The best of `restarts` fits. Its states are `s1`, `s2` and so on, by their mean in the first column.
    pub fn search(&self, states: usize, covariance: Option<Covariance>, restarts: usize, seed: u64) -> Result<Fit> {
        check_states(states)?;
        if restarts > MOST_RESTARTS {
            let cause = format!("--restarts is {restarts}, and the limit is {MOST_RESTARTS}");
            return Err(Error::limit(cause).fix("give fewer"));
        }
        let no_start = || Error::invalid("--restarts is 0").fix("give 1 or more");
        let blank = self.blank((1..=states).map(|number| format!("s{number}")).collect(), covariance)?;
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        // One step's symbol says little about its state.
        let skipped = usize::from(blank.columns().iter().all(|column| column.symbols.is_some()));
        let mut best: Option<Fit> = None;
        for (number, &window) in (1..=restarts).zip(WINDOWS.iter().cycle().skip(skipped)) {
            let start = self.start(&blank, window, rng)?;
            let fit = self.rounds(start, &format!("Fitting, start {number} of {restarts}"))?;
            best = best.filter(|best| best.log_likelihood >= fit.log_likelihood).or(Some(fit));
        }
        best.map(in_order_of_mean).ok_or_else(no_start).inspect(|fit| self.report(fit))
    }

    fn start(&self, blank: &Model, window: usize, rng: &mut impl Rng) -> Result<Model> {
        let (states, width) = (blank.states().len(), self.columns.len());
        let windows = self.sample(blank, window, rng)?;
        let points: Vec<_> = windows.iter().map(|window| self.features(blank, window)).collect();
        let clusters = k_means(&Points::from_rows(&points), states, CLUSTER_ROUNDS, rng, self.context)?;
        let mut gatherer = Gatherer::new(&blank.emissions);
        for (window, cluster) in windows.iter().zip(clusters.labels) {
            let mut weights: Vec<f64> = (0..states).map(|_| rng.random::<f64>() * 2.0 * BLUR / states as f64).collect();
            weights[cluster as usize] += 1.0;
            window.chunks(width).for_each(|reading| gatherer.add(reading, &weights, states));
        }
        // The pseudo-count leaves room for what the sample missed.
        let emissions = self.estimator(0.5).emissions(&blank.emissions, &gatherer.finish());
        let stay = window as f64 / (window as f64 + 1.0);
        let entry = |stays: bool| (1.0 - stay) / states as f64 + if stays { stay } else { 0.0 };
        let rows = (0..states).map(|from| (0..states).map(|to| entry(from == to)).collect::<Vec<_>>());
        Ok(Model::new(blank.states().to_vec(), blank.initial.clone(), Matrix::from_dense(rows), emissions))
    }

    /// The readings of windows of up to `length` steps, one from each of some equal shares of all steps.
    fn sample(&self, blank: &Model, length: usize, rng: &mut impl Rng) -> Result<Vec<Vec<f64>>> {
        let values: usize = (0..self.columns.len()).map(|column| length + feature_count(blank, column)).sum();
        let total = self.steps();
        let count = (SAMPLE_VALUES / values).clamp(1, SAMPLE_WINDOWS).min(total);
        let firsts = (0..count).map(|share| rng.random_range(total * share / count..total * (share + 1) / count));
        self.windows(&firsts.collect::<Vec<_>>(), length)
    }

    /// The windows that begin at or just before these steps, which are in order and counted over all runs.
    pub(super) fn windows(&self, firsts: &[usize], length: usize) -> Result<Vec<Vec<f64>>> {
        if let Some(parts) = self.parts {
            return windows_of_parts(parts, firsts, length);
        }
        let mut firsts = firsts.iter().copied();
        let (mut windows, mut buffer, mut passed, mut next) = (Vec::new(), Vec::new(), 0, firsts.next());
        for run in self.runs {
            while let Some(first) = next.map(|first| first - passed).filter(|&first| first < run.steps()) {
                let end = run.steps().min(first + length);
                windows.push(run.read(end.saturating_sub(length)..end, &mut buffer)?.to_vec());
                next = firsts.next();
            }
            passed += run.steps();
        }
        Ok(windows)
    }

    /// A window's place among the others: each symbol's share, an angle's direction, or a number's level and spread.
    fn features(&self, blank: &Model, window: &[f64]) -> Vec<f64> {
        let mut features = Vec::new();
        for (column, summary) in self.summaries.iter().enumerate() {
            let values = window[column..].iter().step_by(self.columns.len()).filter(|x| !x.is_nan());
            let share = (values.clone().count() as f64).recip();
            let mut own = vec![0.0; feature_count(blank, column)];
            match self.emission_type(column) {
                EmissionType::Categorical => values.for_each(|&symbol| own[symbol as usize % SYMBOL_FEATURES] += share),
                EmissionType::VonMises => values.for_each(|angle| {
                    own[0] += share * angle.cos();
                    own[1] += share * angle.sin();
                }),
                _ => {
                    let scores = values.map(|x| (x - summary.mean) / self.variances[column].sqrt());
                    own[0] = scores.clone().map(|score| share * score).sum();
                    own[1] = scores.map(|score| share * (score - own[0]).powi(2)).sum::<f64>().sqrt();
                }
            }
            features.extend(own);
        }
        features
    }
}

fn feature_count(blank: &Model, column: usize) -> usize {
    blank.columns()[column].symbols.as_ref().map_or(2, |symbols| symbols.len().min(SYMBOL_FEATURES))
}

/// The names stay where they are.
fn in_order_of_mean(fit: Fit) -> Fit {
    let (old, first) = (&fit.model, &fit.model.emissions.list[0]);
    let mut order: Vec<usize> = (0..old.states().len()).collect();
    order.sort_by(|&a, &b| first.mean(a).total_cmp(&first.mean(b)));
    let mut numbers = vec![0; order.len()];
    order.iter().enumerate().for_each(|(number, &state)| numbers[state] = number as StateId);
    let model = Model::new(
        old.states().to_vec(),
        in_order(&old.initial, &order),
        old.transition.matrix.renumbered(&numbers, order.len()),
        old.emissions.map(|emission| emission.reordered(&order)),
    );
    Fit { model, weights: in_order(&fit.weights, &order), ..fit }
}
