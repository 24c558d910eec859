//! `date_trunc` and `date_part`: our kernels for the common cases, and DataFusion's functions for the rest.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{DatePart, date_part};
use arrow::datatypes::{DataType, Date32Type, FieldRef, Int32Type};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::datetime;
use datafusion::logical_expr::preimage::PreimageResult;
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::sort_properties::{ExprProperties, SortProperties};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use markhive_types::time::{Buckets, DAY, FIRST_MONDAY, SECOND, Width};

use super::zone::{Zone, apply};

const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

/// A function of a unit's name and a time.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct CalendarFunction {
    general: Arc<ScalarUDF>,
    truncates: bool,
}

impl CalendarFunction {
    pub fn date_trunc() -> Self {
        Self { general: datetime::date_trunc(), truncates: true }
    }

    pub fn date_part() -> Self {
        Self { general: datetime::date_part(), truncates: false }
    }
}

fn unit_named(name: &ScalarValue) -> Option<DatePart> {
    name.try_as_str()??.parse().ok()
}

fn fixed_width(unit: DatePart) -> Option<Width> {
    Some(Width::Fixed(match unit {
        DatePart::Second => SECOND,
        DatePart::Minute => MINUTE,
        DatePart::Hour => HOUR,
        DatePart::Day => DAY,
        DatePart::Week => 7 * DAY,
        _ => return None,
    }))
}

/// Buckets within each of which `date_trunc` and `date_part` of this unit are constant.
pub(super) fn buckets_of_unit(name: &ScalarValue, zone: Zone) -> Option<Result<Buckets>> {
    Some(match unit_named(name)? {
        DatePart::DayOfWeekSunday0 | DatePart::DayOfWeekMonday0 | DatePart::DayOfYear => {
            zone.buckets(Width::Fixed(DAY), 0)
        }
        DatePart::Month | DatePart::Quarter | DatePart::Year => zone.buckets(Width::Months(1), 0),
        unit => zone.buckets(fixed_width(unit)?, FIRST_MONDAY),
    })
}

fn extract(unit: DatePart, times: &ArrayRef, zone: Zone) -> Result<ArrayRef> {
    Ok(match unit {
        DatePart::Second => zone.read_clocks::<Int32Type>(times, |local| (local.rem_euclid(MINUTE) / SECOND) as i32),
        DatePart::Minute => zone.read_clocks::<Int32Type>(times, |local| (local.rem_euclid(HOUR) / MINUTE) as i32),
        DatePart::Hour => zone.read_clocks::<Int32Type>(times, |local| (local.rem_euclid(DAY) / HOUR) as i32),
        // 1970 began on a Thursday.
        DatePart::DayOfWeekSunday0 => {
            zone.read_clocks::<Int32Type>(times, |local| (local.div_euclid(DAY) as i32 + 4).rem_euclid(7))
        }
        _ => date_part(&zone.read_clocks::<Date32Type>(times, |local| local.div_euclid(DAY) as i32), unit)?,
    })
}

impl ScalarUDFImpl for CalendarFunction {
    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if let [ColumnarValue::Scalar(name), times] = args.args.as_slice()
            && let (Some(unit), Some(zone)) = (unit_named(name), Zone::of(&times.data_type()))
        {
            if self.truncates {
                if let Some(width) = fixed_width(unit) {
                    return apply(times, |times| zone.bucket_starts(times, width, FIRST_MONDAY));
                }
            } else if !matches!(unit, DatePart::Millisecond | DatePart::Microsecond | DatePart::Nanosecond) {
                return apply(times, |times| extract(unit, times, zone));
            }
        }
        self.general.invoke_with_args(args)
    }

    fn output_ordering(&self, inputs: &[ExprProperties]) -> Result<SortProperties> {
        match inputs {
            // Our buckets tile the time line, so their starts keep order even where the clocks go back.
            [name, times]
                if self.truncates
                    && name.sort_properties == SortProperties::Singleton
                    && unit_named(name.range.lower()).and_then(fixed_width).is_some()
                    && Zone::of(&times.range.data_type()).is_some() =>
            {
                Ok(times.sort_properties)
            }
            _ => self.general.output_ordering(inputs),
        }
    }

    fn name(&self) -> &str {
        self.general.name()
    }

    fn aliases(&self) -> &[String] {
        self.general.aliases()
    }

    fn signature(&self) -> &Signature {
        self.general.signature()
    }

    fn return_type(&self, arg_types: &[DataType]) -> Result<DataType> {
        self.general.return_type(arg_types)
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        self.general.return_field_from_args(args)
    }

    fn preimage(&self, args: &[Expr], result: &Expr, info: &SimplifyContext) -> Result<PreimageResult> {
        self.general.preimage(args, result, info)
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.general.documentation()
    }
}
