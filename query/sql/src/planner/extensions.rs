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

use crate::{row_patterns, uncertain};

/// DataFusion's physical planner, which also knows those nodes.
#[derive(Debug)]
pub struct Extensions;

#[async_trait]
impl QueryPlanner for Extensions {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Arc<dyn ExecutionPlan>> {
        let planners: Vec<Arc<dyn ExtensionPlanner + Send + Sync>> =
            vec![Arc::new(uncertain::Planner), Arc::new(row_patterns::Planner)];
        DefaultPhysicalPlanner::with_extension_planners(planners).create_physical_plan(plan, session).await
    }
}

/// The optimizer moves a filter that names no column, such as `random() < 0.1`, below any such node, where it would
/// drop the input's rows and not the result's. No filter passes a limit, so each node of such a query gets an idle one.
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
        LogicalPlan::Extension(_) => {
            LogicalPlanBuilder::from(node).limit(0, Some(isize::MAX as usize))?.build().map(Transformed::yes)
        }
        other => Ok(Transformed::no(other)),
    };
    plan.transform_up_with_subqueries(fence).data()
}
