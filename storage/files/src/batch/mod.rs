//! Some rows of a file, and the ways to read their columns.

pub(crate) mod labels;
pub(crate) mod numbers;
pub(crate) mod times;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;
use markhive_types::time::{Clock, TimeReader};
use markhive_types::{Error, Result};

pub use labels::Labels;

use crate::reader::Chunk;

/// What all the batches of one file share.
pub(crate) struct Origin {
    pub file: String,
    pub columns: Vec<String>,
    /// The columns that were read, in rising order.
    pub wanted: Vec<usize>,
    /// Whether the file's numbers are written as `0,5`.
    pub decimal_comma: bool,
}

/// Some rows of a [`Table`](crate::Table). A `column` is a position in its `columns()`.
///
/// Asking for a column that was not passed to `read` is a bug, and panics.
pub struct Batch {
    origin: Arc<Origin>,
    chunk: Chunk,
    first_row: u64,
}

/// An error in a cell or a whole column, before the batch has said where that is.
struct Fault {
    row: Option<usize>,
    error: Error,
}

impl Fault {
    fn at(row: usize) -> impl Fn(Error) -> Self {
        move |error| Self { row: Some(row), error }
    }

    fn wrong_type(array: &dyn Array, wanted: &str) -> Self {
        let cause = format!("values of type {:.80} cannot be read as {wanted}", array.data_type().to_string());
        Self { row: None, error: Error::invalid(cause).fix("choose another column, or convert this one") }
    }
}

impl Batch {
    pub(crate) fn new(origin: Arc<Origin>, chunk: Chunk, first_row: u64) -> Self {
        Self { origin, chunk, first_row }
    }

    pub fn len(&self) -> usize {
        self.chunk.rows
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The line on which the row begins. In a binary file it is the row's number, from 1.
    pub fn line(&self, row: usize) -> u64 {
        self.chunk.lines.as_ref().map_or(self.first_row + row as u64, |lines| lines[row])
    }

    /// A missing value is NaN.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        numbers::read(self.array(column), self.origin.decimal_comma).map_err(|fault| self.place(fault, column))
    }

    /// One of the texts of [`labels`](Self::labels), as [`numbers`](Self::numbers) would read it.
    pub fn number(&self, text: &str) -> Result<f64> {
        numbers::parse(text, self.origin.decimal_comma)
    }

    /// Whether the file's format says that the column holds floats. Text never does.
    pub fn is_floating(&self, column: usize) -> bool {
        self.array(column).data_type().is_floating()
    }

    /// Any values as trimmed text, never reinterpreted: `007` stays `007`.
    pub fn labels(&self, column: usize) -> Result<Labels> {
        labels::read(self.array(column)).map_err(|fault| self.place(fault, column))
    }

    /// Integers, or timestamps in nanoseconds. In text the batch's first row decides which, so a caller compares
    /// the clocks of its batches.
    pub fn times(&self, column: usize, reader: &TimeReader) -> Result<(Clock, Vec<i64>)> {
        times::read(self.array(column), reader, self.origin.decimal_comma).map_err(|fault| self.place(fault, column))
    }

    fn array(&self, column: usize) -> &dyn Array {
        &self.chunk.arrays[self.origin.wanted.binary_search(&column).expect("the column was passed to `read`")]
    }

    fn place(&self, Fault { row, error }: Fault, column: usize) -> Error {
        let error = match self.origin.columns[column].as_str() {
            "" => Error::new(error.kind(), format!("in column {}, {error}", column + 1)),
            name => Error::new(error.kind(), format!("in column `{name:.60}`, {error}")),
        };
        match row {
            Some(row) => error.at(&self.origin.file, self.line(row)),
            None => error.in_file(&self.origin.file),
        }
    }
}

/// A cast that fails where Arrow's own would put a null.
fn convert(array: &dyn Array, to: &DataType) -> Result<ArrayRef, Fault> {
    cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })
        .map_err(|error| Fault { row: None, error: Error::invalid(error) })
}

/// Old Parquet writers store text as bytes.
fn is_text(kind: &DataType) -> bool {
    use DataType::*;
    matches!(kind, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
}
