//! An archive, and the jobs that change it.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use markhive::{CompactOptions, Context, CopyOptions, Error, ExportOptions, Result, Session, messages};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Files, with_files};
use crate::errors::{exception, invalid};
use crate::keywords::Keywords;
use crate::stream::Stream;
use crate::table::Table;
use crate::{fork, job};

/// `markhive.Archive` wraps one. Clones share a SQL session, and so its cache.
#[derive(Clone)]
#[pyclass(frozen, module = "markhive._markhive")]
pub struct Archive {
    archive: markhive::Archive,
    /// `None` in memory, or in a bucket.
    #[pyo3(get)]
    path: Option<PathBuf>,
    context: Context,
    session: Arc<OnceLock<Result<Session>>>,
}

impl Archive {
    /// Wraps an archive in memory. `context` outlasts each job, so it must not be a job's own.
    pub fn over(archive: markhive::Archive, context: Context) -> Self {
        Self { archive: archive.with_context(context.clone()), path: None, context, session: Arc::default() }
    }

    pub fn library(&self) -> &markhive::Archive {
        &self.archive
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn session(&self) -> Result<&Session> {
        self.session.get_or_init(|| self.archive.sql()).as_ref().map_err(Error::clone)
    }

    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        files: Files,
        work: impl FnOnce(markhive::Archive, &Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        let context = with_files(self.context.clone(), files);
        job::run(py, &context, |job| work(self.archive.clone().with_context(job.clone()), job))
    }

    /// Runs a job that ends by saying what it did.
    fn perform(
        &self,
        py: Python<'_>,
        files: Files,
        work: impl FnOnce(markhive::Archive) -> Result<Vec<String>> + Send,
    ) -> PyResult<()> {
        self.run(py, files, |archive, job| work(archive).map(|lines| lines.iter().for_each(|line| job.notice(line))))
    }
}

#[pymethods]
impl Archive {
    #[new]
    fn new(path: Option<PathBuf>, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let memory = Keywords(options).text("memory")?;
        let memory = memory.map_or(Ok(markhive::limits::DEFAULT_MEMORY), |size| markhive::parse_memory(&size));
        let context = memory.and_then(|bytes| Context::default().with_memory(bytes)).map_err(exception)?;
        let archive = path.as_ref().map_or_else(markhive::Archive::in_memory, markhive::Archive::at);
        let path = path.filter(|_| !archive.storage().is_remote());
        Ok(Self { path, ..Self::over(archive, context) })
    }

    #[getter]
    fn memory(&self) -> usize {
        self.context.memory()
    }

    /// Its address, if it is in a bucket.
    #[getter]
    fn address(&self) -> Option<String> {
        Some(self.archive.storage()).filter(|storage| storage.is_remote()).map(ToString::to_string)
    }

    fn traffic(&self) -> Option<[u64; 3]> {
        self.archive.traffic().map(|traffic| [traffic.requests, traffic.fetched, traffic.sent])
    }

    fn copy(&self, py: Python<'_>, to: &Self, replace: bool) -> PyResult<()> {
        self.perform(py, Files::default(), |archive| {
            Ok(vec![messages::copied(&archive.copy_to(&to.archive, &CopyOptions { replace })?)])
        })
    }

    fn names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        py.detach(|| self.archive.stream_names()).map_err(exception)
    }

    fn stream(&self, py: Python<'_>, name: &str) -> PyResult<Stream> {
        py.detach(|| Stream::open(self.clone(), name)).map_err(exception)
    }

    /// As JSON.
    fn view_definition(&self, py: Python<'_>, name: &str) -> PyResult<String> {
        self.run(py, Files::default(), |_, _| {
            fork::check_sql()?;
            serde_json::to_string(&self.session()?.view_definition(name)?).map_err(Error::invalid)
        })
    }

    fn sql(&self, py: Python<'_>, query: &str, no_indexes: bool, files: Files) -> PyResult<Table> {
        self.run(py, files, |archive, job| {
            fork::check_sql()?;
            if no_indexes {
                let session = archive.sql()?;
                session.use_indexes(false);
                return Table::collect(session.query_in(query, job)?, job).map(Table::exact);
            }
            Table::collect(self.session()?.query_in(query, job)?, job).map(Table::exact)
        })
    }

    fn ingest(&self, stream: &str, options: &Bound<'_, PyDict>, files: Files) -> PyResult<()> {
        let (py, options) = (options.py(), Keywords(options).ingest_options()?);
        self.perform(py, files, |archive| Ok(messages::ingested(stream, &archive.ingest(stream, &options)?, &options)))
    }

    fn import_(&self, stream: &str, options: &Bound<'_, PyDict>, files: Files) -> PyResult<()> {
        let (py, options) = (options.py(), Keywords(options).import_options()?);
        self.perform(py, files, |archive| Ok(vec![messages::written(stream, &archive.import(stream, &options)?)]))
    }

    fn infer(&self, stream: &str, options: &Bound<'_, PyDict>, files: Files) -> PyResult<()> {
        let (py, options) = (options.py(), Keywords(options).infer_options()?);
        self.perform(py, files, |archive| Ok(messages::inferred(stream, &archive.infer(stream, &options)?)))
    }

    /// Gives the model as JSON.
    fn fit(&self, options: &Bound<'_, PyDict>, files: Files) -> PyResult<String> {
        let (py, keywords) = (options.py(), Keywords(options));
        let (from, options, out) = (keywords.paths("from_")?, keywords.fit_options()?, keywords.path("out")?);
        self.run(py, files, |archive, job| {
            let (model, report) = archive.fit_model(&from, &options)?;
            messages::fitted(&report, out.as_deref()).iter().for_each(|line| job.notice(line));
            Ok(model.to_json())
        })
    }

    /// The table that the command prints, and the fuller descriptions as JSON.
    fn info(&self, py: Python<'_>, stream: Option<&str>) -> PyResult<(Table, String)> {
        self.run(py, Files::default(), |archive, job| {
            let streams = archive.info(stream)?;

            Ok((
                Table::collect(markhive::info_rows(&streams), job)?,
                serde_json::to_string(&streams).map_err(Error::invalid)?,
            ))
        })
    }

    fn segment_files(&self, py: Python<'_>, stream: &str) -> PyResult<Vec<String>> {
        py.detach(|| self.archive.segment_files(stream)).map_err(exception)
    }

    fn export(&self, stream: &str, options: &Bound<'_, PyDict>) -> PyResult<()> {
        let (py, keywords) = (options.py(), Keywords(options));
        let options = ExportOptions {
            marginals: keywords.path("marginals")?,
            transitions: keywords.path("transitions")?,
            best_path: keywords.path("best_path")?,
            output: keywords.path("output")?,
            format: keywords.parsed("format")?,
        };
        self.run(py, Files::default(), |archive, _| archive.export(stream, &options))
    }

    fn verify(&self, py: Python<'_>, stream: Option<&str>) -> PyResult<()> {
        self.perform(py, Files::default(), |archive| Ok(vec![messages::verified(&archive.verify(stream)?)]))
    }

    fn compact(&self, stream: Option<&str>, options: &Bound<'_, PyDict>) -> PyResult<()> {
        let (py, keywords) = (options.py(), Keywords(options));
        let (compress, decompress) = (keywords.flag("compress")?, keywords.flag("decompress")?);
        if compress && decompress {
            return Err(invalid("compress cannot be used with decompress"));
        }
        let options = CompactOptions {
            layout: keywords.parsed("layout")?,
            compress: (compress || decompress).then_some(compress),
            epsilon: keywords.number("epsilon")?,
            into: keywords.text("into")?,
            replace: keywords.flag("replace")?,
        };
        self.perform(py, Files::default(), |archive| {
            Ok(archive.compact_with(stream, &options)?.iter().map(messages::compacted).collect())
        })
    }

    fn drop_stream(&self, py: Python<'_>, stream: &str) -> PyResult<()> {
        self.perform(py, Files::default(), |archive| {
            archive.drop_stream(stream).map(|()| vec![messages::dropped(stream)])
        })
    }
}
