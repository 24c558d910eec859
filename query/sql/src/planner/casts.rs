//! The conversions between types for which DataFusion's own would give a surprise.

use std::mem;
use std::sync::Arc;

use arrow::datatypes::DataType::{self, Date32, Int64, Interval, Timestamp, Utf8};
use arrow::datatypes::TimeUnit::Nanosecond;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::expr_rewriter::FunctionRewrite;
use datafusion::logical_expr::{Cast, Expr, ExprSchemable, LogicalPlan, Operator, ScalarUDF, TryCast, cast, lit};

use crate::time_functions::local_date;

#[derive(Debug)]
pub struct Casts {
    pub to_local_time: Arc<ScalarUDF>,
}

impl FunctionRewrite for Casts {
    fn name(&self) -> &'static str {
        "casts"
    }

    fn rewrite(&self, mut whole: Expr, schema: &DFSchema, _: &ConfigOptions) -> Result<Transformed<Expr>> {
        let changed = match &mut whole {
            Expr::Cast(Cast { expr, field }) | Expr::TryCast(TryCast { expr, field }) => {
                match (expr.get_type(schema), field.data_type()) {
                    (Ok(Timestamp(Nanosecond, _)), Date32) => return Ok(Transformed::yes(local_date(mem::take(expr)))),
                    // The cast alone would give UTC's clock.
                    (Ok(Timestamp(_, Some(zone))), Timestamp(_, None)) if &*zone != "UTC" => {
                        **expr = self.to_local_time.call(vec![mem::take(expr)]);
                        true
                    }
                    _ => false,
                }
            }
            Expr::BinaryExpr(pair) => match pair.op {
                Operator::Eq | Operator::NotEq => Operands::of([&mut *pair.left, &mut pair.right], schema).equate(),
                Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => {
                    Operands::of([&mut *pair.left, &mut pair.right], schema).order()
                }
                Operator::Minus => Operands::of([&mut *pair.left, &mut pair.right], schema).give_dates_a_zone(),
                _ => false,
            },
            Expr::Between(range) => Operands::of([&mut *range.expr, &mut range.low, &mut range.high], schema).order(),
            Expr::InList(among) => Operands::of(among.list.iter_mut().chain([&mut *among.expr]), schema).equate(),
            _ => false,
        };
        Ok(Transformed::new_transformed(whole, changed))
    }
}

/// Does for the keys of `USING` what [`Casts`] does for `=`.
pub fn equate_join_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    let equate = |mut node: LogicalPlan| {
        let mut changed = false;
        if let LogicalPlan::Join(join) = &mut node {
            for (left, right) in &mut join.on {
                let kinds = [left.get_type(join.left.schema())?, right.get_type(join.right.schema())?];
                changed |= Operands([left, right].into_iter().zip(kinds).collect()).equate();
            }
        }
        Ok(Transformed::new_transformed(node, changed))
    };
    plan.transform_up_with_subqueries(equate).data()
}

/// What one operator works on, with types. Each method says whether it changed any.
struct Operands<'a>(Vec<(&'a mut Expr, DataType)>);

impl<'a> Operands<'a> {
    fn of(operands: impl IntoIterator<Item = &'a mut Expr>, schema: &DFSchema) -> Self {
        Self(
            operands
                .into_iter()
                .filter_map(|operand| operand.get_type(schema).ok().map(|kind| (operand, kind)))
                .collect(),
        )
    }

    /// A column of text equals the integer that it spells. As a number, `bob` would fail and `07` would be `7`.
    fn equate(&mut self) -> bool {
        let has_text = self.0.iter().any(|(operand, kind)| *kind == Utf8 && operand.try_as_col().is_some());
        has_text && self.convert(&Int64, &Utf8) || self.give_dates_a_zone() || self.measure_intervals()
    }

    /// A date beyond what nanoseconds hold, such as 9999-12-31, is beyond every time.
    fn order(&mut self) -> bool {
        let Some(Timestamp(_, zone)) = self.zoned() else { return self.measure_intervals() };
        let mut changed = false;
        for (operand, kind) in &mut self.0 {
            let Some(extreme) = beyond_every_time(operand) else { continue };
            let extreme = ScalarValue::TimestampNanosecond(Some(extreme), zone.clone());
            (*kind, **operand, changed) = (extreme.data_type(), lit(extreme), true);
        }
        self.give_dates_a_zone() || changed
    }

    /// Intervals compare by their length. Compared field by field, one day would be longer than 100 hours.
    fn measure_intervals(&mut self) -> bool {
        let lengths = self.0.iter().all(|(_, kind)| matches!(kind, Interval(_) | DataType::Duration(_)));
        let (epoch, mut changed) = (|| lit(ScalarValue::TimestampNanosecond(Some(0), None)), false);
        for (operand, _) in self.0.iter_mut().filter(|(_, kind)| lengths && matches!(kind, Interval(_))) {
            (**operand, changed) = (epoch() + mem::take(*operand) - epoch(), true);
        }
        changed
    }

    /// A date beside a zoned timestamp is midnight in that zone.
    fn give_dates_a_zone(&mut self) -> bool {
        self.zoned().is_some_and(|zoned| self.convert(&Date32, &zoned))
    }

    fn zoned(&self) -> Option<DataType> {
        self.0.iter().map(|(_, kind)| kind).find(|kind| matches!(kind, Timestamp(Nanosecond, Some(_)))).cloned()
    }

    fn convert(&mut self, from: &DataType, to: &DataType) -> bool {
        let mut changed = false;
        for (operand, _) in self.0.iter_mut().filter(|(_, kind)| kind == from) {
            (**operand, changed) = (cast(mem::take(*operand), to.clone()), true);
        }
        changed
    }
}

/// The first or the last instant, if this is a date before or after all those that nanoseconds hold.
pub fn beyond_every_time(constant: &Expr) -> Option<i64> {
    match year_of(constant)? {
        ..1677 => Some(i64::MIN),
        2263.. => Some(i64::MAX),
        _ => None,
    }
}

/// The year of a constant that is written as a date or a time.
fn year_of(constant: &Expr) -> Option<u32> {
    match constant {
        Expr::Cast(Cast { expr, .. }) => year_of(expr),
        _ => constant.as_literal()?.try_as_str()??.split_once('-')?.0.parse().ok(),
    }
}
