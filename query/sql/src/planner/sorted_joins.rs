//! Turns hash joins, which cannot spill, into sorted ones, which can.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};

/// It acts unless hash joins are preferred. DataFusion itself heeds that option only with several partitions.
#[derive(Debug)]
pub struct SortedJoinRule;

impl PhysicalOptimizerRule for SortedJoinRule {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        if config.optimizer.prefer_hash_join {
            return Ok(plan);
        }
        let replace = |node: Arc<dyn ExecutionPlan>| {
            // Only a hash join knows what NOT IN makes of nulls.
            let is_plain = |join: &&HashJoinExec| !join.null_aware && !join.contains_projection();
            let Some(join) = node.downcast_ref::<HashJoinExec>().filter(is_plain) else {
                return Ok(Transformed::no(node));
            };
            let sorted = SortMergeJoinExec::try_new(
                join.left().clone(),
                join.right().clone(),
                join.on().to_vec(),
                join.filter().cloned(),
                *join.join_type(),
                vec![SortOptions::new(false, false); join.on().len()],
                join.null_equality(),
            )?;
            Ok(Transformed::yes(Arc::new(sorted) as _))
        };
        plan.transform_up(replace).data()
    }

    fn name(&self) -> &'static str {
        "sorted_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
