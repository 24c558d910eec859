//! Functions that cut time into buckets, or read the local clock. All buckets come from [`Buckets`].
//!
//! [`Buckets`]: markhive_types::time::Buckets

mod bucket;
mod calendar;
mod local_date;
mod zone;

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult};
use datafusion::logical_expr::{Expr, ScalarUDF};
use markhive_types::time::Buckets;

use bucket::BucketFunction;
use calendar::CalendarFunction;
pub(crate) use local_date::local_date;

/// To be registered over DataFusion's functions of the same names.
pub(crate) fn time_functions() -> Vec<ScalarUDF> {
    vec![
        CalendarFunction::date_trunc().into(),
        CalendarFunction::date_part().into(),
        BucketFunction::date_bin().into(),
        BucketFunction::time_bucket().into(),
    ]
}

/// Buckets within each of which a call is constant, if it is of one of these functions. `constants` are its arguments
/// other than the time.
pub(crate) fn buckets_of(function: &str, constants: &[ScalarValue], times: &DataType) -> Option<Result<Buckets>> {
    let zone = zone::Zone::of(times)?;
    match (function, constants) {
        ("date_trunc" | "date_part", [unit]) => calendar::buckets_of_unit(unit, zone),
        ("time_bucket", [width, origin @ ..]) => {
            Some(BucketFunction::time_bucket().buckets(width, origin.first(), times, zone))
        }
        ("date_bin", [width, origin @ ..]) => {
            Some(BucketFunction::date_bin().buckets(width, origin.first(), times, zone))
        }
        _ => None,
    }
}

/// Sends `EXTRACT` to our `date_part`. It must come before DataFusion's planners.
pub(crate) fn time_planner() -> Arc<dyn ExprPlanner> {
    Arc::new(ExtractPlanner)
}

#[derive(Debug)]
struct ExtractPlanner;

impl ExprPlanner for ExtractPlanner {
    fn plan_extract(&self, args: Vec<Expr>) -> Result<PlannerResult<Vec<Expr>>> {
        Ok(PlannerResult::Planned(ScalarUDF::from(CalendarFunction::date_part()).call(args)))
    }
}
