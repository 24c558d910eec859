//! Chooses the separator that splits a sample's rows most evenly.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::records::{Records, Row};
use crate::batch::numbers::is_number;

/// On a tie the earlier wins: commas turn up inside other files' cells, as in `0,5;0,5`.
const MARKS: [u8; 4] = [b'\t', b';', b'|', b','];
const SAMPLE_ROWS: usize = 200;

/// The separator, and the sample's first rows that hold anything.
pub fn choose(sample: &str) -> (u8, Vec<Row>) {
    if let Some(separator) = declared(sample) {
        let mut rows = split(sample, separator);
        rows.retain(|row| row.line > 1);
        return (separator, rows);
    }
    let marks = MARKS.into_iter().filter_map(|mark| Some((mark, evenness(&split(sample, mark))?)));
    let best_mark = marks.min_by_key(|&(_, evenness)| Reverse(evenness));
    let separator = match (best_mark, evenness(&split(sample, b' '))) {
        // Names and timestamps hold spaces too, so these have to fit every row where the mark does not.
        (Some((_, by_mark)), Some(Evenness::ALL)) if by_mark < Evenness::ALL => b' ',
        (Some((mark, _)), _) => mark,
        (None, Some(_)) if !is_one_column_of_phrases(sample) => b' ',
        (None, _) => b',',
    };
    (separator, split(sample, separator))
}

/// Excel's first line of `sep=;`.
fn declared(sample: &str) -> Option<u8> {
    match sample.lines().next()?.trim_matches('"').as_bytes() {
        [word @ .., separator] if word.eq_ignore_ascii_case(b"sep=") => Some(*separator),
        _ => None,
    }
}

/// A faulty row ends the sample. It is reported when it is read in earnest.
fn split(sample: &str, separator: u8) -> Vec<Row> {
    let mut records = Records::new(sample.as_bytes(), separator);
    let rows = std::iter::from_fn(|| {
        let mut row = Row::default();
        records.read(&mut row).ok()?.then_some(row)
    });
    rows.filter(|row| row.filled() > 0).take(SAMPLE_ROWS).collect()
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
fn is_one_column_of_phrases(sample: &str) -> bool {
    let rows = split(sample, b' ');
    let rows = table_rows(&rows);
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
