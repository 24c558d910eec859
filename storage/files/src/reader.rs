//! What each file format provides.

use arrow::array::ArrayRef;
use markhive_types::{Error, Result, limits};

/// Some rows of the wanted columns.
pub(crate) struct Chunk {
    pub rows: usize,
    pub arrays: Vec<ArrayRef>,
    /// Each row's line, in a text file.
    pub lines: Option<Vec<u64>>,
}

pub(crate) type Chunks = Box<dyn Iterator<Item = Result<Chunk>> + Send>;

/// What each format implements.
pub(crate) trait Reader: Send {
    /// `wanted` is in rising order, and no chunk has more than `most_rows`.
    fn read(self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Chunks;

    /// The first row of a headerless text file.
    fn first_row(&self) -> Option<&[String]> {
        None
    }

    /// Removes that row.
    fn take_first_row(&mut self) -> Option<Vec<String>> {
        None
    }

    fn keep_empty_rows(&mut self) {}
}

/// What a format knows once it has read the start of a file.
pub(crate) struct Opened {
    pub columns: Vec<String>,
    pub has_header: bool,
    pub rows: Option<u64>,
    pub decimal_comma: bool,
    pub reader: Box<dyn Reader>,
}

impl Opened {
    pub fn new(columns: Vec<String>, reader: impl Reader + 'static) -> Self {
        Self { columns, has_header: true, rows: None, decimal_comma: false, reader: Box::new(reader) }
    }
}

pub(crate) fn check_width(columns: usize) -> Result<()> {
    if columns <= limits::COLUMNS {
        return Ok(());
    }
    Err(Error::limit(format!("there are more columns than the limit of {}", limits::COLUMNS))
        .fix("use the long form, with a row for each value"))
}
