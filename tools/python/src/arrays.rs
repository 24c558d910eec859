//! Streams that are made in memory, and files that are held there.

use std::collections::HashMap;
use std::sync::Arc;

use markhive::{ArrayCorrelations, Arrays, Context, Observer, Result};
use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;

use crate::archive::Archive;
use crate::job;
use crate::keywords::Keywords;
use crate::series::{Columns, batch_of};
use crate::stream::Stream;

/// The `files` of a `markhive._inputs.Inputs`.
pub type Files = HashMap<String, PyBackedBytes>;

type Numbers<'py> = PyReadonlyArrayDyn<'py, f64>;

pub fn with_files(context: Context, files: Files) -> Context {
    files.into_iter().fold(context, |context, (name, bytes)| context.with_file(name, bytes))
}

/// The one stream of a new archive in memory.
fn new_stream(
    py: Python<'_>,
    name: &str,
    files: Files,
    write: impl FnOnce(markhive::Archive, Context) -> Result<()> + Send,
) -> PyResult<Stream> {
    job::run(py, &with_files(Context::default(), files), |job| {
        let archive = markhive::Archive::in_memory();
        write(archive.clone(), job.clone())?;
        Stream::open(Archive::over(archive, Context::default()), name)
    })
}

/// `correlations` is a matrix, joint tables, a matrix's columns, or `None` for what `options` asks.
#[pyfunction]
pub fn import_arrays(
    name: &str,
    source: &str,
    table: Columns,
    marginals: Option<Numbers<'_>>,
    correlations: Option<Bound<'_, PyAny>>,
    options: &Bound<'_, PyDict>,
) -> PyResult<Stream> {
    let keywords = Keywords(options);
    let numbers = correlations.as_ref().and_then(|given| given.extract::<Numbers<'_>>().ok());
    let correlations = match (&numbers, &correlations) {
        (Some(tables), _) if tables.as_array().ndim() == 3 => ArrayCorrelations::Joints(tables.as_slice()?),
        (Some(matrix), _) => ArrayCorrelations::Matrix(matrix.as_slice()?),
        (None, Some(columns)) => ArrayCorrelations::NamedMatrix(batch_of(columns.extract()?)?),
        (None, None) if keywords.flag("independent")? => ArrayCorrelations::Independent,
        (None, None) => ArrayCorrelations::Estimate,
    };
    let arrays = Arrays {
        name: source,
        table: batch_of(table)?,
        marginals: marginals.as_ref().map(|marginals| marginals.as_slice()).transpose()?,
        correlations,
        states: keywords.list("states")?,
        weights: keywords.weights()?,
        input: keywords.input_options("start")?,
        write: keywords.write_options()?,
    };
    new_stream(options.py(), name, Files::default(), |archive, job| {
        archive.with_context(job).import_arrays(name, &arrays).map(drop)
    })
}

/// Keeps back what a job says of one file's columns, which the user never saw.
struct Unmentioned {
    job: Context,
    /// How those notices begin.
    file: String,
}

impl Observer for Unmentioned {
    fn notice(&self, message: &str) {
        if !message.starts_with(&self.file) {
            self.job.notice(message);
        }
    }

    fn stage(&self, name: &str, total: Option<u64>) {
        self.job.stage(name, total);
    }

    fn progress(&self, amount: u64) {
        // The job's own context tells it of a cancellation.
        let _ = self.job.progress(amount);
    }
}

/// As `Archive.infer`, into a new archive in memory.
#[pyfunction]
pub fn infer_arrays(name: &str, options: &Bound<'_, PyDict>, files: Files) -> PyResult<Stream> {
    let (py, options) = (options.py(), Keywords(options).infer_options()?);
    let file = options.from.iter().map(|path| format!("{}: ", path.display())).collect();
    new_stream(py, name, files, |archive, job| {
        let job = job.clone().with_observer(Arc::new(Unmentioned { job, file }));
        archive.with_context(job).infer(name, &options).map(drop)
    })
}
