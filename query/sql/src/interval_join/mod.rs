//! Joins on a range, in time that follows the size of the inputs and the output.
//!
//! The left input is held and indexed, and each partition of the right probes it. DataFusion has already put the
//! smaller input on the left. If that does not fit in memory, both are spilled and it is held a chunk at a time.

mod condition;
mod exec;
mod held;
mod index;
mod maxima;
mod output;
mod probe;
mod spans;

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{NullEquality, Result};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};

use condition::Condition;
use exec::IntervalJoinExec;

/// Replaces nested-loop and hash joins whose condition bounds one side from above and below by the other.
#[derive(Debug, Default)]
pub(crate) struct IntervalJoinRule;

impl PhysicalOptimizerRule for IntervalJoinRule {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|plan| {
            Ok(replacement(&plan)?.map_or(Transformed::no(plan), |join| Transformed::yes(Arc::new(join))))
        })
        .data()
    }

    fn name(&self) -> &str {
        "interval_join"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn replacement(plan: &Arc<dyn ExecutionPlan>) -> Result<Option<IntervalJoinExec>> {
    let (filter, keys, nulls, kind, projection) = if let Some(join) = plan.downcast_ref::<NestedLoopJoinExec>() {
        (join.filter(), &[][..], NullEquality::NullEqualsNothing, join.join_type(), join.projection())
    } else if let Some(join) = plan.downcast_ref::<HashJoinExec>().filter(|join| !join.null_aware) {
        (join.filter(), join.on(), join.null_equality(), join.join_type(), &join.projection)
    } else {
        return Ok(None);
    };
    let Some(filter) = filter else { return Ok(None) };
    let inputs = [0, 1].map(|side| Arc::clone(plan.children()[side]));
    let condition = Condition::recognise(filter, keys, nulls, &inputs[0].schema())?;
    Ok(condition.map(|condition| IntervalJoinExec::new(inputs, condition, *kind, projection.as_deref(), plan.schema())))
}
