//! Rows of `start,end,count,p`: how many entities have a match in each bucket.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use markhive_markov::Sum;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashMap;

use super::{MatchOptions, Report, count_columns, ranked, tidy};
use crate::parallel::batched;
use crate::{Per, Rows, columns};

/// The entities that have steps in a bucket.
struct Crowd {
    start: i64,
    end: i64,
    matched: Sum,
}

struct Row {
    start: i64,
    end: i64,
    count: i64,
    p: f64,
}

/// The query that gives every entity's `p_any` in every bucket.
pub fn per_entity(options: &MatchOptions) -> MatchOptions {
    let per = options.per.or(Some(Per::All));
    MatchOptions { report: Report::Matches, per, min_p: Some(0.0), top: None, ..options.clone() }
}

/// Adds up the rows of [`per_entity`].
pub fn across(per_entity: Rows, clock: Clock, options: &MatchOptions, context: &Context) -> Result<Rows> {
    let (min_p, has_width) = (options.checked_min_p()?, matches!(options.per, Some(Per::Every(_))));
    let (mut unread, mut crowds, own) = (Some(per_entity), Vec::new().into_iter(), context.clone());
    let mut next_rows = move || -> Result<Option<Vec<Row>>> {
        if let Some(per_entity) = unread.take() {
            crowds = gather(per_entity, has_width, &own)?.into_iter();
        }
        let Some(Crowd { start, end, matched }) = crowds.next() else { return Ok(None) };
        own.check_cancelled()?;
        let counts = matched.finish();
        let all = counts.rows().map(|(count, p)| Row { start, end, count, p: tidy(p) });
        Ok(Some(all.filter(|row| row.p >= min_p).collect()))
    };
    let top = options.top.map(|count| (count, Arc::default()));
    let parts = ranked(batched(std::iter::from_fn(move || next_rows().transpose())), top, |row| row.p, context.clone());
    Ok(columns::rows(parts, move |rows: &[Row]| {
        count_columns(rows.iter().map(|row| (row.start..row.end, row.count, row.p)), clock)
    }))
}

/// By start. Buckets with no width are each entity's own, and become one.
fn gather(per_entity: Rows, has_width: bool, context: &Context) -> Result<Vec<Crowd>> {
    let (mut crowds, mut bytes) = (FxHashMap::<i64, Crowd>::default(), 0);
    for rows in per_entity {
        let rows = rows?;
        let times = |name: &str| cast(&rows[name], &DataType::Int64).map_err(Error::invalid);
        let (starts, ends) = (times("start")?, times("end")?);
        let [starts, ends] = [&starts, &ends].map(|times| times.as_primitive::<Int64Type>().values());
        for ((&start, &end), &p) in starts.iter().zip(ends).zip(rows["p_any"].as_primitive::<Float64Type>().values()) {
            let crowd = crowds.entry(if has_width { start } else { 0 });
            let crowd = crowd.or_insert_with(|| Crowd { start, end, matched: Sum::default() });
            (crowd.start, crowd.end) = (crowd.start.min(start), crowd.end.max(end));
            let before = crowd.matched.bytes();
            crowd.matched.add_chance(p);
            bytes = bytes + crowd.matched.bytes() - before;
        }
        context.afford(bytes + crowds.capacity() * size_of::<(i64, Crowd)>(), "--across with so many buckets")?;
    }
    let mut crowds: Vec<_> = crowds.into_values().collect();
    crowds.sort_unstable_by_key(|crowd| crowd.start);
    Ok(crowds)
}
