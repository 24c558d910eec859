//! Gives a lookup the physical rules only if it has a row pattern whose input may need sorting or dealing out.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNode;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;

use crate::row_patterns::RowPatternExec;
use crate::run::runs_on_caller;

pub fn needs_arranging(plan: &Arc<dyn ExecutionPlan>) -> Result<bool> {
    Ok(!runs_on_caller(plan.as_ref()) && plan.exists(|node| Ok(node.is::<RowPatternExec>()))?)
}

#[derive(Debug)]
pub struct ArrangingRule(pub Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>);

impl PhysicalOptimizerRule for ArrangingRule {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        if !needs_arranging(&plan)? {
            return Ok(plan);
        }
        self.0.iter().try_fold(plan, |plan, rule| rule.optimize(plan, config))
    }

    fn name(&self) -> &'static str {
        "arranging"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
