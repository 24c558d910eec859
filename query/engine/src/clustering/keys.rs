//! The values that name a row, as text that is equal where they are.

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use markhive_types::time::{Tz, parse_zone};
use markhive_types::{Error, Result};

pub fn zone_of(kind: &DataType) -> Option<Tz> {
    let DataType::Timestamp(_, name) = kind else { return None };
    Some(name.as_deref().and_then(|name| parse_zone(name).ok()).unwrap_or(Tz::UTC))
}

/// With `by_date`, a time stands for its local date.
pub fn texts(column: &ArrayRef, by_date: bool) -> Result<StringArray> {
    let is_time = matches!(column.data_type(), DataType::Timestamp(..));
    let column =
        if is_time && by_date { cast(column, &DataType::Date32).map_err(Error::invalid)? } else { column.clone() };
    Ok(cast(&column, &DataType::Utf8).map_err(Error::invalid)?.as_string::<i32>().clone())
}

/// One row's values in several columns.
pub fn key(columns: &[StringArray], row: usize) -> Vec<Option<String>> {
    columns.iter().map(|column| column.is_valid(row).then(|| column.value(row).to_owned())).collect()
}
