//! A watch, which runs on a thread of its own and hands over its results when Python asks for them.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use markhive::{Context, Error, ErrorKind, Result, Results, Rules, Source, SourceOptions, WatchOptions, Watched};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::archive::Archive;
use crate::arrays::{Files, with_files};
use crate::errors::{exception, panicked};
use crate::fork;
use crate::keywords::Keywords;
use crate::notices::Notices;
use crate::worker::STACK_BYTES;

/// How long Ctrl-C may go unheard.
const TICK: Duration = Duration::from_millis(50);

struct Running {
    lines: Receiver<Vec<u8>>,
    /// The watch waits for word that the lines have been read, so that it commits no result that was never seen.
    receipts: Sender<()>,
    thread: JoinHandle<Result<Watched>>,
}

#[pyclass(frozen, module = "markhive._markhive")]
pub struct Watch {
    running: Mutex<Option<Running>>,
    watched: Mutex<Option<Watched>>,
    notices: Arc<Notices>,
    context: Context,
}

impl Keywords<'_, '_> {
    fn watch_options(self, sources: Vec<(String, PathBuf)>) -> PyResult<WatchOptions> {
        self.requires("actions", "replay")?;
        let read = SourceOptions {
            entity_column: self.texts("entity_column")?,
            time_column: self.texts("time_column")?,
            time_format: self.texts("time_format")?,
            types: self.column_types()?,
            columns: self.texts("columns")?,
            records: self.texts("records")?,
            entity_from: self.texts("entity_from")?,
            filename: self.texts("filename")?,
            text: self.texts("text")?,
            tz: self.zone()?,
        };
        Ok(WatchOptions {
            sources: sources.into_iter().map(|(name, file)| Source { name, file }).collect(),
            read,
            follow: self.flag("follow")?,
            lateness: self.parsed("lateness")?,
            late: self.path("late")?,
            rejects: self.path("rejects")?,
            clock: self.parsed("clock")?.unwrap_or_default(),
            idle: self.parsed("idle")?,
            keep_open: self.flag("keep_open")?,
            retain: self.size("retain")?,
            replay: self.flag("replay")?,
            actions: self.flag("actions")?,
            print: self.texts("print")?,
        })
    }
}

#[pymethods]
impl Watch {
    /// The rules are `text`, or else in `path`, or else none. `archive` gives the budget, and is written only if it `stores`.
    #[new]
    fn new(
        archive: &Archive,
        stores: bool,
        text: Option<&str>,
        path: Option<PathBuf>,
        sources: Vec<(String, PathBuf)>,
        options: &Bound<'_, PyDict>,
        files: Files,
    ) -> PyResult<Self> {
        let (options, notices) = (Keywords(options).watch_options(sources)?, Arc::new(Notices::default()));
        fork::check_sql().map_err(exception)?;
        let context = with_files(archive.context().for_one_job(), files).with_observer(notices.clone());
        let (archive, job) = (archive.library().clone().with_context(context.clone()), context.clone());
        let (text, (sender, lines), (receipts, receipt)) = (text.map(str::to_owned), channel(), channel());
        let print = move |results: &mut Results| {
            let mut text = Vec::new();
            results.write_json(&mut text)?;
            let read = sender.send(text).ok().and_then(|()| receipt.recv().ok());
            read.ok_or_else(|| Error::new(ErrorKind::Cancelled, "cancelled"))
        };
        let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let rules = text.map_or_else(|| path.map_or(Ok(Rules::none()), Rules::read), |text| Rules::parse(&text))?;
            if stores { archive.watch(&rules, &options, print) } else { rules.watch(&options, &job, print) }
        })?;
        Ok(Self {
            running: Mutex::new(Some(Running { lines, receipts, thread })),
            watched: Mutex::default(),
            notices,
            context,
        })
    }

    /// Waits for more lines of JSON. `None` at the end.
    fn next_lines(&self, py: Python<'_>) -> PyResult<Option<Vec<u8>>> {
        loop {
            let next = py.detach(|| {
                let running = self.running.lock().unwrap_or_else(PoisonError::into_inner);
                running.as_ref().map_or(Err(RecvTimeoutError::Disconnected), |it| it.lines.recv_timeout(TICK))
            });
            self.notices.pass_on(py)?;
            match next {
                Ok(lines) => return Ok(Some(lines)),
                Err(RecvTimeoutError::Timeout) => py.check_signals()?,
                Err(RecvTimeoutError::Disconnected) => return self.join(py).map(|()| None),
            }
        }
    }

    /// Says that the last lines have all been read.
    fn go_on(&self, py: Python<'_>) {
        py.detach(|| {
            self.running.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(|it| it.receipts.send(()))
        });
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        self.context.cancel();
        self.join(py)
    }

    /// Rows, results, late rows, bad rows and failed actions, once the input has ended.
    fn counts(&self) -> Option<(u64, u64, u64, u64, u64)> {
        let watched = *self.watched.lock().unwrap_or_else(PoisonError::into_inner);
        watched.map(|Watched { rows, results, late, bad, failed }| (rows, results, late, bad, failed))
    }
}

impl Watch {
    fn join(&self, py: Python<'_>) -> PyResult<()> {
        let outcome = py.detach(|| {
            let Running { lines, receipts, thread } =
                self.running.lock().unwrap_or_else(PoisonError::into_inner).take()?;
            drop((lines, receipts));
            Some(thread.join())
        });
        self.notices.pass_on(py)?;
        match outcome.transpose().map_err(|panic| panicked(panic.as_ref()))? {
            Some(Ok(watched)) => *self.watched.lock().unwrap_or_else(PoisonError::into_inner) = Some(watched),
            Some(Err(error)) if error.kind() != ErrorKind::Cancelled => return Err(exception(error)),
            _ => {}
        }
        Ok(())
    }
}
