//! Columns and values in the three forms that the interpreter knows.

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Value<'a> {
    Null,
    /// Also a boolean as 0 or 1, and a date, time or duration in its own unit.
    Integer(i64),
    Float(f64),
    Text(&'a str),
}

impl From<bool> for Value<'_> {
    #[inline]
    fn from(flag: bool) -> Self {
        Self::Integer(flag.into())
    }
}

enum Values {
    Integers(ScalarBuffer<i64>),
    Floats(ScalarBuffer<f64>),
    Texts(StringArray),
}

pub struct Lane {
    values: Values,
    nulls: Option<NullBuffer>,
}

impl Lane {
    /// The type in which values of `kind` are held, with no loss and in the same order.
    pub fn form(kind: &DataType) -> Option<DataType> {
        use DataType::*;
        match kind {
            Boolean | Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Some(Int64),
            Date32 | Time64(_) | Timestamp(..) | Duration(_) => Some(Int64),
            Float32 | Float64 => Some(Float64),
            Utf8 | LargeUtf8 | Utf8View => Some(Utf8),
            Dictionary(_, values) if values.is_string() => Some(Utf8),
            _ => None,
        }
    }

    pub fn new(array: &ArrayRef) -> Option<Self> {
        let array = cast(array, &Self::form(array.data_type())?).ok()?;
        let values = match array.data_type() {
            DataType::Int64 => Values::Integers(array.as_primitive::<Int64Type>().values().clone()),
            DataType::Float64 => Values::Floats(array.as_primitive::<Float64Type>().values().clone()),
            _ => Values::Texts(array.as_string().clone()),
        };
        Some(Self { values, nulls: array.nulls().filter(|nulls| nulls.null_count() > 0).cloned() })
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'_> {
        match &self.values {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Value::Null,
            Values::Integers(values) => Value::Integer(values[row]),
            Values::Floats(values) => Value::Float(values[row]),
            Values::Texts(values) => Value::Text(values.value(row)),
        }
    }
}
