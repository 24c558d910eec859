//! Splits delimited text into records and cells, without copying it.
//!
//! A quote counts only where it begins a cell and its partner ends that cell, so `"Hi" she said` is kept as written.

use memchr::{memchr, memrchr};

use super::cells::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub separator: u8,
    /// Whether a run of separators counts as one, as where they line columns up.
    pub in_runs: bool,
}

/// What a quote at the start of a cell turns out to be.
enum Quote {
    /// The closing quote's place, that of the cell's end, and whether quotes are doubled between the two.
    Closed {
        close: usize,
        end: usize,
        has_doubles: bool,
    },
    Ordinary,
    /// It has no partner on its own line, and no proper one later. `is_certain` is false if more text might bring one.
    Unclosed {
        is_certain: bool,
    },
}

/// Reads the records of a text that ends with a line end.
pub struct Splitter<'a> {
    text: &'a [u8],
    dialect: Dialect,
    /// Where the next record begins, and on which line.
    pub position: usize,
    pub line: u64,
    /// Cells that had doubled quotes. Their spans count on from the end of the text.
    pub unescaped: Vec<u8>,
}

impl Dialect {
    pub fn new(separator: u8) -> Self {
        Self { separator, in_runs: separator == b' ' }
    }

    fn is_padding(self, byte: u8) -> bool {
        byte != self.separator && matches!(byte, b' ' | b'\t' | b'\r')
    }

    fn quote(self, text: &[u8], open: usize) -> Quote {
        let (mut from, mut has_doubles) = (open + 1, false);
        while let Some(close) = memchr(b'"', &text[from..]).map(|found| from + found) {
            if text.get(close + 1) == Some(&b'"') {
                (from, has_doubles) = (close + 2, true);
                continue;
            }
            let end = close + 1 + text[close + 1..].iter().take_while(|&&byte| self.is_padding(byte)).count();
            return match text.get(end) {
                None => break,
                Some(&byte) if byte == self.separator || byte == b'\n' => Quote::Closed { close, end, has_doubles },
                Some(_) if text[open..close].contains(&b'\n') => Quote::Unclosed { is_certain: true },
                Some(_) => Quote::Ordinary,
            };
        }
        Quote::Unclosed { is_certain: false }
    }

    /// Where the last whole record ends. If `is_patient`, a quote that is still open may close in text yet to come.
    pub fn last_record_end(self, text: &[u8], is_patient: bool) -> Option<usize> {
        let (mut from, mut last_end) = (0, None);
        loop {
            let open = memchr(b'"', &text[from..]).map_or(text.len(), |found| from + found);
            last_end = memrchr(b'\n', &text[from..open]).map(|found| from + found + 1).or(last_end);
            if open == text.len() {
                return last_end;
            }
            let before = text[..open].iter().rfind(|&&byte| byte != b' ' || byte == self.separator);
            let begins_cell = before.is_none_or(|&byte| byte == self.separator || byte == b'\n');
            from = match begins_cell.then(|| self.quote(text, open)) {
                Some(Quote::Closed { end, .. }) => end,
                Some(Quote::Unclosed { is_certain: false }) if is_patient => return last_end,
                _ => open + 1,
            };
        }
    }
}

impl<'a> Splitter<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect, line: u64) -> Self {
        Self { text, dialect, position: 0, line, unescaped: Vec::new() }
    }

    pub fn is_done(&self) -> bool {
        self.position >= self.text.len()
    }

    pub fn cell(&self, span: Span) -> &[u8] {
        match span.range() {
            range if range.start < self.text.len() => &self.text[range],
            range => &self.unescaped[range.start - self.text.len()..range.end - self.text.len()],
        }
    }

    /// Replaces `cells` with the next record's, trimmed. False if one of its quotes never closes.
    #[inline]
    pub fn record(&mut self, cells: &mut Vec<Span>) -> bool {
        cells.clear();
        let (text, mut start, mut is_whole) = (self.text, self.position, true);
        loop {
            let quoted = if matches!(text[start], b'"' | b' ') { self.quoted(start, &mut is_whole) } else { None };
            let end = if let Some((cell, end)) = quoted {
                cells.push(cell);
                end
            } else {
                let end = cell_end(text, start, self.dialect.separator);
                let cell = Span::trimmed(text, start..end);
                if !(self.dialect.in_runs && cell.is_empty()) {
                    cells.push(cell);
                }
                end
            };
            start = end + 1;
            if text[end] == b'\n' {
                (self.position, self.line) = (start, self.line + 1);
                return is_whole;
            }
        }
    }

    /// Splits a record's only cell, if it holds `width` of them. A spreadsheet that did not know the separator puts
    /// quotes around a whole row.
    pub fn unwrap_row(&mut self, cells: &mut Vec<Span>, width: usize) -> bool {
        let [only] = cells[..] else { return false };
        let text = [self.cell(only), b"\n"].concat();
        let (mut inner, mut inner_cells) = (Splitter::new(&text, self.dialect, 1), Vec::new());
        if !inner.record(&mut inner_cells) || !inner.is_done() || inner_cells.len() != width {
            return false;
        }
        let keep = |cell: Span| {
            let start = self.text.len() + self.unescaped.len();
            self.unescaped.extend(inner.cell(cell));
            if cell.is_empty() { Span::NULL } else { Span::new(start..start + cell.range().len()) }
        };
        *cells = inner_cells.into_iter().map(keep).collect();
        true
    }

    /// The cell and its end, if it is in quotes.
    fn quoted(&mut self, start: usize, is_whole: &mut bool) -> Option<(Span, usize)> {
        let (text, separator) = (self.text, self.dialect.separator);
        let open = start + text[start..].iter().take_while(|&&byte| byte == b' ' && byte != separator).count();
        let (close, end, has_doubles) = match (text[open] == b'"').then(|| self.dialect.quote(text, open))? {
            Quote::Closed { close, end, has_doubles } => (close, end, has_doubles),
            Quote::Ordinary => return None,
            Quote::Unclosed { .. } => {
                // Programs that write tabs or bars often write free text as it is.
                *is_whole &= matches!(separator, b'\t' | b'|');
                return None;
            }
        };
        self.line += text[open..close].iter().filter(|&&byte| byte == b'\n').count() as u64;
        let cell = Span::trimmed(text, open + 1..close);
        if !has_doubles {
            return Some((cell, end));
        }
        let (first, mut is_second) = (text.len() + self.unescaped.len(), false);
        self.unescaped.extend(text[cell.range()].iter().filter(|&&byte| {
            is_second = byte == b'"' && !is_second;
            !is_second
        }));
        Some((Span::new(first..text.len() + self.unescaped.len()), end))
    }
}

/// The next separator or line end. Cells are short, so eight bytes at a time beats a call to `memchr`.
#[inline]
fn cell_end(text: &[u8], mut from: usize, separator: u8) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word & (ONES << 7);
    while let Some(bytes) = text[from..].first_chunk() {
        let word = u64::from_le_bytes(*bytes);
        let found = zeros(word ^ (ONES * u64::from(separator))) | zeros(word ^ (ONES * u64::from(b'\n')));
        if found != 0 {
            return from + found.trailing_zeros() as usize / 8;
        }
        from += 8;
    }
    from + text[from..].iter().take_while(|&&byte| byte != separator && byte != b'\n').count()
}
