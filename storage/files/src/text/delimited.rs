//! CSV and its relatives.

use std::collections::VecDeque;
use std::ops::Range;

use markhive_types::{Error, Result};

use super::cells::{Cells, chunks};
use super::layout::Layout;
use super::records::{Records, Row};
use super::{empty, separator};
use crate::reader::{Chunks, Opened, Reader, check_width};
use crate::source::Bytes;

struct Delimited {
    file: String,
    records: Records<Bytes>,
    width: usize,
    top_line: u64,
    headerless_row: Option<Vec<String>>,
    keeps_empty_rows: bool,
    row: Row,
    /// Whether `row` is data that has not been handed on yet.
    is_waiting: bool,
    has_data: bool,
    /// Lines that are rows of empty cells if data follows them.
    empty_lines: VecDeque<Range<u64>>,
}

pub fn open(sample: &str, text: Bytes, file: &str) -> Result<Opened> {
    let (separator, rows) = separator::choose(sample);
    let mut records = Records::new(text, separator);
    let mut row = Row::default();
    if rows.is_empty() {
        // The sample may have ended at a faulty first row.
        records.read(&mut row).map_err(|error| error.at(file, row.line))?;
        return Err(empty());
    }
    // Checked before the names are copied, since a line can hold millions.
    check_width(rows[0].filled()).map_err(|error| error.at(file, rows[0].line))?;
    let Layout { columns, top_line, headerless_row, decimal_comma } = Layout::of(&rows, separator);
    let has_header = headerless_row.is_none();
    let reader = Delimited {
        file: file.to_owned(),
        records,
        width: columns.len(),
        top_line,
        headerless_row,
        keeps_empty_rows: false,
        row,
        is_waiting: false,
        has_data: false,
        empty_lines: VecDeque::new(),
    };
    Ok(Opened { has_header, decimal_comma, ..Opened::new(columns, reader) })
}

impl Delimited {
    fn add_row(&mut self, cells: &mut Cells) -> Result<bool> {
        while !self.is_waiting {
            let first_unread = self.records.next_line();
            if !self.records.read(&mut self.row).map_err(|error| error.at(&self.file, self.row.line))? {
                return Ok(false);
            }
            if self.width == 1 && self.row.line > self.top_line {
                self.note_empty(first_unread..self.row.line);
            }
            self.is_waiting = self.is_data()?;
        }
        if let Some(lines) = self.empty_lines.front_mut() {
            cells.push(lines.start, |_| "");
            lines.start += 1;
            if lines.is_empty() {
                self.empty_lines.pop_front();
            }
        } else {
            cells.push(self.row.line, |column| self.row.cell(column));
            (self.is_waiting, self.has_data) = (false, true);
        }
        Ok(true)
    }

    fn note_empty(&mut self, lines: Range<u64>) {
        match self.empty_lines.back_mut() {
            _ if lines.is_empty() => {}
            Some(last) if last.end == lines.start => last.end = lines.end,
            _ => self.empty_lines.push_back(lines),
        }
    }

    fn is_data(&mut self) -> Result<bool> {
        let (row, width) = (&self.row, self.width);
        if row.line <= self.top_line {
            return Ok(row.line == self.top_line && self.headerless_row.is_some());
        }
        let filled = row.filled();
        if filled == 0 && !(width == 1 && row.is_quoted_nothing()) {
            if width == 1 || self.keeps_empty_rows && row.len() >= width {
                self.note_empty(row.line..row.line + 1);
            }
            return Ok(false);
        }
        if row.len() >= width && filled <= width {
            return Ok(self.has_data || !row.is_rule());
        }
        // An entity may be named `#7`, so only `# ` makes a comment here.
        if row.is_rule() || row.cell(0).starts_with("# ") || row.cell(0) == "#" {
            return Ok(false);
        }
        Err(self.ragged())
    }

    fn ragged(&self) -> Error {
        let (cells, fix) = if self.row.len() < self.width {
            (self.row.len(), "give every row all its cells, even empty ones")
        } else {
            (self.row.filled(), "put quotes around a cell that holds the separator, or name the extra column")
        };
        let plural = if cells == 1 { "" } else { "s" };
        let (top, width) = (self.top_line, self.width);
        Error::invalid(format!("the row has {cells} cell{plural}, but the table that begins on line {top} has {width}"))
            .fix(fix)
            .at(&self.file, self.row.line)
    }
}

impl Reader for Delimited {
    fn read(mut self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Chunks {
        chunks(wanted, most_rows, move |cells| self.add_row(cells))
    }

    fn first_row(&self) -> Option<&[String]> {
        self.headerless_row.as_deref()
    }

    fn take_first_row(&mut self) -> Option<Vec<String>> {
        self.headerless_row.take()
    }

    fn keep_empty_rows(&mut self) {
        self.keeps_empty_rows = true;
    }
}
