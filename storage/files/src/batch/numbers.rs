//! A column as numbers.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use markhive_types::{Error, Result};

use super::{Fault, convert, is_text};

const MISSING: [&str; 8] = ["", "NA", "N/A", "#N/A", "<NA>", "null", "None", "\\N"];

pub(super) fn read(array: &dyn Array, decimal_comma: bool) -> Result<Vec<f64>, Fault> {
    let mut numbers: Vec<f64> = match array.data_type() {
        DataType::Float64 => array.as_primitive::<Float64Type>().values().to_vec(),
        DataType::Float32 => array.as_primitive::<Float32Type>().values().iter().map(|&value| value.into()).collect(),
        DataType::Utf8 => {
            let mut numbers = Vec::with_capacity(array.len());
            for (row, cell) in array.as_string::<i32>().iter().enumerate() {
                numbers.push(parse(cell.unwrap_or("").trim(), decimal_comma).map_err(Fault::at(row))?);
            }
            numbers
        }
        DataType::Dictionary(_, values) => return read(&convert(array, values)?, decimal_comma),
        kind if is_text(kind) => return read(&convert(array, &DataType::Utf8)?, decimal_comma),
        kind if kind.is_numeric() || matches!(kind, DataType::Boolean | DataType::Null) => {
            return read(&convert(array, &DataType::Float64)?, decimal_comma);
        }
        _ => return Err(Fault::wrong_type(array, "numbers")),
    };
    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        numbers.iter_mut().zip(nulls).filter(|(_, valid)| !valid).for_each(|(number, _)| *number = f64::NAN);
    }
    Ok(numbers)
}

/// Reads a trimmed cell. `decimal_comma` says that others in the file are written as `0,5`.
pub(crate) fn parse(cell: &str, decimal_comma: bool) -> Result<f64> {
    if !decimal_comma && let Ok(number) = cell.parse() {
        return Ok(number);
    }
    let unusual_mark = if decimal_comma { '.' } else { ',' };
    if may_group_thousands(cell, unusual_mark) {
        return Err(Error::invalid(format!("the `{unusual_mark}` in `{cell}` may mark decimals or thousands"))
            .fix("write all numbers with a decimal point, and nothing between thousands"));
    }
    parse_with_either_mark(cell).or_else(|| is_missing(cell).then_some(f64::NAN)).ok_or_else(|| {
        Error::invalid(format!("`{cell:.60}` is not a number")).fix("write it as 0.25 or 2.5e-1, with no unit")
    })
}

fn parse_with_either_mark(cell: &str) -> Option<f64> {
    cell.replace(',', ".").replace('\u{2212}', "-").parse().ok()
}

/// True of `1,234`, and not of `0,234` or `1,23`.
pub(crate) fn may_group_thousands(cell: &str, mark: char) -> bool {
    cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(mark).is_some_and(|(before, after)| {
        matches!((before.len(), after.len()), (1..=3, 3))
            && !before.starts_with('0')
            && before.bytes().chain(after.bytes()).all(|byte| byte.is_ascii_digit())
    })
}

pub(crate) fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

pub(crate) fn is_number(cell: &str) -> bool {
    parse_with_either_mark(cell).is_some()
}

/// Whether the cell is a number whose comma can only mark decimals.
pub(crate) fn shows_decimal_comma(cell: &str) -> bool {
    cell.contains(',') && is_number(cell) && !may_group_thousands(cell, ',')
}
