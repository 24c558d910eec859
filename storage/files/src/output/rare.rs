//! Spells the types that have no fast path, through Arrow's own formatter and JSON encoder.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Float32Type, Float64Type};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use markhive_types::{Error, Result};

use super::style::Style;

/// A column's cells, spelled in advance because spelling them can fail. Those of nulls are empty.
pub struct Spelled {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Spelled {
    pub fn new(array: &ArrayRef, style: Style) -> Result<Self> {
        Self::of_type(array, style).map_err(|error| {
            Error::invalid(format!("a value of type {} cannot be written as text ({error})", array.data_type()))
                .fix("use --format parquet")
        })
    }

    pub fn get(&self, row: usize) -> &[u8] {
        &self.text[self.ends[row]..self.ends[row + 1]]
    }

    fn of_type(array: &ArrayRef, style: Style) -> Result<Self, ArrowError> {
        match array.data_type() {
            DataType::Dictionary(_, values) => Self::of_type(&cast(array, values)?, style),
            DataType::Float16 => Self::of_type(&cast(array, &DataType::Float32)?, style),
            DataType::Float32 => Self::each(array, |row, out| {
                style.float(array.as_primitive::<Float32Type>().value(row), out);
                Ok(())
            }),
            DataType::Float64 => Self::each(array, |row, out| {
                style.float(array.as_primitive::<Float64Type>().value(row), out);
                Ok(())
            }),
            // JSON has no room for some of these, such as a map whose keys are numbers.
            nested if nested.is_nested() => Self::as_json(array, style).or_else(|_| Self::formatted(array, style)),
            _ => Self::formatted(array, style),
        }
    }

    fn as_json(array: &ArrayRef, style: Style) -> Result<Self, ArrowError> {
        let field = Arc::new(Field::new("", array.data_type().clone(), true));
        let options = EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Floats));
        let (mut encoder, mut json) = (make_encoder(&field, array, &options)?, Vec::new());
        Self::each(array, |row, out| {
            json.clear();
            encoder.encode(row, &mut json);
            match style {
                Style::Json => out.extend_from_slice(&json),
                _ => style.text(&String::from_utf8_lossy(&json), out),
            }
            Ok(())
        })
    }

    fn formatted(array: &ArrayRef, style: Style) -> Result<Self, ArrowError> {
        let is_bare = array.data_type().is_numeric() || *array.data_type() == DataType::Boolean;
        let (formatter, mut cell) = (ArrayFormatter::try_new(array, &FormatOptions::new())?, String::new());
        Self::each(array, |row, out| {
            cell.clear();
            formatter.value(row).write(&mut cell)?;
            if is_bare {
                out.extend_from_slice(cell.as_bytes())
            } else {
                style.text(&cell, out)
            }
            Ok(())
        })
    }

    fn each(
        array: &ArrayRef,
        mut spell: impl FnMut(usize, &mut Vec<u8>) -> Result<(), ArrowError>,
    ) -> Result<Self, ArrowError> {
        let (mut text, mut ends, nulls) = (Vec::new(), vec![0], array.logical_nulls());
        for row in 0..array.len() {
            if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                spell(row, &mut text)?;
            }
            ends.push(text.len());
        }
        Ok(Self { text, ends })
    }
}

/// Spells the floats inside lists and structs like any others. Arrow would turn NaN and the infinities into nulls.
#[derive(Debug)]
struct Floats;

impl EncoderFactory for Floats {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        if !array.data_type().is_floating() {
            return Ok(None);
        }
        let cells = Spelled::of_type(&array.slice(0, array.len()), Style::Json)?;
        Ok(Some(NullableEncoder::new(Box::new(cells), array.logical_nulls())))
    }
}

impl Encoder for Spelled {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(self.get(row));
    }
}
