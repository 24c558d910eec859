//! Tells a stream's scan which rows no match can be near.
//!
//! Every match holds a row that passes each required variable's condition. The scan keeps all the true neighbours of such
//! rows, so whatever matches among the rows that it gives lies in truly consecutive ones. The gaps need no marks.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, ExprSchemable, LogicalPlan, Operator};
use markhive_engine::{Condition, Near};
use markhive_files::Shape;
use markhive_rows::{RowsPerMatch, Variable, required_variables};

use super::conditions::is_under_test;
use super::node::Node;
use super::plan::{Recognition, Slot, slot_name};
use crate::planner::has_subquery;
use crate::tables::{Table, condition};
use crate::text::stored_column;

/// Takes a plan as it was bound, before any filter has moved.
pub fn skip_far_rows(plan: LogicalPlan) -> Result<LogicalPlan> {
    let narrow = |plan: LogicalPlan| {
        let LogicalPlan::Extension(extension) = &plan else { return Ok(Transformed::no(plan)) };
        let Some(table) = extension.node.as_any().downcast_ref().and_then(narrowed_table) else {
            return Ok(Transformed::no(plan));
        };
        let source = provider_as_source(Arc::new(table));
        plan.transform_up(|mut plan| {
            if let LogicalPlan::TableScan(scan) = &mut plan {
                scan.source = source.clone();
            }
            Ok(Transformed::yes(plan))
        })
    };
    plan.transform_up_with_subqueries(narrow).data()
}

fn narrowed_table(Node { recognition, input, .. }: &Node) -> Option<Table> {
    let [order] = recognition.order_by.as_slice() else { return None };
    let (table, time) = stored_column(input, order.expr.try_as_col()?)?;
    let shape = table.source.events()?.shape();
    let keys = recognition.partition_by.iter().map(|key| place(key, input));
    let suits = table.access.use_indexes
        && recognition.rows != RowsPerMatch::AllWithUnmatched
        && order.asc
        && shape.time == Some(time)
        && keys.eq(shape.entity.map(Some))
        && keeps_neighbours(input, shape);
    if !suits {
        return None;
    }
    let required = required_variables(&recognition.pattern);
    let conditions = required.iter().filter_map(|variable| indexed_condition(recognition, variable, input, &table));
    let conditions: Vec<_> = conditions.collect();
    // A match's other rows are one fewer than its length, and one more row shows whether the partition ends there.
    let (before, after) = recognition.reach();
    let reach = recognition.pattern.longest().map(|rows| (rows.saturating_add(before), rows.saturating_add(after)));
    if conditions.is_empty() { None } else { table.near(Near { conditions, reach }) }
}

/// Where a column of the plan is in the table that it comes from unchanged.
fn place(column: &Expr, plan: &LogicalPlan) -> Option<usize> {
    Some(stored_column(plan, column.try_as_col()?)?.1)
}

/// Whether the plan gives one scan's rows, less only whole entities and the rows outside one range of time.
fn keeps_neighbours(plan: &LogicalPlan, shape: &Shape) -> bool {
    match plan {
        LogicalPlan::TableScan(_) => true,
        LogicalPlan::SubqueryAlias(alias) => keeps_neighbours(&alias.input, shape),
        LogicalPlan::Projection(projection) => keeps_neighbours(&projection.input, shape),
        LogicalPlan::Filter(filter) => {
            split_conjunction(&filter.predicate).into_iter().all(|test| keeps_stretches(test, &filter.input, shape))
                && keeps_neighbours(&filter.input, shape)
        }
        _ => false,
    }
}

fn keeps_stretches(test: &Expr, input: &LogicalPlan, shape: &Shape) -> bool {
    let is = |key: Option<usize>, expr: &Expr| key.is_some() && place(expr, input) == key;
    let is_text = |expr: &Expr| expr.get_type(input.schema()).is_ok_and(|kind| kind.is_string());
    let is_integer = |expr: &Expr| expr.get_type(input.schema()).is_ok_and(|kind| kind.is_integer());
    // Numbers that are compared as text are not in order.
    let bounds = |time: &Expr, bound: &Expr| {
        is(shape.time, time) && !bound.any_column_refs() && !(is_integer(time) && is_text(bound))
    };
    match test {
        _ if test.is_volatile() || has_subquery(test) => false,
        _ if test.column_refs().into_iter().all(|column| is(shape.entity, &Expr::Column(column.clone()))) => true,
        Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq,
            right,
        }) => bounds(left, right) || bounds(right, left),
        Expr::Between(Between { expr, negated: false, low, high }) => bounds(expr, low) && bounds(expr, high),
        _ => false,
    }
}

/// What the indexes can tell of the rows that pass a variable's condition.
fn indexed_condition(
    recognition: &Recognition,
    variable: Variable,
    input: &LogicalPlan,
    table: &Table,
) -> Option<Condition> {
    let stored = |slot: &Column| {
        let (_, slot) = (0..).zip(&recognition.condition_slots).find(|&(index, _)| slot.name == slot_name(index))?;
        let Slot::Value { pointer, argument } = slot else { return None };
        let place = place(argument, input).filter(|_| is_under_test(pointer, variable) && pointer.physical == 0)?;
        Some(Expr::Column(Column::new_unqualified(table.schema.field(place).name())))
    };
    // Any other slot becomes a null, of which the indexes can say nothing.
    let over_table = recognition.conditions[usize::from(variable)].clone()?.transform_up(|expr| {
        Ok(match expr.try_as_col() {
            Some(slot) => Transformed::yes(stored(slot).unwrap_or_default()),
            None => Transformed::no(expr),
        })
    });
    Some(condition(&over_table.ok()?.data, &table.schema)).filter(|condition| *condition != Condition::Anything)
}
