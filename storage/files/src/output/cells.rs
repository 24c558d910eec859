//! Spells the cells of a batch for the text formats.

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BooleanArray, RecordBatch, StringArray, StringViewArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, TimestampNanosecondType, UInt32Type, UInt64Type};
use markhive_types::Result;
use markhive_types::time::Tz;

use super::rare::Spelled;
use super::style::Style;
use super::times::TimeSpeller;

/// A dictionary's names, each spelled on first use and kept for as long as batches share the dictionary.
#[derive(Default)]
pub struct Spellings {
    dictionary: Option<ArrayData>,
    /// Where each name is in `text`. An end of 0 means that it is not there yet.
    places: Vec<(usize, usize)>,
    text: Vec<u8>,
}

impl Spellings {
    fn prepare(&mut self, names: &StringArray) {
        let dictionary = names.to_data();
        if !self.dictionary.as_ref().is_some_and(|known| known.ptr_eq(&dictionary)) {
            *self = Self { dictionary: Some(dictionary), places: vec![(0, 0); names.len()], text: Vec::new() };
        }
    }

    #[inline]
    fn get(&mut self, names: &StringArray, key: usize, style: Style) -> &[u8] {
        if self.places[key].1 == 0 {
            let start = self.text.len();
            style.text(names.value(key), &mut self.text);
            self.places[key] = (start, self.text.len());
        }
        let (start, end) = self.places[key];
        &self.text[start..end]
    }
}

enum Values<'a> {
    Names(&'a [u32], &'a StringArray, &'a mut Spellings),
    Text(&'a StringArray),
    Views(&'a StringViewArray),
    Signed(&'a [i64]),
    Unsigned(&'a [u64]),
    Floats(&'a [f64]),
    Flags(&'a BooleanArray),
    Times(&'a [i64], TimeSpeller),
    Rare(Spelled),
}

/// One column of a batch, ready to be spelled.
pub struct Column<'a> {
    values: Values<'a>,
    nulls: Option<NullBuffer>,
    style: Style,
}

impl<'a> Column<'a> {
    fn new(array: &'a ArrayRef, style: Style, spellings: &'a mut Spellings) -> Result<Self> {
        let values = match array.data_type() {
            DataType::Dictionary(keys, names) if **keys == DataType::UInt32 && **names == DataType::Utf8 => {
                let array = array.as_dictionary::<UInt32Type>();
                let names = array.values().as_string();
                spellings.prepare(names);
                Values::Names(array.keys().values(), names, spellings)
            }
            DataType::Utf8 => Values::Text(array.as_string()),
            DataType::Utf8View => Values::Views(array.as_string_view()),
            DataType::Int64 => Values::Signed(array.as_primitive::<Int64Type>().values()),
            DataType::UInt64 => Values::Unsigned(array.as_primitive::<UInt64Type>().values()),
            DataType::Float64 => Values::Floats(array.as_primitive::<Float64Type>().values()),
            DataType::Boolean => Values::Flags(array.as_boolean()),
            DataType::Timestamp(TimeUnit::Nanosecond, Some(zone)) if let Ok(zone) = zone.parse::<Tz>() => {
                Values::Times(array.as_primitive::<TimestampNanosecondType>().values(), TimeSpeller::new(zone))
            }
            _ => Values::Rare(Spelled::new(array, style)?),
        };
        Ok(Self { values, nulls: array.logical_nulls(), style })
    }

    #[inline]
    pub fn spell(&mut self, row: usize, out: &mut Vec<u8>) {
        let style = self.style;
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return style.null(out);
        }
        match &mut self.values {
            Values::Names(keys, names, spellings) => {
                out.extend_from_slice(spellings.get(names, keys[row] as usize, style));
            }
            Values::Text(cells) => style.text(cells.value(row), out),
            Values::Views(cells) => style.text(cells.value(row), out),
            Values::Signed(values) => out.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes()),
            Values::Unsigned(values) => out.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes()),
            Values::Floats(values) => style.float(values[row], out),
            Values::Flags(flags) => out.extend_from_slice(if flags.value(row) { b"true" } else { b"false" }),
            Values::Times(times, speller) => speller.spell(times[row], style, out),
            Values::Rare(cells) => out.extend_from_slice(cells.get(row)),
        }
    }
}

/// Every column of a batch, with `spellings` kept from the batch before.
pub fn columns<'a>(batch: &'a RecordBatch, style: Style, spellings: &'a mut Vec<Spellings>) -> Result<Vec<Column<'a>>> {
    spellings.resize_with(batch.num_columns(), Spellings::default);
    batch.columns().iter().zip(spellings).map(|(array, spellings)| Column::new(array, style, spellings)).collect()
}
