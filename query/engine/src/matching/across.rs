//! Rows of `start,end,count,p`: how many entities have a match in each bucket.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema, SchemaRef};
use markhive_markov::Sum;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashMap;

use super::{MatchOptions, Report, ranked, tidy};
use crate::{Per, Rows, columns};

const BATCH_ROWS: usize = 8 << 10;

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
        let mut rows = Vec::new();
        while rows.len() < BATCH_ROWS
            && let Some(Crowd { start, end, matched }) = crowds.next()
        {
            own.check_cancelled()?;
            let counts = matched.finish();
            let all = counts.rows().map(|(count, p)| Row { start, end, count, p: tidy(p) });
            rows.extend(all.filter(|row| row.p >= min_p));
        }
        Ok((!rows.is_empty()).then_some(rows))
    };
    let top = options.top.map(|count| (count, Arc::default()));
    let parts = ranked(std::iter::from_fn(move || next_rows().transpose()), top, |row| row.p, context.clone());
    let [start, end] = ["start", "end"].map(|name| columns::time_field(name, clock));
    let fields = vec![start, end, Field::new("count", DataType::Int64, false), columns::number_field("p")];
    let schema = Arc::new(Schema::new(fields));
    Ok(Rows::new(schema.clone(), parts.map(move |rows| Ok(batch(&schema, clock, &rows?)))))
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

fn batch(schema: &SchemaRef, clock: Clock, rows: &[Row]) -> RecordBatch {
    let all = vec![
        columns::times(rows.iter().map(|row| row.start).collect(), clock),
        columns::times(rows.iter().map(|row| row.end).collect(), clock),
        Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.count))),
        columns::numbers(rows.iter().map(|row| row.p).collect()),
    ];
    columns::batch(schema, all)
}
