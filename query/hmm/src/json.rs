//! A JSON value that knows its place in the model, so that each error can name the field.
//!
//! Values are parsed only when asked for, so a large matrix never exists as a tree.

use std::collections::BTreeMap;
use std::fmt::Display;

use markhive_types::limits::TOLERANCE;
use markhive_types::{Error, Names, Result, quoted_list};
use serde::Deserialize;
use serde_json::value::RawValue;

pub(crate) struct Field<'a> {
    /// Such as `emissions[0].p`. Empty for the whole model.
    path: String,
    text: &'a str,
}

/// An object's fields, found in any letter case.
pub(crate) struct Object<'a> {
    field: Field<'a>,
    members: BTreeMap<String, &'a RawValue>,
}

impl<'a> Field<'a> {
    pub fn root(text: &'a str) -> Result<Self> {
        let value: &RawValue = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            Error::invalid(format_args!("the model is not valid JSON: {error}"))
                .fix("write one object with `states`, `initial`, `transition` and `emissions`")
        })?;
        Ok(Self { path: String::new(), text: value.get() })
    }

    fn subject(&self) -> String {
        if self.path.is_empty() { "the model".to_owned() } else { format!("the model's `{}`", self.path) }
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::invalid(format_args!("{} {cause}", self.subject()))
    }

    fn wrong_type(&self, expected: &str) -> Error {
        let found = match self.text.as_bytes().first() {
            Some(b'[') => "a list".to_owned(),
            Some(b'{') => "an object".to_owned(),
            _ => format!("{:.60}", self.text),
        };
        self.error(format_args!("is {found}")).fix(format_args!("give {expected}"))
    }

    fn parse<T: Deserialize<'a>>(&self, expected: &str) -> Result<T> {
        serde_json::from_str(self.text).map_err(|_| self.wrong_type(expected))
    }

    fn item(&self, index: usize, value: &'a RawValue) -> Self {
        Self { path: format!("{}[{index}]", self.path), text: value.get() }
    }

    pub fn object(self) -> Result<Object<'a>> {
        Ok(Object { members: self.parse("an object")?, field: self })
    }

    /// A list of at least one `thing`, and at most `limit`.
    pub fn list(&self, thing: &str, limit: usize) -> Result<Vec<Self>> {
        let items: Vec<&RawValue> = self.parse(&format!("a list of {thing}s"))?;
        if items.is_empty() {
            return Err(self.error("is empty").fix(format_args!("give at least one {thing}")));
        }
        if items.len() > limit {
            let cause = format!("{} has {} {thing}s, and the limit is {limit}", self.subject(), items.len());
            return Err(Error::limit(cause).fix(format_args!("use fewer {thing}s")));
        }
        Ok(items.into_iter().enumerate().map(|(index, value)| self.item(index, value)).collect())
    }

    /// A string, trimmed as a file's cells are, or a number or a boolean as it is written.
    pub fn name(&self) -> Result<String> {
        let expected = "a name: a string that is not empty, a number or a boolean";
        let name = match self.text.as_bytes().first() {
            Some(b'"') => self.parse::<String>(expected)?.trim().to_owned(),
            Some(b'[' | b'{' | b'n') => String::new(),
            _ => self.text.to_owned(),
        };
        if name.is_empty() { Err(self.wrong_type(expected)) } else { Ok(name) }
    }

    /// A list of distinct names.
    pub fn names(&self, thing: &str, limit: usize) -> Result<Names> {
        let mut names = Names::default();
        for item in self.list(thing, limit)? {
            let name = item.name()?;
            if names.number(&name).is_some() {
                return Err(self.error(format_args!("has `{name:.60}` twice")).fix(format!("name each {thing} once")));
            }
            names.intern(&name);
        }
        Ok(names)
    }

    /// A list with one `item` for each of `count` of some `thing`.
    fn one_each(&self, item: &str, thing: &str, count: usize) -> Result<Vec<&'a RawValue>> {
        let expected = format!("a list with one {item} for each {thing}");
        let items: Vec<&RawValue> = self.parse(&expected)?;
        if items.len() != count {
            let cause = format!("has length {}, but the number of {thing}s is {count}", items.len());
            return Err(self.error(cause).fix(format_args!("give {expected}")));
        }
        Ok(items)
    }

    /// A probability for each of `count` of some `thing`, rescaled to sum to 1.
    pub fn distribution(&self, thing: &str, count: usize) -> Result<Vec<f64>> {
        let probability = |(index, value): (usize, &'a RawValue)| {
            let p = value.get().parse().ok().filter(|&p: &f64| p >= 0.0 && p.is_finite());
            p.ok_or_else(|| self.item(index, value).wrong_type("a probability, from 0 to 1"))
        };
        let items = self.one_each("probability", thing, count)?;
        let mut row = items.into_iter().enumerate().map(probability).collect::<Result<Vec<_>>>()?;
        let sum: f64 = row.iter().sum();
        // The allowance lets in a sum of exactly 0.97 or 1.03, which binary cannot hold.
        if (sum - 1.0).abs() > TOLERANCE + 1e-9 {
            let fix = format!("give one probability for each {thing}, with a sum within {TOLERANCE} of 1");
            return Err(self.error(format_args!("sums to {}", sum as f32)).fix(fix));
        }
        row.iter_mut().for_each(|p| *p /= sum);
        Ok(row)
    }

    /// A distribution for each of `states` states.
    pub fn rows(&self, states: usize, thing: &str, count: usize) -> Result<Vec<Vec<f64>>> {
        let rows = self.one_each("row", "state", states)?.into_iter().enumerate();
        rows.map(|(index, row)| self.item(index, row).distribution(thing, count)).collect()
    }
}

impl<'a> Object<'a> {
    pub fn field(&self, key: &str) -> Result<Field<'a>> {
        let mut found = self.members.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key));
        let Some((name, value)) = found.next() else {
            let cause = format!("has no `{key}` (its fields are {})", quoted_list(self.members.keys()));
            return Err(self.field.error(cause).fix("add it, or correct its name"));
        };
        if let Some((other, _)) = found.next() {
            return Err(self.field.error(format_args!("has both `{name}` and `{other}`")).fix("remove one"));
        }
        let path = if self.field.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.field.path) };
        Ok(Field { path, text: value.get() })
    }
}
