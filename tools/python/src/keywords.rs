//! A Python method's arguments by name, as its `locals()` gives them. One that is absent or `None` is not given.

use std::path::PathBuf;
use std::str::FromStr;

use markhive::Error;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyString};

use crate::errors::{exception, invalid};

/// A dictionary's key, as text, and its value.
pub type Item<'py> = (String, Bound<'py, PyAny>);

#[derive(Clone, Copy)]
pub struct Keywords<'a, 'py>(pub &'a Bound<'py, PyDict>);

impl<'py> Keywords<'_, 'py> {
    fn get(self, name: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.0.get_item(name)?.filter(|value| !value.is_none()))
    }

    /// `wanted` says in words what the type is.
    fn typed<T: FromPyObjectOwned<'py>>(self, name: &str, wanted: &str) -> PyResult<Option<T>> {
        let extract = |value: Bound<'py, PyAny>| value.extract::<T>().map_err(|_| mistyped(name, wanted, &value));
        self.get(name)?.map(extract).transpose()
    }

    pub fn flag(self, name: &str) -> PyResult<bool> {
        Ok(self.typed(name, "True or False")?.unwrap_or(false))
    }

    /// A number of bytes, written as for `memory`.
    pub fn size(self, name: &str) -> PyResult<Option<u64>> {
        let size = self.text(name)?.map(|size| markhive::parse_memory(&size));
        Ok(size.transpose().map_err(exception)?.map(|bytes| bytes as u64))
    }

    pub fn number(self, name: &str) -> PyResult<Option<f64>> {
        self.typed(name, "a number")
    }

    pub fn numbers(self, name: &str) -> PyResult<Vec<f64>> {
        Ok(self.typed(name, "a list of numbers")?.unwrap_or_default())
    }

    pub fn count<T: TryFrom<i128>>(self, name: &str) -> PyResult<Option<T>> {
        let fit = |count: i128| {
            T::try_from(count).map_err(|_| match count {
                ..0 => invalid(format!("{name} is {count}; it cannot be negative")),
                _ => invalid(format!("{name} is {count}, which is too large")),
            })
        };
        self.typed(name, "a whole number")?.map(fit).transpose()
    }

    pub fn path(self, name: &str) -> PyResult<Option<PathBuf>> {
        self.typed(name, "a path")
    }

    pub fn paths(self, name: &str) -> PyResult<Vec<PathBuf>> {
        Ok(self.typed(name, "a list of paths")?.unwrap_or_default())
    }

    /// A name, a time, a duration or a zone, as the command line would spell it.
    pub fn text(self, name: &str) -> PyResult<Option<String>> {
        self.get(name)?.map(|value| spelled(name, &value)).transpose()
    }

    pub fn parsed<T: FromStr<Err = Error>>(self, name: &str) -> PyResult<Option<T>> {
        self.text(name)?.map(|text| parse(name, &text)).transpose()
    }

    /// One value or several, for an option that may be repeated.
    pub fn texts(self, name: &str) -> PyResult<Vec<String>> {
        self.get(name)?.map_or(Ok(Vec::new()), |value| each_spelled(name, &value, false))
    }

    /// Several values, or one text with commas between them.
    pub fn list(self, name: &str) -> PyResult<Option<Vec<String>>> {
        self.get(name)?.map(|value| each_spelled(name, &value, true)).transpose()
    }

    /// A dictionary's items, or `None` if the argument is anything else.
    pub fn items(self, name: &str) -> PyResult<Option<Vec<Item<'py>>>> {
        let Some(value) = self.get(name)? else { return Ok(None) };
        let Ok(mapping) = value.cast::<PyDict>() else { return Ok(None) };
        mapping.iter().map(|(key, value)| Ok((spelled(name, &key)?, value))).collect::<PyResult<_>>().map(Some)
    }

    /// A dictionary as texts of the form `key{joint}value`, or else `otherwise`'s reading of the argument.
    pub fn pairs(
        self,
        name: &str,
        joint: char,
        otherwise: impl FnOnce() -> PyResult<Vec<String>>,
    ) -> PyResult<Vec<String>> {
        let Some(items) = self.items(name)? else { return otherwise() };
        let join = |(key, value): Item<'py>| {
            if value.is_none() { Ok(key) } else { Ok(format!("{key}{joint}{}", spelled(name, &value)?)) }
        };
        items.into_iter().map(join).collect()
    }

    fn is_given(self, name: &str) -> PyResult<bool> {
        Ok(self.get(name)?.is_some_and(|value| value.extract::<bool>().unwrap_or(true)))
    }

    /// The position of the one that is given, if any is. Two are refused.
    pub fn one_of(self, names: &[&str]) -> PyResult<Option<usize>> {
        let mut chosen: Option<usize> = None;
        for (position, name) in names.iter().enumerate() {
            if self.is_given(name)?
                && let Some(earlier) = chosen.replace(position)
            {
                return Err(invalid(format!("{} cannot be used with {name}; give only one", names[earlier])));
            }
        }
        Ok(chosen)
    }

    /// What the flag that is set stands for, or else the default.
    pub fn choice<T: Copy + Default>(self, flags: &[(&str, T)]) -> PyResult<T> {
        let names = flags.iter().map(|&(name, _)| self.flag(name).map(|_| name)).collect::<PyResult<Vec<_>>>()?;
        Ok(self.one_of(&names)?.map_or_else(T::default, |chosen| flags[chosen].1))
    }

    pub fn requires(self, name: &str, other: &str) -> PyResult<()> {
        if self.is_given(name)? && !self.is_given(other)? {
            return Err(invalid(format!("{name} applies only with {other}; give both or neither")));
        }
        Ok(())
    }
}

pub fn parse<T: FromStr<Err = Error>>(name: &str, text: &str) -> PyResult<T> {
    text.parse().map_err(|error: Error| exception(error.in_file(name)))
}

pub fn each_spelled(name: &str, value: &Bound<'_, PyAny>, splits_at_commas: bool) -> PyResult<Vec<String>> {
    let is_one = value.is_instance_of::<PyString>() || value.is_instance_of::<PyBytes>();
    let items = if is_one { None } else { value.try_iter().ok() };
    let Some(items) = items else {
        let text = spelled(name, value)?;
        return Ok(if splits_at_commas { text.split(',').map(str::to_owned).collect() } else { vec![text] });
    };
    items.map(|item| spelled(name, &item?)).collect()
}

fn spelled(name: &str, value: &Bound<'_, PyAny>) -> PyResult<String> {
    if value.is_instance_of::<PyString>() {
        return value.extract();
    }
    value.py().import("markhive._spelling")?.call_method1("spelled", (name, value))?.extract()
}

fn mistyped(name: &str, wanted: &str, value: &Bound<'_, PyAny>) -> PyErr {
    match value.get_type().name() {
        Ok(found) => PyTypeError::new_err(format!("{name} must be {wanted}, not {found}")),
        Err(failure) => failure,
    }
}
