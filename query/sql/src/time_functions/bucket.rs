//! `time_bucket` and `date_bin`, which differ only in their default origin.

use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use datafusion::common::{Result, ScalarValue, exec_err, plan_err};
use datafusion::functions::datetime;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};
use markhive_types::time::{Buckets, DAY, Duration, FIRST_MONDAY, Width};

use super::zone::{Zone, apply};
use crate::errors::wrap;

const TIME_OF_DAY: DataType = DataType::Time64(TimeUnit::Nanosecond);

/// `(width, time [, origin])`: the start of the bucket that holds the time, on the clocks of the time's zone.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct BucketFunction {
    name: &'static str,
    /// The default origin of timestamps, unless the width is in months.
    first_day: i64,
    signature: Signature,
}

impl BucketFunction {
    /// Has the same edges as `--per`.
    pub fn time_bucket() -> Self {
        Self::new("time_bucket", FIRST_MONDAY)
    }

    pub fn date_bin() -> Self {
        Self::new("date_bin", 0)
    }

    fn new(name: &'static str, first_day: i64) -> Self {
        Self { name, first_day, signature: Signature::user_defined(Volatility::Immutable) }
    }

    /// The buckets that a call with these constants gives for times of this type.
    pub fn buckets(
        &self,
        width: &ScalarValue,
        origin: Option<&ScalarValue>,
        times: &DataType,
        zone: Zone,
    ) -> Result<Buckets> {
        let width = self.width(width, times)?;
        zone.buckets(width, self.origin(origin, width, times, zone)?)
    }

    fn width(&self, width: &ScalarValue, times: &DataType) -> Result<Width> {
        let name = self.name;
        let duration = match width {
            ScalarValue::Int64(Some(count)) => Duration::Count(*count),
            ScalarValue::IntervalMonthDayNano(Some(interval)) if times != &DataType::Int64 => {
                let rest =
                    i64::from(interval.days).checked_mul(DAY).and_then(|days| days.checked_add(interval.nanoseconds));
                match (interval.months, rest) {
                    (0, Some(rest)) => Duration::Nanoseconds(rest),
                    (months, Some(0)) => return Ok(Width::Months(months)),
                    _ => {
                        return exec_err!(
                            "the width of {name} must be whole months, or a fixed length under 292 years"
                        );
                    }
                }
            }
            ScalarValue::Utf8(Some(text)) => text.parse().map_err(wrap)?,
            _ => Duration::Nanoseconds(0),
        };
        match (duration, times) {
            (Duration::Count(width), DataType::Int64) | (Duration::Nanoseconds(width), DataType::Timestamp(..)) => {
                Ok(Width::Fixed(width))
            }
            (_, DataType::Int64) => exec_err!("the times are integers, so the width of {name} must be a whole number"),
            _ => exec_err!(
                "the times are timestamps, so the width of {name} needs a unit, as in '5m' or INTERVAL '1' DAY"
            ),
        }
    }

    /// An edge on the local clock. A time of day moves the default edges, as `--origin 12:00` does.
    fn origin(&self, origin: Option<&ScalarValue>, width: Width, times: &DataType, zone: Zone) -> Result<i64> {
        let default = if times == &DataType::Int64 || matches!(width, Width::Months(_)) { 0 } else { self.first_day };
        let Some(origin) = origin else { return Ok(default) };
        let is_time_of_day = match origin {
            ScalarValue::Utf8(Some(text)) => text.contains(':') && !text.contains('-'),
            _ => origin.data_type() == TIME_OF_DAY,
        };
        match origin.cast_to(if is_time_of_day && times != &DataType::Int64 { &TIME_OF_DAY } else { times })? {
            ScalarValue::Time64Nanosecond(Some(since_midnight)) => Ok(default.saturating_add(since_midnight)),
            ScalarValue::Int64(Some(time)) | ScalarValue::TimestampNanosecond(Some(time), _) => Ok(zone.local(time)),
            _ => exec_err!("the origin of {} must be a time", self.name),
        }
    }
}

impl ScalarUDFImpl for BucketFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        let usage = || plan_err!("write {}(width, time) or {0}(width, time, origin)", self.name);
        let ([width, times] | [width, times, _]) = types else { return usage() };
        let times = match times {
            DataType::Timestamp(_, zone) => DataType::Timestamp(TimeUnit::Nanosecond, zone.clone()),
            DataType::Time32(_) | DataType::Time64(_) => TIME_OF_DAY,
            _ if times.is_integer() || times.is_null() && width.is_integer() => DataType::Int64,
            DataType::Date32 | DataType::Date64 | DataType::Null => DataType::Timestamp(TimeUnit::Nanosecond, None),
            _ if times.is_string() => DataType::Timestamp(TimeUnit::Nanosecond, None),
            _ if times.is_floating() => {
                return plan_err!("these times are floats, so write floor(time / width) * width");
            }
            _ => return usage(),
        };
        let width = match width {
            _ if width.is_integer() => DataType::Int64,
            _ if width.is_string() && times != TIME_OF_DAY => DataType::Utf8,
            _ => DataType::Interval(IntervalUnit::MonthDayNano),
        };
        let origin = types.get(2).map(|origin| match origin {
            DataType::Time32(_) | DataType::Time64(_) => TIME_OF_DAY,
            _ if origin.is_string() && times != TIME_OF_DAY => DataType::Utf8,
            _ => times.clone(),
        });
        Ok([width, times].into_iter().chain(origin).collect())
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(self.coerce_types(types)?.swap_remove(1))
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        use ColumnarValue::Scalar;
        let (width, times, origin) = match args.args.as_slice() {
            [Scalar(width), times] => (width, times, None),
            [Scalar(width), times, Scalar(origin)] => (width, times, Some(origin)),
            _ => return exec_err!("the width and the origin of {} must be constants", self.name),
        };
        let kind = times.data_type();
        if width.is_null() || origin.is_some_and(ScalarValue::is_null) {
            return Ok(Scalar(ScalarValue::try_from(&kind)?));
        }
        let Some(zone) = Zone::of(&kind) else { return datetime::date_bin().invoke_with_args(args) };
        let width = self.width(width, &kind)?;
        let origin = self.origin(origin, width, &kind, zone)?;
        apply(times, |times| zone.bucket_starts(times, width, origin))
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> Result<SortProperties> {
        let constant = |input: &ExprProperties| input.sort_properties == SortProperties::Singleton;
        Ok(match inputs {
            // Buckets of a time of day wrap around midnight.
            [width, times, origin @ ..]
                if constant(width) && origin.iter().all(constant) && times.range.data_type() != TIME_OF_DAY =>
            {
                times.sort_properties
            }
            _ => SortProperties::Unordered,
        })
    }
}
