//! The rows that the caller holds.

use std::ops::Range;

/// Consecutive rows, of any number of partitions.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    /// Fewer than 2^32.
    pub rows: usize,
    /// By variable, the rows that pass the row-local part of its condition: row `r` is bit `r % 64` of word `r / 64`.
    /// Bits past the last row may be anything.
    pub bitmaps: &'a [&'a [u64]],
    /// The rows that begin a partition, in order. Row 0 is listed if, and only if, it truly begins one.
    pub partition_starts: &'a [usize],
    /// Whether the last partition ends with this window.
    pub is_last: bool,
    /// How many rows past its own a condition or a measure may read. That many rows at the end of an unfinished
    /// partition are left for later, so their bits may be anything.
    pub lookahead: usize,
    pub within: Option<Within<'a>>,
}

/// A match that starts at row `s` may hold row `r` only if `keys[r] <= deadlines[s]`.
///
/// Keys rise within a partition, except that a row with no time has the key `i64::MAX` and the deadline `i64::MIN`.
#[derive(Clone, Copy)]
pub struct Within<'a> {
    pub keys: &'a [i64],
    pub deadlines: &'a [i64],
}

/// The part of a partition that is in a window.
#[derive(Clone)]
pub(crate) struct Partition {
    pub rows: Range<usize>,
    /// The end of the rows that can be tested.
    pub horizon: usize,
    pub has_start: bool,
    pub has_end: bool,
}

impl Window<'_> {
    /// The partitions that hold `row` and all later rows.
    pub(crate) fn partitions_from(&self, row: usize) -> impl DoubleEndedIterator<Item = Partition> {
        let starts = self.partition_starts;
        let first = starts.partition_point(|&start| start <= row);
        let partitions = (first..=starts.len()).map(move |next| {
            let (start, end) = (next.checked_sub(1).map(|this| starts[this]), starts.get(next).copied());
            let rows = start.unwrap_or(0)..end.unwrap_or(self.rows);
            let has_end = end.is_some() || self.is_last;
            let horizon = if has_end { rows.end } else { rows.end.saturating_sub(self.lookahead).max(rows.start) };
            Partition { rows, horizon, has_start: start.is_some(), has_end }
        });
        partitions.filter(move |partition| partition.horizon > row)
    }
}

/// The row that is `by` rows on, if the partition has one.
#[inline]
pub(crate) fn moved(row: usize, by: isize, partition: &Range<usize>) -> Option<usize> {
    row.checked_add_signed(by).filter(|row| partition.contains(row))
}
