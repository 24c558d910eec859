//! Rewrites a plan so that no node reads a view as if it had rows.
//!
//! From each view, a [`Continuous`] table is carried up the plan through filters, joins and projections, until its
//! variables are set to points, an aggregate integrates it, or something asks for its intervals.

mod aggregates;
mod buckets;
mod continuous;
mod intervals;
mod joins;
mod points;
mod polynomials;
mod refusals;

use std::cell::Cell;
use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::LogicalPlan;
use markhive_types::Context;

use crate::row_patterns::Coercion;
use continuous::Continuous;

pub fn solve(plan: LogicalPlan, coercion: &Coercion, context: &Context) -> Result<LogicalPlan> {
    Solver { coercion, context, names: Cell::new(0) }.finite(plan, None)
}

struct Solver<'a> {
    coercion: &'a Coercion,
    context: &'a Context,
    names: Cell<usize>,
}

enum Solved<'a> {
    Rows(LogicalPlan),
    Continuous(Continuous<'a>),
}

/// The columns that are read further up, or `None` for all.
type Used<'a> = Option<&'a HashSet<Column>>;

impl Solver<'_> {
    /// A name that no other column has.
    fn fresh(&self, name: &str) -> String {
        format!("{name}#{}", self.names.replace(self.names.get() + 1))
    }

    fn finite(&self, plan: LogicalPlan, used: Used) -> Result<LogicalPlan> {
        self.solve(plan, used)?.into_rows(used)
    }

    fn solve(&self, plan: LogicalPlan, used: Used) -> Result<Solved<'_>> {
        let plan = plan.map_subqueries(|subquery| self.finite(subquery, None).map(Transformed::yes))?.data;
        let own = used_by(&plan, used)?;
        let input = |input: &Arc<LogicalPlan>| self.solve(LogicalPlan::clone(input), own.as_ref());
        let rows = match &plan {
            LogicalPlan::TableScan(scan) => {
                return Ok(Continuous::of_view(scan, self)?.map_or(Solved::Rows(plan), Solved::Continuous));
            }
            LogicalPlan::Join(join) => return self.join(join),
            LogicalPlan::SubqueryAlias(alias) => match input(&alias.input)? {
                Solved::Continuous(table) => return Ok(Solved::Continuous(table.renamed(alias.schema.clone()))),
                Solved::Rows(rows) => rows,
            },
            LogicalPlan::Filter(filter) => match input(&filter.input)? {
                Solved::Continuous(table) => return table.filtered(vec![filter.predicate.clone()]),
                Solved::Rows(rows) => rows,
            },
            LogicalPlan::Projection(projection) => match input(&projection.input)? {
                Solved::Continuous(table) if !table.is_finite(own.as_ref()) => {
                    return table.projected(projection).map(Solved::Continuous);
                }
                solved => solved.into_rows(own.as_ref())?,
            },
            LogicalPlan::Aggregate(aggregate) => match input(&aggregate.input)? {
                Solved::Continuous(table) => return table.aggregated(aggregate, own.as_ref()).map(Solved::Rows),
                Solved::Rows(rows) => rows,
            },
            _ => {
                let solved = plan.map_children(|child| self.finite(child, own.as_ref()).map(Transformed::yes))?;
                return Ok(Solved::Rows(solved.data));
            }
        };
        Ok(Solved::Rows(with_inputs(plan, [rows])?))
    }
}

impl Solved<'_> {
    fn into_rows(self, used: Used) -> Result<LogicalPlan> {
        match self {
            Self::Rows(rows) => Ok(rows),
            Self::Continuous(table) => table.into_rows(used),
        }
    }
}

/// The new inputs must have the old ones' columns.
fn with_inputs(plan: LogicalPlan, inputs: impl IntoIterator<Item = LogicalPlan>) -> Result<LogicalPlan> {
    let mut inputs = inputs.into_iter();
    Ok(plan.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?.data)
}

/// The columns of its input that a node reads, or passes on to be read.
fn used_by(plan: &LogicalPlan, above: Used) -> Result<Option<HashSet<Column>>> {
    let mut used = match (plan, above) {
        (LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_), _) => HashSet::new(),
        (LogicalPlan::Window(_) | LogicalPlan::Filter(_) | LogicalPlan::Sort(_), Some(above)) => above.clone(),
        _ => return Ok(None),
    };
    let mut is_correlated = false;
    plan.apply_expressions(|expr| {
        used.extend(expr.column_refs().into_iter().cloned());
        is_correlated |= continuous::has_correlated_subquery(expr);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok((!is_correlated).then_some(used))
}
