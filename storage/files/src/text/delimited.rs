//! CSV and its relatives.

use markhive_types::limits::LINE_BYTES;
use markhive_types::{Error, Result};

use super::blocks::{Block, Blocks, count_lines};
use super::cells::{BadRow, CellColumn, Cells, Span};
use super::layout::Layout;
use super::rows::Row;
use super::split::{Dialect, Splitter};
use super::{LineReader, not_utf8, separator, too_long};
use crate::reader::{EmptyRows, Opened, Piece, Pieces, Reader, check_width};

struct Delimited {
    blocks: Blocks,
    rules: Rules,
    headerless_row: Option<Vec<String>>,
    is_header_assumed: bool,
}

/// All that it takes to split any block of a file.
#[derive(Clone, Copy)]
pub struct Rules {
    dialect: Dialect,
    width: usize,
    top_line: u64,
    /// The first line that may hold data.
    data_line: u64,
    empty_rows: EmptyRows,
}

pub fn layout_of(sample: &[u8], file: &str) -> Result<(Dialect, Layout)> {
    let (dialect, rows) = separator::choose(sample);
    let first = rows.first().ok_or_else(|| Error::invalid("the file is empty").fix("check the step that wrote it"))?;
    // Checked before the names are copied, since a line can hold millions.
    check_width(first.filled()).map_err(|error| error.at(file, first.line))?;
    let layout = Layout::of(&rows, dialect.separator);
    if layout.headerless_row.is_none() && rows.iter().any(|row| row.line == layout.top_line && !row.is_utf8) {
        return Err(not_utf8().at(file, layout.top_line));
    }
    Ok((dialect, layout))
}

pub fn open(dialect: Dialect, layout: Layout, blocks: Blocks) -> Opened {
    let Layout { columns, top_line, header_end, is_header_assumed, headerless_row, decimal_comma, has_row_names } =
        layout;
    let has_header = headerless_row.is_none();
    let data_line = if has_header { header_end + 1 } else { top_line };
    let rules = Rules { dialect, width: columns.len(), top_line, data_line, empty_rows: EmptyRows::InOneColumn };
    let reader = Delimited { blocks, rules, headerless_row, is_header_assumed };
    let has_semicolons = dialect.separator == b';';
    Opened { has_header, decimal_comma, has_row_names, has_semicolons, ..Opened::new(columns, reader) }
}

impl Rules {
    fn keeps_empty(self, cells: usize) -> bool {
        match self.empty_rows {
            EmptyRows::None => false,
            EmptyRows::InOneColumn => self.width == 1,
            EmptyRows::All => self.width == 1 || cells >= self.width,
        }
    }

    pub fn block_end(self, text: &[u8]) -> Result<Option<usize>> {
        let is_patient = text.len() <= LINE_BYTES;
        let is_free_text = matches!(self.dialect.separator, b'\t' | b'|');
        let Some(end) = self.dialect.last_record_end(text, is_patient || !is_free_text) else {
            return if is_patient { Ok(None) } else { Err(too_long()) };
        };
        if !is_patient || !self.keeps_empty(self.width) {
            return Ok(Some(end));
        }
        // Empty rows count only if data follows, so they go with the block that shows whether it does.
        let last_data =
            text[..end].iter().rposition(|&byte| byte != self.dialect.separator && !byte.is_ascii_whitespace());
        Ok(last_data.and_then(|last| Some(last + memchr::memchr(b'\n', &text[last..])? + 1)))
    }

    pub fn split(self, Block { mut text, first_line, is_last }: Block) -> Cells {
        let most_rows = (count_lines(&text) as usize).min(text.len() / self.width);
        let column = |_| CellColumn { spans: Vec::with_capacity(most_rows), has_strings: false };
        let (lines, rows) = (Vec::with_capacity(most_rows), Vec::with_capacity(most_rows));
        let mut cells = Cells { columns: (0..self.width).map(column).collect(), lines, rows, ..Cells::default() };
        let is_utf8 = str::from_utf8(&text).is_ok();
        let (mut splitter, mut record, mut rows_to_keep) =
            (Splitter::new(&text, self.dialect, first_line), Vec::new(), 0);
        while !splitter.is_done() {
            let (start, line) = (splitter.position, splitter.line);
            let is_whole = splitter.record(&mut record);
            let written = &text[start..splitter.position - 1];
            let filled = record.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
            let error = if !is_whole && line >= self.top_line {
                never_closes()
            } else if line < self.data_line {
                continue;
            } else if filled == 0 {
                // `""` is how a lone empty cell is written.
                let is_data = self.width == 1 && written.trim_ascii() == b"\"\"";
                if is_data || self.keeps_empty(record.len()) {
                    record.resize(self.width, Span::NULL);
                    push_row(&mut cells, &record, line, Span::of(written, &text));
                    rows_to_keep = if is_data { cells.lines.len() } else { rows_to_keep };
                }
                continue;
            } else if written.len() > LINE_BYTES {
                too_long()
            } else if !is_utf8 && str::from_utf8(written).is_err() {
                not_utf8()
            } else if record.len() >= self.width && filled <= self.width || splitter.unwrap_row(&mut record, self.width)
            {
                push_row(&mut cells, &record, line, Span::of(written, &text));
                rows_to_keep = cells.lines.len();
                continue;
            } else {
                let row = Row::new(line, &record, &splitter);
                // An entity may be named `#7`, so only `# ` makes a comment here.
                if row.is_rule() || row.cell(0).starts_with("# ") || row.cell(0) == "#" {
                    continue;
                }
                if is_last && row.is_footer() && text[splitter.position..].trim_ascii().is_empty() {
                    cells.footer = Some(line);
                    continue;
                }
                self.ragged(&row)
            };
            let written = written.strip_suffix(b"\r").unwrap_or(written).to_vec();
            cells.bad_rows.push(BadRow { line, error, written });
        }
        if is_last {
            cells.truncate(rows_to_keep);
        }
        let unescaped = splitter.unescaped;
        text.extend(unescaped);
        Cells { text, ..cells }
    }

    fn ragged(self, row: &Row) -> Error {
        let (cells, fix) = if row.len() < self.width {
            (row.len(), "give every row all its cells, even empty ones")
        } else {
            (row.filled(), "put quotes around a cell that holds the separator, or name the extra column")
        };
        let plural = if cells == 1 { "" } else { "s" };
        let (top, width) = (self.top_line, self.width);
        Error::invalid(format!("the row has {cells} cell{plural}, but the table that begins on line {top} has {width}"))
            .fix(fix)
    }
}

#[inline]
fn push_row(cells: &mut Cells, record: &[Span], line: u64, written: Span) {
    cells.columns.iter_mut().zip(record).for_each(|(column, &cell)| column.spans.push(cell));
    cells.lines.push(line);
    cells.rows.push(written);
}

fn never_closes() -> Error {
    Error::invalid("a quote opens in this row and never closes")
        .fix("close it, and write a quote inside a quoted cell as \"\"")
}

impl Reader for Delimited {
    fn read(self: Box<Self>, _wanted: Vec<usize>, _most_rows: usize) -> Pieces {
        let Self { mut blocks, rules, .. } = *self;
        let blocks = std::iter::from_fn(move || blocks.next(|text| rules.block_end(text)).transpose());
        Box::new(blocks.map(move |block| block.map(|block| Piece::Text(Box::new(move || Ok(rules.split(block)))))))
    }

    fn first_row(&self) -> Option<&[String]> {
        self.headerless_row.as_deref()
    }

    fn take_first_row(&mut self) -> Option<Vec<String>> {
        self.headerless_row.take().inspect(|_| self.rules.data_line += 1)
    }

    fn doubt_header(&mut self) {
        if self.is_header_assumed {
            self.rules.data_line = self.rules.top_line;
        }
    }

    fn keep_empty_rows(&mut self, which: EmptyRows) {
        self.rules.empty_rows = which;
    }

    fn line_reader(&self) -> Option<LineReader> {
        Some(LineReader::Delimited(self.rules))
    }
}
