//! Fitting a hidden Markov model to readings, and writing it as JSON.

mod options;
mod training;

use std::path::PathBuf;

use markhive_archive::Archive;
use markhive_files::write_text_file;
use markhive_hmm::{Fit, FitMethod, Fitted, Fitter, Model, Run, Settings};
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};
use serde::Serialize;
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
    let method = options.method()?;
    let settings = options.settings(method)?;
    let out = Some(&options.out).filter(|out| !out.as_os_str().is_empty());
    out.map_or(Ok(()), |out| check_model_file(out, from))?;
    let start = options.start.as_deref().map(|path| read_model(path, context)).transpose()?;
    let columns = options.wanted_columns(start.as_ref())?;
    let wanted = start.as_ref().map_or(Wanted::Discover { columns: &columns }, Wanted::Model);
    let readings = prepare(archive, from, wanted, options.label.as_deref(), &options.readings, None, None, context)?;

    let mut types = Vec::new();
    if start.is_none() && readings.recipe().pivot.is_none() {
        let type_of = |name: &str| options.observed(name).and_then(|observed| observed.emission);
        types = readings.columns().iter().map(|column| type_of(&column.name)).collect();
    }
    let runs: Vec<_> = (0..readings.runs().len()).map(|run| readings.run(run)).collect();
    let Some(span) = span(&readings, &runs, start.as_ref())? else {
        return Err(Error::invalid("there are no steps to fit on").fix("check --entity, --since and --until"));
    };
    let runs = borrowed(&runs);
    let fitter = Fitter::new(&runs, readings.columns(), &types, settings, context)?;
    let fit = match (&start, options.states) {
        (Some(start), _) => fitter.improve(start, options.covariance),
        (_, Some(states)) => {
            fitter.search(states, options.covariance, options.restarts.unwrap_or(RESTARTS), options.seed)
        }
        _ => fitter.count(readings.label_names(), options.covariance),
    }?;

    let report = FitReport::new(&fit, span.steps);
    let recipe = Some(readings.recipe()).filter(|&recipe| *recipe != Recipe::default()).map(|recipe| json!(recipe));
    let model = recorded(fit, span, method, settings).with_recipe(recipe);
    context.check_cancelled()?;
    out.map_or(Ok(()), |out| write_text_file(&model.to_json(), out))?;
    Ok((model, report))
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
    let Some(span) = span(readings, &runs, Some(model))? else { return Ok(model.clone()) };
    let fit = Fitter::new(&borrowed(&runs), model.columns(), &[], settings, context)?.improve(model, None)?;
    Ok(recorded(fit, span, method, settings).with_recipe(model.recipe().cloned()))
}

/// The times and the number of the runs' steps, unless there are none.
///
/// The times take in those of the `start` model, since the new numbers owe something to what that one saw.
fn span(readings: &Prepared, runs: &[RunView], start: Option<&Model>) -> Result<Option<Fitted>> {
    let (mut first, mut last, mut steps) = (i64::MAX, i64::MIN, 0);
    for run in runs {
        first = first.min(run.times(0..1)?[0]);
        last = last.max(run.times(run.steps() - 1..run.steps())?[0]);
        steps += run.steps() as u64;
    }
    let clock = readings.clock();
    let earlier = start.and_then(Model::fitted).into_iter().flat_map(|fitted| [&fitted.since, &fitted.until]);
    for text in earlier.filter(|text| text.parse::<i64>().is_ok() == (clock == Clock::Integer)) {
        let time = clock.parse(text, "the model's fitted span")?;
        (first, last) = (first.min(time), last.max(time));
    }
    let show = |time| clock.show(time);
    Ok((steps > 0).then(|| Fitted { since: show(first), until: show(last), steps, ..Fitted::default() }))
}

fn recorded(fit: Fit, span: Fitted, method: FitMethod, settings: Settings) -> Model {
    fit.model.with_fitted(Fitted { log_likelihood: fit.log_likelihood, method, settings, ..span })
}
