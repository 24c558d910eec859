//! A hidden Markov model, applied to readings that are held in slices.

use std::path::Path;
use std::sync::Arc;

use markhive_engine as engine;

use crate::{Column, Context, Result, Sequences, write_text_file};

/// A hidden Markov model, as `fit` writes it.
///
/// ```
/// use markhive::{Model, Sequences};
///
/// let model = Model::from_json(
///     r#"{"states": ["home", "away"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
///         "emissions": [
///             {"type": "categorical", "column": "light", "symbols": ["on", "off"], "p": [[0.9, 0.1], [0.2, 0.8]]}
///         ]}"#,
/// )?;
/// let light = &model.columns()[0];
/// let values = [light.code("on")?, light.code("off")?, light.code("on")?];
/// let mut path = [0; 3];
/// model.predict(Sequences { name: "lights", values: &values, lengths: &[3] }, &mut path)?;
/// assert_eq!(path, [0, 1, 0]);
/// # Ok::<(), markhive::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    model: Arc<engine::Model>,
    context: Context,
}

impl Model {
    pub(crate) fn new(model: engine::Model, context: Context) -> Self {
        Self { model: Arc::new(model), context }
    }

    /// Reads a model's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let context = Context::default();
        Ok(Self::new(engine::read_model(path.as_ref(), &context)?, context))
    }

    /// Reads the text of such a file.
    pub fn from_json(text: &str) -> Result<Self> {
        Ok(Self::new(engine::Model::from_json(text)?, Context::default()))
    }

    /// Runs its passes with this memory budget, cancellation flag and observer.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// Writes the model's file, whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        engine::check_model_file(path.as_ref(), &[])?;
        write_text_file(&self.to_json(), path.as_ref())
    }

    /// The text of its file.
    pub fn to_json(&self) -> String {
        self.model.to_json()
    }

    /// The names of the states, in the order of every result.
    pub fn states(&self) -> &[String] {
        self.model.states()
    }

    /// The columns that each step has a reading of.
    pub fn columns(&self) -> &[Column] {
        self.model.columns()
    }

    /// Fills `out` with each step's probability of each state, given its whole sequence. Returns the log-likelihood.
    pub fn predict_proba(&self, sequences: Sequences, out: &mut [f64]) -> Result<f64> {
        self.model.predict_proba(sequences, out, &self.context)
    }

    /// Fills `out` with the likeliest path, as a position in [`states`](Self::states) for each step.
    pub fn predict(&self, sequences: Sequences, out: &mut [u16]) -> Result<()> {
        self.model.predict(sequences, out, &self.context)
    }

    /// The log-likelihood of all the sequences, which is minus infinity if the model makes one impossible.
    pub fn score(&self, sequences: Sequences) -> Result<f64> {
        self.model.score(sequences, &self.context)
    }
}
