//! What markhive's own logical nodes need of the planner.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion};
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};

use crate::{row_patterns, uncertain, views};

/// DataFusion's physical planner, which also knows those nodes.
#[derive(Debug)]
pub struct Extensions;

#[async_trait]
impl QueryPlanner for Extensions {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let planners: Vec<Arc<dyn ExtensionPlanner + Send + Sync>> = vec![
            Arc::new(uncertain::Planner),
            Arc::new(row_patterns::Planner),
            Arc::new(views::Planner),
            Arc::new(super::keyless::Planner),
        ];
        DefaultPhysicalPlanner::with_extension_planners(planners).create_physical_plan(plan, session).await
    }
}

/// The optimizer moves a filter that names no column, such as `random() < 0.1`, below any such node, where it would
/// drop the input's rows and not the result's. No filter passes a limit, so this gives the node an idle one.
pub fn fenced(node: LogicalPlan) -> Result<LogicalPlan> {
    LogicalPlanBuilder::from(node).limit(0, Some(isize::MAX as usize))?.build()
}

/// Fences every such node of a query that has a volatile filter. One that gives no rows for none is safe from the rest.
pub fn fence_off_volatile_filters(plan: LogicalPlan) -> Result<LogicalPlan> {
    let go_on = |is_found| Ok(if is_found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    let search = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::Filter(_) | LogicalPlan::Join(_) => node.apply_expressions(|expr| go_on(expr.is_volatile())),
        _ => go_on(false),
    })?;
    if search != TreeNodeRecursion::Stop {
        return Ok(plan);
    }
    let fence = |node| match node {
        LogicalPlan::Extension(_) => fenced(node).map(Transformed::yes),
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up_with_subqueries(fence).data()
}

/// Gives a node the traits that DataFusion asks for, from its `identity` and its `name`.
macro_rules! compare_by_identity {
    ($node:ty) => {
        impl std::fmt::Debug for $node {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(datafusion::logical_expr::UserDefinedLogicalNodeCore::name(self))
            }
        }

        impl PartialEq for $node {
            fn eq(&self, other: &Self) -> bool {
                self.identity() == other.identity()
            }
        }

        impl Eq for $node {}

        impl PartialOrd for $node {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                self.identity().partial_cmp(&other.identity())
            }
        }

        impl std::hash::Hash for $node {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::hash::Hash::hash(&self.identity(), state);
            }
        }
    };
}

pub(crate) use compare_by_identity;
