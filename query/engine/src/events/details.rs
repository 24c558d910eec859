//! What the manifest says about an event stream.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, IntervalUnit, Schema, TimeUnit};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use markhive_archive::StreamEntry;
use markhive_files::Shape;
use markhive_types::{Error, Result, limits};
use parquet::arrow::ArrowSchemaConverter;
use serde::{Deserialize, Serialize, de, ser};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "events")]
pub(crate) struct EventDetails {
    columns: Vec<Column>,
    entity: Option<usize>,
    time: Option<usize>,
    text: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Column {
    name: String,
    #[serde(rename = "type", serialize_with = "write_type", deserialize_with = "read_type")]
    kind: DataType,
}

impl EventDetails {
    /// Refuses columns that a segment cannot hold.
    pub fn new(shape: &Shape, text: Vec<usize>) -> Result<Self> {
        let fields = shape.schema.fields();
        if fields.len() > limits::COLUMNS {
            return Err(Error::limit(format!("a stream may have at most {} columns", limits::COLUMNS)));
        }
        if let Some(field) = fields.iter().find(|field| !fits_parquet(field)) {
            let (name, kind) = (field.name(), field.data_type());
            return Err(Error::invalid(format!("column `{name}` has type {kind}, which Parquet cannot hold"))
                .fix("cast it to another type, or leave it out"));
        }
        let columns = fields.iter().map(|field| Column { name: field.name().clone(), kind: field.data_type().clone() });
        let details = Self { columns: columns.collect(), entity: shape.entity, time: shape.time, text };
        if !details.has_sound_keys() {
            return Err(Error::invalid("an entity must be text or an integer, and a time a timestamp or an integer"));
        }
        Ok(details)
    }

    pub fn of(entry: &StreamEntry, name: &str) -> Result<Self> {
        if entry.details["kind"] == "markov" {
            return Err(Error::invalid(format!("`{name}` is a Markov stream, but this needs an event stream"))
                .fix("name a stream that ingest writes"));
        }
        let details = Self::deserialize(&entry.details).ok().filter(Self::has_sound_keys);
        details.ok_or_else(|| Error::damaged(format_args!("the description of stream `{name}`")))
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("Arrow can write any type that Parquet holds")
    }

    /// Only the entity and the time are never null.
    pub fn shape(&self) -> Shape {
        let field = |(index, column): (usize, &Column)| {
            Field::new(&column.name, column.kind.clone(), ![self.entity, self.time].contains(&Some(index)))
        };
        let fields: Vec<_> = self.columns.iter().enumerate().map(field).collect();
        Shape { schema: Arc::new(Schema::new(fields)), entity: self.entity, time: self.time }
    }

    pub fn text(&self) -> &[usize] {
        &self.text
    }

    fn has_sound_keys(&self) -> bool {
        let kind = |column: usize| self.columns.get(column).map(|column| &column.kind);
        self.entity.is_none_or(|entity| matches!(kind(entity), Some(DataType::Int64 | DataType::Utf8)))
            && self.time.is_none_or(|time| {
                matches!(kind(time), Some(DataType::Int64 | DataType::Timestamp(TimeUnit::Nanosecond, _)))
            })
    }
}

fn fits_parquet(field: &Field) -> bool {
    let schema = Schema::new(vec![field.clone()]);
    let is_writable = |field: &&Field| {
        !matches!(field.data_type(), DataType::Union(..) | DataType::Interval(IntervalUnit::MonthDayNano))
    };
    schema.flattened_fields().iter().all(is_writable) && ArrowSchemaConverter::new().convert(&schema).is_ok()
}

const NAMED_TYPES: [(&str, DataType); 7] = [
    ("null", DataType::Null),
    ("boolean", DataType::Boolean),
    ("integer", DataType::Int64),
    ("float", DataType::Float64),
    ("text", DataType::Utf8),
    ("date", DataType::Date32),
    ("time", DataType::Time64(TimeUnit::Nanosecond)),
];

/// A name, `timestamp ZONE`, or `arrow HEX`. Arrow's own way of printing types may change between its releases.
fn write_type<S: ser::Serializer>(kind: &DataType, to: S) -> Result<S::Ok, S::Error> {
    if let Some((name, _)) = NAMED_TYPES.iter().find(|(_, named)| named == kind) {
        return to.serialize_str(name);
    }
    if let DataType::Timestamp(TimeUnit::Nanosecond, Some(zone)) = kind {
        return to.serialize_str(&format!("timestamp {zone}"));
    }
    let schema = Schema::new(vec![Field::new("", kind.clone(), true)]);
    let bytes = StreamWriter::try_new(Vec::new(), &schema).and_then(StreamWriter::into_inner);
    let hex: String = bytes.map_err(ser::Error::custom)?.iter().map(|byte| format!("{byte:02x}")).collect();
    to.serialize_str(&format!("arrow {hex}"))
}

fn read_type<'de, D: de::Deserializer<'de>>(from: D) -> Result<DataType, D::Error> {
    let text = String::deserialize(from)?;
    let kind = match text.split_once(' ') {
        Some(("timestamp", zone)) => Some(DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.into()))),
        Some(("arrow", hex)) => read_arrow_type(hex),
        _ => NAMED_TYPES.into_iter().find(|(name, _)| *name == text).map(|(_, kind)| kind),
    };
    kind.ok_or_else(|| de::Error::custom("unknown type"))
}

fn read_arrow_type(hex: &str) -> Option<DataType> {
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
    let bytes: Vec<u8> = bytes.collect::<Option<_>>()?;
    let schema = StreamReader::try_new(bytes.as_slice(), None).ok()?.schema();
    Some(schema.fields().first()?.data_type().clone())
}
