//! A JSON value that knows its place in the model, so that each error can name the field.
//!
//! Values are parsed only when asked for, so a large matrix never exists as a tree.

use std::collections::BTreeMap;
use std::fmt::Display;

use markhive_types::chain::StateId;
use markhive_types::limits::TOLERANCE;
use markhive_types::{Error, Names, Result, quoted_list, suggestion};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::column::LARGEST_READING;

/// The numbers that a field may hold.
pub(crate) struct Bounds {
    pub least: f64,
    pub most: f64,
    expected: &'static str,
}

pub(crate) const NUMBER: Bounds = Bounds { least: -f64::MAX, most: f64::MAX, expected: "a number" };
pub(crate) const MEAN: Bounds = Bounds { least: -LARGEST_READING, most: LARGEST_READING, ..NUMBER };
pub(crate) const POSITIVE: Bounds = Bounds { least: 1e-300, most: 1e300, expected: "a number above 0" };
pub(crate) const NOT_NEGATIVE: Bounds = Bounds { least: 0.0, most: 1e300, expected: "a number that is not negative" };
pub(crate) const PROBABILITY: Bounds = Bounds { least: 0.0, most: 1.0, expected: "a probability, from 0 to 1" };
/// A probability whose row has yet to be rescaled.
const UNSCALED: Bounds = Bounds { most: f64::MAX, ..PROBABILITY };

impl Bounds {
    fn read(&self, text: &str) -> Option<f64> {
        text.parse().ok().filter(|number| (self.least..=self.most).contains(number))
    }
}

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

    pub fn parse<T: Deserialize<'a>>(&self, expected: &str) -> Result<T> {
        serde_json::from_str(self.text).map_err(|_| self.wrong_type(expected))
    }

    /// Something that `fit` wrote.
    pub fn record<T: Deserialize<'a>>(&self) -> Result<T> {
        serde_json::from_str(self.text)
            .map_err(|error| self.error(format_args!("cannot be read ({error})")).fix("correct it, or remove it"))
    }

    pub fn is_object(&self) -> bool {
        self.text.starts_with('{')
    }

    pub fn is_list_of_lists(&self) -> bool {
        self.text.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('['))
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

    /// The same, with each item's place.
    pub fn each(&self, item: &str, thing: &str, count: usize) -> Result<Vec<Self>> {
        let items = self.one_each(item, thing, count)?.into_iter().enumerate();
        Ok(items.map(|(index, value)| self.item(index, value)).collect())
    }

    /// The members of an object whose keys are states, in order of state.
    fn by_state(&self, states: &Names) -> Result<Vec<(StateId, Self)>> {
        let member = |(name, value): (String, &'a RawValue)| {
            let state = states.number(name.trim()).ok_or_else(|| {
                self.error(format_args!("has `{name:.60}`, which is not a state")).fix(suggestion(&name, states.list()))
            })?;
            Ok((state as StateId, Self { path: format!("{}.{name:.60}", self.path), text: value.get() }))
        };
        let members: BTreeMap<String, &RawValue> = self.parse("an object")?;
        let members: BTreeMap<_, _> = members.into_iter().map(member).collect::<Result<_>>()?;
        Ok(members.into_iter().collect())
    }

    /// The same, where every state must have a member.
    pub fn for_each_name(&self, states: &Names) -> Result<Vec<Self>> {
        let mut members = self.by_state(states)?.into_iter();
        let member = |(state, name): (usize, &String)| match members.next() {
            Some((found, field)) if usize::from(found) == state => Ok(field),
            _ => Err(self.error(format_args!("has no `{name:.60}`")).fix("give one row for each state")),
        };
        states.list().iter().enumerate().map(member).collect()
    }

    /// A number for each of `count` of some `thing`.
    pub fn numbers(&self, thing: &str, count: usize, bounds: &Bounds) -> Result<Vec<f64>> {
        let number = |(index, value): (usize, &'a RawValue)| {
            bounds.read(value.get()).ok_or_else(|| self.item(index, value).wrong_type(bounds.expected))
        };
        self.one_each("number", thing, count)?.into_iter().enumerate().map(number).collect()
    }

    /// A probability for each of `count` of some `thing`, rescaled to sum to 1.
    pub fn distribution(&self, thing: &str, count: usize) -> Result<Vec<f64>> {
        self.rescaled(thing, self.numbers(thing, count, &UNSCALED)?)
    }

    /// An object that gives some states a probability, rescaled in the same way.
    pub fn named_distribution(&self, states: &Names) -> Result<Vec<(StateId, f64)>> {
        let members = self.by_state(states)?;
        let number = |field: &Self| UNSCALED.read(field.text).ok_or_else(|| field.wrong_type(UNSCALED.expected));
        let row = members.iter().map(|(_, field)| number(field)).collect::<Result<_>>()?;
        Ok(members.iter().map(|&(state, _)| state).zip(self.rescaled("successor", row)?).collect())
    }

    fn rescaled(&self, thing: &str, mut row: Vec<f64>) -> Result<Vec<f64>> {
        let sum = row.iter().fold(0.0, |sum, p| sum + p);
        // The allowance lets in a sum of exactly 0.97 or 1.03, which binary cannot hold.
        if (sum - 1.0).abs() > TOLERANCE + 1e-9 {
            let fix = format!("give one probability for each {thing}, with a sum within {TOLERANCE} of 1");
            return Err(self.error(format_args!("sums to {}", sum as f32)).fix(fix));
        }
        row.iter_mut().for_each(|p| *p /= sum);
        Ok(row)
    }
}

impl<'a> Object<'a> {
    pub fn field(&self, key: &str) -> Result<Field<'a>> {
        self.find(key)?.ok_or_else(|| {
            let cause = format!("has no `{key}` (its fields are {})", quoted_list(self.members.keys()));
            self.field.error(cause).fix("add it, or correct its name")
        })
    }

    /// The field, unless it is absent or null.
    pub fn optional(&self, key: &str) -> Result<Option<Field<'a>>> {
        Ok(self.find(key)?.filter(|field| field.text != "null"))
    }

    fn find(&self, key: &str) -> Result<Option<Field<'a>>> {
        let mut found = self.members.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key));
        let Some((name, value)) = found.next() else { return Ok(None) };
        if let Some((other, _)) = found.next() {
            return Err(self.field.error(format_args!("has both `{name}` and `{other}`")).fix("remove one"));
        }
        let path = if self.field.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.field.path) };
        Ok(Some(Field { path, text: value.get() }))
    }
}

/// JSON text with a line for each innermost list or object.
pub(crate) fn readable(value: &Value) -> String {
    lay_out(value, "\n") + "\n"
}

/// `margin` starts a line at the value's own depth.
fn lay_out(value: &Value, margin: &str) -> String {
    let (open, close, members): (_, _, Vec<_>) = match value {
        Value::Array(items) => ('[', ']', items.iter().map(|item| (String::new(), item)).collect()),
        Value::Object(map) => ('{', '}', map.iter().map(|(key, item)| (format!("{}: ", json!(key)), item)).collect()),
        _ => return value.to_string(),
    };
    let inner = format!("{margin}  ");
    let texts: Vec<_> = members.iter().map(|(key, item)| format!("{key}{}", lay_out(item, &inner))).collect();
    if members.iter().any(|(_, item)| item.is_array() || item.is_object()) {
        format!("{open}{inner}{}{margin}{close}", texts.join(&format!(",{inner}")))
    } else {
        format!("{open}{}{close}", texts.join(", "))
    }
}
