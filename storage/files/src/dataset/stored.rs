//! The few Arrow types that streams store, and the way to them from all the others.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema, SchemaRef, TimeUnit, TimestampNanosecondType};
use markhive_types::time::{Tz, from_local, out_of_range, parse_zone};
use markhive_types::{Error, Result};

use crate::batch::times::nanoseconds_in;

/// The schema of what [`to_stored_types`] gives.
pub fn stored_schema(schema: &Schema, zone: Tz) -> SchemaRef {
    let fields =
        schema.fields().iter().map(|field| Field::new(field.name(), stored_type(field.data_type(), zone), true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// Widens numbers to 64 bits, unpacks text, and puts timestamps in nanoseconds and in `zone`, which is also the zone
/// of those that had none. Types with no stored form pass through.
pub fn to_stored_types(batch: &RecordBatch, zone: Tz) -> Result<RecordBatch> {
    let schema = stored_schema(batch.schema_ref(), zone);
    let arrays = batch.columns().iter().zip(schema.fields()).map(|(array, field)| {
        to_stored(array, field.data_type(), zone).map_err(|error| in_column(field.name(), &error))
    });
    batch_of(schema.clone(), arrays.collect::<Result<_>>()?, batch.num_rows())
}

pub(super) fn batch_of(schema: SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema, arrays, &options).map_err(Error::invalid)
}

pub(super) fn in_column(name: &str, error: &Error) -> Error {
    Error::new(error.kind(), format!("in column `{name:.60}`, {error}"))
}

pub(super) fn timestamp_type(zone: Tz) -> DataType {
    DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into()))
}

pub(super) fn zone_of(kind: &DataType) -> Option<Tz> {
    if let DataType::Timestamp(_, Some(name)) = kind { parse_zone(name).ok() } else { None }
}

pub(super) fn stored_type(kind: &DataType, zone: Tz) -> DataType {
    use DataType::*;
    match kind {
        _ if kind.is_integer() => Int64,
        _ if kind.is_floating() => Float64,
        LargeUtf8 | Utf8View => Utf8,
        LargeBinary | BinaryView => Binary,
        Date64 => Date32,
        Time32(_) | Time64(_) => Time64(TimeUnit::Nanosecond),
        Timestamp(..) => timestamp_type(zone),
        Dictionary(_, values) => stored_type(values, zone),
        RunEndEncoded(_, values) => stored_type(values.data_type(), zone),
        _ => kind.clone(),
    }
}

/// `to` is the array's [`stored_type`] in some zone. Timestamps without a zone are readings of a clock in `local`.
pub(super) fn to_stored(array: &ArrayRef, to: &DataType, local: Tz) -> Result<ArrayRef> {
    Ok(match (array.data_type(), to) {
        (DataType::Dictionary(_, values), DataType::Timestamp(..)) => to_stored(&cast(array, values)?, to, local)?,
        (DataType::Timestamp(unit, zone), _) => {
            let times = cast(array, &DataType::Int64)?;
            let times = times.as_primitive::<Int64Type>().try_unary::<_, TimestampNanosecondType, _>(|time| {
                let time = time.checked_mul(nanoseconds_in(*unit)).ok_or_else(out_of_range)?;
                if zone.is_some() || local == Tz::UTC { Ok(time) } else { from_local(local, time) }
            })?;
            Arc::new(times.with_data_type(to.clone()))
        }
        (_, DataType::Float64) => {
            Arc::new(cast(array, to)?.as_primitive::<Float64Type>().unary::<_, Float64Type>(canonical))
        }
        _ => cast(array, to)?,
    })
}

/// One NaN and one zero, so that equal floats have equal bits.
#[inline]
pub(super) fn canonical(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number + 0.0 }
}

/// Fails where Arrow's own cast would put a null.
pub(super) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() }).map_err(Error::invalid)
}
