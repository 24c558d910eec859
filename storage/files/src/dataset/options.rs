//! What a user can say about how to read files.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use arrow::datatypes::{DataType, SchemaRef, TimeUnit};
use markhive_types::time::Tz;
use markhive_types::{Error, Result, suggestion};
use serde::{Deserialize, Serialize};

use super::stored::timestamp_type;

/// How to read a [`Dataset`](super::Dataset). Column names match in any letter case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadOptions {
    /// Types that overrule the guess.
    pub types: Vec<(String, ColumnType)>,
    /// The names of the columns, for files with no header.
    pub columns: Option<Vec<String>>,
    /// The path to the records in nested JSON, such as `a.*.c`.
    pub records: Option<String>,
    /// The name of a column to add, which holds each row's file.
    pub filename: Option<String>,
    /// The zone of the times, and of those written without an offset.
    pub tz: Option<Tz>,
    /// In strftime's notation, or `unix`, `unix_ms`, `unix_us`, `unix_ns` or `integer`.
    pub time_format: Option<String>,
    pub time: TimeColumn,
    pub entity_column: Option<String>,
    /// A regular expression. What it finds in each file's path fills a new column, `entity`.
    pub entity_from: Option<String>,
    /// The columns of the stream that is appended to, whose names and types hold.
    #[serde(skip)]
    pub stored: Option<SchemaRef>,
    /// A CSV file to collect bad rows in. Without one, a bad row is an error.
    pub rejects: Option<PathBuf>,
}

/// Which column gives each row its time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeColumn {
    #[default]
    None,
    Find,
    Named(String),
}

/// A type that a user can give a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnType {
    Text,
    Integer,
    Float,
    Boolean,
    Date,
    TimeOfDay,
    Timestamp,
}

/// Each type's name, and then its other names.
const NAMES: [(ColumnType, &[&str]); 7] = [
    (ColumnType::Text, &["text", "varchar", "string", "str", "char", "utf8"]),
    (ColumnType::Integer, &["integer", "int", "bigint", "smallint", "long", "int32", "int64"]),
    (ColumnType::Float, &["float", "double", "real", "number", "float32", "float64"]),
    (ColumnType::Boolean, &["boolean", "bool"]),
    (ColumnType::Date, &["date"]),
    (ColumnType::TimeOfDay, &["time"]),
    (ColumnType::Timestamp, &["timestamp", "timestamptz", "datetime"]),
];

impl ColumnType {
    /// As a stream in `zone` stores it.
    pub fn data_type(self, zone: Tz) -> DataType {
        match self {
            Self::Text => DataType::Utf8,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Boolean => DataType::Boolean,
            Self::Date => DataType::Date32,
            Self::TimeOfDay => DataType::Time64(TimeUnit::Nanosecond),
            Self::Timestamp => timestamp_type(zone),
        }
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = NAMES.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(text.trim())));
        found.map(|&(kind, _)| kind).ok_or_else(|| {
            Error::invalid(format!("`{text:.60}` is not a type"))
                .fix(suggestion(text, NAMES.map(|(_, names)| names[0])))
        })
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1[0])
    }
}
