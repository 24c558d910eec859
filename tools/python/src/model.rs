//! A model's passes over NumPy arrays, which Python allocates.

use std::path::PathBuf;

use markhive::{Result, Sequences};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::archive::Archive;
use crate::errors::{exception, invalid};
use crate::job;

/// What messages call the readings.
const NAME: &str = "data";

/// A row of values for each step, the length of each sequence, and an archive that lends its memory budget.
#[derive(FromPyObject)]
struct Request<'py>(PyReadonlyArray2<'py, f64>, PyReadonlyArray1<'py, usize>, Bound<'py, Archive>);

#[pyclass(frozen, module = "markhive._markhive")]
pub struct Model(markhive::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, text: &str) -> PyResult<Self> {
        py.detach(|| markhive::Model::from_json(text)).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| markhive::Model::load(path)).map(Self).map_err(exception)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save(path)).map_err(exception)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn states(&self) -> Vec<String> {
        self.0.states().to_vec()
    }

    /// Each column's name, and its symbols unless it holds numbers.
    fn columns(&self) -> Vec<(String, Option<Vec<String>>)> {
        self.0.columns().iter().map(|column| (column.name.clone(), column.symbols.clone())).collect()
    }

    /// The readings that some symbols stand for. Each comes with a row that has it.
    fn codes(&self, column: usize, symbols: Vec<(String, u64)>) -> PyResult<Vec<f64>> {
        let column = self.0.columns().get(column).ok_or_else(|| invalid("the model has no such column"))?;
        let code = |(text, row): &(String, u64)| column.code(text).map_err(|error| exception(error.at(NAME, row + 1)));
        symbols.iter().map(code).collect()
    }

    fn predict_proba(&self, py: Python<'_>, request: Request, mut out: PyReadwriteArray2<f64>) -> PyResult<f64> {
        let out = out.as_slice_mut()?;
        self.run(py, &request, |model, sequences| model.predict_proba(sequences, out))
    }

    fn predict(&self, py: Python<'_>, request: Request, mut out: PyReadwriteArray1<u16>) -> PyResult<()> {
        let out = out.as_slice_mut()?;
        self.run(py, &request, |model, sequences| model.predict(sequences, out))
    }

    fn score(&self, py: Python<'_>, request: Request) -> PyResult<f64> {
        self.run(py, &request, |model, sequences| model.score(sequences))
    }
}

impl Model {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        Request(values, lengths, archive): &Request,
        pass: impl FnOnce(markhive::Model, Sequences) -> Result<T> + Send,
    ) -> PyResult<T> {
        let sequences = Sequences { name: NAME, values: values.as_slice()?, lengths: lengths.as_slice()? };
        job::run(py, archive.get().context(), |context| pass(self.0.clone().with_context(context.clone()), sequences))
    }
}
