//! Fitting a hidden Markov model to readings, and writing it as JSON.

mod options;
pub(crate) mod partitioned;
mod training;

use std::path::PathBuf;

use markhive_archive::Archive;
use markhive_files::write_text_file;
use markhive_hmm::{Column, EmissionType, Fit, FitMethod, Fitted, Fitter, Model, Run, Settings};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::options::{FitOptions, Observed, check_model_file};
use self::training::borrowed;
use crate::infer::read_model;
use crate::readings::{Prepared, Recipe, RunView, Wanted, prepare};

/// How many starts are tried for unnamed states, by default.
const RESTARTS: usize = 5;

/// What [`fit`] found. Every figure is of the model that it wrote.
#[derive(Clone, Debug, Serialize)]
pub struct FitReport {
    /// The natural logarithm of the likelihood of the readings, without their labels.
    pub log_likelihood: f64,
    pub aic: f64,
    pub bic: f64,
    /// How many numbers the fit was free to choose.
    pub parameters: usize,
    pub steps: u64,
    /// The rounds of Baum-Welch from the best start. 0 for counting.
    pub iterations: usize,
    pub converged: bool,
    pub seconds_per_round: f64,
}

impl FitReport {
    fn new(fit: &Fit, steps: u64) -> Self {
        let &Fit { log_likelihood, parameters, iterations, converged, seconds_per_round, .. } = fit;
        let [aic, bic] = [2.0, (steps as f64).ln()].map(|cost| cost * parameters as f64 - 2.0 * log_likelihood);
        Self { log_likelihood, aic, bic, parameters, steps, iterations, converged, seconds_per_round }
    }
}

/// Fits a model to an event stream or to files, and writes it whole or not at all.
pub fn fit(archive: &Archive, from: &[PathBuf], options: &FitOptions, context: &Context) -> Result<FitReport> {
    check_model_file(&options.out, from)?;
    Ok(fit_model(archive, from, options, context)?.1)
}

/// As [`fit`], but gives the model too, and writes it only if `out` is not empty.
pub fn fit_model(
    archive: &Archive,
    from: &[PathBuf],
    options: &FitOptions,
    context: &Context,
) -> Result<(Model, FitReport)> {
    let setup = Setup::new(from, options, context)?;
    let readings =
        prepare(archive, from, setup.wanted(), options.label.as_deref(), &options.readings, None, None, context)?;
    let runs: Vec<_> = (0..readings.runs().len()).map(|run| readings.run(run)).collect();
    let (extent, runs) = (Extent::of(&runs)?, borrowed(&runs));
    let types = setup.types(readings.columns(), readings.recipe());
    let fitter = Fitter::new(&runs, readings.columns(), &types, setup.settings, context)?;
    setup.fit(&fitter, readings.label_names(), readings.recipe(), extent.span(readings.clock(), setup.start.as_ref())?)
}

/// A job whose options have been checked.
struct Setup<'a> {
    options: &'a FitOptions,
    context: &'a Context,
    method: FitMethod,
    settings: Settings,
    start: Option<Model>,
    columns: Vec<(String, Option<bool>)>,
}

impl<'a> Setup<'a> {
    fn new(from: &[PathBuf], options: &'a FitOptions, context: &'a Context) -> Result<Self> {
        let method = options.method()?;
        let settings = options.settings(method)?;
        options.out().map_or(Ok(()), |out| check_model_file(out, from))?;
        let start = options.start.as_deref().map(|path| read_model(path, context)).transpose()?;
        let columns = options.wanted_columns(start.as_ref())?;
        Ok(Self { options, context, method, settings, start, columns })
    }

    fn wanted(&self) -> Wanted<'_> {
        self.start.as_ref().map_or(Wanted::Discover { columns: &self.columns }, Wanted::Model)
    }

    /// The emissions that were asked for.
    fn types(&self, columns: &[Column], recipe: &Recipe) -> Vec<Option<EmissionType>> {
        if self.start.is_some() || recipe.pivot.is_some() {
            return Vec::new();
        }
        columns.iter().map(|column| self.options.observed(&column.name)?.emission).collect()
    }

    fn fit(&self, fitter: &Fitter, labels: &[String], recipe: &Recipe, span: Fitted) -> Result<(Model, FitReport)> {
        let options = self.options;
        let fit = match (&self.start, options.states) {
            (Some(start), _) => fitter.improve(start, options.covariance),
            (_, Some(states)) => {
                fitter.search(states, options.covariance, options.restarts.unwrap_or(RESTARTS), options.seed)
            }
            _ => fitter.count(labels, options.covariance),
        }?;

        let report = FitReport::new(&fit, span.steps);
        let recipe = Some(recipe).filter(|&recipe| *recipe != Recipe::default()).map(|recipe| json!(recipe));
        let model = recorded(fit, span, self.method, self.settings).with_recipe(recipe);
        self.context.check_cancelled()?;
        options.out().map_or(Ok(()), |out| write_text_file(&model.to_json(), out))?;
        Ok((model, report))
    }
}

/// Improves a model on the steps earlier than `before`, with the settings that it was fitted with.
pub(crate) fn refit(model: &Model, readings: &Prepared, before: i64, context: &Context) -> Result<Model> {
    let (method, settings) = model.fitted().map(|fitted| (fitted.method, fitted.settings)).unwrap_or_default();
    if method == FitMethod::Counting {
        return Err(Error::invalid("the model was counted from labels, and cannot be refitted without them")
            .fix("leave out --refit-every, or use a model that was fitted with --states or --start"));
    }
    let mut runs = Vec::new();
    for view in (0..readings.runs().len()).map(|run| readings.run(run)) {
        let steps = view.steps_before(before)?;
        runs.extend((steps > 0).then(|| view.slice(0..steps)));
    }
    if runs.is_empty() {
        return Ok(model.clone());
    }
    let span = Extent::of(&runs)?.span(readings.clock(), Some(model))?;
    let fit = Fitter::new(&borrowed(&runs), model.columns(), &[], settings, context)?.improve(model, None)?;
    Ok(recorded(fit, span, method, settings).with_recipe(model.recipe().cloned()))
}

/// The first time, the last time and the number of some steps, of which there is at least one.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Extent {
    first: i64,
    last: i64,
    steps: u64,
}

impl Extent {
    fn of(runs: &[RunView]) -> Result<Self> {
        runs.iter().try_fold(Self { first: i64::MAX, last: i64::MIN, steps: 0 }, |all, run| {
            let (first, last) = (run.times(0..1)?[0], run.times(run.steps() - 1..run.steps())?[0]);
            Ok(all.union(Self { first, last, steps: run.steps() as u64 }))
        })
    }

    fn union(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last), steps: self.steps + other.steps }
    }

    /// The times take in those of the `start` model, since the new numbers owe something to what that one saw.
    fn span(mut self, clock: Clock, start: Option<&Model>) -> Result<Fitted> {
        let earlier = start.and_then(Model::fitted).into_iter().flat_map(|fitted| [&fitted.since, &fitted.until]);
        for text in earlier.filter(|text| text.parse::<i64>().is_ok() == (clock == Clock::Integer)) {
            let time = clock.parse(text, "the model's fitted span")?;
            self = self.union(Self { first: time, last: time, steps: 0 });
        }
        Ok(Fitted {
            since: clock.show(self.first),
            until: clock.show(self.last),
            steps: self.steps,
            ..Fitted::default()
        })
    }
}

fn recorded(fit: Fit, span: Fitted, method: FitMethod, settings: Settings) -> Model {
    fit.model.with_fitted(Fitted { log_likelihood: fit.log_likelihood, method, settings, ..span })
}
