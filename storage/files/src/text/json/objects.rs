//! Takes JSON apart one level at a time, leaving the values as written.

use std::borrow::Cow;
use std::fmt;

use markhive_types::{Error, Result};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Nothing deeper is taken apart.
pub const DEPTH: usize = 32;

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's keys in order, repeats included, with their values as written.
pub type Entries<'a> = Vec<(Cow<'a, str>, &'a str)>;

struct Object;

impl<'a> Visitor<'a> for Object {
    type Value = Entries<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::with_capacity(16);
        while let Some((Text(key), value)) = map.next_entry::<_, &RawValue>()? {
            entries.push((key, value.get()));
        }
        Ok(entries)
    }
}

pub fn entries(object: &str) -> Result<Entries<'_>> {
    let mut parser = serde_json::Deserializer::from_str(object);
    parser.deserialize_map(Object).and_then(|entries| parser.end().map(|()| entries)).map_err(not_json)
}

pub fn elements(array: &str) -> Result<Vec<&str>> {
    Ok(serde_json::from_str::<Vec<&RawValue>>(array).map_err(not_json)?.into_iter().map(RawValue::get).collect())
}

pub fn unescape(string: &str) -> Result<String> {
    serde_json::from_str(string).map_err(not_json)
}

fn not_json(error: serde_json::Error) -> Error {
    let detail = error.to_string().replace("line 1 column", "character");
    Error::invalid(format!("the row is not a JSON object ({detail:.200})"))
        .fix("write one whole object on each line, with null for a missing value")
}

/// The paths that lead to arrays of objects. Neighbours that lead the same way on are joined by `*`.
pub fn paths_to_records(object: &str) -> Vec<String> {
    paths_within(object, DEPTH, true)
}

fn paths_within(object: &str, depth: usize, is_outermost: bool) -> Vec<String> {
    let mut found: Vec<(Cow<str>, String)> = Vec::new();
    for (key, value) in entries(object).into_iter().flatten().filter(|_| depth > 0) {
        if value.strip_prefix('[').is_some_and(|inside| inside.trim_start().starts_with('{')) {
            found.push((key, String::new()));
        } else if value.starts_with('{') {
            found.extend(paths_within(value, depth - 1, false).iter().map(|rest| (key.clone(), format!(".{rest}"))));
        }
    }
    match &found[..] {
        [(_, rest), _, ..] if !is_outermost && found.iter().all(|(_, other)| other == rest) => vec![format!("*{rest}")],
        _ => found.iter().map(|(key, rest)| format!("{key}{rest}")).collect(),
    }
}
