//! What every job is given: a memory budget, a way to be cancelled, and someone to report to.

use std::fmt;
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

/// The surroundings of a job. Clones share one cancellation flag.
#[derive(Clone)]
pub struct Context {
    memory: usize,
    cancelled: Arc<Flag>,
    observer: Arc<dyn Observer>,
}

impl Default for Context {
    fn default() -> Self {
        Self { memory: limits::DEFAULT_MEMORY, cancelled: Arc::default(), observer: Arc::new(Silent) }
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
