//! The web page's server.

use std::sync::{Arc, Mutex, PoisonError};

use markhive::Error;
use markhive_server::ServeOptions;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::archive::Archive;
use crate::errors::exception;
use crate::fork;
use crate::keywords::Keywords;
use crate::notices::Notices;

/// `markhive.Server` wraps one.
#[pyclass(frozen, module = "markhive._markhive")]
pub struct Server {
    #[pyo3(get)]
    url: String,
    #[pyo3(get)]
    address: String,
    running: Mutex<Option<markhive_server::Server>>,
    notices: Arc<Notices>,
}

#[pymethods]
impl Server {
    #[new]
    fn new(archive: &Archive, name: &str, options: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, keywords) = (options.py(), Keywords(options));
        let host =
            keywords.text("host")?.map(|host| host.parse().map_err(|error| Error::invalid(error).in_file("host")));
        let options = ServeOptions {
            host: host.transpose().map_err(exception)?.unwrap_or(ServeOptions::default().host),
            port: keywords.count("port")?.unwrap_or(0),
            names: keywords.texts("name")?,
            allow_http: keywords.flag("allow_http")?,
            time_limit: keywords.parsed("time_limit")?,
            receive: keywords.flag("receive")?,
            cert: keywords.path("cert")?,
            key: keywords.path("key")?,
        };
        let notices = Arc::<Notices>::default();
        let context = archive.context().clone().with_observer(notices.clone());
        let start = || {
            fork::check_sql()?;
            markhive_server::Server::start(archive.library().clone(), name, &options, &context)
        };
        let server = py.detach(start).map_err(exception)?;
        let (url, address) = (server.url().to_owned(), server.address().to_owned());
        Ok(Self { url, address, running: Mutex::new(Some(server)), notices })
    }

    fn pass_on_notices(&self, py: Python<'_>) -> PyResult<()> {
        self.notices.pass_on(py)
    }

    fn close(&self) {
        self.running.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}
