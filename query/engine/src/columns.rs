//! The Arrow columns that results are made of.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray,
    UInt32Array,
};
use arrow::datatypes::{DataType, Field, SchemaRef, TimeUnit};
use markhive_types::time::Clock;

pub fn name_field(name: &str) -> Field {
    Field::new_dictionary(name, DataType::UInt32, DataType::Utf8, false)
}

pub fn text_field(name: &str) -> Field {
    Field::new(name, DataType::Utf8, false)
}

pub fn time_field(name: &str, clock: Clock) -> Field {
    let kind = match clock {
        Clock::Integer => DataType::Int64,
        Clock::Timestamp(zone) => DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into())),
    };
    Field::new(name, kind, false)
}

pub fn number_field(name: &str) -> Field {
    Field::new(name, DataType::Float64, false)
}

/// Each key is a position in `all`.
pub fn names(keys: Vec<u32>, all: &StringArray) -> ArrayRef {
    Arc::new(DictionaryArray::new(UInt32Array::from(keys), Arc::new(all.clone())))
}

pub fn times(times: Vec<i64>, clock: Clock) -> ArrayRef {
    match clock {
        Clock::Integer => Arc::new(Int64Array::from(times)),
        Clock::Timestamp(zone) => Arc::new(TimestampNanosecondArray::from(times).with_timezone(zone.name())),
    }
}

pub fn numbers(numbers: Vec<f64>) -> ArrayRef {
    Arc::new(Float64Array::from(numbers))
}

pub fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>) -> RecordBatch {
    RecordBatch::try_new(schema.clone(), columns).expect("a job's columns follow its own schema")
}
