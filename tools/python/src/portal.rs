//! An archive's queries and nodes.

use markhive::Result;
use markhive_ship::portal;
use pyo3::prelude::*;

use crate::archive::Archive;
use crate::arrays::Files;
use crate::table::Table;

/// `markhive.Portal` wraps one.
#[pyclass(frozen, module = "markhive._markhive")]
pub struct Portal(Archive);

impl Portal {
    fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce(portal::Portal) -> Result<T> + Send) -> PyResult<T> {
        self.0.run(py, Files::default(), |archive, _| work(portal::Portal::new(&archive)))
    }

    fn table(&self, py: Python<'_>, rows: fn(&portal::Status) -> markhive::Rows) -> PyResult<Table> {
        self.run(py, |portal| Table::collect(rows(&portal.status()?), self.0.context()).map(Table::exact))
    }
}

#[pymethods]
impl Portal {
    #[new]
    fn new(archive: &Archive) -> Self {
        Self(archive.clone())
    }

    fn add_query(&self, py: Python<'_>, text: &str) -> PyResult<()> {
        self.run(py, |portal| portal.add_query(text, "query").map(drop))
    }

    fn drop_query(&self, py: Python<'_>, buffer: &str) -> PyResult<()> {
        self.run(py, |portal| portal.drop_query(buffer))
    }

    fn queries(&self, py: Python<'_>) -> PyResult<Table> {
        self.table(py, portal::Status::query_rows)
    }

    fn add_node(&self, py: Python<'_>, node: &str, replace: bool) -> PyResult<String> {
        self.run(py, |portal| portal.add_node(node, replace))
    }

    fn revoke(&self, py: Python<'_>, node: &str) -> PyResult<()> {
        self.run(py, |portal| portal.revoke(node))
    }

    fn nodes(&self, py: Python<'_>, buffers: bool) -> PyResult<Table> {
        self.table(py, if buffers { portal::Status::buffer_rows } else { portal::Status::node_rows })
    }
}
