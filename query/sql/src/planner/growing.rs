//! Holds to the memory budget the functions whose arguments say how large their results are. DataFusion counts no memory
//! inside a function, so `range(1e10)` would end the process.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array};
use arrow::compute::cast;
use arrow::compute::kernels::length::length;
use arrow::datatypes::{DataType, FieldRef, Float64Type, IntervalMonthDayNanoType};
use datafusion::common::{Result, resources_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

const DAY: f64 = 86_400e9;
const ELEMENT_BYTES: f64 = 8.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Growth {
    /// The first argument, as many times as the second says.
    Repeated,
    /// As long as the second argument says, and filled with the third.
    Padded,
    Range,
    /// The first argument, with the third in place of each occurrence of the second.
    Replaced,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Bounded {
    function: Arc<ScalarUDF>,
    growth: Growth,
    most_bytes: usize,
}

/// Any other function stays as it is.
pub fn bounded(function: Arc<ScalarUDF>, most_bytes: usize) -> Arc<ScalarUDF> {
    let growth = match function.name() {
        "repeat" | "array_repeat" => Growth::Repeated,
        "lpad" | "rpad" | "array_resize" => Growth::Padded,
        "range" | "generate_series" => Growth::Range,
        "replace" => Growth::Replaced,
        _ => return function,
    };
    Arc::new(Bounded { function, growth, most_bytes }.into())
}

impl ScalarUDFImpl for Bounded {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn aliases(&self) -> &[String] {
        self.function.aliases()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.function.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arguments = call.args.iter().map(|value| match value {
            ColumnarValue::Array(array) => Ok(array.clone()),
            ColumnarValue::Scalar(scalar) => scalar.to_array(),
        });
        if self.growth.bytes(&arguments.collect::<Result<Vec<_>>>()?)? > self.most_bytes as f64 {
            return resources_err!("the result of {} is too large", self.name());
        }
        self.function.invoke_with_args(call)
    }
}

/// A number for each row, or one for all. A null counts as 0.
struct Numbers(Float64Array);

impl Numbers {
    /// Times and intervals are in nanoseconds.
    fn of(array: &ArrayRef) -> Result<Self> {
        let scaled = |unit: f64| -> Result<_> {
            let numbers = cast(&cast(array, &DataType::Int64)?, &DataType::Float64)?;
            Ok(numbers.as_primitive::<Float64Type>().unary(|number| number * unit))
        };
        Ok(Self(match array.as_primitive_opt::<IntervalMonthDayNanoType>() {
            Some(steps) => {
                steps.unary(|it| (f64::from(it.months) * 28.0 + f64::from(it.days)) * DAY + it.nanoseconds as f64)
            }
            None if *array.data_type() == DataType::Date32 => scaled(DAY)?,
            None => scaled(1.0)?,
        }))
    }

    fn sizes(array: &ArrayRef) -> Result<Self> {
        if array.data_type().is_string() {
            return Self::of(&length(array)?);
        }
        Ok(Self::constant(array.to_data().get_slice_memory_size()? as f64 / array.len().max(1) as f64))
    }

    fn constant(number: f64) -> Self {
        Self(vec![number].into())
    }

    fn at(&self, row: usize) -> f64 {
        let row = row.min(self.0.len() - 1);
        if self.0.is_null(row) { 0.0 } else { self.0.value(row) }
    }
}

impl Growth {
    /// About how large the result is.
    fn bytes(self, arguments: &[ArrayRef]) -> Result<f64> {
        if arguments.iter().any(|array| array.is_empty()) {
            return Ok(0.0);
        }
        let rows = 0..arguments.iter().map(Array::len).max().unwrap_or(0);
        let (counts, sizes) = match (self, arguments) {
            (Self::Repeated, [item, count]) => (Numbers::of(count)?, Numbers::sizes(item)?),
            (Self::Padded, [text, count, ..]) if text.data_type().is_string() => {
                (Numbers::of(count)?, Numbers::constant(1.0))
            }
            (Self::Padded, [_, count, item]) => (Numbers::of(count)?, Numbers::sizes(item)?),
            (Self::Padded, [_, count]) | (Self::Range, [count]) => {
                (Numbers::of(count)?, Numbers::constant(ELEMENT_BYTES))
            }
            (Self::Range, [start, end, step @ ..]) => {
                let (start, end) = (Numbers::of(start)?, Numbers::of(end)?);
                let step = step.first().map_or(Ok(Numbers::constant(1.0)), Numbers::of)?;
                // The function itself refuses a step of 0.
                let count = |row| if step.at(row) == 0.0 { 0.0 } else { (end.at(row) - start.at(row)) / step.at(row) };
                let is_known = |&row: &usize| arguments.iter().all(|array| array.is_valid(row.min(array.len() - 1)));
                return Ok(rows.filter(is_known).map(|row| count(row).max(0.0) * ELEMENT_BYTES).sum());
            }
            (Self::Replaced, [text, old, new]) => return growth_by_replacing(text, old, new),
            _ => return Ok(0.0),
        };
        Ok(rows.map(|row| counts.at(row).max(0.0) * sizes.at(row)).sum())
    }
}

/// Only a text that grows is searched.
fn growth_by_replacing(text: &ArrayRef, old: &ArrayRef, new: &ArrayRef) -> Result<f64> {
    let [text, old, new] = [text, old, new].map(|array| cast(array, &DataType::Utf8View));
    let all = [text?, old?, new?];
    let growth = |row: usize| {
        let [text, old, new] = all.each_ref().map(|array| {
            let row = row.min(array.len() - 1);
            if array.is_null(row) { "" } else { array.as_string_view().value(row) }
        });
        if new.len() > old.len() { text.matches(old).count() as f64 * (new.len() - old.len()) as f64 } else { 0.0 }
    };
    Ok((0..all.iter().map(Array::len).max().unwrap_or(0)).map(growth).sum())
}
