//! Turns a column of cells into an array of its type.
//!
//! Each type has a quick way through its plainest spellings, and a careful one for the rest. Until the types are
//! settled, the careful way refuses any cell that would have changed the guess.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, NullBufferBuilder, PrimitiveArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::*;
use markhive_types::time::{TimeReader, Tz, Written, parse_time_of_day, parse_unix};
use markhive_types::{Error, Result};

use super::numerals::{EXACT_IN_FLOAT, Mark, Scale, float_mark, plain_float, plain_integer, unit_name};
use super::parts::{Column, as_cells};
use super::seen::parse_boolean;
use super::stored::{canonical, stored_type, to_stored, zone_of};
use crate::batch::numbers::{self, is_missing};
use crate::batch::times;
use crate::text::cells::{Span, strings};

/// How to read a column.
#[derive(Clone)]
pub struct Reading {
    pub kind: DataType,
    pub notation: Notation,
    /// Whether the type rests on the values alone.
    pub is_guess: bool,
    /// Whether the user gave the type, and so accepts that `007` becomes 7.
    pub is_declared: bool,
    pub times: TimeReader,
}

/// How times are written.
#[derive(Clone, Copy)]
pub enum Notation {
    Usual,
    /// In the user's format, and no other.
    Formatted,
    Unix {
        unit: i64,
        is_guess: bool,
    },
    /// Integers that are times.
    Counted {
        is_guess: bool,
    },
}

/// One column of one part, on its way to an array.
pub struct Conversion<'a> {
    pub reading: &'a Reading,
    pub decimal_comma: bool,
    pub is_settled: bool,
    /// The rows whose values do not fit, which are null in the array.
    pub misfits: Vec<(usize, Error)>,
}

impl Conversion<'_> {
    pub fn run(&mut self, column: &Column) -> Result<ArrayRef> {
        let Reading { kind, times, is_guess, .. } = self.reading;
        match *column {
            Column::Cells(text, cells) => {
                if cells.has_strings
                    && *is_guess
                    && !self.is_settled
                    && (kind.is_numeric() || *kind == DataType::Boolean)
                {
                    self.misfits.push((0, Error::invalid("a value is in quotes")));
                }
                self.of_cells(text, &cells.spans)
            }
            Column::Array(array) if array.data_type().is_null() => Ok(new_null_array(kind, array.len())),
            Column::Array(array) => {
                let is_alike = array.data_type() == kind
                    || stored_type(array.data_type(), zone_of(kind).unwrap_or(Tz::UTC)) == *kind;
                // If some value does not fit, the way through text finds its row.
                if is_alike && let Ok(array) = to_stored(array, kind, times.zone()) {
                    return Ok(array);
                }
                let (text, cells) = as_cells(array)?;
                self.of_cells(&text, &cells.spans)
            }
        }
    }

    fn of_cells(&mut self, text: &[u8], spans: &[Span]) -> Result<ArrayRef> {
        let (reading, decimal_comma, is_settled) = (self.reading, self.decimal_comma, self.is_settled);
        let mut cells = Cells { text, spans, misfits: &mut self.misfits };
        let times = &reading.times;
        Ok(match (&reading.kind, reading.notation) {
            (DataType::Utf8, _) => {
                let nulls = NullBuffer::new(BooleanBuffer::collect_bool(spans.len(), |row| spans[row] != Span::NULL));
                strings(text, spans, Some(nulls).filter(|nulls| nulls.null_count() > 0))?
            }
            (DataType::Null, _) => {
                let is_null = |span: &Span| is_settled && str::from_utf8(&text[span.range()]).is_ok_and(is_missing);
                let filled = spans.iter().position(|span| !span.is_empty() && !is_null(span));
                self.misfits.extend(filled.map(|row| (row, Error::invalid("there is a value where there was none"))));
                new_null_array(&DataType::Null, spans.len())
            }
            (DataType::Boolean, _) => {
                let (values, nulls) = cells.read(parse_boolean, |cell| boolean(cell, reading.is_declared));
                Arc::new(BooleanArray::new(values.into(), nulls))
            }
            (DataType::Int64, Notation::Counted { is_guess }) => {
                let fits = |&time: &i64| is_settled || !is_guess || Scale::of(time) == Scale::Count;
                cells.array::<Int64Type>(
                    &reading.kind,
                    |cell| plain_integer(cell).filter(fits),
                    |cell| {
                        Some(times::integer(cell, decimal_comma)?).filter(fits).ok_or_else(|| misfit(cell, "a count"))
                    },
                )
            }
            (DataType::Int64, _) => cells.array::<Int64Type>(&reading.kind, plain_integer, |cell| {
                let lenient = times::integer(cell, decimal_comma).ok().filter(|_| reading.is_declared);
                lenient.ok_or_else(|| misfit(cell, "an integer"))
            }),
            (DataType::Float64, _) => {
                let mark = if decimal_comma { b',' } else { b'.' };
                cells.array::<Float64Type>(
                    &reading.kind,
                    |cell| plain_float(cell, mark).map(canonical),
                    |cell| float(cell, decimal_comma, reading.is_declared, is_settled).map(canonical),
                )
            }
            (DataType::Date32, _) => {
                let quick = |cell: &[u8]| {
                    Written::iso(cell).filter(|it| it.time_of_day.is_none() && !times.has_format())?.days[0]
                };
                cells.array::<Date32Type>(&reading.kind, quick, |cell| {
                    let is_date = |it: &Written| it.time_of_day.is_none_or(|time| time == 0 && !reading.is_guess);
                    times.day(&reading.take_apart(cell).filter(is_date).ok_or_else(|| misfit(cell, "a date"))?, cell)
                })
            }
            (DataType::Time64(_), _) => cells.array::<Time64NanosecondType>(
                &reading.kind,
                |_| None,
                |cell| parse_time_of_day(cell).ok_or_else(|| misfit(cell, "a time of day")),
            ),
            (DataType::Timestamp(..), Notation::Unix { unit, is_guess }) => {
                let fits = |count: i64| !is_guess || Scale::of(count).unit().map_or(is_settled, |own| own == unit);
                let quick = |cell: &[u8]| plain_integer(cell).filter(|&count| fits(count))?.checked_mul(unit);
                cells.array::<TimestampNanosecondType>(&reading.kind, quick, |cell| {
                    if !numbers::is_number(cell) {
                        return times.read(cell);
                    }
                    let whole = cell.split(['.', ',']).next().filter(|_| !cell.contains(['e', 'E']));
                    match whole.and_then(|whole| whole.parse().ok()) {
                        Some(count) if !fits(count) => Err(misfit(cell, &format!("Unix time in {}", unit_name(unit)))),
                        _ => parse_unix(cell, unit),
                    }
                })
            }
            (DataType::Timestamp(..), Notation::Formatted) => {
                cells.array::<TimestampNanosecondType>(&reading.kind, |_| None, |cell| times.read(cell))
            }
            (DataType::Timestamp(..), _) => {
                let instant = |day, it: Written| times.instant(day, it.time_of_day.unwrap_or(0), it.offset);
                let quick = |cell: &[u8]| {
                    let written = Written::iso(cell).filter(|_| !times.has_format())?;
                    instant(written.days[0]?, written).ok()
                };
                cells.array::<TimestampNanosecondType>(&reading.kind, quick, |cell| match reading.take_apart(cell) {
                    Some(written) => instant(times.day(&written, cell)?, written),
                    None => times.read(cell).and(Err(misfit(cell, "a time"))),
                })
            }
            (other, _) => {
                let (_, nulls) = cells.read(|_| None, |_| Ok(()));
                let written = strings(text, spans, nulls)?;
                let array =
                    arrow::compute::cast(&written, other).unwrap_or_else(|_| new_null_array(other, spans.len()));
                let lost = (0..spans.len()).filter(|&row| written.is_valid(row) && array.is_null(row));
                let cell = |row: usize| String::from_utf8_lossy(&text[spans[row].range()]);
                self.misfits.extend(lost.map(|row| (row, misfit(&cell(row), &format!("of the type {other}")))));
                array
            }
        })
    }
}

impl Reading {
    /// A guess takes digits alone for a number, and never for a date.
    fn take_apart(&self, cell: &str) -> Option<Written> {
        self.times.take_apart(cell).filter(|_| !self.is_guess || plain_integer(cell.as_bytes()).is_none())
    }
}

struct Cells<'a> {
    text: &'a [u8],
    spans: &'a [Span],
    misfits: &'a mut Vec<(usize, Error)>,
}

impl Cells<'_> {
    fn read<T: Default>(
        &mut self,
        quick: impl Fn(&[u8]) -> Option<T>,
        careful: impl Fn(&str) -> Result<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let (mut nulls, mut noted) = (NullBufferBuilder::new(self.spans.len()), 0);
        let values = self.spans.iter().enumerate().map(|(row, span)| {
            let cell = &self.text[span.range()];
            quick(cell).unwrap_or_else(|| {
                let cell = str::from_utf8(cell).unwrap_or_default().trim();
                match (!is_missing(cell)).then(|| careful(cell)) {
                    Some(Ok(value)) => return value,
                    Some(Err(error)) => self.misfits.push((row, error)),
                    None => {}
                }
                nulls.append_n_non_nulls(row - noted);
                nulls.append_null();
                noted = row + 1;
                T::default()
            })
        });
        let values = values.collect();
        nulls.append_n_non_nulls(self.spans.len() - noted);
        (values, nulls.finish())
    }

    fn array<T: ArrowPrimitiveType>(
        &mut self,
        kind: &DataType,
        quick: impl Fn(&[u8]) -> Option<T::Native>,
        careful: impl Fn(&str) -> Result<T::Native>,
    ) -> ArrayRef {
        let (values, nulls) = self.read(quick, careful);
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(kind.clone()))
    }
}

fn boolean(cell: &str, is_declared: bool) -> Result<bool> {
    let is_among = |words: [&str; 4]| is_declared && words.iter().any(|word| word.eq_ignore_ascii_case(cell));
    let lenient = is_among(["1", "t", "y", "yes"]).then_some(true).or(is_among(["0", "f", "n", "no"]).then_some(false));
    parse_boolean(cell.as_bytes()).or(lenient).ok_or_else(|| misfit(cell, "true or false"))
}

fn float(cell: &str, decimal_comma: bool, is_declared: bool, is_settled: bool) -> Result<f64> {
    let is_exact = || plain_integer(cell.as_bytes()).is_some_and(|number| number.unsigned_abs() <= EXACT_IN_FLOAT);
    let fits = match float_mark(cell) {
        Some(Mark::Point { .. }) => is_settled || !decimal_comma,
        Some(Mark::Comma { .. }) => is_settled || decimal_comma,
        Some(Mark::None) => true,
        None => is_exact() || is_declared && numbers::is_number(cell),
    };
    if fits { numbers::parse(cell, decimal_comma) } else { Err(misfit(cell, "a float")) }
}

fn misfit(cell: &str, wanted: &str) -> Error {
    Error::invalid(format!("`{cell:.60}` is not {wanted}"))
}
