//! What each file format provides.

use arrow::array::ArrayRef;
use markhive_types::{Error, Result, limits};
use serde::{Deserialize, Serialize};

use crate::text::LineReader;
use crate::text::cells::Cells;

/// Some rows of the wanted columns.
pub(crate) struct Chunk {
    pub rows: usize,
    pub arrays: Vec<ArrayRef>,
    /// Each row's line, in a text file.
    pub lines: Option<Vec<u64>>,
}

/// A stretch of a file's rows.
pub(crate) enum Piece {
    /// The wanted columns of a binary file.
    Decoded(Chunk),
    /// Text, and the work of splitting it into all its columns, which any thread may do.
    Text(Box<dyn FnOnce() -> Result<Cells> + Send>),
}

pub(crate) type Pieces = Box<dyn Iterator<Item = Result<Piece>> + Send>;

/// What a file calls a column.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key {
    pub name: String,
    /// 0 for a record's own columns. Those of the JSON objects around it count from 1, outermost first.
    pub level: usize,
}

/// Which lines with nothing in them are rows of empty cells, where data follows them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EmptyRows {
    None,
    InOneColumn,
    /// Also those of separators alone.
    All,
}

/// What each format implements.
pub(crate) trait Reader: Send {
    /// `wanted` is in rising order, and no decoded chunk has more than `most_rows`.
    fn read(self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Pieces;

    /// The first row of a headerless text file.
    fn first_row(&self) -> Option<&[String]> {
        None
    }

    /// Removes that row.
    fn take_first_row(&mut self) -> Option<Vec<String>> {
        None
    }

    /// Reads a header as data, if nothing but its place marked it as one.
    fn doubt_header(&mut self) {}

    fn keep_empty_rows(&mut self, _which: EmptyRows) {}

    /// How to read more text like this file's, if it has a row on each line.
    fn line_reader(&self) -> Option<LineReader> {
        None
    }
}

/// What a format knows once it has read the start of a file.
pub(crate) struct Opened {
    pub columns: Vec<String>,
    /// Each column's [`Key::level`], in JSON.
    pub levels: Vec<usize>,
    pub has_header: bool,
    pub rows: Option<u64>,
    pub decimal_comma: bool,
    /// Whether the first column is one that the header leaves out.
    pub has_row_names: bool,
    pub has_semicolons: bool,
    pub reader: Box<dyn Reader>,
}

impl Opened {
    pub fn new(columns: Vec<String>, reader: impl Reader + 'static) -> Self {
        Self {
            columns,
            levels: Vec::new(),
            has_header: true,
            rows: None,
            decimal_comma: false,
            has_row_names: false,
            has_semicolons: false,
            reader: Box::new(reader),
        }
    }
}

pub(crate) fn check_width(columns: usize) -> Result<()> {
    if columns <= limits::COLUMNS {
        return Ok(());
    }
    Err(Error::limit(format!("there are more columns than the limit of {}", limits::COLUMNS))
        .fix("use the long form, with a row for each value"))
}
