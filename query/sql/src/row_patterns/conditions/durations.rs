//! Intervals of a fixed length as counts of nanoseconds, which need no calendar.

use arrow::datatypes::TimeUnit::Nanosecond;
use arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator, lit};
use markhive_types::time::DAY;

/// What an interval adds to any value of this type, if that is always the same.
pub fn nanoseconds(interval: &ScalarValue, beside: &DataType) -> Option<i64> {
    let ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano { months: 0, days, nanoseconds })) = interval
    else {
        return None;
    };
    let has_even_days = match beside {
        DataType::Timestamp(Nanosecond, zone) => matches!(zone.as_deref(), None | Some("UTC" | "+00:00")),
        DataType::Duration(Nanosecond) => true,
        _ => return None,
    };
    i64::from(*days).checked_mul(DAY)?.checked_add(*nanoseconds).filter(|_| *days == 0 || has_even_days)
}

/// Rewrites `time + interval` and `time - interval`.
pub fn fix(condition: Expr, schema: &DFSchema) -> Result<Expr> {
    let rewrite = |mut expr: Expr| {
        let is_changed = match &mut expr {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus | Operator::Minus, right }) => {
                left.as_literal().is_none() && fix_interval(right, left, schema)
            }
            _ => false,
        };
        Ok(Transformed::new_transformed(expr, is_changed))
    };
    condition.transform_up(rewrite).data()
}

fn fix_interval(interval: &mut Expr, beside: &Expr, schema: &DFSchema) -> bool {
    let length = interval.as_literal().and_then(|interval| nanoseconds(interval, &beside.get_type(schema).ok()?));
    length.map(|length| *interval = lit(ScalarValue::DurationNanosecond(Some(length)))).is_some()
}
