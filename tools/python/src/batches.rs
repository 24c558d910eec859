//! A job's rows, computed as they are taken.

use std::sync::{Mutex, PoisonError};

use markhive::{Context, Result, Rows};
use pyo3::prelude::*;

use crate::job;
use crate::table::Table;

/// `match_batches` iterates over one.
#[pyclass(frozen, module = "markhive._markhive")]
pub struct Batches {
    rows: Mutex<Rows>,
    /// The one that the rows check, so that Ctrl-C can stop any batch.
    context: Context,
}

impl Batches {
    pub fn plan(
        py: Python<'_>,
        context: &Context,
        plan: impl FnOnce(&Context) -> Result<Rows> + Send,
    ) -> PyResult<Self> {
        let context = context.for_one_job();
        Ok(Self { rows: Mutex::new(job::run_part(py, &context, plan)?), context })
    }
}

#[pymethods]
impl Batches {
    /// The next batch that has rows.
    fn next(&self, py: Python<'_>) -> PyResult<Option<Table>> {
        job::run_part(py, &self.context, |job| {
            let mut rows = self.rows.lock().unwrap_or_else(PoisonError::into_inner);
            let found = rows.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
            found.map(|batch| Table::collect(Rows::new(rows.schema(), std::iter::once(batch)), job)).transpose()
        })
    }
}
