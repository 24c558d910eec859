//! Chooses the separator that splits a sample's rows most evenly.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::rows::{Row, first_rows};
use super::split::Dialect;
use crate::batch::numbers::is_number;

/// On a tie the earlier wins: commas turn up inside other files' cells, as in `0,5;0,5`.
const MARKS: [u8; 4] = [b'\t', b';', b'|', b','];

/// The dialect, and the sample's first rows that hold anything.
pub fn choose(sample: &[u8]) -> (Dialect, Vec<Row>) {
    if let Some(dialect) = declared(sample).map(Dialect::new) {
        let mut rows = first_rows(sample, dialect);
        rows.retain(|row| row.line > 1);
        return (dialect, rows);
    }
    let marks = MARKS.into_iter().filter(|&mark| memchr::memchr(mark, sample).is_some()).filter_map(|mark| {
        let (dialect, rows) = split_at_mark(sample, mark);
        Some((evenness(&rows)?, dialect, rows))
    });
    // A mark that only trails the rows gives way to one that parts cells. Tabs also stray into text, so need more.
    let parts_cells = |dialect: &Dialect, rows: &[Row]| {
        let parted = rows.iter().filter(|row| row.filled() > 1).count();
        parted > if dialect.separator == b'\t' { rows.len() / 4 } else { 0 }
    };
    let best_mark = marks.min_by_key(|(evenness, dialect, rows)| Reverse((parts_cells(dialect, rows), *evenness)));
    let best_mark = match best_mark {
        Some((Evenness::ALL, dialect, rows)) => return (dialect, rows),
        uneven => uneven,
    };
    let (spaces, commas) = (Dialect::new(b' '), Dialect::new(b','));
    let by_spaces = first_rows(sample, spaces);
    match (best_mark, evenness(&by_spaces)) {
        // Names and timestamps hold spaces too, so these have to fit every row where the mark does not.
        (Some(_), Some(Evenness::ALL)) => (spaces, by_spaces),
        (Some((_, dialect, rows)), _) => (dialect, rows),
        (None, Some(_)) if !is_one_column_of_phrases(&by_spaces) => (spaces, by_spaces),
        (None, _) => (commas, first_rows(sample, commas)),
    }
}

/// Tabs that line columns up come in runs, which then part the rows more evenly than single tabs do.
fn split_at_mark(sample: &[u8], mark: u8) -> (Dialect, Vec<Row>) {
    let single = Dialect::new(mark);
    let rows = first_rows(sample, single);
    if mark == b'\t' && rows.iter().any(|row| row.cells().take(row.filled()).any(str::is_empty)) {
        let in_runs = Dialect { in_runs: true, ..single };
        let by_runs = first_rows(sample, in_runs);
        if evenness(&by_runs) > evenness(&rows) {
            return (in_runs, by_runs);
        }
    }
    (single, rows)
}

/// Excel's first line of `sep=;`.
fn declared(sample: &[u8]) -> Option<u8> {
    let first_line = str::from_utf8(sample.split(|&byte| byte == b'\n').next()?).ok()?;
    match first_line.trim_matches(['"', '\r']).as_bytes() {
        [word @ .., separator] if word.eq_ignore_ascii_case(b"sep=") => Some(*separator),
        _ => None,
    }
}

/// Thousandths of the rows that have the usual number of cells.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Evenness(usize);

impl Evenness {
    const ALL: Self = Self(1000);
}

/// None if the usual row is not split at all.
fn evenness(rows: &[Row]) -> Option<Evenness> {
    let widths = table_rows(rows).into_iter().map(Row::len).collect::<Vec<_>>();
    let (width, count) = commonest(widths.iter().copied())?;
    (width > 1).then(|| Evenness(Evenness::ALL.0 * count / widths.len()))
}

/// A header of one word over values such as `living room`.
fn is_one_column_of_phrases(by_spaces: &[Row]) -> bool {
    let rows = table_rows(by_spaces);
    let starts_with_one_word = rows.first().is_some_and(|first| first.len() == 1);
    starts_with_one_word && rows.last().is_none_or(|last| last.cells().filter(|cell| is_number(cell)).count() < 2)
}

/// The rows that say something of the table's shape.
pub fn table_rows(rows: &[Row]) -> Vec<&Row> {
    let plain: Vec<_> = rows.iter().filter(|row| !row.is_comment() && !row.is_rule()).collect();
    if plain.is_empty() { rows.iter().collect() } else { plain }
}

/// The commonest width, or the largest of several, and how often it occurs.
pub fn commonest(widths: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    widths.for_each(|width| *counts.entry(width).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(width, count)| (count, width))
}
