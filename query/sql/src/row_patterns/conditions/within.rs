//! `WITHIN`: the latest time that a match may reach from each row.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::compute::kernels::numeric::add;
use arrow::datatypes::{DataType, Int64Type, TimeUnit};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::Expr;
use markhive_rows::Within;

use super::cells::Cells;
use super::durations::nanoseconds;
use super::implied_limit;
use crate::row_patterns::plan::Recognition;

/// Later than every time, but not as late as a row that has none.
const NO_DEADLINE: i64 = i64::MAX - 1;

pub struct TimeLimit {
    column: usize,
    limit: ScalarValue,
}

pub struct Deadlines {
    keys: ScalarBuffer<i64>,
    deadlines: ScalarBuffer<i64>,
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
            Some(length) => keys.unary(|key| key.saturating_add(length).min(NO_DEADLINE)),
            None => self.by_calendar(times)?,
        };
        Ok(Deadlines { keys: filled(&keys, i64::MAX), deadlines: filled(&deadlines, i64::MIN) })
    }

    fn by_calendar(&self, times: &ArrayRef) -> Result<Int64Array> {
        let limit = self.limit.to_scalar()?;
        if let Ok(deadlines) = add(times, &limit) {
            return integers(&deadlines);
        }
        let deadline = |row| match add(&times.slice(row, 1), &limit) {
            Ok(deadline) => Ok(integers(&deadline)?.iter().next().flatten()),
            Err(_) => Ok(times.is_valid(row).then_some(NO_DEADLINE)),
        };
        (0..times.len()).map(deadline).collect()
    }
}

impl Deadlines {
    pub fn borrowed(&self) -> Within<'_> {
        Within { keys: &self.keys, deadlines: &self.deadlines }
    }
}

fn integers(times: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(times, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

fn filled(values: &Int64Array, for_null: i64) -> ScalarBuffer<i64> {
    match values.null_count() {
        0 => values.values().clone(),
        _ => values.iter().map(|value| value.unwrap_or(for_null)).collect(),
    }
}
