//! The columns that a distribution has, whether it is exact or estimated.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field};
use markhive_types::time::Clock;

use crate::MarkovStream;
use crate::columns::{Column, number_column, time_column};

/// `start,end,count,p`, from a bucket, a count and `p`.
pub fn count_columns(rows: impl Iterator<Item = (Range<i64>, i64, f64)> + Clone, clock: Clock) -> Vec<Column> {
    let counts = Int64Array::from_iter_values(rows.clone().map(|(_, count, _)| count));
    vec![
        time_column("start", rows.clone().map(|(times, ..)| times.start), clock),
        time_column("end", rows.clone().map(|(times, ..)| times.end), clock),
        (Field::new("count", DataType::Int64, false), Arc::new(counts)),
        number_column("p", rows.map(|(.., p)| p)),
    ]
}

/// `time,p`, where no time is for never, and `run_start` if an entity may have several runs.
pub fn first_columns(
    rows: impl Iterator<Item = (Option<i64>, f64, i64)> + Clone,
    stream: &MarkovStream,
    has_whole_runs: bool,
) -> Vec<Column> {
    let (field, times) = time_column("time", rows.clone().map(|(time, ..)| time.unwrap_or(0)), stream.clock());
    let never = rows.clone().map(|(time, ..)| Some(time.is_none())).collect();
    let times = nullif(&times, &never).expect("the lengths are equal");
    let mut all = vec![(field.with_nullable(true), times), number_column("p", rows.clone().map(|(_, p, _)| p))];
    if !has_whole_runs || stream.runs() > stream.entities().iter().len() as u64 {
        all.push(time_column("run_start", rows.map(|(.., start)| start), stream.clock()));
    }
    all
}
