//! The Arrow columns that results are made of.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray,
    UInt32Array,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit, UInt32Type};
use markhive_types::Result;
use markhive_types::time::Clock;

use crate::Rows;

pub type Column = (Field, ArrayRef);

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

pub fn entity_column(entities: impl Iterator<Item = u32>, all: &StringArray) -> Column {
    (name_field("entity"), names(entities.collect(), all))
}

/// Its dictionary holds only the names that are used, since a result that is sent elsewhere takes all of it along.
pub fn few_names<'a>(name: &str, values: impl Iterator<Item = Option<&'a str>>) -> Column {
    (name_field(name).with_nullable(true), Arc::new(values.collect::<DictionaryArray<UInt32Type>>()))
}

pub fn time_column(name: &str, values: impl Iterator<Item = i64>, clock: Clock) -> Column {
    (time_field(name, clock), times(values.collect(), clock))
}

pub fn number_column(name: &str, values: impl Iterator<Item = f64>) -> Column {
    (number_field(name), numbers(values.collect()))
}

/// Rows that are all there already.
pub fn table(columns: Vec<Column>) -> Rows {
    let (fields, arrays): (Vec<_>, _) = columns.into_iter().unzip();
    let schema = Arc::new(Schema::new(fields));
    Rows::new(schema.clone(), std::iter::once(Ok(batch(&schema, arrays))))
}

/// A batch for each part. The schema is that of the `columns` of no rows.
pub fn rows<R: 'static>(
    parts: impl Iterator<Item = Result<Vec<R>>> + Send + 'static,
    columns: impl Fn(&[R]) -> Vec<Column> + Send + 'static,
) -> Rows {
    let schema = Arc::new(Schema::new(columns(&[]).into_iter().map(|(field, _)| field).collect::<Vec<_>>()));
    let arrays = move |rows: Vec<R>| columns(&rows).into_iter().map(|(_, array)| array).collect();
    Rows::new(schema.clone(), parts.map(move |rows| Ok(batch(&schema, arrays(rows?)))))
}
