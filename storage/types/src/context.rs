//! What every job is given: a memory budget, a way to be cancelled, and someone to report to.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, ErrorKind, Result, limits};

/// Hears how a job is going. Calls may come from any thread.
pub trait Observer: Send + Sync {
    /// A choice that the job made, or a fact that the user should know.
    fn notice(&self, _message: &str) {}
    /// A stage begins, with the amount of work in it where that is known.
    fn stage(&self, _name: &str, _total: Option<u64>) {}
    /// Some of the current stage's work is done.
    fn progress(&self, _amount: u64) {}
}

struct Silent;

impl Observer for Silent {}

#[derive(Default)]
struct Flag {
    raised: AtomicBool,
    outer: Option<Arc<Flag>>,
}

impl Flag {
    fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Relaxed) || self.outer.as_deref().is_some_and(Self::is_raised)
    }
}

/// The contents of a file that is held in memory. Clones share them.
#[derive(Clone)]
pub struct FileBytes(Arc<dyn AsRef<[u8]> + Send + Sync>);

impl AsRef<[u8]> for FileBytes {
    fn as_ref(&self) -> &[u8] {
        (*self.0).as_ref()
    }
}

/// The surroundings of a job. Clones share one cancellation flag.
#[derive(Clone)]
pub struct Context {
    memory: usize,
    cancelled: Arc<Flag>,
    observer: Arc<dyn Observer>,
    files: Arc<HashMap<PathBuf, FileBytes>>,
    is_confined: bool,
}

impl Default for Context {
    fn default() -> Self {
        let (cancelled, files) = Default::default();
        Self { memory: limits::DEFAULT_MEMORY, cancelled, observer: Arc::new(Silent), files, is_confined: false }
    }
}

impl Context {
    /// Sets the memory budget, in bytes.
    pub fn with_memory(self, memory: usize) -> Result<Self> {
        if memory < limits::LEAST_MEMORY {
            return Err(Error::invalid(format!("--memory must be at least {} MiB", limits::LEAST_MEMORY >> 20)));
        }
        Ok(Self { memory, ..self })
    }

    #[must_use]
    pub fn with_observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    /// Wherever a job would read the path `name`, it reads these bytes instead. A SQL query may use it as a table's name.
    #[must_use]
    pub fn with_file(mut self, name: impl Into<PathBuf>, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.files).insert(name.into(), FileBytes(Arc::new(bytes)));
        self
    }

    /// What [`Self::with_file`] put in the place of this path.
    pub fn file(&self, path: &Path) -> Option<FileBytes> {
        self.files.get(path).cloned()
    }

    /// Every file that is held in memory.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.files.iter().map(|(path, bytes)| (path.as_path(), bytes.as_ref()))
    }

    /// For queries that come from elsewhere. Jobs then touch no file but the archive's, and those that are held in memory.
    #[must_use]
    pub fn without_files(self) -> Self {
        Self { is_confined: true, ..self }
    }

    /// Whether it is [`without_files`](Self::without_files). A query then stores nothing for later ones either.
    pub fn is_confined(&self) -> bool {
        self.is_confined
    }

    /// Comes before anything looks at a path that a query names, so that a refusal tells nothing of the file.
    pub fn permit(&self, path: &Path) -> Result<()> {
        if !self.is_confined || self.files.contains_key(path) {
            return Ok(());
        }
        let refusal = Error::new(ErrorKind::Forbidden, "this query may use no file outside the archive");
        Err(refusal.fix("ingest the file as a stream").in_file(format_args!("{:.200}", path.display().to_string())))
    }

    /// Whether a job could read a file at this path.
    pub fn has_file(&self, path: &Path) -> bool {
        self.files.contains_key(path) || !self.is_confined && path.exists() && !path.is_dir()
    }

    /// A context that can be cancelled without cancelling this one. Cancelling this one cancels both.
    #[must_use]
    pub fn for_one_job(&self) -> Self {
        let cancelled = Arc::new(Flag { raised: AtomicBool::new(false), outer: Some(self.cancelled.clone()) });
        Self { cancelled, ..self.clone() }
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    /// Refuses something that cannot spill, if it needs more than a quarter of the budget.
    #[inline]
    pub fn afford(&self, bytes: usize, what: &str) -> Result<()> {
        if bytes <= self.memory / 4 {
            return Ok(());
        }
        let budget = self.memory >> 20;
        Err(Error::limit(format!("{what} does not fit in the memory budget of {budget} MiB")).fix("raise --memory"))
    }

    /// Makes jobs that use this context stop at their next check.
    pub fn cancel(&self) {
        self.cancelled.raised.store(true, Ordering::Relaxed);
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.is_raised() { Err(Error::new(ErrorKind::Cancelled, "cancelled")) } else { Ok(()) }
    }

    pub fn notice(&self, message: impl fmt::Display) {
        self.observer.notice(&message.to_string());
    }

    pub fn stage(&self, name: &str, total: Option<u64>) {
        self.observer.stage(name, total);
    }

    /// Reports work done, and fails if the job has been cancelled.
    pub fn progress(&self, amount: u64) -> Result<()> {
        self.observer.progress(amount);
        self.check_cancelled()
    }
}

/// Reads a size such as `512MiB` or `4G`. Every unit is a power of 1,024.
pub fn parse_memory(text: &str) -> Result<usize> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = lower.split_at(lower.find(|c: char| c.is_ascii_alphabetic()).unwrap_or(lower.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|&name| name == unit.trim_end_matches(['i', 'b']));
    match (number.trim().parse::<f64>(), power) {
        (Ok(number), Some(power)) if number >= 0.0 => Ok((number * 1024f64.powi(power as i32)) as usize),
        _ => Err(Error::invalid(format!("`{text}` is not a size")).fix("write it as 512MiB or 4GiB")),
    }
}
