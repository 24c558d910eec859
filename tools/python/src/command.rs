//! The `markhive` command, and its demo.

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs a command line, whose first word is the program's name, and gives its exit status.
#[pyfunction]
pub fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| markhive_cli::main(arguments))
}

/// Gives the archive's path, and the report.
#[pyfunction]
pub fn demo(py: Python, dir: PathBuf, seed: u64) -> PyResult<(PathBuf, String)> {
    let made = crate::job::run(py, &Default::default(), move |context| markhive_cli::demonstrate(&dir, seed, context))?;
    Ok((made.archive, made.report))
}
