//! Hides a subquery's keys from the query around it.
//!
//! DataFusion 56 takes the key of a grouped subquery to determine every column of a grouping over a join with it. It then
//! drops sort keys, grouping keys, `DISTINCT` and whole joins that the answer needs.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::{DFSchemaRef, FunctionalDependencies, Result};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNode, UserDefinedLogicalNodeCore};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use datafusion::sql::sqlparser::ast::TableFactor;

use super::compare_by_identity;

/// It must be the last relation planner.
#[derive(Debug, Default)]
pub struct Subqueries {
    /// Set while a relation is being handed back to DataFusion, which first offers it here again.
    is_handing_back: AtomicBool,
}

impl RelationPlanner for Subqueries {
    fn plan_relation(&self, relation: TableFactor, sql: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        let may_have_keys = matches!(relation, TableFactor::Derived { .. } | TableFactor::Table { args: None, .. });
        if !may_have_keys || self.is_handing_back.fetch_not(Ordering::Relaxed) {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        }
        let mut plan = sql.plan(relation)?;
        if !plan.schema().functional_dependencies().is_empty() {
            plan = LogicalPlan::Extension(Extension { node: Arc::new(Keyless::over(plan)?) });
        }
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}

/// Its input's rows. Filters, projections and limits pass through it, and it leaves nothing in the physical plan.
struct Keyless {
    input: LogicalPlan,
    schema: DFSchemaRef,
}

impl Keyless {
    fn over(input: LogicalPlan) -> Result<Self> {
        let schema = input.schema().as_ref().clone().with_functional_dependencies(FunctionalDependencies::empty())?;
        Ok(Self { input, schema: schema.into() })
    }

    fn identity(&self) -> &LogicalPlan {
        &self.input
    }
}

compare_by_identity!(Keyless);

impl UserDefinedLogicalNodeCore for Keyless {
    fn name(&self) -> &str {
        "Keyless"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        HashSet::default()
    }

    fn necessary_children_exprs(&self, columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        Some(vec![columns.to_vec()])
    }

    fn supports_limit_pushdown(&self) -> bool {
        true
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }

    fn with_exprs_and_inputs(&self, _: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        Self::over(inputs.swap_remove(0))
    }
}

pub struct Planner;

#[async_trait]
impl ExtensionPlanner for Planner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        Ok(node.as_any().is::<Keyless>().then(|| inputs[0].clone()))
    }
}
