//! Rows of delimited text as strings, for looking at the few that may not be data.

use super::cells::Span;
use super::split::{Dialect, Splitter};
use crate::batch::numbers::{is_missing, is_number};

const SAMPLE_ROWS: usize = 200;

pub struct Row {
    pub line: u64,
    /// The cells end to end, and where each begins and ends.
    text: String,
    bounds: Vec<usize>,
    pub is_utf8: bool,
    pub begins_with_quote: bool,
}

/// The sample's first rows that hold anything.
pub fn first_rows(sample: &[u8], dialect: Dialect) -> Vec<Row> {
    let (mut splitter, mut cells, mut rows) = (Splitter::new(sample, dialect, 1), Vec::new(), Vec::new());
    while !splitter.is_done() && rows.len() < SAMPLE_ROWS {
        let (line, begins_with_quote) = (splitter.line, sample.get(splitter.position) == Some(&b'"'));
        splitter.record(&mut cells);
        if cells.iter().any(|cell| !cell.is_empty()) {
            rows.push(Row { begins_with_quote, ..Row::new(line, &cells, &splitter) });
        }
    }
    rows
}

impl Row {
    pub fn new(line: u64, cells: &[Span], splitter: &Splitter) -> Self {
        let mut row = Self { line, text: String::new(), bounds: vec![0], is_utf8: true, begins_with_quote: false };
        for &cell in cells {
            let text = String::from_utf8_lossy(splitter.cell(cell));
            row.is_utf8 &= text.as_bytes() == splitter.cell(cell);
            row.text.push_str(&text);
            row.bounds.push(row.text.len());
        }
        row
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Empty past the row's end.
    pub fn cell(&self, column: usize) -> &str {
        self.bounds.get(column + 1).map_or("", |&end| &self.text[self.bounds[column]..end])
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// The number of cells, without the empty ones at the end.
    pub fn filled(&self) -> usize {
        self.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether it is a summary such as `Length: 245` or `(12 rows)`.
    pub fn is_footer(&self) -> bool {
        let is_count = |word: &str| self.cell(0).ends_with(word) && self.cell(0).starts_with('(');
        let labelled = self.cell(0).split_once(": ");
        self.filled() == 1
            && (labelled.is_some_and(|(label, _)| label.chars().all(|letter| letter.is_alphabetic() || letter == ' '))
                || [" row)", " rows)", " rows affected)"].into_iter().any(is_count))
    }

    pub fn is_comment(&self) -> bool {
        self.cell(0).starts_with('#')
    }

    /// Whether it is a line such as `-----+---`.
    pub fn is_rule(&self) -> bool {
        self.text.bytes().all(|byte| b"-=+:| \t".contains(&byte))
            && self.cells().any(|cell| cell.contains("--") || cell.contains("=="))
    }

    pub fn has_number(&self) -> bool {
        self.cells().any(is_number)
    }

    pub fn is_all_numbers(&self) -> bool {
        self.has_number() && self.cells().all(|cell| is_number(cell) || is_missing(cell))
    }
}
