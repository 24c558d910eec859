//! The limit on a match's length in time.

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, SortExpr};
use datafusion::sql::sqlparser::ast::Spanned;
use markhive_types::Error;

use super::planning::Planning;
use crate::row_patterns::coercion::Coercion;

/// Gives a literal that can be added to `key`, which is the first that orders `input`.
pub fn bind(
    planning: &mut Planning,
    key: Option<&SortExpr>,
    input: &DFSchema,
    coercion: &Coercion,
) -> Result<Option<Expr>> {
    let Some(written) = &planning.clause.within else { return Ok(None) };
    let limit = planning.key(written, input)?;
    let limit = if limit.any_column_refs() { limit } else { coercion.fold(limit)? };
    let rising = key.filter(|key| key.asc).map(|key| key.expr.get_type(input)).transpose()?;
    check(rising, limit.as_literal()).map_err(|error| planning.fault(error, written.span().start))?;
    Ok(Some(limit))
}

fn check(key: Option<DataType>, limit: Option<&ScalarValue>) -> Result<(), Error> {
    let (is_valid, example) = match key {
        Some(DataType::Timestamp(..) | DataType::Date32 | DataType::Date64) => {
            let is_valid = matches!(limit, Some(ScalarValue::IntervalMonthDayNano(Some(span)))
                if span.months >= 0 && span.days >= 0 && span.nanoseconds >= 0);
            (is_valid, "an interval that is constant and not negative, as in WITHIN INTERVAL '1' HOUR")
        }
        Some(kind) if kind.is_integer() => {
            (matches!(limit, Some(ScalarValue::Int64(Some(0..)))), "an integer that is constant and not negative")
        }
        _ => {
            return Err(Error::invalid("WITHIN needs rows in rising order of time")
                .fix("begin ORDER BY with a timestamp, a date or an integer, ascending"));
        }
    };
    if is_valid {
        Ok(())
    } else {
        Err(Error::invalid("this cannot be the limit of WITHIN").fix(format!("give {example}")))
    }
}
