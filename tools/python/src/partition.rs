//! Jobs over partitions. `markhive.partition` wraps all this.

use std::process;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use markhive::partition::{self, Entity, Merge, Output, Plan, Sizing, Unit};
use markhive::{Context, Error, ErrorKind, Observer, Result, Rows, messages};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict};

use crate::archive::Archive;
use crate::arrays::{Files, with_files};
use crate::errors::exception;
use crate::explore::explore_options;
use crate::keywords::Keywords;
use crate::table::Table;
use crate::{fork, job};

/// A unit's bytes, its job, and the entities at which its partition and the next begin.
type Packed = (Vec<u8>, &'static str, Option<Edge>, Option<Edge>);
/// The result's columns, the units, the merge and the pin.
type Planned = (Table, Vec<Packed>, Option<Vec<u8>>, Pin);

#[derive(IntoPyObject)]
pub enum Edge {
    Integer(i64),
    Text(String),
}

fn packed(units: &[Unit]) -> Result<Vec<Packed>> {
    let edge = |entity| match entity {
        Entity::Integer(number) => Edge::Integer(number),
        Entity::Text(name) => Edge::Text(name),
    };
    let pack = |unit: &Unit| {
        let entities = unit.entities();
        Ok((unit.to_bytes()?, unit.job(), entities.start.map(edge), entities.end.map(edge)))
    };
    units.iter().map(pack).collect()
}

#[pyclass(frozen, module = "markhive._markhive")]
pub struct Pin {
    pin: Mutex<Option<partition::Pin>>,
    /// A forked child must leave its parent's snapshot alone.
    process: u32,
}

#[pymethods]
impl Pin {
    fn release(&self, py: Python<'_>) {
        py.detach(|| self.let_go());
    }
}

impl Pin {
    fn let_go(&self) {
        let pin = self.pin.lock().unwrap_or_else(PoisonError::into_inner).take();
        if process::id() != self.process {
            std::mem::forget(pin);
        }
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.let_go();
    }
}

/// Python's side of a job that runs on the caller's own thread, so that Ctrl-C can interrupt the scheduler.
struct Caller {
    thread: ThreadId,
    context: Context,
    /// The first exception that Python raised, which ends the job.
    raised: Mutex<Option<PyErr>>,
}

impl Caller {
    fn call<T>(&self, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
        Python::attach(call).map_err(|raised| {
            self.raised.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(raised);
            self.context.cancel();
            Error::new(ErrorKind::Cancelled, "cancelled")
        })
    }
}

impl Observer for Caller {
    fn notice(&self, message: &str) {
        let _ = self.call(|py| py.import("markhive._progress")?.call_method1("notice", (message,)).map(drop));
    }

    fn progress(&self, _: u64) {
        if thread::current().id() == self.thread {
            let _ = self.call(|py| py.check_signals());
        }
    }
}

#[pyclass(frozen, module = "markhive._markhive")]
pub struct Partitioned {
    archive: Archive,
    scheduler: Py<PyAny>,
    sizing: Sizing,
}

impl Partitioned {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        files: Files,
        work: impl FnOnce(&partition::Partitioned, &Context) -> Result<T> + Send,
    ) -> PyResult<T> {
        let context = with_files(self.archive.context().for_one_job(), files);
        let caller =
            Arc::new(Caller { thread: thread::current().id(), context: context.clone(), raised: Mutex::default() });
        let context = context.with_observer(caller.clone());
        let scheduler = |units: Vec<Unit>| {
            let units = packed(&units)?;
            let replies: Vec<PyBackedBytes> = caller.call(|py| self.scheduler.bind(py).call1((units,))?.extract())?;
            Ok(replies.iter().map(|reply| reply.to_vec()).collect())
        };
        let archive = self.archive.library().clone().with_context(context.clone());
        let outcome =
            py.detach(|| fork::with_live_threads(|| work(&archive.partitioned(&scheduler, self.sizing), &context)));
        let raised = caller.raised.lock().unwrap_or_else(PoisonError::into_inner).take();
        raised.map_or_else(|| outcome.map_err(exception), Err)
    }

    fn plan(
        &self,
        py: Python<'_>,
        files: Files,
        work: impl FnOnce(&partition::Partitioned) -> Result<Plan> + Send,
    ) -> PyResult<Planned> {
        self.run(py, files, |jobs, context| {
            let Plan { schema, units, merge, pin } = work(jobs)?;
            let pin = Pin { pin: Mutex::new(Some(pin)), process: process::id() };
            let columns = Table::collect(Rows::new(schema, std::iter::empty()), context)?;
            Ok((columns, packed(&units)?, merge.map(|merge| merge.to_bytes()).transpose()?, pin))
        })
    }
}

#[pymethods]
impl Partitioned {
    #[new]
    fn new(archive: &Archive, scheduler: Py<PyAny>, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let keywords = Keywords(options);
        let sizing =
            Sizing { partitions: keywords.count("partitions")?, workers: keywords.count("workers")?.unwrap_or(1) };
        Ok(Self { archive: archive.clone(), scheduler, sizing })
    }

    fn ingest(&self, stream: &str, options: &Bound<'_, PyDict>, files: Files) -> PyResult<()> {
        let (py, options) = (options.py(), Keywords(options).ingest_options()?);
        self.run(py, files, |jobs, context| {
            messages::ingested(stream, &jobs.ingest(stream, &options)?, &options)
                .iter()
                .for_each(|line| context.notice(line));
            Ok(())
        })
    }

    fn infer(&self, stream: &str, options: &Bound<'_, PyDict>, files: Files) -> PyResult<()> {
        let (py, options) = (options.py(), Keywords(options).infer_options()?);
        self.run(py, files, |jobs, context| {
            messages::inferred(stream, &jobs.infer(stream, &options)?).iter().for_each(|line| context.notice(line));
            Ok(())
        })
    }

    /// Gives the model as JSON.
    fn fit(&self, options: &Bound<'_, PyDict>, files: Files) -> PyResult<String> {
        let (py, keywords) = (options.py(), Keywords(options));
        let (from, options, out) = (keywords.paths("from_")?, keywords.fit_options()?, keywords.path("out")?);
        self.run(py, files, |jobs, context| {
            let (model, report) = jobs.fit(&from, &options)?;
            messages::fitted(&report, out.as_deref()).iter().for_each(|line| context.notice(line));
            Ok(model.to_json())
        })
    }

    fn matches(&self, stream: &str, pattern: &str, options: &Bound<'_, PyDict>) -> PyResult<Planned> {
        let (py, keywords) = (options.py(), Keywords(options));
        let (options, explains) = (keywords.match_options()?, keywords.flag("explain")?);
        self.plan(py, Files::default(), |jobs| jobs.matches(stream, pattern, &options, explains))
    }

    fn summary(&self, stream: &str, options: &Bound<'_, PyDict>) -> PyResult<Planned> {
        let (py, options) = (options.py(), Keywords(options).summary_options()?);
        self.plan(py, Files::default(), |jobs| jobs.summary(stream, &options))
    }

    fn explore(&self, stream: &str, series: &str, options: &Bound<'_, PyDict>, files: Files) -> PyResult<Planned> {
        let (py, options) = (options.py(), explore_options(Keywords(options))?);
        self.plan(py, files, |jobs| jobs.explore(stream, series, &options))
    }

    fn sql(&self, py: Python<'_>, query: &str, no_indexes: bool, files: Files) -> PyResult<Planned> {
        self.plan(py, files, |jobs| jobs.sql(query, !no_indexes))
    }
}

/// Gives a `Table`, or the bytes of a reply.
#[pyfunction]
pub fn run_unit(py: Python<'_>, unit: &[u8]) -> PyResult<Py<PyAny>> {
    let outcome = job::run(py, &Context::default(), |job| {
        let unit = Unit::from_bytes(unit)?;
        let is_sql = unit.job() == "sql";
        if is_sql {
            fork::check_sql()?;
        }
        Ok(match unit.run(job)? {
            Output::Rows(rows) => {
                let table = Table::collect(rows, &job.clone().with_memory(unit.memory())?)?;
                Ok(if is_sql { table.exact() } else { table })
            }
            Output::Reply(bytes) => Err(bytes),
        })
    })?;
    outcome.map_or_else(|reply| PyBytes::new(py, &reply).into_py_any(py), |table| table.into_py_any(py))
}

/// Without a `merge`, the tables end to end.
#[pyfunction]
pub fn merge_tables(py: Python<'_>, merge: Option<&[u8]>, tables: Vec<Bound<'_, Table>>) -> PyResult<Table> {
    let tables: Vec<_> = tables.iter().map(Bound::get).collect();
    job::run(py, &Context::default(), |job| {
        let Some(merge) = merge else { return Table::end_to_end(&tables) };
        let merge = Merge::from_bytes(merge)?;
        let rows = merge.apply(tables.iter().map(|table| table.to_rows()).collect(), job)?;
        Table::collect(rows, &job.clone().with_memory(merge.memory())?)
    })
}

#[pyfunction]
pub fn limit_threads(threads: usize) {
    partition::limit_threads(threads);
}
