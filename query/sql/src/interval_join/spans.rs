//! The bounds of a batch's rows, as integers that compare as SQL compares the values.

use arrow::array::{Array, AsArray, Int64Array, RecordBatch};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type, UInt64Type};
use datafusion::common::Result;
use datafusion::common::float_semantics::normalize_floats;
use datafusion::physical_expr::PhysicalExprRef;

use super::condition::Side;

pub(super) struct Spans {
    pub lows: ScalarBuffer<i64>,
    pub highs: ScalarBuffer<i64>,
    nulls: Option<NullBuffer>,
}

impl Spans {
    pub fn of(side: &Side, batch: &RecordBatch) -> Result<Self> {
        let lows = ordinals(&side.low, batch)?;
        let highs = if side.high.eq(&side.low) { lows.clone() } else { ordinals(&side.high, batch)? };
        let nulls = NullBuffer::union(lows.nulls(), highs.nulls());
        Ok(Self { lows: lows.values().clone(), highs: highs.values().clone(), nulls })
    }

    pub fn is_known(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }
}

pub(super) fn has_ordinals(kind: &DataType) -> bool {
    use DataType::{Date32, Date64, Duration, Time64, Timestamp};
    kind.is_integer() || kind.is_floating() || matches!(kind, Timestamp(..) | Date32 | Date64 | Time64(_) | Duration(_))
}

fn ordinals(value: &PhysicalExprRef, batch: &RecordBatch) -> Result<Int64Array> {
    let values = value.evaluate(batch)?.into_array(batch.num_rows())?;
    Ok(match values.data_type() {
        DataType::UInt64 => values.as_primitive::<UInt64Type>().unary(|value| value as i64 ^ i64::MIN),
        kind if kind.is_floating() => {
            normalize_floats(&cast(&values, &DataType::Float64)?).as_primitive::<Float64Type>().unary(|value| {
                // The bits of negative floats run backwards.
                let bits = value.to_bits() as i64;
                if bits < 0 { bits ^ i64::MAX } else { bits }
            })
        }
        _ => cast(&values, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    })
}
