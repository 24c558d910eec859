//! `WITHIN`: the latest time that a match may reach from each row.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::compute::kernels::numeric::add;
use arrow::datatypes::{DataType, Int64Type, IntervalMonthDayNano, TimeUnit, TimestampNanosecondType, UInt64Type};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::Expr;
use markhive_rows::Within;
use markhive_types::Error;
use markhive_types::time::{Buckets, DAY, Offsets, SECOND, Tz, Width};

use super::cells::Cells;
use super::durations::nanoseconds;
use super::implied_limit;
use crate::errors::wrap;
use crate::row_patterns::plan::Recognition;

/// The key of a row that has no time.
const NEVER: i64 = i64::MAX;

pub struct TimeLimit {
    column: usize,
    limit: ScalarValue,
}

pub struct Deadlines {
    keys: ScalarBuffer<i64>,
    pub deadlines: ScalarBuffer<i64>,
}

impl TimeLimit {
    /// Without `WITHIN`, it may take the limit out of `conditions`, the parts that read the match so far.
    pub fn new(
        recognition: &Recognition,
        conditions: &mut [Vec<Expr>],
        cells: &Cells,
        input: &DFSchema,
    ) -> Option<Self> {
        let order = recognition.order_by.first().filter(|order| order.asc)?;
        let column = input.maybe_index_of_column(order.expr.try_as_col()?)?;
        let limit = match (&recognition.within, input.field(column).data_type()) {
            (Some(limit), _) => limit.as_literal()?.clone(),
            (None, DataType::Int64 | DataType::Timestamp(TimeUnit::Nanosecond, _)) => {
                implied_limit::extract(conditions, column, cells, recognition)?.into()
            }
            (None, _) => return None,
        };
        Some(Self { column, limit })
    }

    pub fn deadlines(&self, rows: &RecordBatch) -> Result<Deadlines> {
        let times = rows.column(self.column);
        let keys = integers(times)?;
        let length = match &self.limit {
            ScalarValue::Int64(length) => *length,
            interval => nanoseconds(interval, times.data_type()),
        };
        let deadlines = match length {
            Some(length) => keys.unary(|key| key.saturating_add(length)),
            None => self.by_calendar(times)?,
        };
        if keys.null_count() == 0 {
            return Ok(Deadlines { keys: keys.values().clone(), deadlines: deadlines.values().clone() });
        }
        if keys.iter().any(|key| key == Some(NEVER)) {
            let cause = "a row pattern with a time limit cannot order by both nulls and the largest 64-bit integer";
            return Err(wrap(Error::limit(cause).fix("filter out the nulls in a subquery")));
        }
        Ok(Deadlines {
            keys: keys.iter().map(|key| key.unwrap_or(NEVER)).collect(),
            deadlines: deadlines.iter().map(|time| time.map_or(i64::MIN, |time| time.min(NEVER - 1))).collect(),
        })
    }

    fn by_calendar(&self, times: &ArrayRef) -> Result<Int64Array> {
        let limit = self.limit.to_scalar()?;
        if let Ok(deadlines) = add(times, &limit) {
            return integers(&deadlines);
        }
        let deadline = |(row, time): (usize, Option<i64>)| match add(&times.slice(row, 1), &limit) {
            Ok(deadline) => Ok(integers(&deadline)?.iter().next().flatten()),
            Err(_) => Ok(time.map(|time| self.at_clock_change(time, times.data_type()).unwrap_or(i64::MAX))),
        };
        integers(times)?.iter().enumerate().map(deadline).collect()
    }

    /// Arrow cannot add its way to a local time that is skipped or repeated. This takes the first instant at which the
    /// clocks show it or later, as a bucket's edge does. `None` if the deadline is later than every time.
    fn at_clock_change(&self, time: i64, kind: &DataType) -> Option<i64> {
        let (DataType::Timestamp(unit, Some(zone)), ScalarValue::IntervalMonthDayNano(Some(limit))) =
            (kind, &self.limit)
        else {
            return None;
        };
        let tick = match unit {
            TimeUnit::Second => SECOND,
            TimeUnit::Millisecond => 1_000_000,
            TimeUnit::Microsecond => 1_000,
            TimeUnit::Nanosecond => 1,
        };
        let (zone, time) = (zone.parse::<Tz>().ok()?, time.checked_mul(tick)?);
        let local = time.checked_add(Offsets::new(zone).at(time))?;
        let days = IntervalMonthDayNano { nanoseconds: 0, ..*limit };
        let local = TimestampNanosecondType::add_month_day_nano(local, days, "+00:00".parse().ok()?)?;
        let weeks = Buckets::aligned(zone, Width::Fixed(7 * DAY), local).ok()?;
        let instant = weeks.containing(local.checked_add(2 * DAY)?).start;
        Some(instant.checked_add(limit.nanoseconds)?.div_euclid(tick))
    }
}

impl Deadlines {
    pub fn borrowed(&self) -> Within<'_> {
        Within { keys: &self.keys, deadlines: &self.deadlines }
    }
}

/// In the same order, and as far apart.
fn integers(times: &ArrayRef) -> Result<Int64Array> {
    if let Some(unsigned) = times.as_primitive_opt::<UInt64Type>() {
        return Ok(unsigned.unary(|time| i64::MIN.wrapping_add_unsigned(time)));
    }
    Ok(cast(times, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}
