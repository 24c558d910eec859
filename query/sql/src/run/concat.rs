//! Joins partitions end to end. A scan's are stretches of one order, so this keeps that order, ties included.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::LimitStream;
use datafusion::physical_plan::metrics::{BaselineMetrics, ExecutionPlanMetricsSet};
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::stream::{RecordBatchReceiverStreamBuilder, RecordBatchStreamAdapter};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::StreamExt;

use crate::row_patterns::RowPatternExec;
use crate::scan::ScanExec;

/// The batches that a partition may make before its turn comes.
const BATCHES_AHEAD: usize = 4;

/// Whether the plan's partitions are still its scan's, each in its order. None of them then waits for another.
pub fn keeps_stretches(plan: &dyn ExecutionPlan) -> bool {
    match plan.children()[..] {
        [] => plan.is::<ScanExec>(),
        [input] => {
            let moves_rows =
                ["RepartitionExec", "SortExec", "SortExec(TopK)", "PartialSortExec"].contains(&plan.name());
            let keeps_order = plan.maintains_input_order()[0] || plan.is::<RowPatternExec>();
            !moves_rows && keeps_order && keeps_stretches(input.as_ref())
        }
        _ => false,
    }
}

/// Puts a [`ConcatExec`] wherever such partitions are merged.
#[derive(Debug)]
pub struct ConcatRule;

impl PhysicalOptimizerRule for ConcatRule {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let replace = |node: Arc<dyn ExecutionPlan>| {
            let merges = node.is::<CoalescePartitionsExec>() || node.is::<SortPreservingMergeExec>();
            if !merges || !keeps_stretches(node.children()[0].as_ref()) {
                return Ok(Transformed::no(node));
            }
            Ok(Transformed::yes(Arc::new(ConcatExec::new(node.children()[0].clone(), node.fetch())) as _))
        };
        plan.transform_down(replace).data()
    }

    fn name(&self) -> &'static str {
        "concat"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

#[derive(Debug)]
pub struct ConcatExec {
    input: Arc<dyn ExecutionPlan>,
    fetch: Option<usize>,
    properties: Arc<PlanProperties>,
}

impl ConcatExec {
    pub fn new(input: Arc<dyn ExecutionPlan>, fetch: Option<usize>) -> Self {
        let properties =
            PlanProperties::clone(input.properties()).with_partitioning(Partitioning::UnknownPartitioning(1));
        Self { input, fetch, properties: Arc::new(properties) }
    }
}

impl DisplayAs for ConcatExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.fetch.map_or(Ok(()), |fetch| write!(f, ": fetch={fetch}"))
    }
}

impl ExecutionPlan for ConcatExec {
    fn name(&self) -> &'static str {
        "ConcatExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(children[0].clone(), self.fetch)))
    }

    fn execute(&self, _: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let start = |partition| {
            let mut builder = RecordBatchReceiverStreamBuilder::new(self.schema(), BATCHES_AHEAD);
            let (input, task, sender) = (self.input.clone(), task.clone(), builder.tx());
            builder.spawn(async move {
                let mut batches = input.execute(partition, task)?;
                while let Some(batch) = batches.next().await {
                    let failed = batch.is_err();
                    if sender.send(batch).await.is_err() || failed {
                        break;
                    }
                }
                Ok(())
            });
            builder.build()
        };
        let partitions: Vec<_> = (0..self.input.output_partitioning().partition_count()).map(start).collect();
        let all = Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::stream::iter(partitions).flatten()));
        Ok(Box::pin(LimitStream::new(all, 0, self.fetch, BaselineMetrics::new(&ExecutionPlanMetricsSet::new(), 0))))
    }
}
