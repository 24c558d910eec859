//! A hidden Markov model, checked once as it is read.

use std::sync::Arc;

use markhive_markov::Transition;
use markhive_types::chain::{Matrix, StateId};
use markhive_types::{Names, Result, limits};

use crate::json::Field;
use crate::{Categorical, Symbol};

/// A hidden Markov model. Its emissions are independent of each other, given the state.
#[derive(Clone, Debug)]
pub struct Model {
    states: Names,
    pub(crate) initial: Vec<f64>,
    pub(crate) transition: Transition,
    emissions: Vec<Categorical>,
}

impl Model {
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
    /// assert_eq!(model.emissions()[0].symbol("OFF"), Some(1));
    /// # Ok::<(), markhive_types::Error>(())
    /// ```
    pub fn from_json(text: &str) -> Result<Self> {
        let model = Field::root(text)?.object()?;
        let states = model.field("states")?.names("state", limits::STATES)?;
        let count = states.list().len();
        let initial = model.field("initial")?.distribution("state", count)?;
        let rows = model.field("transition")?.rows(count, "state", count)?;
        Ok(Self {
            states,
            initial,
            transition: Transition::new(Arc::new(Matrix::from_dense(rows))),
            emissions: read_emissions(&model.field("emissions")?, count)?,
        })
    }

    pub fn states(&self) -> &[String] {
        self.states.list()
    }

    /// Never empty.
    pub fn emissions(&self) -> &[Categorical] {
        &self.emissions
    }

    pub(crate) fn state_ids(&self) -> impl Iterator<Item = StateId> {
        (0..=StateId::MAX).take(self.initial.len())
    }

    /// The likelihood of each of one step's readings.
    #[inline]
    pub(crate) fn likelihoods(&self, reading: &[Symbol], state: StateId) -> impl Iterator<Item = f64> {
        self.emissions.iter().zip(reading).map(move |(emission, &symbol)| emission.likelihood(symbol, state))
    }

    #[inline]
    pub(crate) fn can_emit(&self, reading: &[Symbol], state: StateId) -> bool {
        self.likelihoods(reading, state).all(|p| p > 0.0)
    }
}

fn read_emissions(list: &Field, states: usize) -> Result<Vec<Categorical>> {
    let mut emissions: Vec<Categorical> = Vec::new();
    for field in list.list("emission", limits::COLUMNS)? {
        let object = field.object()?;
        let kind = object.field("type")?;
        let name = kind.name()?;
        if !name.eq_ignore_ascii_case("categorical") {
            let cause = format!("is `{name:.60}`, which is not supported");
            return Err(kind.error(cause).fix("use `categorical`, with the readings put into bins"));
        }
        let emission = Categorical::from_json(&object, states)?;
        if emissions.iter().any(|earlier| earlier.column() == emission.column()) {
            let cause = format!("has the column `{:.60}` twice", emission.column());
            return Err(list.error(cause).fix("give each column one emission"));
        }
        emissions.push(emission);
    }
    Ok(emissions)
}
