//! A source's columns, which can grow while it is read, and rows made to fit them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, Schema, SchemaRef, TimeUnit, TimestampNanosecondType};
use markhive_files::{ReadOptions, TimeColumn};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Shape, saved};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Columns {
    /// No rows, for the sake of their schema.
    #[serde(with = "saved::rows")]
    empty: RecordBatch,
    entity: Option<String>,
    /// Its type is null until there has been a row.
    time: String,
}

/// The type that holds the values of both, if there is one.
pub fn wider<'a>(old: &'a DataType, new: &'a DataType) -> Option<&'a DataType> {
    match (old, new) {
        (DataType::Null, _) | (DataType::Int64, DataType::Float64 | DataType::Utf8) => Some(new),
        (_, DataType::Null) | (DataType::Float64 | DataType::Utf8, DataType::Int64) => Some(old),
        (DataType::Timestamp(..), DataType::Timestamp(..)) => Some(old),
        _ => (old == new).then_some(old),
    }
}

impl Columns {
    pub fn new(fields: impl IntoIterator<Item = (String, DataType)>, entity: Option<String>, time: String) -> Self {
        let field = |(name, kind): (String, DataType)| {
            let is_key = (name == time || Some(&name) == entity.as_ref()) && !kind.is_null();
            Field::new(name, kind, !is_key)
        };
        let schema = Schema::new(fields.into_iter().map(field).collect::<Vec<_>>());
        Self { empty: RecordBatch::new_empty(Arc::new(schema)), entity, time }
    }

    pub fn of(schema: &Schema, entity: Option<usize>, time: usize) -> Self {
        let name = |column: usize| schema.field(column).name().clone();
        let fields = schema.fields().iter().map(|field| (field.name().clone(), field.data_type().clone()));
        Self::new(fields, entity.map(name), name(time))
    }

    /// For rows that were read with a time.
    pub fn of_file(shape: &markhive_files::Shape) -> Result<Self> {
        let no_time = || Error::invalid("this is a table, whose rows have no time").fix("name an event stream");
        Ok(Self::of(&shape.schema, shape.entity, shape.time.ok_or_else(no_time)?))
    }

    /// All that is known of a source that has said nothing.
    pub fn declared(options: &ReadOptions) -> Self {
        let time = if let TimeColumn::Named(name) = &options.time { name.as_str() } else { "time" };
        let zone = options.tz.unwrap_or(Tz::UTC);
        let typed = options.types.iter().map(|(name, kind)| (name.clone(), kind.data_type(zone)));
        let untyped = options.entity_column.clone().into_iter().chain([time.to_owned()]);
        let mut fields: Vec<_> = typed.filter(|(name, _)| name != time).collect();
        for name in untyped {
            if fields.iter().all(|(other, _)| *other != name) {
                fields.push((name, DataType::Null));
            }
        }
        Self::new(fields, options.entity_column.clone(), time.to_owned())
    }

    pub fn schema(&self) -> &SchemaRef {
        self.empty.schema_ref()
    }

    pub fn fields(&self) -> impl Iterator<Item = (String, DataType)> {
        self.schema().fields().iter().map(|field| (field.name().clone(), field.data_type().clone()))
    }

    pub fn kind(&self, name: &str) -> Option<&DataType> {
        self.schema().column_with_name(name).map(|(_, field)| field.data_type())
    }

    pub fn time(&self) -> &str {
        &self.time
    }

    fn with(&self, fields: impl IntoIterator<Item = (String, DataType)>) -> Self {
        Self::new(fields, self.entity.clone(), self.time.clone())
    }

    pub fn without(&self, column: &str) -> Self {
        self.with(self.fields().filter(|(name, _)| name != column))
    }

    pub fn adding(&self, column: &str, kind: DataType) -> Self {
        self.with(self.fields().chain([(column.to_owned(), kind)]))
    }

    /// The same names, for a header that no row has followed.
    pub fn without_clock(&self) -> Self {
        self.with(
            self.fields().map(|(name, kind)| if name == self.time { (name, DataType::Null) } else { (name, kind) }),
        )
    }

    pub fn clock(&self) -> Option<Clock> {
        match self.kind(&self.time)? {
            DataType::Null => None,
            DataType::Timestamp(_, zone) => {
                Some(Clock::Timestamp(zone.as_ref().and_then(|zone| zone.parse().ok()).unwrap_or(Tz::UTC)))
            }
            _ => Some(Clock::Integer),
        }
    }

    pub fn has_untyped(&self) -> bool {
        self.fields().any(|(_, kind)| kind.is_null())
    }

    /// Columns that hold the rows of both.
    pub fn united(&self, later: &Self) -> Self {
        if self.clock().is_none() {
            return later.clone();
        }
        let own = self.fields().map(|(name, kind)| {
            let kind = later.kind(&name).and_then(|new| wider(&kind, new)).unwrap_or(&kind).clone();
            (name, kind)
        });
        self.with(own.chain(later.fields().filter(|(name, _)| self.kind(name).is_none())))
    }

    /// With no entity, unless the other has the same one.
    pub fn sharing_entity_with(&self, other: &Self) -> Self {
        Self::new(self.fields(), self.entity.clone().filter(|_| self.entity == other.entity), self.time.clone())
    }

    /// With a guess for each type that no value has shown.
    pub fn guessed(&self, clock: Clock, other: &DataType) -> Self {
        self.with(self.fields().map(|(name, kind)| match (kind, clock) {
            (DataType::Null, _) if name != self.time => (name, other.clone()),
            (DataType::Null, Clock::Integer) => (name, DataType::Int64),
            (DataType::Null, Clock::Timestamp(zone)) => {
                (name, DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into())))
            }
            (kind, _) => (name, kind),
        }))
    }

    pub fn file_shape(&self) -> markhive_files::Shape {
        let place = |name: &String| self.schema().index_of(name).ok();
        let (entity, time) = (self.entity.as_ref().and_then(place), place(&self.time));
        markhive_files::Shape { schema: self.schema().clone(), entity, time }
    }

    pub fn shape(&self, name: &str) -> Shape {
        let markhive_files::Shape { schema, entity, time } = self.file_shape();
        let clock = self.clock().unwrap_or(Clock::Integer);
        Shape { name: name.to_owned(), schema, clock, entity, time: time.unwrap_or(0) }
    }

    /// The rows with these columns, found by name. `time` is what the rows call their time.
    pub fn fit(&self, rows: &RecordBatch, time: &str) -> Result<RecordBatch> {
        if rows.schema_ref() == self.schema() {
            return Ok(rows.clone());
        }
        let column = |field: &Arc<Field>| {
            let found = rows.column_by_name(if *field.name() == self.time { time } else { field.name() });
            let found = found.and_then(|column| cast(column, field.data_type()).ok());
            found.unwrap_or_else(|| new_null_array(field.data_type(), rows.num_rows()))
        };
        RecordBatch::try_new(self.schema().clone(), self.schema().fields().iter().map(column).collect())
            .map_err(Error::invalid)
    }
}

/// The values of a column of integers or timestamps.
pub fn integers(column: &ArrayRef) -> ScalarBuffer<i64> {
    match column.as_primitive_opt::<Int64Type>() {
        Some(integers) => integers.values().clone(),
        None => column.as_primitive::<TimestampNanosecondType>().values().clone(),
    }
}

/// The rows whose values would not stay the same as another type.
pub fn misfits(column: &ArrayRef, to: &DataType) -> Vec<usize> {
    let from = column.data_type();
    if from == to || from.is_null() || matches!((from, to), (DataType::Timestamp(..), DataType::Timestamp(..))) {
        return Vec::new();
    }
    let is_related = *to == DataType::Int64 && wider(to, from).is_some() || from.is_numeric() && to.is_numeric();
    let back = cast(column, to).and_then(|narrow| cast(&narrow, from)).ok().filter(|_| is_related);
    let same = back.and_then(|back| arrow::compute::kernels::cmp::not_distinct(&back, column).ok());
    (0..column.len()).filter(|&row| same.as_ref().map_or(column.is_valid(row), |same| !same.value(row))).collect()
}
