//! The output formats and their names.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use markhive_types::{Error, Result, suggestion};

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns for people, with numbers rounded.
    Table,
    /// Aligned columns with numbers in full, `NULL` for a null, and text on as many lines as it has.
    ExactTable,
    Csv,
    Jsonl,
    Parquet,
}

impl Format {
    const ALL: [Self; 4] = [Self::Table, Self::Csv, Self::Jsonl, Self::Parquet];

    /// The format that the extension stands for, looking past `.gz` and `.zst`.
    pub fn of_path(path: &Path) -> Option<Self> {
        match content_extension(path).as_str() {
            "csv" | "tsv" => Some(Self::Csv),
            "jsonl" | "ndjson" | "json" => Some(Self::Jsonl),
            "parquet" | "pq" => Some(Self::Parquet),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Table | Self::ExactTable => "table",
            Self::Csv => "csv",
            Self::Jsonl => "jsonl",
            Self::Parquet => "parquet",
        }
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            Error::invalid(format!("`{text:.60}` is not a format")).fix(suggestion(text, Self::ALL.map(Self::name)))
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// In lower case.
pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The extension of what is inside a compressed file.
pub(super) fn content_extension(path: &Path) -> String {
    match extension(path).as_str() {
        "gz" | "zst" => extension(&path.with_extension("")),
        plain => plain.to_owned(),
    }
}
