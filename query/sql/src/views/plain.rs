//! Plans that only solve views, for which trying all of the optimiser's rules would take longer than the algebra.

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, LogicalPlan};

use super::node::Node;
use super::sources::is_groups;
use crate::planner::has_subquery;

/// Whether steps on one view's groups are merged, filtered and sorted at most. All of that is in one partition, and so
/// is right without the physical rules.
pub fn is_plain(plan: &LogicalPlan) -> Result<bool> {
    let needs_more = plan.exists(|node| {
        Ok(match node {
            LogicalPlan::Projection(projection) => projection.expr.iter().any(has_subquery),
            LogicalPlan::Filter(filter) => has_subquery(&filter.predicate),
            LogicalPlan::Sort(sort) => sort.expr.iter().any(|key| has_subquery(&key.expr)),
            LogicalPlan::Aggregate(aggregate) => {
                !aggregate.group_expr.iter().all(is_plain_key) || !aggregate.aggr_expr.iter().all(is_plain_call)
            }
            LogicalPlan::SubqueryAlias(_) => false,
            LogicalPlan::Extension(extension) => !extension.node.as_any().is::<Node>(),
            LogicalPlan::TableScan(scan) => !is_groups(scan),
            _ => true,
        })
    })?;
    Ok(!needs_more)
}

fn is_plain_key(key: &Expr) -> bool {
    !matches!(key, Expr::GroupingSet(_)) && !has_subquery(key)
}

fn is_plain_call(call: &Expr) -> bool {
    match call {
        Expr::Alias(alias) => is_plain_call(&alias.expr),
        Expr::AggregateFunction(own) => {
            let is_simple = !own.params.distinct && own.params.order_by.is_empty() && !has_subquery(call);
            is_simple && matches!(own.func.name(), "sum" | "avg" | "min" | "max" | "count")
        }
        _ => false,
    }
}
