//! Held rows, in order of key and low bound.
//!
//! The rows that start early enough for a probe are a prefix of their key's. Of those, [`Maxima`] finds the ones that
//! end late enough.

use std::ops::Range;

use arrow::array::{Array, RecordBatch};
use arrow::row::{RowConverter, SortField};
use datafusion::common::{NullEquality, Result};
use rustc_hash::FxHashMap;

use super::condition::{Condition, Side};
use super::maxima::Maxima;
use super::spans::Spans;
use crate::sorted_aggregate::Runs;

/// The group of a row whose key matches nothing.
const NO_GROUP: u32 = u32::MAX;

pub(super) struct Index {
    pub batch: RecordBatch,
    /// The row of the batch at each position. Rows that can match nothing have no position.
    pub rows: Vec<u32>,
    pub highs: Maxima,
    lows: Vec<i64>,
    /// The largest high bound so far within the group.
    reach: Vec<i64>,
    /// The position at which each group of equal keys starts, and then the end.
    group_starts: Vec<u32>,
    groups: FxHashMap<Box<[u8]>, u32>,
}

impl Index {
    /// The most memory that a row takes while the index is built, apart from its values.
    pub fn bytes_per_row(condition: &Condition) -> usize {
        if condition.held.keys.is_empty() { 72 } else { 160 }
    }

    pub fn new(batch: RecordBatch, condition: &Condition) -> Result<Self> {
        let spans = Spans::of(&condition.held, &batch)?;
        let mut groups = FxHashMap::default();
        let group_of_row = group_rows(&condition.held, condition.null_keys, &batch, &mut |key| {
            let next = groups.len() as u32;
            groups.get(key).copied().unwrap_or_else(|| *groups.entry(key.into()).or_insert(next))
        })?;
        let mut entries = Vec::with_capacity(batch.num_rows());
        for (row, group) in group_of_row.into_iter().enumerate() {
            if group != NO_GROUP && spans.is_known(row) {
                entries.push((group, spans.lows[row], row as u32));
            }
        }
        entries.sort_unstable();

        let highs: Vec<_> = entries.iter().map(|&(_, _, row)| spans.highs[row as usize]).collect();
        let mut reach = highs.clone();
        let mut group_starts = vec![0; groups.len().max(1) + 1];
        for (position, &(group, ..)) in entries.iter().enumerate() {
            group_starts[group as usize + 1] += 1;
            if position > 0 && entries[position - 1].0 == group {
                reach[position] = reach[position].max(reach[position - 1]);
            }
        }
        for group in 1..group_starts.len() {
            group_starts[group] += group_starts[group - 1];
        }
        let (lows, rows) = entries.into_iter().map(|(_, low, row)| (low, row)).unzip();
        Ok(Self { batch, rows, highs: Maxima::new(highs), lows, reach, group_starts, groups })
    }

    /// For each probe row: a range of positions, and the least high bound with which one of them matches.
    pub fn candidates(&self, probe: &RecordBatch, condition: &Condition) -> Result<Vec<(Range<u32>, i64)>> {
        let spans = Spans::of(&condition.probe, probe)?;
        let find = &mut |key: &[u8]| self.groups.get(key).copied().unwrap_or(NO_GROUP);
        let groups = group_rows(&condition.probe, condition.null_keys, probe, find)?;
        let (mut first, mut end) = (0, 0);
        let mut of_row = |row: usize, group: u32| {
            if group == NO_GROUP || !spans.is_known(row) {
                return None;
            }
            let least = spans.lows[row].checked_add(condition.strictly_above.into())?;
            let most = spans.highs[row].checked_sub(condition.strictly_below.into())?;
            let start = self.group_starts[group as usize];
            let group = start as usize..self.group_starts[group as usize + 1] as usize;
            first = partition_point(&self.reach[group.clone()], first, |reach| reach < least);
            end = partition_point(&self.lows[group], end, |low| low <= most);
            Some((start + first as u32..start + end as u32, least))
        };
        Ok(groups.into_iter().enumerate().map(|(row, group)| of_row(row, group).unwrap_or_default()).collect())
    }
}

/// Tries `guess` first, since neighbouring rows of a stream often have the same answer.
fn partition_point(values: &[i64], guess: usize, is_before: impl Fn(i64) -> bool) -> usize {
    let is_right = guess <= values.len()
        && values[..guess].last().is_none_or(|&value| is_before(value))
            & values.get(guess).is_none_or(|&value| !is_before(value));
    if is_right { guess } else { values.partition_point(|&value| is_before(value)) }
}

/// The group of each row. `group_of` is asked once for each run of equal keys.
fn group_rows(
    side: &Side,
    null_keys: NullEquality,
    batch: &RecordBatch,
    group_of: &mut dyn FnMut(&[u8]) -> u32,
) -> Result<Vec<u32>> {
    if side.keys.is_empty() || batch.num_rows() == 0 {
        return Ok(vec![0; batch.num_rows()]);
    }
    let runs = Runs::find(&side.keys, batch)?;
    let fields = runs.keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
    let keys = RowConverter::new(fields)?.convert_columns(&runs.keys)?;
    let is_void = |run| null_keys == NullEquality::NullEqualsNothing && runs.keys.iter().any(|key| key.is_null(run));
    let groups: Vec<_> =
        keys.iter().enumerate().map(|(run, key)| if is_void(run) { NO_GROUP } else { group_of(key.data()) }).collect();
    let mut run_of_row = Vec::new();
    runs.number_rows(0, &mut run_of_row);
    Ok(run_of_row.into_iter().map(|run| groups[run]).collect())
}
