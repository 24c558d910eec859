//! A column as times.

use arrow::array::{Array, AsArray, StringArray};
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use markhive_types::time::{Clock, SECOND, TimeReader, Written, from_local, out_of_range, parse_zone};
use markhive_types::{Error, Result};

use super::labels::as_text;
use super::{Fault, convert, is_text, numbers};

/// From here on, a float no longer holds every integer.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

pub(super) fn read(array: &dyn Array, reader: &TimeReader, decimal_comma: bool) -> Result<(Clock, Vec<i64>), Fault> {
    if let Some(nulls) = array.logical_nulls().filter(|nulls| nulls.null_count() > 0) {
        return Err(Fault { row: nulls.iter().position(|valid| !valid), error: missing() });
    }
    match array.data_type() {
        DataType::Timestamp(unit, zone) => of_instants(array, nanoseconds_in(*unit), zone.as_deref(), reader),
        DataType::Date32 => of_instants(array, 86_400 * SECOND, None, reader),
        DataType::Date64 => of_instants(array, nanoseconds_in(TimeUnit::Millisecond), None, reader),
        DataType::Dictionary(_, values) => read(&convert(array, values)?, reader, decimal_comma),
        kind if kind.is_integer() && !reader.has_format() => Ok((Clock::Integer, integers(array)?)),
        kind if kind.is_floating() && !reader.has_format() => {
            let cells = numbers::read(array, false)?.into_iter().enumerate();
            let times = cells.map(|(row, number)| whole(number).map_err(Fault::at(row)));
            Ok((Clock::Integer, times.collect::<Result<_, _>>()?))
        }
        kind if kind.is_numeric() || is_text(kind) => of_text(as_text(array)?.as_string(), reader, decimal_comma),
        _ => Err(Fault::wrong_type(array, "times")),
    }
}

pub(crate) fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

fn integers(array: &dyn Array) -> Result<Vec<i64>, Fault> {
    Ok(convert(array, &DataType::Int64)?.as_primitive::<Int64Type>().values().to_vec())
}

/// Values with a `zone` count from 1970 in UTC. Those without one are readings of a local clock.
fn of_instants(
    array: &dyn Array,
    unit: i64,
    zone: Option<&str>,
    reader: &TimeReader,
) -> Result<(Clock, Vec<i64>), Fault> {
    let mut times = integers(array)?;
    for (row, time) in times.iter_mut().enumerate() {
        *time = time.checked_mul(unit).ok_or_else(out_of_range).map_err(Fault::at(row))?;
        if zone.is_none() {
            *time = from_local(reader.zone(), *time).map_err(Fault::at(row))?;
        }
    }
    Ok((Clock::Timestamp(zone.and_then(|name| parse_zone(name).ok()).unwrap_or(reader.zone())), times))
}

fn of_text(cells: &StringArray, reader: &TimeReader, decimal_comma: bool) -> Result<(Clock, Vec<i64>), Fault> {
    let counted = !reader.has_format() && numbers::is_number(cells.value(0).trim());
    // A date such as `25/02/2008` shows how to read the others.
    let is_ordered = |cell: &&str| !counted && cell.bytes().take(3).any(|byte| byte == b'/' || byte == b'-');
    let order = cells.iter().flatten().filter(is_ordered).find_map(|cell| Written::parse(cell.trim())?.order());
    let reader = &reader.with_order(order);
    let mut times: Vec<i64> = Vec::with_capacity(cells.len());
    for row in 0..cells.len() {
        let time = match cells.value(row).trim() {
            // The long forms repeat each time for every state.
            _ if row > 0 && cells.value(row) == cells.value(row - 1) => Ok(times[row - 1]),
            "" => Err(missing()),
            cell if counted => integer(cell, decimal_comma),
            cell => reader.read(cell),
        };
        times.push(time.map_err(Fault::at(row))?);
    }
    Ok((if counted { Clock::Integer } else { Clock::Timestamp(reader.zone()) }, times))
}

pub(crate) fn integer(cell: &str, decimal_comma: bool) -> Result<i64> {
    if let Ok(time) = cell.strip_suffix(".0").unwrap_or(cell).parse() {
        return Ok(time);
    }
    if !numbers::is_number(cell) {
        return Err(Error::invalid(format!("`{cell:.60}` is not an integer, as the times before it are"))
            .fix("write all the times in one way"));
    }
    whole(numbers::parse(cell, decimal_comma)?)
}

fn whole(number: f64) -> Result<i64> {
    if number.is_nan() {
        Err(missing())
    } else if number.abs() >= EXACT_FLOATS {
        Err(Error::invalid(format!("the time {number:e} is too large to be exact"))
            .fix("write the times as integers of at most 18 digits"))
    } else if number.fract() != 0.0 {
        Err(Error::invalid(format!("the time {number} is not a whole number")).fix(
            "count in a smaller unit, such as milliseconds, or give --time-format '%s%.f' to read seconds since 1970",
        ))
    } else {
        Ok(number as i64)
    }
}

pub(crate) fn missing() -> Error {
    Error::invalid("the time is missing").fix("fill it in, or remove the row")
}
