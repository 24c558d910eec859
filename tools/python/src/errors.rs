//! The library's errors as Python's exceptions.

use markhive::{Error, ErrorKind};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;

/// The exception of the error's kind, from `markhive._errors`.
pub fn exception(error: Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Cancelled => return PyKeyboardInterrupt::new_err(()),
        ErrorKind::Invalid => "InvalidError",
        ErrorKind::NotFound => "NotFoundError",
        ErrorKind::Conflict => "ConflictError",
        ErrorKind::Limit => "LimitError",
        ErrorKind::Damaged => "DamagedError",
        ErrorKind::Io(std::io::ErrorKind::NotFound) => "MissingFileError",
        ErrorKind::Io(_) => "FileError",
        _ => "MarkhiveError",
    };
    let place = error.place();
    raised(class, &error.to_string(), place.map(|place| place.file.as_str()), place.and_then(|place| place.line))
}

/// An `InvalidError`, for a fault that only Python's face can have.
pub fn invalid(message: impl std::fmt::Display) -> PyErr {
    exception(Error::invalid(message))
}

/// Unlike pyo3's own exception for a panic, this one is caught by `except Exception`.
pub fn panicked(panic: &(dyn std::any::Any + Send)) -> PyErr {
    let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    raised("MarkhiveError", &format!("a bug in markhive: {}", cause.unwrap_or("it panicked")), None, None)
}

fn raised(class: &str, message: &str, file: Option<&str>, line: Option<u64>) -> PyErr {
    Python::attach(|py| {
        let made = py.import("markhive._errors").and_then(|errors| errors.call_method1(class, (message, file, line)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}
