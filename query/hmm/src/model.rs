//! A hidden Markov model, checked once as it is read.

use std::sync::Arc;

use markhive_markov::Transition;
use markhive_types::chain::{Matrix, StateId};
use markhive_types::{Names, Result, limits};
use serde_json::{Map, Value, json};

use crate::emissions::Emissions;
use crate::json::{Field, readable};
use crate::{Column, Fitted};

/// A matrix of more states than this is written as successors, if most of it is zero.
const DENSE_STATES: usize = 32;

/// A hidden Markov model. Its emissions are independent of each other, given the state.
#[derive(Clone, Debug)]
pub struct Model {
    states: Vec<String>,
    pub(crate) initial: Vec<f64>,
    pub(crate) transition: Arc<Transition>,
    pub(crate) emissions: Emissions,
    recipe: Option<Value>,
    fitted: Option<Fitted>,
}

impl Model {
    pub(crate) fn new(states: Vec<String>, initial: Vec<f64>, matrix: Matrix, emissions: Emissions) -> Self {
        Self {
            states,
            initial,
            transition: Transition::new(Arc::new(matrix)).into(),
            emissions,
            recipe: None,
            fitted: None,
        }
    }

    /// Reads a model. Each distribution must sum to within 0.03 of 1, and is rescaled.
    ///
    /// ```
    /// let model = markhive_hmm::Model::from_json(
    ///     r#"{
    ///         "states": ["home", "away"],
    ///         "initial": [0.6, 0.4],
    ///         "transition": [[0.7, 0.3], [0.4, 0.6]],
    ///         "emissions": [
    ///             {"type": "categorical", "column": "light", "symbols": ["on", "off"], "p": [[0.9, 0.1], [0.2, 0.8]]}
    ///         ]
    ///     }"#,
    /// )?;
    /// assert_eq!(model.columns()[0].symbol("OFF"), Some(1));
    /// # Ok::<(), markhive_types::Error>(())
    /// ```
    pub fn from_json(text: &str) -> Result<Self> {
        let model = Field::root(text)?.object()?;
        let states = model.field("states")?.names("state", limits::STATES)?;
        let initial = model.field("initial")?.distribution("state", states.list().len())?;
        let matrix = read_matrix(&model.field("transition")?, &states)?;
        let emissions = Emissions::from_json(&model.field("emissions")?, initial.len())?;
        Ok(Self {
            recipe: model.optional("recipe")?.map(|field| field.record()).transpose()?,
            fitted: model.optional("fitted")?.map(|field| field.record()).transpose()?,
            ..Self::new(states.list().to_vec(), initial, matrix, emissions)
        })
    }

    /// The model as [`from_json`](Self::from_json) reads it, with a line for each row of a matrix.
    pub fn to_json(&self) -> String {
        let mut model = json!({"states": self.states, "initial": self.initial});
        model["transition"] = self.matrix_json();
        model["emissions"] = self.emissions.to_json();
        if let Some(recipe) = &self.recipe {
            model["recipe"] = recipe.clone();
        }
        if let Some(fitted) = &self.fitted {
            model["fitted"] = json!(fitted);
        }
        readable(&model)
    }

    fn matrix_json(&self) -> Value {
        let count = self.states.len();
        if count > DENSE_STATES && self.rows().map(<[_]>::len).sum::<usize>() < count * count / 4 {
            let named = |&(to, p): &(StateId, f64)| (self.states[usize::from(to)].clone(), Value::from(p));
            let successors = self.rows().map(|row| row.iter().map(named).collect::<Map<_, _>>());
            return self.states.iter().cloned().zip(successors).collect();
        }
        let dense = |row: &[(StateId, f64)]| {
            let mut dense = vec![0.0; count];
            row.iter().for_each(|&(to, p)| dense[usize::from(to)] = p);
            dense
        };
        self.rows().map(dense).collect()
    }

    pub fn states(&self) -> &[String] {
        &self.states
    }

    /// The columns that each step has a reading of. Never empty.
    pub fn columns(&self) -> &[Column] {
        &self.emissions.columns
    }

    /// How raw rows become steps.
    pub fn recipe(&self) -> Option<&Value> {
        self.recipe.as_ref()
    }

    #[must_use]
    pub fn with_recipe(self, recipe: Option<Value>) -> Self {
        Self { recipe, ..self }
    }

    pub fn fitted(&self) -> Option<&Fitted> {
        self.fitted.as_ref()
    }

    #[must_use]
    pub fn with_fitted(self, fitted: Fitted) -> Self {
        Self { fitted: Some(fitted), ..self }
    }

    pub(crate) fn state_ids(&self) -> impl Iterator<Item = StateId> + use<> {
        (0..=StateId::MAX).take(self.initial.len())
    }

    /// Each state's successors.
    pub(crate) fn rows(&self) -> impl Iterator<Item = &[(StateId, f64)]> {
        self.state_ids().map(|from| self.transition.matrix.row(from))
    }

    /// Fills `stride` values for each step. States that cannot emit the step, and the padding, get minus infinity.
    pub(crate) fn log_likelihoods(&self, readings: &[f64], stride: usize, logs: &mut [f64]) {
        self.emissions.logs(readings, stride, logs);
    }

    /// The same, for one step and state.
    #[inline]
    pub(crate) fn log_likelihood(&self, reading: &[f64], state: StateId) -> f64 {
        self.emissions.list.iter().map(|emission| emission.log(reading, state.into())).sum()
    }

    /// Fills `stride` values for each step, divided by one factor so that none is above 1. The padding is 0.
    ///
    /// Returns the sum of the factors' logs, or `None` if a possible state would fall below 1e-290.
    pub(crate) fn likelihoods(&self, readings: &[f64], stride: usize, out: &mut [f64]) -> Option<f64> {
        self.emissions.likelihoods(readings, stride, out)
    }

    /// If the only emission is categorical, its probabilities by symbol and then by state.
    pub(crate) fn symbol_table(&self) -> Option<&[Vec<f64>]> {
        let [only] = self.emissions.list.as_slice() else { return None };
        only.as_categorical().map(|emission| emission.by_symbol.as_slice())
    }
}

/// Each state's row is a list of probabilities, or an object of its successors.
fn read_matrix(field: &Field, states: &Names) -> Result<Matrix> {
    let count = states.list().len();
    let read = |row: &Field| {
        let row = if row.is_object() {
            row.named_distribution(states)?
        } else {
            (0..=StateId::MAX).zip(row.distribution("state", count)?).collect()
        };
        Ok(row.iter().copied().filter(|&(_, p)| p > 0.0).collect())
    };
    let rows = if field.is_object() { field.for_each_name(states)? } else { field.each("row", "state", count)? };
    rows.iter().map(read).collect::<Result<_>>().map(Matrix::from_rows)
}
