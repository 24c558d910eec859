//! Notices of work that runs in the background, kept until a Python thread comes for them.

use std::sync::{Mutex, PoisonError};

use markhive::Observer;
use pyo3::prelude::*;

#[derive(Default)]
pub struct Notices(Mutex<Vec<String>>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }
}

impl Notices {
    /// Logs those that have come since the last call.
    pub fn pass_on(&self, py: Python<'_>) -> PyResult<()> {
        let notices = std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner));
        notices
            .into_iter()
            .try_for_each(|notice| py.import("markhive._progress")?.call_method1("notice", (notice,)).map(drop))
    }
}
