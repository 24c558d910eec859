//! Runs the library's jobs with Python's manners.
//!
//! Only Python's own thread can hear a signal, so the job gets another. The caller waits without the GIL, and wakes now
//! and then to handle signals, pass on notices and draw the progress bar.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use markhive::{Context, Observer, Result};
use pyo3::prelude::*;

use crate::errors::{exception, panicked};
use crate::fork;
use crate::worker::Worker;

/// How long Ctrl-C may go unheard.
const TICK: Duration = Duration::from_millis(50);
/// A job that ends sooner shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(500);

/// Runs `work` in a context that has the memory budget and the files of `context`.
pub fn run<T: Send>(py: Python<'_>, context: &Context, work: impl FnOnce(&Context) -> Result<T> + Send) -> PyResult<T> {
    run_part(py, &context.for_one_job(), work)
}

/// The same for a part of a job that has a `context` of its own, which Ctrl-C cancels.
pub fn run_part<T: Send>(
    py: Python<'_>,
    context: &Context,
    work: impl FnOnce(&Context) -> Result<T> + Send,
) -> PyResult<T> {
    let news = Arc::new(News::default());
    let context = &context.clone().with_observer(news.clone());
    let mut display = Display { news: &news, began: Instant::now(), bar: None };
    let work = move || catch_unwind(AssertUnwindSafe(|| fork::with_live_threads(|| work(context))));
    let worker = Worker::take(py)?;
    let outcome = py.detach(|| worker.run(work, |job| display.wait(job).inspect_err(|_| context.cancel())));
    worker.put_back(py);
    let closed = display.close(py);
    let result = outcome?.map_err(|panic| panicked(panic.as_ref()))?.map_err(exception)?;
    closed.map(|()| result)
}

/// What the job has reported so far.
#[derive(Default)]
struct News {
    notices: Mutex<Vec<String>>,
    stage: Mutex<Option<(String, Option<u64>)>>,
    done: AtomicU64,
}

impl Observer for News {
    fn notice(&self, message: &str) {
        self.notices.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }

    fn stage(&self, name: &str, total: Option<u64>) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = Some((name.to_owned(), total));
        self.done.store(0, Ordering::Relaxed);
    }

    fn progress(&self, amount: u64) {
        self.done.fetch_add(amount, Ordering::Relaxed);
    }
}

/// Shows the news through `markhive._progress`, which a quick and quiet job never imports.
struct Display<'a> {
    news: &'a News,
    began: Instant,
    bar: Option<Py<PyAny>>,
}

impl Display<'_> {
    /// Fails with whatever a signal's handler raises.
    fn wait<T>(&mut self, job: &Receiver<T>) -> PyResult<T> {
        loop {
            match job.recv_timeout(TICK) {
                Ok(outcome) => return Ok(outcome),
                // Python may be shutting down around a daemon thread.
                Err(RecvTimeoutError::Timeout) => Python::try_attach(|py| self.tick(py)).unwrap_or(Ok(()))?,
                Err(RecvTimeoutError::Disconnected) => unreachable!("even a panic is sent"),
            }
        }
    }

    fn tick(&mut self, py: Python<'_>) -> PyResult<()> {
        py.check_signals()?;
        self.pass_on_notices(py)?;
        if self.bar.is_none() && self.began.elapsed() >= BAR_DELAY {
            self.bar = Some(py.import("markhive._progress")?.call_method0("Bar")?.unbind());
        }
        if let Some(bar) = &self.bar {
            let (stage, total) = self.news.stage.lock().unwrap_or_else(PoisonError::into_inner).clone().unzip();
            let (done, seconds) = (self.news.done.load(Ordering::Relaxed), self.began.elapsed().as_secs_f64());
            bar.call_method1(py, "show", (stage, done, total.flatten(), seconds))?;
        }
        Ok(())
    }

    fn pass_on_notices(&self, py: Python<'_>) -> PyResult<()> {
        let notices = std::mem::take(&mut *self.news.notices.lock().unwrap_or_else(PoisonError::into_inner));
        for notice in notices {
            self.clear_bar(py)?;
            py.import("markhive._progress")?.call_method1("notice", (notice,))?;
        }
        Ok(())
    }

    fn clear_bar(&self, py: Python<'_>) -> PyResult<()> {
        self.bar.iter().try_for_each(|bar| bar.call_method0(py, "clear").map(drop))
    }

    fn close(self, py: Python<'_>) -> PyResult<()> {
        self.clear_bar(py)?;
        self.pass_on_notices(py)
    }
}
