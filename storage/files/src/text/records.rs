//! Splits delimited text into rows, each with its true line.

use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord, Terminator};
use markhive_types::limits::LINE_BYTES;
use markhive_types::{Error, Result};

use super::{BUFFER_BYTES, not_utf8, too_long};
use crate::batch::numbers::{is_missing, is_number};

#[derive(Clone, Default)]
pub struct Row {
    pub line: u64,
    record: StringRecord,
}

impl Row {
    pub fn len(&self) -> usize {
        self.record.len()
    }

    /// Trimmed, and empty past the row's end.
    pub fn cell(&self, column: usize) -> &str {
        let written = self.record.get(column).unwrap_or("");
        let cell = written.trim();
        // After a space, the parser does not take a quote to be one.
        let unquoted = || cell.strip_prefix('"')?.strip_suffix('"');
        if written.starts_with(' ') { unquoted().unwrap_or(cell) } else { cell }
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// The number of cells, without the empty ones at the end.
    pub fn filled(&self) -> usize {
        self.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether the line is `""`, which is how a lone empty cell is written.
    pub fn is_quoted_nothing(&self) -> bool {
        self.len() == 1 && self.record[0].is_empty()
    }

    pub fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }

    /// Whether it is a line such as `-----+---`.
    pub fn is_rule(&self) -> bool {
        let text = self.record.as_slice();
        text.bytes().all(|byte| b"-=+:| \t".contains(&byte))
            && self.cells().any(|cell| cell.contains("--") || cell.contains("=="))
    }

    pub fn has_number(&self) -> bool {
        self.cells().any(is_number)
    }

    pub fn is_all_numbers(&self) -> bool {
        self.has_number() && self.cells().all(|cell| is_number(cell) || is_missing(cell))
    }
}

/// Rows of text in which every line ends with LF. Empty lines give none.
pub struct Records<R> {
    reader: csv::Reader<Metered<R>>,
    separator: u8,
}

impl<R: Read> Records<R> {
    /// A `separator` of a space stands for any run of them.
    pub fn new(text: R, separator: u8) -> Self {
        let reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .terminator(Terminator::Any(b'\n'))
            .buffer_capacity(BUFFER_BYTES)
            .from_reader(Metered { text, bytes_in_row: 0, ended: false });
        Self { reader, separator }
    }

    /// The first line that has not been read.
    pub fn next_line(&self) -> u64 {
        self.reader.position().line()
    }

    /// Reads the next row, if there is one. Sets its line even on an error.
    pub fn read(&mut self, row: &mut Row) -> Result<bool> {
        let mut record = std::mem::take(&mut row.record).into_byte_record();
        let first_unread = self.next_line();
        row.line = first_unread;
        self.reader.get_mut().bytes_in_row = 0;
        let found = self.reader.read_byte_record(&mut record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => Error::from(error),
            _ => Error::invalid("the row cannot be read"),
        })?;
        if !found {
            return Ok(false);
        }
        // The parser passes over empty lines, so the row's first line is counted back from its last.
        let unclosed = self.reader.get_ref().ended;
        let last_line = self.next_line() - u64::from(!unclosed);
        if last_line > first_unread {
            row.line = last_line - record.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
        }
        if unclosed {
            return Err(Error::invalid("a quote opens in this row and never closes")
                .fix("close it, and write a quote inside a quoted cell as \"\""));
        }
        if record.as_slice().len() + record.len() > LINE_BYTES + 1 {
            return Err(too_long());
        }
        if self.separator == b' ' {
            record = record.iter().filter(|cell| !cell.is_empty()).collect();
        }
        row.record = StringRecord::from_byte_record(record).map_err(|_| not_utf8())?;
        Ok(true)
    }
}

/// Stops a row that goes on without end, before it fills the memory.
struct Metered<R> {
    text: R,
    bytes_in_row: usize,
    ended: bool,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_in_row > LINE_BYTES {
            return Err(io::Error::other(too_long()));
        }
        let read = self.text.read(buffer)?;
        self.bytes_in_row += read;
        self.ended = read == 0;
        Ok(read)
    }
}
