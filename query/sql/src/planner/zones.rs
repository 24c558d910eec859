//! Keeps a timestamp's meaning where it gains or loses its zone.

use std::mem;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::datatypes::DataType::{Date32, Timestamp};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{self as logical, Cast, ExprSchemable, ScalarUDF, TryCast};
use datafusion::sql::sqlparser::ast::{DataType, Expr, Query, TimezoneInfo, Value, visit_expressions_mut};

use crate::tables::UTC;

/// Where DataFusion would use UTC's clock, uses the local one. It holds the function `to_local_time`.
#[derive(Debug)]
pub struct LocalCasts(pub Arc<ScalarUDF>);

impl LocalCasts {
    /// `CAST(time AS TIMESTAMP)` gives the local time.
    fn drop_zone(&self, time: &mut logical::Expr, schema: &DFSchema) -> bool {
        let is_zoned = matches!(time.get_type(schema), Ok(Timestamp(_, Some(zone))) if &*zone != UTC);
        if is_zoned {
            *time = self.0.call(vec![mem::take(time)]);
        }
        is_zoned
    }
}

/// A date that is compared with a zoned timestamp is midnight in that zone.
fn give_dates_a_zone(operands: Vec<&mut logical::Expr>, schema: &DFSchema) -> bool {
    let kinds: Vec<_> = operands.iter().map(|operand| operand.get_type(schema).ok()).collect();
    let Some(zoned) = kinds.iter().flatten().find(|kind| matches!(kind, Timestamp(_, Some(_)))) else { return false };
    for (date, _) in operands.into_iter().zip(&kinds).filter(|(_, kind)| **kind == Some(Date32)) {
        *date = logical::cast(mem::take(date), zoned.clone());
    }
    kinds.contains(&Some(Date32))
}

impl FunctionRewrite for LocalCasts {
    fn name(&self) -> &'static str {
        "local_casts"
    }

    fn rewrite(
        &self,
        mut whole: logical::Expr,
        schema: &DFSchema,
        _: &ConfigOptions,
    ) -> Result<Transformed<logical::Expr>> {
        use logical::Expr as E;
        let changed = match &mut whole {
            E::Cast(Cast { expr, field }) | E::TryCast(TryCast { expr, field }) => {
                matches!(field.data_type(), Timestamp(_, None)) && self.drop_zone(expr, schema)
            }
            E::BinaryExpr(pair) if !pair.op.is_logic_operator() => {
                give_dates_a_zone(vec![&mut pair.left, &mut pair.right], schema)
            }
            E::Between(range) => give_dates_a_zone(vec![&mut range.expr, &mut range.low, &mut range.high], schema),
            E::InList(among) => give_dates_a_zone(among.list.iter_mut().chain([&mut *among.expr]).collect(), schema),
            _ => false,
        };
        Ok(Transformed::new_transformed(whole, changed))
    }
}

/// Makes each timestamp constant that has an offset a zoned one. DataFusion would take its UTC time for a local one.
pub fn keep_offsets(query: &mut Query) {
    let ControlFlow::<std::convert::Infallible>::Continue(()) = visit_expressions_mut(query, |expr| {
        let typed = match expr {
            Expr::TypedString(typed) => Some((&mut typed.data_type, &typed.value.value)),
            Expr::Cast { data_type, expr, .. } => match &**expr {
                Expr::Value(value) => Some((data_type, &value.value)),
                _ => None,
            },
            _ => None,
        };
        if let Some((DataType::Timestamp(_, zone @ TimezoneInfo::None), Value::SingleQuotedString(text))) = typed
            && has_offset(text)
        {
            *zone = TimezoneInfo::Tz;
        }
        ControlFlow::Continue(())
    });
}

/// Whether anything but more of the time follows the hour.
fn has_offset(timestamp: &str) -> bool {
    let time = timestamp.trim().split_once(':').map_or("", |(_, rest)| rest);
    time.contains(|letter: char| !letter.is_ascii_digit() && !matches!(letter, ':' | '.'))
}
