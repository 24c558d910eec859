//! GROUP BY over rows that are already in the order of their keys, with no hash table.

mod exec;
mod groups;
mod runs;

pub(crate) use runs::Runs;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode, GroupClusteringMode};
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, PhysicalExpr};

use crate::scan::ScanExec;
use exec::{SortedAggregateExec, Stage};

/// Replaces the first stage of an aggregation over ordered rows, and the second too if no group spans two partitions.
#[derive(Debug, Default)]
pub(crate) struct SortedAggregateRule;

impl PhysicalOptimizerRule for SortedAggregateRule {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let partitions_stay = !config.optimizer.enable_round_robin_repartition;
        plan.transform_up(|plan| {
            let replacement = match plan.downcast_ref::<AggregateExec>() {
                Some(first) if first.mode() == &AggregateMode::Partial => first_stage(first)?,
                Some(second) if partitions_stay => both_stages(second)?,
                _ => None,
            };
            Ok(replacement.map_or(Transformed::no(plan), |exec| Transformed::yes(Arc::new(exec))))
        })
        .data()
    }

    fn name(&self) -> &str {
        "sorted_aggregate"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn first_stage(first: &AggregateExec) -> Result<Option<SortedAggregateExec>> {
    let input = first.input();
    let keys = first.group_expr();
    let suits = first.group_clustering_mode() == &GroupClusteringMode::Full
        && first.schema().fields().iter().take(keys.expr().len()).all(|key| Runs::compares(key.data_type()))
        && streams_from_a_source(input);
    // This is the order of the keys, then any that the aggregates ask for.
    let Some(order) = first.required_input_ordering().pop().flatten().filter(|_| suits) else { return Ok(None) };
    let order = order.into_single();
    if !input.equivalence_properties().ordering_satisfy_requirement(order.clone())? {
        return Ok(None);
    }
    Ok(Some(SortedAggregateExec::partial(first, order)))
}

fn both_stages(second: &AggregateExec) -> Result<Option<SortedAggregateExec>> {
    let first = second.input().downcast_ref::<SortedAggregateExec>().filter(|first| first.stage == Stage::Partial);
    let Some(first) = first else { return Ok(None) };
    let stage = if first.input.output_partitioning().partition_count() == 1 {
        Stage::Single
    } else if first.keys.iter().any(|(key, _)| is_whole(key, &first.input)) {
        Stage::PerPartition
    } else {
        return Ok(None);
    };
    first.rebuilt(Arc::clone(&first.input), stage, second.schema()).map(Some)
}

/// Whether the plan's order and partitions are those of its source. Other operators' may yet be changed by later rules.
pub(crate) fn streams_from_a_source(plan: &Arc<dyn ExecutionPlan>) -> bool {
    match plan.children().as_slice() {
        [] => true,
        [input] => {
            (plan.is::<ProjectionExec>() || plan.is::<FilterExec>() || plan.is::<SortedAggregateExec>())
                && streams_from_a_source(input)
        }
        _ => false,
    }
}

/// Whether `value`, computed on the plan's rows, is a column of which no value is in two partitions.
fn is_whole(value: &Arc<dyn PhysicalExpr>, plan: &Arc<dyn ExecutionPlan>) -> bool {
    value.downcast_ref::<Column>().is_some_and(|column| is_whole_column(column.index(), plan))
}

pub(crate) fn is_whole_column(column: usize, plan: &Arc<dyn ExecutionPlan>) -> bool {
    if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        is_whole(&projection.expr()[column].expr, projection.input())
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        is_whole_column(filter.projection().as_ref().map_or(column, |kept| kept[column]), filter.input())
    } else if let Some(aggregate) = plan.downcast_ref::<SortedAggregateExec>() {
        aggregate.keys.get(column).is_some_and(|(key, _)| is_whole(key, &aggregate.input))
    } else {
        plan.downcast_ref::<ScanExec>().is_some_and(|scan| scan.whole_column() == Some(column))
    }
}
