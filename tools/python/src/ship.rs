//! A node's side of shipping.

use markhive_ship::ShipOptions;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::archive::Archive;
use crate::arrays::Files;
use crate::fork;
use crate::keywords::Keywords;
use crate::table::Table;

/// Gives the number of rows that were shipped.
#[pyfunction]
pub fn ship(archive: &Archive, url: &str, options: &Bound<'_, PyDict>) -> PyResult<u64> {
    let (py, keywords) = (options.py(), Keywords(options));
    let options = ShipOptions {
        token: keywords.text("token")?,
        token_file: keywords.path("token_file")?,
        follow: keywords.flag("follow")?,
        buffer_size: keywords.size("buffer_size")?,
        ca: keywords.path("ca")?,
        allow_http: keywords.flag("allow_http")?,
    };
    archive.run(py, Files::default(), |archive, job| {
        fork::check_sql()?;
        let shipped = markhive_ship::ship(&archive, url, &options)?;
        job.notice(shipped);
        Ok(shipped.rows)
    })
}

#[pyfunction]
pub fn buffers(py: Python<'_>, archive: &Archive) -> PyResult<Table> {
    archive.run(py, Files::default(), |archive, job| Table::collect(markhive_ship::status(&archive)?, job))
}
