//! Which columns are features, and their values as floats.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Schema, TimeUnit};
use markhive_types::time::SECOND;
use markhive_types::{Error, Result, suggestion};
use regex_lite::RegexBuilder;

use super::ClusterOptions;

/// Integers in a column of such a name say which row it is. The last two are how pandas saves an index.
const KEY_NAMES: [&str; 7] = ["row", "input_row", "id", "index", "entity", "unnamed: 0", "__index_level_0__"];

/// A user's columns of numbers, but for those that only name its rows. The first column is our own.
pub fn usual(schema: &Schema) -> Vec<usize> {
    let name = |column: usize| schema.fields().get(column).map(|field| field.name().to_lowercase());
    // pandas and R leave the heading of a CSV file's index empty.
    let lacks_heading = name(1).as_deref() == Some("column1") && name(2).is_some_and(|name| name != "column2");
    let is_key = |column: usize| {
        let is_named_so =
            (column == 1 && lacks_heading) || name(column).is_some_and(|name| KEY_NAMES.contains(&&*name));
        is_named_so && schema.field(column).data_type().is_integer()
    };
    (1..schema.fields().len())
        .filter(|&column| is_number(schema.field(column).data_type()) && !is_key(column))
        .collect()
}

fn is_number(kind: &DataType) -> bool {
    kind.is_numeric() || *kind == DataType::Boolean
}

/// The column of this name, in any letter case.
pub fn find(schema: &Schema, name: &str) -> Option<usize> {
    let names = || schema.fields().iter().map(|field| field.name());
    let folded = name.trim().to_lowercase();
    names().position(|known| known == name).or_else(|| names().position(|known| known.to_lowercase() == folded))
}

pub fn column(schema: &Schema, name: &str, option: &str) -> Result<usize> {
    find(schema, name).ok_or_else(|| {
        let names = schema.fields().iter().map(|field| field.name());
        Error::invalid(format!("there is no column `{name:.60}`")).fix(suggestion(name, names)).in_file(option)
    })
}

/// The columns that the `patterns` name. One with a `*` looks only `among` these.
pub fn matching(schema: &Schema, patterns: &[String], among: &[usize], option: &str) -> Result<Vec<usize>> {
    let mut columns = Vec::new();
    for pattern in patterns {
        let parts: Vec<_> = pattern.trim().split('*').map(regex_lite::escape).collect();
        let wild = RegexBuilder::new(&format!("^{}$", parts.join(".*"))).case_insensitive(true).build();
        let wild = wild.map_err(|error| Error::invalid(error).in_file(option))?;
        let is_wild = parts.len() > 1 && find(schema, pattern).is_none();
        let found: Vec<_> = among.iter().filter(|&&at| is_wild && wild.is_match(schema.field(at).name())).collect();
        match found.is_empty() {
            true => columns.push(column(schema, pattern, option)?),
            false => columns.extend(found),
        }
    }
    columns.sort_unstable();
    columns.dedup();
    Ok(columns)
}

/// The features: those that the options name, or else the `usual` ones, less any that are `ignored`.
pub fn choose(schema: &Schema, usual: Vec<usize>, ignored: &[usize], options: &ClusterOptions) -> Result<Vec<usize>> {
    let mut features = match options.features.is_empty() {
        true => usual,
        false => matching(schema, &options.features, &usual, "--features")?,
    };
    features.retain(|column| !ignored.contains(column));
    if features.is_empty() {
        let fix = "it needs a column that holds numbers alone, under one line of headings, and is not ignored";
        return Err(Error::invalid("there is no feature").fix(fix));
    }
    features.iter().try_for_each(|&column| check_is_number(schema, column))?;
    Ok(features)
}

/// Times and dates pass too.
pub fn check_is_number(schema: &Schema, column: usize) -> Result<()> {
    let (name, kind) = (schema.field(column).name(), schema.field(column).data_type());
    if is_number(kind) || matches!(kind, DataType::Timestamp(..) | DataType::Date32) {
        return Ok(());
    }
    Err(Error::invalid(format!("`{name:.60}` holds {}, and not numbers", crate::type_name(kind))))
}

/// A null is NaN. Times are in seconds since 1970, and dates in days.
pub fn numbers(array: &ArrayRef) -> Result<ScalarBuffer<f64>> {
    let to = |array: &dyn Array, kind| cast(array, &kind).map_err(Error::invalid);
    let (array, unit) = match array.data_type() {
        DataType::Timestamp(_, zone) => {
            let times = to(array, DataType::Timestamp(TimeUnit::Nanosecond, zone.clone()))?;
            (to(&times, DataType::Int64)?, SECOND as f64)
        }
        DataType::Date32 => (to(array, DataType::Int32)?, 1.0),
        _ => (array.clone(), 1.0),
    };
    let floats = to(&array, DataType::Float64)?;
    let floats = floats.as_primitive::<Float64Type>();
    if floats.null_count() == 0 && unit == 1.0 {
        return Ok(floats.values().clone());
    }
    Ok(floats.iter().map(|value| value.map_or(f64::NAN, |value| value / unit)).collect())
}
