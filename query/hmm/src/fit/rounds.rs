//! Baum-Welch: rounds of expectation and maximisation.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Instant;

use markhive_types::{Context, Error, Result};

use super::parts::Question;
use super::tally::{Tally, parameters};
use super::{Fit, Fitter, Training};
use crate::emissions::Gatherer;
use crate::{Counts, Covariance, Model, PassError, Run, expect};

/// A run that fails to read once the job is cancelled.
struct Watched<'a>(&'a dyn Training, &'a Context);

impl Run for Watched<'_> {
    fn steps(&self) -> usize {
        self.0.steps()
    }

    fn read<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        self.1.check_cancelled()?;
        self.0.read(steps, buffer)
    }
}

impl Fitter<'_> {
    /// Runs Baum-Welch from a model of the same columns. Its names and its zeros stay.
    pub fn improve(&self, start: &Model, covariance: Option<Covariance>) -> Result<Fit> {
        let mut start = start.clone();
        if let Some(form) = covariance {
            start.emissions = start.emissions.map(|old| old.with_covariance(form).unwrap_or_else(|| old.clone()));
        }
        self.rounds(start, "Fitting").inspect(|fit| self.report(fit))
    }

    pub(super) fn rounds(&self, mut model: Model, stage: &str) -> Result<Fit> {
        let (began, steps, parameters) = (Instant::now(), self.steps(), parameters(&model));
        self.context.stage(stage, (steps as u64).checked_mul((self.settings.iterations as u64).saturating_add(1)));
        let (mut tally, mut floored) = (self.expect(&model)?, BTreeSet::new());
        let (mut iterations, mut converged) = (0, false);
        while iterations < self.settings.iterations && !converged {
            let before = tally.log_likelihood;
            // A start or move that the readings never took becomes unlikely. Only the model's own zeros forbid one.
            let counts = tally.starts.iter_mut().chain(tally.moves.iter_mut().flatten());
            counts.for_each(|count| *count = count.max(f64::MIN_POSITIVE));
            (model, floored) = self.maximise(&model, &tally);
            tally = self.expect(&model)?;
            converged = (tally.log_likelihood - before).abs() < self.settings.tolerance * steps as f64;
            iterations += 1;
        }
        let seconds_per_round = began.elapsed().as_secs_f64() / (iterations + 1) as f64;
        let (log_likelihood, weights) = (tally.log_likelihood, tally.weights());
        Ok(Fit { model, log_likelihood, parameters, iterations, converged, seconds_per_round, weights, floored })
    }

    pub(super) fn expect(&self, model: &Model) -> Result<Tally> {
        match self.parts {
            Some(parts) => self.over_parts(parts, Question::Expect { model: model.to_json() }, Tally::add),
            None => self.over_batches(Tally::bytes(model), |runs| self.expect_batch(model, runs), Tally::add),
        }
    }

    fn expect_batch(&self, model: &Model, runs: &[&dyn Training]) -> Result<Tally> {
        let (mut counts, mut gatherer, mut log_likelihood) = (Counts::new(model), Gatherer::new(&model.emissions), 0.0);
        for &run in runs {
            let mut visit =
                |_, readings: &[f64], posteriors: &[f64], stride| gatherer.add(readings, posteriors, stride);
            let passed = expect(model, &Watched(run, self.context), &mut counts, &mut visit);
            log_likelihood += passed.map_err(|error| explain(run, error))?;
        }
        self.context.progress(runs.iter().map(|run| run.steps() as u64).sum())?;
        let moves: Vec<_> = model.state_ids().map(|from| counts.moves(from).to_vec()).collect();
        let mut steps = counts.initial().to_vec();
        for (&(to, _), count) in model.rows().flatten().zip(moves.iter().flatten()) {
            steps[usize::from(to)] += count;
        }
        Ok(Tally { log_likelihood, starts: counts.initial().to_vec(), steps, moves, sums: gatherer.finish() })
    }
}

fn explain(run: &dyn Training, error: PassError) -> Error {
    match error {
        PassError::Other(error) => error,
        PassError::Impossible { step } => run.blame(
            step,
            Error::invalid("the model gives this reading no chance, after those before it")
                .fix("allow it a small probability in the starting model, or count with a --pseudo-count above 0"),
        ),
    }
}
