//! Emissions and fitting, against known figures and planted models.

mod counting;
mod densities;
mod planted;
mod rounds;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use markhive_hmm::{Column, EmissionType, Fit, Fitter, Model, Run, Settings, Training};
use markhive_types::{Context, Error, Observer, Result};
use serde_json::{Value, json};

const MISSING: f64 = f64::NAN;

#[derive(Default)]
struct Sequence {
    width: usize,
    values: Vec<f64>,
    labels: Vec<u32>,
}

impl Sequence {
    fn new(width: usize, values: &[f64]) -> Self {
        Self { width, values: values.to_vec(), labels: Vec::new() }
    }
}

impl Run for Sequence {
    fn steps(&self) -> usize {
        self.values.len() / self.width
    }

    fn read<'a>(&'a self, steps: Range<usize>, _: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        Ok(&self.values[steps.start * self.width..steps.end * self.width])
    }
}

impl Training for Sequence {
    fn labels(&self, steps: Range<usize>) -> Result<Cow<'_, [u32]>> {
        Ok(self.labels[steps].into())
    }

    fn blame(&self, step: usize, error: Error) -> Error {
        error.at("step", step as u64)
    }
}

#[derive(Default)]
struct Notices(Mutex<String>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        *self.0.lock().unwrap() += message;
    }
}

/// A fit, as its file reads.
#[derive(Debug)]
struct Outcome {
    fit: Fit,
    json: Value,
    notices: String,
}

fn fit_with(
    runs: &[Sequence],
    columns: &[Column],
    types: &[Option<EmissionType>],
    settings: Settings,
    fit: impl FnOnce(&Fitter) -> Result<Fit>,
) -> Result<Outcome> {
    let (runs, notices) =
        (runs.iter().map(|run| run as &dyn Training).collect::<Vec<_>>(), Arc::new(Notices::default()));
    let fit = fit(&Fitter::new(&runs, columns, types, settings, &Context::default().with_observer(notices.clone()))?)?;
    let text = fit.model.to_json();
    Model::from_json(&text).expect("what fitting writes loads again");
    Ok(Outcome { fit, json: serde_json::from_str(&text).unwrap(), notices: notices.0.lock().unwrap().clone() })
}

fn improve(model: &Model, runs: &[Sequence], iterations: usize) -> Result<Outcome> {
    let settings = Settings { iterations, tolerance: 0.0, ..Settings::default() };
    fit_with(runs, model.columns(), &[], settings, |fitter| fitter.improve(model, None))
}

fn two_states(initial: [f64; 2], transition: [[f64; 2]; 2], emissions: Value) -> Model {
    let model = json!({"states": ["A", "B"], "initial": initial, "transition": transition, "emissions": emissions});
    Model::from_json(&model.to_string()).unwrap()
}

fn usual_chain(emissions: Value) -> Model {
    two_states([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], emissions)
}

fn numeric_columns(count: usize) -> Vec<Column> {
    (0..count).map(|column| Column::new(format!("c{column}"), None)).collect()
}

fn flat(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(flat).collect())
}

#[track_caller]
fn assert_near(found: &Value, expected: &[f64], tolerance: f64) {
    let found = flat(found);
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * b.abs().max(1.0));
    assert!(is_near && found.len() == expected.len(), "{found:?} for {expected:?}");
}
