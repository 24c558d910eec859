//! Some rows of a text file, as places in its bytes.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use markhive_types::{Error, Result};

use crate::reader::{Chunk, Key};

/// Where a cell or a row lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    /// No value, which JSON tells from an empty string.
    pub const NULL: Self = Self { start: 0, end: 0 };

    #[inline]
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// Without the white space at its ends, and null if nothing is left.
    #[inline]
    pub fn trimmed(text: &[u8], range: Range<usize>) -> Self {
        match &text[range.clone()] {
            [] => Self::NULL,
            [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => Self::new(range),
            [b'!'..=b'~', .., b'!'..=b'~', b'\r'] => Self::new(range.start..range.end - 1),
            cell => match str::from_utf8(cell).map_or(cell, |cell| cell.trim().as_bytes()) {
                [] => Self::NULL,
                kept => Self::of(kept, text),
            },
        }
    }

    /// Where `part` lies in `text`, which it is borrowed from.
    pub fn of(part: &[u8], text: &[u8]) -> Self {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        Self::new(start..start + part.len())
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// A row that cannot be read. Its error names no place.
pub struct BadRow {
    pub line: u64,
    pub error: Error,
    pub written: Vec<u8>,
}

#[derive(Clone, Default)]
pub struct CellColumn {
    pub spans: Vec<Span>,
    /// Whether JSON's quotes mark some cell as text, whatever it looks like.
    pub has_strings: bool,
}

#[derive(Default)]
pub struct Cells {
    pub text: Vec<u8>,
    /// The file's columns, and then any keys that JSON brings later.
    pub columns: Vec<CellColumn>,
    pub late_keys: Vec<Key>,
    /// Each row's first line, and the row as written.
    pub lines: Vec<u64>,
    pub rows: Vec<Span>,
    pub bad_rows: Vec<BadRow>,
    /// A last line, such as `(12 rows)`, that was passed over.
    pub footer: Option<u64>,
}

impl Cells {
    /// Forgets the rows past the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.columns.iter_mut().for_each(|column| column.spans.truncate(rows));
        self.lines.truncate(rows);
        self.rows.truncate(rows);
    }

    /// The wanted columns as arrays of text, for a caller who accepts neither bad rows nor late keys.
    pub fn into_chunks(mut self, wanted: &[usize], most_rows: usize, file: &str) -> Result<Vec<Chunk>> {
        if let Some(bad) = self.bad_rows.drain(..).next() {
            return Err(bad.error.at(file, bad.line));
        }
        let late_columns = &self.columns[self.columns.len() - self.late_keys.len()..];
        for (Key { name, .. }, column) in self.late_keys.iter().zip(late_columns) {
            if let Some(row) = column.spans.iter().position(|&span| span != Span::NULL) {
                let cause = format!("the key `{name:.60}` first appears here, after the columns were settled");
                let fix = "add it to the first line too, with the value null";
                return Err(Error::invalid(cause).fix(fix).at(file, self.lines[row]));
            }
        }
        let chunk = |first: usize| {
            let rows = first..self.lines.len().min(first + most_rows);
            let arrays =
                wanted.iter().map(|&column| strings(&self.text, &self.columns[column].spans[rows.clone()], None));
            Ok(Chunk {
                rows: rows.len(),
                arrays: arrays.collect::<Result<_>>()?,
                lines: Some(self.lines[rows].to_vec()),
            })
        };
        (0..self.lines.len()).step_by(most_rows).map(chunk).collect()
    }
}

/// The cells as an array of text.
pub fn strings(text: &[u8], spans: &[Span], nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    const SHORT: usize = 16;
    let bytes: usize = spans.iter().map(|span| span.range().len()).sum();
    if i32::try_from(bytes).is_err() {
        return Err(Error::limit("one JSON value gives a column more than 2 GiB of text").fix("write it as JSON Lines"));
    }
    let (mut values, mut offsets, mut filled) = (vec![0; bytes + SHORT], Vec::with_capacity(spans.len() + 1), 0);
    offsets.push(0);
    offsets.extend(spans.iter().map(|span| {
        let range = span.range();
        // A copy of a fixed length is one instruction. The next cell overwrites its excess.
        match text[range.start..].first_chunk::<SHORT>() {
            Some(cell) if range.len() <= SHORT => values[filled..filled + SHORT].copy_from_slice(cell),
            _ => values[filled..filled + range.len()].copy_from_slice(&text[range.clone()]),
        }
        filled += range.len();
        filled as i32
    }));
    values.truncate(bytes);
    let array = StringArray::try_new(OffsetBuffer::new(offsets.into()), values.into(), nulls);
    Ok(Arc::new(array.map_err(Error::invalid)?))
}
