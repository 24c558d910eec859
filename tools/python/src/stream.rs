//! An open stream of either kind.

use markhive::arrow::datatypes::DataType;
use markhive::{AnyStream, Context, Error, Result, Rows};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::archive::Archive;
use crate::batches::Batches;
use crate::errors::{exception, invalid};
use crate::job;
use crate::keywords::Keywords;
use crate::table::Table;

/// `markhive.Stream` and `markhive.EventStream` each wrap one.
#[pyclass(frozen, module = "markhive._markhive")]
pub struct Stream {
    stream: AnyStream,
    archive: Archive,
    #[pyo3(get)]
    name: String,
}

impl Stream {
    /// Opens a stream of `archive`. For one in memory, that is `Archive::over(in_memory, Context::default())`.
    pub fn open(archive: Archive, name: &str) -> Result<Self> {
        Ok(Self { stream: archive.library().any_stream(name)?, archive, name: name.to_owned() })
    }

    fn markov(&self) -> Result<&markhive::Stream> {
        match &self.stream {
            AnyStream::Markov(stream) => Ok(stream),
            AnyStream::Events(_) => Err(Error::invalid(format!("`{}` is an event stream", self.name))),
        }
    }

    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(markhive::Stream, &Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        job::run(py, self.archive.context(), |job| work(self.markov()?.clone().with_context(job.clone()), job))
    }

    fn table(&self, py: Python<'_>, ask: impl FnOnce(&markhive::Stream) -> Result<Rows> + Send) -> PyResult<Table> {
        self.run(py, |stream, job| Table::collect(ask(&stream)?, job))
    }
}

#[pymethods]
impl Stream {
    #[getter]
    fn archive(&self) -> Archive {
        self.archive.clone()
    }

    #[getter]
    fn is_markov(&self) -> bool {
        self.markov().is_ok()
    }

    /// The states, or an event stream's columns.
    fn names(&self) -> Vec<String> {
        match &self.stream {
            AnyStream::Markov(stream) => stream.states().to_vec(),
            AnyStream::Events(stream) => stream.schema().fields().iter().map(|field| field.name().clone()).collect(),
        }
    }

    /// Steps, or rows.
    fn size(&self) -> u64 {
        match &self.stream {
            AnyStream::Markov(stream) => stream.steps(),
            AnyStream::Events(stream) => stream.row_count(),
        }
    }

    /// `None` if it has no timestamps.
    fn zone(&self) -> Option<String> {
        let schema = match &self.stream {
            AnyStream::Markov(stream) => stream.marginals().schema(),
            AnyStream::Events(stream) => stream.schema(),
        };
        schema.fields().iter().find_map(|field| match field.data_type() {
            DataType::Timestamp(_, zone) => zone.as_deref().map(str::to_owned),
            _ => None,
        })
    }

    fn entities(&self) -> PyResult<Vec<&str>> {
        Ok(self.markov().map_err(exception)?.entity_names().collect())
    }

    /// The rows, and their plan if `explain` asks for it.
    fn matches(&self, pattern: &str, options: &Bound<'_, PyDict>) -> PyResult<(Table, Option<String>)> {
        let (py, keywords) = (options.py(), Keywords(options));
        let (options, explains) = (keywords.match_options()?, keywords.flag("explain")?);
        job::run(py, self.archive.context(), |job| {
            let (rows, plan) = self.stream.clone().with_context(job.clone()).matches_explained(pattern, &options)?;
            Ok((Table::collect(rows, job)?, explains.then(|| plan.to_string())))
        })
    }

    fn timeline(&self, options: &Bound<'_, PyDict>) -> PyResult<Table> {
        let (py, options) = (options.py(), Keywords(options).timeline_options()?);
        self.table(py, |stream| stream.timeline(&options))
    }

    fn match_batches(&self, pattern: &str, options: &Bound<'_, PyDict>) -> PyResult<Batches> {
        let (py, options) = (options.py(), Keywords(options).match_options()?);
        Batches::plan(py, self.archive.context(), |job| {
            Ok(self.stream.clone().with_context(job.clone()).matches_explained(pattern, &options)?.0)
        })
    }

    /// The rows that the Python method of this name gives.
    fn ask(&self, question: &str, options: &Bound<'_, PyDict>) -> PyResult<Table> {
        let (py, keywords) = (options.py(), Keywords(options));
        let options = &keywords.summary_options()?;
        match question {
            "summary" => self.table(py, |stream| stream.summary(options)),
            "bouts" => self.table(py, |stream| stream.bouts(options)),
            "longest_bout" => self.table(py, |stream| stream.longest_bout(options)),
            "moves" => self.table(py, |stream| stream.moves(options)),
            "marginals" => self.table(py, |stream| stream.marginals_in(&options.scope)),
            "entropy" => self.table(py, |stream| stream.entropy(&options.scope)),
            "best_path" => self.table(py, |stream| stream.best_path_in(&options.scope)),
            "transitions" => self.table(py, |stream| Ok(stream.transitions())),
            "sample_paths" => {
                let (count, seed) = (keywords.count("n")?.unwrap_or(1), keywords.count("seed")?.unwrap_or(0));
                self.table(py, |stream| stream.sample_paths(count, seed, &options.scope))
            }
            _ => Err(invalid(format!("a stream has no `{question}`"))),
        }
    }

    /// An event stream's rows.
    fn rows(&self, py: Python<'_>) -> PyResult<Table> {
        let AnyStream::Events(stream) = &self.stream else {
            return Err(invalid(format!("`{}` is a Markov stream", self.name)));
        };
        job::run(py, self.archive.context(), |job| {
            Table::collect(stream.clone().with_context(job.clone()).rows()?, job).map(Table::exact)
        })
    }

    /// Gives the message that the command line would end with.
    fn save(&self, archive: &Archive, name: &str, options: &Bound<'_, PyDict>) -> PyResult<String> {
        let (py, options) = (options.py(), Keywords(options).write_options()?);
        self.run(py, |stream, job| {
            let written = stream.save(&archive.library().clone().with_context(job.clone()), name, &options)?;
            Ok(markhive::messages::written(name, &written))
        })
    }
}
