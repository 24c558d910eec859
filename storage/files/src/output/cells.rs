//! Spells single cells for the text formats.

use std::io::Write;

use arrow::array::{Array, ArrayData, AsArray, BooleanArray, ListArray, RecordBatch, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, TimestampNanosecondType, UInt32Type, UInt64Type};
use markhive_types::time::{Clock, Tz, parse_zone};
use markhive_types::{Error, Result};

const IN_MEMORY: &str = "writing to memory does not fail";

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Csv { separator: u8 },
    Json,
    Table,
}

impl Style {
    pub fn text(self, text: &str, out: &mut Vec<u8>) {
        match self {
            Self::Csv { separator } if text.bytes().any(|byte| byte == separator || b"\"\n\r".contains(&byte)) => {
                write!(out, "\"{}\"", text.replace('"', "\"\"")).expect(IN_MEMORY);
            }
            Self::Csv { .. } => out.extend_from_slice(text.as_bytes()),
            Self::Json => serde_json::to_writer(out, text).expect(IN_MEMORY),
            Self::Table => text.chars().for_each(|letter| {
                // Besides control characters, the marks that turn the direction of text would garble a terminal.
                if letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                    write!(out, "{}", letter.escape_default()).expect(IN_MEMORY);
                } else {
                    out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
                }
            }),
        }
    }

    fn null(self, out: &mut Vec<u8>) {
        if self == Self::Json {
            out.extend_from_slice(b"null");
        }
    }

    #[inline]
    fn float(self, value: f64, out: &mut Vec<u8>) {
        match self {
            Self::Json if !value.is_finite() => self.null(out),
            Self::Table if value != 0.0 && !(1e-4..1e15).contains(&value.abs()) => {
                write!(out, "{value:.2e}").expect(IN_MEMORY);
            }
            Self::Table => write!(out, "{value:.6}").expect(IN_MEMORY),
            _ => out.extend_from_slice(zmij::Buffer::new().format(value).as_bytes()),
        }
    }

    fn list(self, items: &StringArray, out: &mut Vec<u8>) {
        let items: Vec<_> = items.iter().map(Option::unwrap_or_default).collect();
        match self {
            Self::Json => serde_json::to_writer(out, &items).expect(IN_MEMORY),
            _ => self.text(&items.join(","), out),
        }
    }
}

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
    Signed(&'a [i64]),
    Unsigned(&'a [u64]),
    Floats(&'a [f64]),
    Flags(&'a BooleanArray),
    Times(&'a [i64], Clock),
    Lists(&'a ListArray),
}

/// One column of a batch, ready to be spelled.
pub struct Column<'a> {
    values: Values<'a>,
    nulls: Option<NullBuffer>,
    style: Style,
}

impl<'a> Column<'a> {
    fn new(array: &'a dyn Array, style: Style, spellings: &'a mut Spellings) -> Result<Self> {
        let values = match array.data_type() {
            DataType::Dictionary(keys, names) if **keys == DataType::UInt32 && **names == DataType::Utf8 => {
                let array = array.as_dictionary::<UInt32Type>();
                let names = array.values().as_string();
                spellings.prepare(names);
                Values::Names(array.keys().values(), names, spellings)
            }
            DataType::Utf8 => Values::Text(array.as_string()),
            DataType::Int64 => Values::Signed(array.as_primitive::<Int64Type>().values()),
            DataType::UInt64 => Values::Unsigned(array.as_primitive::<UInt64Type>().values()),
            DataType::Float64 => Values::Floats(array.as_primitive::<Float64Type>().values()),
            DataType::Boolean => Values::Flags(array.as_boolean()),
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
                let clock = Clock::Timestamp(zone.as_deref().map_or(Ok(Tz::UTC), parse_zone)?);
                Values::Times(array.as_primitive::<TimestampNanosecondType>().values(), clock)
            }
            DataType::List(item) if *item.data_type() == DataType::Utf8 => Values::Lists(array.as_list()),
            other => {
                let cause = format!("a column of type {other} cannot be written as text");
                return Err(Error::invalid(cause).fix("use --format parquet"));
            }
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
            Values::Signed(values) => out.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes()),
            Values::Unsigned(values) => out.extend_from_slice(itoa::Buffer::new().format(values[row]).as_bytes()),
            Values::Floats(values) => style.float(values[row], out),
            Values::Flags(flags) => out.extend_from_slice(if flags.value(row) { b"true" } else { b"false" }),
            Values::Times(times, clock) => style.text(&clock.show(times[row]), out),
            Values::Lists(lists) => style.list(lists.value(row).as_string(), out),
        }
    }
}

/// Every column of a batch, with `spellings` kept from the batch before.
pub fn columns<'a>(batch: &'a RecordBatch, style: Style, spellings: &'a mut Vec<Spellings>) -> Result<Vec<Column<'a>>> {
    spellings.resize_with(batch.num_columns(), Spellings::default);
    batch.columns().iter().zip(spellings).map(|(array, spellings)| Column::new(array, style, spellings)).collect()
}
