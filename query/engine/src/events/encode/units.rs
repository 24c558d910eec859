//! Timestamps are stored in the coarsest unit that is exact, since their differences then need fewer bits.
//!
//! A file has one unit for each column, so rows that need a finer one begin a new segment.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, TimestampNanosecondArray};
use arrow::datatypes::{
    DataType, FieldRef, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType,
};

use super::groups::Group;

fn with_unit(field: &FieldRef, unit: TimeUnit) -> FieldRef {
    let DataType::Timestamp(_, zone) = field.data_type() else { return field.clone() };
    Arc::new(field.as_ref().clone().with_data_type(DataType::Timestamp(unit, zone.clone())))
}

/// Parquet has no unit of seconds.
pub fn coarsest(schema: &Schema) -> SchemaRef {
    let coarsen = |field: &FieldRef| match field.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, _) => with_unit(field, TimeUnit::Millisecond),
        _ => field.clone(),
    };
    Arc::new(Schema::new(schema.fields().iter().map(coarsen).collect::<Vec<_>>()))
}

/// The schema with finer units, if these rows need any.
pub fn refine(schema: &Schema, groups: &[Group]) -> Option<SchemaRef> {
    let refine = |(column, field): (usize, &FieldRef)| match field.data_type() {
        DataType::Timestamp(unit, _) if *unit < TimeUnit::Nanosecond => {
            let parts = groups.iter().flat_map(|group| group.parts(column));
            with_unit(field, parts.filter_map(|part| part.as_primitive_opt()).map(exact_unit).fold(*unit, Ord::max))
        }
        _ => field.clone(),
    };
    let refined = Schema::new(schema.fields().iter().enumerate().map(refine).collect::<Vec<_>>());
    (refined != *schema).then(|| Arc::new(refined))
}

fn exact_unit(times: &TimestampNanosecondArray) -> TimeUnit {
    if times.iter().flatten().all(|time| time % 1_000_000 == 0) {
        TimeUnit::Millisecond
    } else if times.iter().flatten().all(|time| time % 1_000 == 0) {
        TimeUnit::Microsecond
    } else {
        TimeUnit::Nanosecond
    }
}

/// The array in the unit of `stored`, if it holds nanoseconds.
pub fn convert(array: ArrayRef, stored: &DataType) -> ArrayRef {
    match (array.as_primitive_opt::<TimestampNanosecondType>(), stored) {
        (Some(times), DataType::Timestamp(TimeUnit::Millisecond, zone)) => Arc::new(
            times.unary::<_, TimestampMillisecondType>(|time| time / 1_000_000).with_timezone_opt(zone.clone()),
        ),
        (Some(times), DataType::Timestamp(TimeUnit::Microsecond, zone)) => {
            Arc::new(times.unary::<_, TimestampMicrosecondType>(|time| time / 1_000).with_timezone_opt(zone.clone()))
        }
        _ => array,
    }
}
