//! The zone of an Arrow column of times, and the kernels that depend on it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, PrimitiveArray, TimestampNanosecondArray};
use arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Int64Type, TimeUnit, TimestampNanosecondType};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::ColumnarValue;
use markhive_types::time::{Buckets, Offsets, Tz, Width};

use crate::errors::wrap;

/// A named zone, or UTC shifted by a fixed offset such as `+05:30`.
#[derive(Clone, Copy)]
pub(super) struct Zone {
    named: Tz,
    shift: i64,
}

impl Zone {
    /// `None` unless the type is one that streams keep their times in.
    pub fn of(times: &DataType) -> Option<Self> {
        let shifted = |shift| Self { named: Tz::UTC, shift };
        match times {
            DataType::Int64 | DataType::Timestamp(TimeUnit::Nanosecond, None) => Some(shifted(0)),
            DataType::Timestamp(TimeUnit::Nanosecond, Some(name)) => match name.parse() {
                Ok(named) => Some(Self { named, shift: 0 }),
                Err(_) => Some(shifted(-string_to_timestamp_nanos(&format!("1970-01-01T00:00:00{name}")).ok()?)),
            },
            _ => None,
        }
    }

    /// What the clocks show at `time`.
    pub fn local(self, time: i64) -> i64 {
        time.saturating_add(Offsets::new(self.named).at(time) + self.shift)
    }

    /// Applies `read` to what the clocks show at each of the timestamps.
    pub fn read_clocks<T: ArrowPrimitiveType>(self, times: &ArrayRef, read: impl Fn(i64) -> T::Native) -> ArrayRef {
        let times = times.as_primitive::<TimestampNanosecondType>();
        if self.named == Tz::UTC {
            return Arc::new(times.unary::<_, T>(|time| read(time.saturating_add(self.shift))));
        }
        let mut offsets = Offsets::new(self.named);
        let values = times.values().iter().map(|&time| read(time.saturating_add(offsets.at(time))));
        Arc::new(PrimitiveArray::<T>::new(values.collect(), times.nulls().cloned()))
    }

    /// `origin` is an edge on the local clock.
    pub fn buckets(self, width: Width, origin: i64) -> Result<Buckets> {
        Buckets::aligned(self.named, width, origin.saturating_sub(self.shift)).map_err(wrap)
    }

    /// The start of each time's bucket.
    pub fn bucket_starts(self, times: &ArrayRef, width: Width, origin: i64) -> Result<ArrayRef> {
        let buckets = self.buckets(width, origin)?;
        let nulls = times.nulls().cloned();
        Ok(match times.as_primitive_opt::<Int64Type>() {
            Some(times) => Arc::new(Int64Array::new(buckets.starts(times.values()).into(), nulls)),
            None => {
                let starts = buckets.starts(times.as_primitive::<TimestampNanosecondType>().values());
                Arc::new(TimestampNanosecondArray::new(starts.into(), nulls).with_data_type(times.data_type().clone()))
            }
        })
    }
}

/// Applies an array kernel to a column or a constant.
pub(super) fn apply(
    value: &ColumnarValue,
    kernel: impl FnOnce(&ArrayRef) -> Result<ArrayRef>,
) -> Result<ColumnarValue> {
    Ok(match value {
        ColumnarValue::Array(array) => ColumnarValue::Array(kernel(array)?),
        ColumnarValue::Scalar(one) => {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&kernel(&one.to_array()?)?, 0)?)
        }
    })
}
