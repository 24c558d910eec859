//! A request's JSON object, whose keys are a command's arguments and flags. One that is null is not given.

use std::fmt::Display;
use std::str::FromStr;

use markhive::{Error, Result, suggestion};
use serde_json::{Map, Value};

pub struct Keys {
    given: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Keys {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let refusal = |error| Error::invalid(format!("the request is not a JSON object: {error}"));
        Ok(Self { given: serde_json::from_slice(body).map_err(refusal)?, known: Vec::new() })
    }

    /// For a flag that may be repeated: an array, or one value.
    pub fn all<T: FromStr<Err: Display>>(&mut self, key: &'static str) -> Result<Vec<T>> {
        self.known.push(key);
        let values = match self.given.remove(key) {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(values)) => values,
            Some(value) => vec![value],
        };
        values.into_iter().map(|value| parse(key, &spelled(key, value)?)).collect()
    }

    /// The same, for a flag whose value lists several with commas.
    pub fn list<T: FromStr<Err: Display>>(&mut self, key: &'static str) -> Result<Vec<T>> {
        self.all::<String>(key)?.iter().flat_map(|text| text.split(',')).map(|text| parse(key, text)).collect()
    }

    pub fn one<T: FromStr<Err: Display>>(&mut self, key: &'static str) -> Result<Option<T>> {
        let mut values = self.all(key)?;
        if values.len() > 1 {
            return Err(Error::invalid(format!("`{key}` has several values")).fix("give one"));
        }
        Ok(values.pop())
    }

    /// The value, or its type's default. A switch is `false` by default.
    pub fn or_default<T: FromStr<Err: Display> + Default>(&mut self, key: &'static str) -> Result<T> {
        Ok(self.one(key)?.unwrap_or_default())
    }

    pub fn needed(&mut self, key: &'static str) -> Result<String> {
        self.one(key)?.ok_or_else(|| Error::invalid(format!("the request has no `{key}`")))
    }

    /// Refuses any key that was not asked for.
    pub fn finish(self) -> Result<()> {
        let Some(key) = self.given.keys().next() else { return Ok(()) };
        Err(Error::invalid(format!("this request takes no `{key:.80}`")).fix(suggestion(key, self.known)))
    }
}

fn spelled(key: &str, value: Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(Error::invalid(format!("`{key}` must be text, a number or a boolean"))),
    }
}

fn parse<T: FromStr<Err: Display>>(key: &str, text: &str) -> Result<T> {
    text.parse().map_err(|error| Error::invalid(format!("`{key}` cannot be `{text:.80}`: {error}")))
}
