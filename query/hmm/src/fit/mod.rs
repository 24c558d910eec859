//! Fitting a model: by counting from labels, or by Baum-Welch.
//!
//! Invariant: sums are added in the order of the runs, in batches that depend only on the runs' lengths. So the
//! result is the same with any number of threads.

mod blank;
mod counting;
mod parts;
mod record;
mod rounds;
mod search;
mod survey;
mod tally;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use markhive_types::{Context, Error, Result, quoted_list};
use rayon::prelude::*;

pub use self::parts::{Parts, Request};
pub use self::record::{FitMethod, Fitted, Settings};
use self::survey::Summary;
use crate::emissions::Estimator;
use crate::{Column, EmissionType, Model, Run};

/// Runs are handed to a thread together, until they have this many steps.
const BATCH_STEPS: usize = 1 << 14;

/// The most batches whose results wait to be added.
const WAVE_BATCHES: usize = 256;

/// Values that are read at a time, outside the expectation.
const STRETCH_VALUES: usize = 1 << 15;

/// A run to fit on.
pub trait Training: Run {
    /// Each step's position among the labels. `u32::MAX` where it is hidden.
    fn labels(&self, steps: Range<usize>) -> Result<Cow<'_, [u32]>>;

    /// Says where a step is.
    fn blame(&self, step: usize, error: Error) -> Error;
}

/// A fitted model.
#[derive(Debug)]
pub struct Fit {
    pub model: Model,
    /// Of the readings alone, under this very model.
    pub log_likelihood: f64,
    /// How many numbers were free to be chosen.
    pub parameters: usize,
    /// The rounds of Baum-Welch that led to it.
    pub iterations: usize,
    pub converged: bool,
    pub seconds_per_round: f64,
    /// For each state, the steps that were in it and the moves from it.
    weights: Vec<[f64; 2]>,
    floored: BTreeSet<usize>,
}

/// Fits models to some runs.
pub struct Fitter<'a> {
    runs: &'a [&'a dyn Training],
    /// Where the runs are, if they are not here.
    parts: Option<&'a dyn Parts>,
    columns: Vec<Column>,
    types: &'a [Option<EmissionType>],
    settings: Settings,
    context: &'a Context,
    summaries: Vec<Summary>,
    variances: Vec<f64>,
}

impl<'a> Fitter<'a> {
    /// Looks over the readings, which must have some steps. `types` overrule a new model's default emissions.
    pub fn new(
        runs: &'a [&'a dyn Training],
        columns: &[Column],
        types: &'a [Option<EmissionType>],
        settings: Settings,
        context: &'a Context,
    ) -> Result<Self> {
        Self::unsurveyed(runs, columns, types, settings, context).surveyed()
    }

    fn unsurveyed(
        runs: &'a [&'a dyn Training],
        columns: &[Column],
        types: &'a [Option<EmissionType>],
        settings: Settings,
        context: &'a Context,
    ) -> Self {
        let mut columns = columns.to_vec();
        for (column, emission) in columns.iter_mut().zip(types).filter(|(column, _)| column.symbols.is_none()) {
            *column = Column::numbers(column.name.clone(), emission.unwrap_or(EmissionType::Gaussian).domain());
        }
        Self { runs, parts: None, columns, types, settings, context, summaries: Vec::new(), variances: Vec::new() }
    }

    fn surveyed(mut self) -> Result<Self> {
        self.settings.check()?;
        self.summaries = self.survey()?;
        self.variances = self.summaries.iter().map(Summary::variance).collect();
        Ok(self)
    }

    pub fn steps(&self) -> usize {
        let elsewhere = self.parts.iter().flat_map(|parts| parts.stretches()).map(|&(_, steps)| steps);
        self.runs.iter().map(|run| run.steps()).chain(elsewhere).sum()
    }

    fn estimator(&self, pseudo_count: f64) -> Estimator<'_> {
        let floor = self.settings.variance_floor;
        Estimator { pseudo_count, floor, variances: &self.variances, floored: BTreeSet::new() }
    }

    /// Works on batches of runs in parallel, and merges the results in order. Each takes about `bytes` bytes.
    fn over_batches<T: Send>(
        &self,
        bytes: usize,
        work: impl Fn(&[&dyn Training]) -> Result<T> + Sync,
        merge: impl Fn(&mut T, T),
    ) -> Result<T> {
        let mut steps = 0;
        let ends_batch = |run: &&dyn Training| {
            steps = if steps >= BATCH_STEPS { run.steps() } else { steps + run.steps() };
            steps >= BATCH_STEPS
        };
        let batches: Vec<_> = self.runs.split_inclusive(ends_batch).collect();
        let mut total = work(&[])?;
        for wave in batches.chunks((self.context.memory() / 8 / bytes.max(1)).clamp(1, WAVE_BATCHES)) {
            for result in wave.par_iter().with_max_len(1).map(|batch| work(batch)).collect::<Vec<_>>() {
                merge(&mut total, result?);
            }
        }
        Ok(total)
    }

    /// Tells the user where the readings did not settle the model.
    fn report(&self, fit: &Fit) {
        let tell = |names: Vec<&String>, fault: &str| {
            if !names.is_empty() {
                self.context.notice(format_args!("{fault}: {}", quoted_list(names)));
            }
        };
        let states = |is_named: fn(bool, bool) -> bool| {
            let states = fit.model.states().iter().zip(&fit.weights);
            states
                .filter(|(_, [steps, moves])| is_named(*steps >= 0.01, *moves >= 0.01))
                .map(|(name, _)| name)
                .collect()
        };
        tell(states(|has_steps, _| !has_steps), "states with no weight, whose numbers do not come from the readings");
        tell(
            states(|has_steps, has_moves| has_steps && !has_moves),
            "states that are never left, whose moves do not come from the readings",
        );
        let floored = fit.floored.iter().map(|&column| &self.columns[column].name);
        tell(floored.collect(), "columns in which a state's variance was raised to the floor");
        if !fit.converged && fit.iterations > 0 {
            self.context.notice(format_args!(
                "the fit had not converged by round {}; raise --iterations, or go on with --start",
                fit.iterations
            ));
        }
    }
}

/// A run's steps, in stretches of a bounded size.
fn stretches(run: &dyn Training, values_per_step: usize) -> impl Iterator<Item = Range<usize>> {
    let (steps, length) = (run.steps(), STRETCH_VALUES.div_ceil(values_per_step));
    (0..steps).step_by(length).map(move |first| first..steps.min(first + length))
}
